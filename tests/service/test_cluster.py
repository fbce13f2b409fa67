"""The service on a separate scheduler, with workers that come and go."""

import datetime
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import ruppert
from support import RUPPERT, assert_same_bits, eventually, free_port, run, scalar_spec

LONG = scalar_spec(replications=128, horizons=[100, 1e7, 2e7])


def patched_worker(processes, name, patch):
    code = f"{patch}\nfrom ruppert.cli import main\nmain()"
    processes.start(name, sys.executable, "-c", code, "worker", processes.address, "--threads", 2)


def test_a_job_waits_for_a_suitable_worker_and_says_why(processes):
    job = processes.cluster(workers=0).submit(scalar_spec())
    eventually(lambda: job.status().message == "no workers are attached")
    patched_worker(processes, "old", "import ruppert.version as v; v.__version__ = '0.0.1'")
    eventually(lambda: "has Ruppert 0.0.1" in job.status().message)
    assert (job.status().state, job.status().progress) == ("queued", 0)
    processes.worker("new")
    assert_same_bits(job.result().draws, run(scalar_spec()).draws)
    assert "is given no work" in processes.log("service")


@pytest.mark.fault
def test_a_waiting_client_rides_out_the_death_of_everything(processes):
    job = processes.cluster("--slice-seconds", 0.1, workers=1).submit(LONG)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(job.result, progress=False)
        reached = eventually(lambda: (now := job.status().progress) > 0.1 and now)
        for name in ("service", "scheduler", "worker-0"):
            processes.kill(name)
        processes.restart("service")
        assert reached <= job.status().progress < 1
        processes.restart("scheduler")
        processes.worker("another")
        assert_same_bits(waiting.result().draws, run(LONG).draws)


@pytest.mark.fault
def test_a_job_pauses_while_its_store_is_away(processes, tmp_path):
    store = tmp_path / "store"
    job = processes.serve("--slice-seconds", 0.1, "--store", store).submit(LONG)
    eventually(lambda: job.status().progress)
    store.rename(tmp_path / "away")
    shutil.rmtree(store, ignore_errors=True)
    store.write_text("not a folder")
    eventually(lambda: job.status().state == "paused")
    assert "resumes when this clears" in job.status().message
    store.unlink()
    (tmp_path / "away").rename(store)
    assert_same_bits(job.result().draws, run(LONG).draws)


def certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


def test_dasks_own_scheduler_and_worker_over_tls(processes, tmp_path):
    pem, address = (
        certificate(tmp_path / "cluster.pem"),
        f"tls://127.0.0.1:{processes.scheduler_port}",
    )
    dask = ["--tls-ca-file", pem, "--tls-cert", pem, "--host", "127.0.0.1", "--no-dashboard"]

    def start(name, *words):
        quiet = ["--dashboard-address", f"127.0.0.1:{free_port()}"]
        processes.start(name, sys.executable, "-m", "dask", name, *words, *dask, *quiet)

    start("scheduler", "--port", processes.scheduler_port, "--protocol", "tls")
    start("worker", address, "--no-nanny", "--nthreads", 1)
    other = certificate(tmp_path / "other.pem")
    processes.start("stranger", *RUPPERT, "worker", address, "--tls-ca", pem, "--tls-cert", other)
    job = processes.serve("--scheduler", address, "--tls-ca", pem, "--tls-cert", pem).submit(
        scalar_spec()
    )
    assert_same_bits(job.result().draws, run(scalar_spec()).draws)
    assert job.status().workers == 1


POISON = """
import os, ruppert_workers.simulation as simulation
advance = simulation.Simulation.advance
def poisoned(self, *args):
    return os._exit(9) if self.kernel.batch.seed == 13 else advance(self, *args)
simulation.Simulation.advance = poisoned
"""


@pytest.mark.fault
def test_a_task_that_kills_workers_fails_only_its_own_job(processes):
    client = processes.cluster("--slice-seconds", 0.1, workers=0)
    innocent, guilty = client.submit(LONG), client.submit(LONG, seed=13)
    patched_worker(processes, "worker", POISON)

    def both_end():
        if processes.running["worker"].poll() is not None:
            processes.restart("worker")
        return innocent.status().finished and guilty.status().finished

    eventually(both_end, seconds=200)
    with pytest.raises(ruppert.JobError, match="5 workers in a row died"):
        guilty.wait()
    assert_same_bits(innocent.result().draws, run(LONG).draws)


@pytest.mark.fault
def test_a_task_that_kills_the_embedded_service_does_not_do_so_for_ever(processes):
    code = f"{POISON}\nfrom ruppert.cli import main\nmain()"
    processes.start(
        "service",
        sys.executable,
        "-c",
        code,
        "serve",
        "--port",
        processes.port,
        "--data",
        processes.data,
    )
    processes.await_service()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            lambda: processes.client().submit(scalar_spec(seed=13)).wait(progress=False)
        )

        def ends():
            if processes.running["service"].poll() is not None:
                processes.restart("service")
            return waiting.done()

        eventually(ends, seconds=200)
    with pytest.raises(ruppert.JobError, match="service died 5 times"):
        waiting.result()
