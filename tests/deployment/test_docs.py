"""The docs' examples run, and their links lead somewhere."""

import re
import subprocess
import sys

import nbclient
import nbformat
import pytest

import ruppert
from ruppert.spec.text import parse_yaml
from support import ROOT, TOKEN, run, scalar_spec

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_specs_and_their_fragments_are_valid(page):
    for fragment in map(parse_yaml, blocks(page, "yaml")):
        if "samples" in fragment and "loss" not in fragment:  # It names a reader's own arrays.
            assert ruppert.Spec.from_data(scalar_spec() | fragment).samples
        else:
            assert len(run(scalar_spec() | fragment, replications=20, horizons=50).summary)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/interfaces.md"])
def test_python_runs_as_a_script(page, service, tmp_path, monkeypatch):
    monkeypatch.setenv("RUPPERT_URL", service.url)
    monkeypatch.setenv("RUPPERT_TOKEN", TOKEN)
    (tmp_path / "study.yaml").write_text(blocks("README.md", "yaml")[0])
    (tmp_path / "script.py").write_text("".join(blocks(page, "python")) + "print(result)")
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert output.startswith("<Result of")


@pytest.mark.slow
def test_the_tutorial_runs_in_jupyter(tmp_path):
    cells = [nbformat.v4.new_code_cell(code) for code in blocks("docs/tutorial.md", "python")]
    notebook = nbformat.v4.new_notebook(cells=cells)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    shown = [output.get("data", {}) for output in outputs]
    assert any("finite horizon" in data.get("text/html", "") for data in shown)
    assert any("image/png" in data for data in shown)
    assert not [output for output in outputs if output.get("name") == "stderr"]
    (tmp_path / "paper.tex").write_text(blocks("docs/tutorial.md", "latex")[0])
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")


def test_html_views_keep_names_as_text(service):
    job = service.client().submit(scalar_spec(name="a <b> c", methods={"m <i>": {}}))
    for view in (job.result(progress=False)._repr_html_(), job._repr_html_()):
        assert "a &lt;b&gt; c" in view and "<i>" not in view
