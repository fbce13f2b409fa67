"""The web page, in headless Chromium."""

import re
import shutil
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

import ruppert
from support import TOKEN, scalar_spec

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-first-run"]
NAME = "a <img src=x onerror=alert(1)> & b"


@pytest.fixture
def page(service):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: service.url in sent.url or faults.append(sent.url))
        yield page
        browser.close()
    assert not faults


def sign_in(page, service):
    page.goto(re.search(r"http\S+#code=\S+", service.log("service"))[0])
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_from_the_link_to_a_bundle(page, service, tmp_path):
    sign_in(page, service)
    assert "code" not in page.url and TOKEN not in service.log("service")
    expect(page.get_by_text("of 2 threads busy")).to_be_visible()
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Start from").select_option("pr-histograms")
    editor = page.get_by_label("Spec")
    spec = editor.input_value().replace("name: pr-histograms", f"name: {NAME}")

    editor.fill(spec.replace("gain: 1 / t", "gain: 1 / tt"))
    click(page, "Submit")
    expect(page.locator("[data-part=fault]")).to_contain_text("methods.history.gain")
    expect(page.locator(".faulty")).to_have_text(str(spec.split("\n").index("    gain: 1 / t") + 1))

    editor.fill(spec.replace("10_000", "60_000"))
    click(page, "Submit")
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
    expect(page.locator(".about")).to_have_text(re.compile(r"^[1-9]\d?% .* left"))
    expect(page.locator(".state")).to_have_text("done")
    expect(page.get_by_role("cell", name="attains the lower bound")).to_be_visible()
    click(page, "Draw qq")
    for name in ("pr_histograms", "variance_convergence", "qq"):
        expect(page.get_by_alt_text(name)).to_have_attribute("width", re.compile(r"\d{3}"))
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    with page.expect_download() as download:
        click(page, "Download bundle")
    zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    assert ruppert.open(tmp_path).draws.sizes["replication"] == 60_000


def test_extend_then_cancel(page, service):
    job = service.client().submit(scalar_spec(name="short"))
    sign_in(page, service)
    page.get_by_role("link", name="short").click()
    page.get_by_text("Extend", exact=True).click()
    page.get_by_label("More horizons").fill("1e11")
    click(page, "Queue the larger job")
    expect(page.locator(".state")).to_have_text("running")
    click(page, "Cancel")
    expect(page.locator(".state")).to_have_text("cancelled")
    newest = service.client().jobs()[0]
    assert newest.id != job.id and newest.state == "cancelled"


def test_a_stranger_must_give_the_token(page, service):
    page.goto(f"{service.url}/#code=guess")
    expect(page.get_by_role("alert")).to_contain_text("link is wrong")
    page.get_by_label("Token").fill("wrong")
    click(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("token is missing or wrong")
    page.get_by_label("Token").fill(TOKEN)
    click(page, "Sign in")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
