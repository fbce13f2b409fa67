"""The HTTP API of a real service."""

import hashlib
import io
import json
import stat
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from fastapi.security import HTTPAuthorizationCredentials

import ruppert
from ruppert import credentials, limits
from ruppert.spec.inputs import to_npy
from ruppert_service.dispatch.cluster import ClusterOptions
from ruppert_service.service import Service
from ruppert_service.web.access import Access
from support import assert_same_bits, cli, eventually, regression_spec, run, scalar_spec

ENDLESS = scalar_spec(replications=640, horizons=[10, 1e11])


@pytest.fixture
def http(service):
    with service.http() as client:
        yield client


@pytest.fixture
def endless(service):
    job = service.client().submit(ENDLESS)
    eventually(lambda: job.status().progress)
    yield job
    job.delete()


def test_a_job_gives_the_bits_of_a_local_run(service):
    spec = regression_spec(parameters={"d": 3, "beta": np.arange(3)}, seed=2**100)
    job = service.client().submit(spec)
    assert job.theory()["problems"][0]["optimum"] == pytest.approx([0, 1, 2])
    draws = job.result().draws
    assert_same_bits(draws, run(spec).draws)
    assert job.summary().attrs == {"complete": True, "completed": 50, "requested": 50}


def test_downloads(service, http, tmp_path):
    job = service.client().submit(
        scalar_spec(name="a & <b>", methods={"m": {"label": r"$\oops{$"}})
    )
    expected = job.result().draws
    for suffix, start in {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}.items():
        assert http.get(f"/jobs/{job.id}/figures/histograms.{suffix}").content.startswith(start)
    zipfile.ZipFile(io.BytesIO(http.get(f"/jobs/{job.id}/bundle.zip").content)).extractall(tmp_path)
    assert (tmp_path / "convergence.pdf").exists()
    assert_same_bits(ruppert.open(tmp_path).draws, expected)
    assert http.get(f"/jobs/{job.id}/draws.zarr/zarr.json").json()["consolidated_metadata"]
    for path in ("figures/other.png", "files/%2E%2E/%2E%2E/%2E%2E/queue.sqlite", "draws.zarr/none"):
        assert http.get(f"/jobs/{job.id}/{path}").status_code == 404


def test_figures_can_be_asked_for_at_once(service, http):
    job = service.client().submit(scalar_spec())
    job.wait()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(http.get, [f"/jobs/{job.id}/figures/convergence.png"] * 8))
    assert len({answer.raise_for_status().content for answer in answers}) == 1


def test_every_route_but_health_and_docs_needs_the_token(service, http):
    paths = http.get("/openapi.json").json()["paths"]
    for token in (None, "wrong"):
        with service.http(token) as stranger:
            assert stranger.get("/health").is_success and stranger.get("/docs").is_success
            for path in paths.keys() - {"/health"}:
                for method in paths[path]:
                    url = path.replace("{", "").replace("}", "")
                    assert stranger.request(method, url).status_code == 401, path


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (json.dumps(scalar_spec(loss="__import__('os')")), "loss"),
        (json.dumps(scalar_spec(step=float("nan"))), "NaN"),
        (json.dumps(scalar_spec(loss="theta - x")), "no minimum"),
        (json.dumps(scalar_spec(parameters={"mean": {"file": "data.npy"}})), "opens no files"),
        (json.dumps(scalar_spec(name="\ud800")), "name"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "key: value"),
    ],
    ids=range(7),
)
def test_a_bad_spec_is_a_422_and_queues_nothing(http, body, words):
    before = len(http.get("/jobs").json())
    answer = http.post("/jobs", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 422
    assert words in answer.json()["detail"]
    assert len(http.get("/jobs").json()) == before


@pytest.mark.parametrize(
    ("wrong", "line"),
    [
        ("  a.b:\n    update:\n    - theta = 1\n    - theta = y", 9),
        ("  m: {}\nsed: 1", 7),
        ("\t", 6),
    ],
)
def test_a_fault_in_yaml_comes_with_its_line(http, wrong, line):
    spec = f"start: 0\noptimum: 0\nreplications: 2\nhorizons: 1\nmethods:\n{wrong}\n"
    assert http.post("/jobs", content=spec).json()["line"] == line


def test_the_forms_examples_need_no_file(http):
    examples = http.get("/examples").json()
    assert {"gain-sweep", "td0"} <= examples.keys() and "data-set" not in examples
    assert http.post("/explain", content=examples["td0"]).json()["name"] == "td0"


def test_the_link_signs_in_for_an_hour(monkeypatch):
    access = Access("token", is_generated=False)
    sent = HTTPAuthorizationCredentials(scheme="Bearer", credentials=access.code)
    assert access.token_for(sent) == "token"
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(ruppert.ServiceError):
        access.token_for(sent)


def test_the_services_message_reaches_the_client(service):
    with pytest.raises(ruppert.SpecError, match=r"\^\^\^\^\^\^") as caught:
        service.client().submit(scalar_spec(loss="thetaa^2"))
    assert caught.value.field == "loss"


def test_a_large_body_is_refused_with_need_and_limit(http):
    answer = http.post("/jobs", content=b" " * (limits.SPEC_BYTES + 1))
    assert answer.status_code == 413
    assert "needs 4,194,305 bytes; the limit is 4,194,304" in answer.text


def test_uploads_are_checked(http):
    content = to_npy(np.ones(3))
    assert http.put(f"/inputs/{'0' * 64}", content=content).status_code == 422
    assert (
        http.put(f"/inputs/{hashlib.sha256(b'junk').hexdigest()}", content=b"junk").status_code
        == 422
    )
    assert (
        http.put(f"/inputs/{hashlib.sha256(content).hexdigest()}", content=content).status_code
        == 204
    )


def test_a_retried_submit_makes_one_job(service):
    client = service.client()
    with ThreadPoolExecutor(4) as pool:
        ids = set(
            pool.map(lambda _: client.submit(scalar_spec(), idempotency_key="k").id, range(4))
        )
    assert len(ids) == 1
    with pytest.raises(ruppert.ServiceError, match="another request"):
        client.submit(scalar_spec(seed=2), idempotency_key="k")


def test_a_small_job_overtakes_a_huge_one(service, endless):
    before = service.metric("ruppert_slices_total")
    small = service.client().submit(scalar_spec())
    small.wait()
    assert endless.status().state == "running"
    assert endless.status().seconds_left > 1000
    assert service.metric("ruppert_slices_total") > before


def test_a_running_job_has_a_partial_summary_and_no_result(http, endless):
    summary = eventually(lambda: len(found := endless.summary()) and [found])[0]
    assert not summary.attrs["complete"]
    assert 0 < summary.attrs["completed"] < summary.attrs["requested"] == 640
    assert set(summary["replications"]) == {summary.attrs["completed"]}
    assert set(summary["horizon"]) == {10}
    assert http.get(f"/jobs/{endless.id}/bundle.zip").status_code == 409


def test_cancel_frees_the_cores(service, endless):
    assert endless.cancel().state == "cancelled"
    eventually(lambda: service.metric("ruppert_busy_threads") == 0, seconds=10)
    with pytest.raises(ruppert.JobError, match="cancelled"):
        endless.result()


def test_an_extension_outlives_its_parent_and_delete_frees_the_disk(processes):
    spec = scalar_spec(parameters={"mean": 0, "w": np.ones(5)})
    first = processes.serve().submit(spec)
    before = first.result().draws.load()
    second = first.extend(replications=70, horizons=300, methods={"fast": {"gain": "8/t"}})
    second.wait()
    assert_same_bits(first.result().draws, before)
    with pytest.raises(ruppert.SpecError, match=r"methods\.fresh"):
        first.extend(methods={"fresh": {"step": 1}})
    first.delete()
    third = second.extend(horizons=[400])
    result = third.result()
    assert result.spec.horizons == [10, 100, 300, 400]
    assert_same_bits(result.draws, run(result.spec).draws)
    second.delete()
    third.delete()
    assert not [
        *processes.objects(),
        *processes.data.glob("jobs/*"),
        *processes.data.glob("inputs/*"),
    ]


def test_a_fault_in_a_spec_fails_only_that_job(service, endless):
    job = service.client().submit(scalar_spec(samples={"x": "[1, 2][t]"}, optimum=0))
    with pytest.raises(ruppert.JobError, match="at step 2, the index is out of range"):
        job.wait()
    assert endless.status().state == "running"


def test_a_damaged_result_is_rebuilt_before_it_is_served(service):
    job = service.client().submit(scalar_spec())
    expected = job.result().draws.load()
    (service.data / f"jobs/{job.id}/result/draws.zarr/last/c/0/0/0").write_bytes(b"")
    assert_same_bits(job.result().draws, expected)


def test_a_job_says_to_try_again_for_as_long_as_it_is_rebuilt(service, http):
    (job := service.client().submit(scalar_spec())).wait()
    (service.data / "jobs" / job.id / "result/summary.csv").unlink()
    answers = [http.get(f"/jobs/{job.id}/files/manifest.json").status_code for _ in range(20)]
    assert answers[0] == 503 and set(answers) <= {200, 503}


def test_a_damaged_download_raises(service, monkeypatch):
    download = ruppert.Client._download

    def truncating(self, path, target):
        download(self, path, target)
        if target.name == "0":
            target.write_bytes(target.read_bytes()[:-1])

    monkeypatch.setattr(ruppert.Client, "_download", truncating)
    with pytest.raises(ruppert.DamagedError):
        service.client().submit(scalar_spec()).result()


def test_the_embedded_cluster_listens_nowhere(service, endless):
    sockets = psutil.Process(service.running["service"].pid).net_connections("all")
    listening = [s.laddr for s in sockets if s.laddr and not s.raddr]
    assert listening == [("127.0.0.1", service.port)]


def test_two_services_cannot_share_a_folder(service):
    done = cli("serve", "--port", 0, "--data", service.data, timeout=60)
    assert done.returncode == 1
    assert "in use by another" in done.stderr


def test_the_same_users_client_finds_the_token_and_tells_no_stranger(processes, service):
    processes.serve(RUPPERT_TOKEN="")
    assert stat.S_IMODE(credentials.token_file().stat().st_mode) == 0o600
    assert ruppert.Client(processes.url).jobs() == []
    assert credentials.saved_token() not in processes.log("service")
    other = ruppert.Client(service.url)
    with pytest.raises(ruppert.ServiceError, match="RUPPERT_TOKEN"):
        other.jobs()
    assert other._authorization() == {}


def test_a_full_queue_refuses(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_JOBS", 1)
    embedded = Service(tmp_path, ClusterOptions(slice_seconds=0.05))
    try:
        embedded.submit(ruppert.load(ENDLESS))
        with pytest.raises(ruppert.ServiceError, match="2 unfinished jobs; the limit is 1"):
            embedded.submit(ruppert.load(ENDLESS))
    finally:
        embedded.close()
