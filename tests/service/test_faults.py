"""Kills, corruption, a full disk and a cut network. These need root on Linux."""

import contextlib
import os
import random
import shutil
import subprocess
import time

import pytest

import ruppert
from support import (
    RUPPERT,
    Processes,
    assert_same_bits,
    eventually,
    free_port,
    regression_spec,
    run,
    scalar_spec,
)

pytestmark = pytest.mark.fault


def shell(words):
    subprocess.run(words.split(), check=True)


@pytest.fixture
def small_disk(tmp_path):
    with Processes(tmp_path) as processes:
        processes.data.mkdir()
        shell(f"mount -t tmpfs -o size=64m tmpfs {processes.data}")
        try:
            yield processes
        finally:
            shell(f"umount --lazy {processes.data}")


@contextlib.contextmanager
def full(folder):
    """Gives a function that takes up any room that has been freed since."""

    def top_up():
        with contextlib.suppress(OSError), (folder / "ballast").open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))

    top_up()
    yield top_up
    (folder / "ballast").unlink()


def corrupt(processes, rng, among=None):
    """One of the objects, or one of the newest, which running jobs still need."""
    with contextlib.suppress(OSError, IndexError):  # The service may remove it first.
        objects = sorted(processes.objects(), key=os.path.getmtime, reverse=True)[:among]
        path = rng.choice([p for p in rng.choice(objects).rglob("*") if p.is_file()])
        content = bytearray(path.read_bytes())
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        rng.choice([path.unlink, lambda: path.write_bytes(content), lambda: os.truncate(path, 9)])()


SPECS = [
    scalar_spec(replications=256, horizons=[1000, 1e6, 8e6]),
    regression_spec(replications=100, horizons=[10, 5e5, 2e6], sweep={"d": [2, 5]}),
    scalar_spec(replications=200, horizons=[1e5, 5e5], stream="numpy"),
]


def test_sixty_kills_with_corruption_and_a_full_disk_change_no_bit(small_disk):
    processes, rng = small_disk, random.Random(2027)
    client, jobs = processes.cluster("--slice-seconds", 0.1), []
    for kill in range(60):
        # Every kill lands on a service with work to do.
        while sum(not status.finished for status in client.jobs()) < 2:
            jobs.append(client.submit(SPECS[len(jobs) % len(SPECS)]))
        time.sleep(rng.uniform(0.2, 2.5))
        if kill % 3 == 0:
            corrupt(processes, rng)
            corrupt(processes, rng, among=10)
        if kill % 20 == 10:
            endless = client.submit(scalar_spec(horizons=1e11))  # The others may end first.
            with full(processes.data) as top_up:
                eventually(
                    lambda fill=top_up, job=endless: fill() or job.status().state == "paused"
                )
            endless.delete()
        names = list(processes.running)
        for name in names if kill % 15 == 14 else [rng.choice(names)]:
            processes.restart(name)
    expected = [run(spec).draws for spec in SPECS]
    assert {status.id for status in client.jobs()} == {job.id for job in jobs}
    for k, job in enumerate(jobs):
        assert_same_bits(job.result().draws, expected[k % len(SPECS)])
    assert "will be recomputed" in processes.log("service")
    assert "Traceback" not in processes.log("service")


def test_a_full_disk_pauses_jobs_and_still_lets_them_be_deleted(small_disk):
    client = small_disk.serve("--slice-seconds", 0.1)
    job, other = client.submit(SPECS[0]), client.submit(scalar_spec(horizons=1e11))
    with full(small_disk.data) as top_up:
        eventually(lambda: top_up() or job.status().state == "paused")
        assert any(words in job.status().message for words in ("No space left", "disk is full"))
        with small_disk.http() as http:
            assert http.post("/jobs", json=scalar_spec()).status_code == 507
        other.delete()
    assert_same_bits(job.result().draws, run(SPECS[0]).draws)


@pytest.fixture
def hosts():
    """Three network namespaces on one bridge, with no route to anywhere else."""
    hub, *workers = names = [f"ruppert-{os.getpid()}-{k}" for k in range(3)]
    try:
        for name in names:
            shell(f"ip netns add {name}")
            shell(f"ip -n {name} link set lo up")
        shell(f"ip -n {hub} link add bridge type bridge")
        shell(f"ip -n {hub} address add 10.77.0.1/24 dev bridge")
        shell(f"ip -n {hub} link set bridge up")
        for k, name in enumerate(workers):
            shell(f"ip -n {hub} link add port{k} type veth peer name eth0 netns {name}")
            shell(f"ip -n {hub} link set port{k} master bridge up")
            shell(f"ip -n {name} address add 10.77.0.{k + 2}/24 dev eth0")
            shell(f"ip -n {name} link set eth0 up")
        yield hub, workers
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_a_job_on_s3_survives_a_worker_being_cut_off(hosts, tmp_path):
    (hub, workers), port = hosts, free_port()
    assert shutil.which("minio"), "this test needs conda-forge's minio-server on the PATH"
    (tmp_path / "s3/bucket").mkdir(parents=True)
    environment = {
        **dict.fromkeys(["AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"], "tester"),
        **dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"], "not-a-secret"),
        "AWS_ENDPOINT_URL": f"http://10.77.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    size = ["--reps", 256, "--horizons", "1000,3e7"]
    with Processes(tmp_path) as processes:

        def start(name, host, *command):
            return processes.start(name, "ip", "netns", "exec", host, *command, **environment)

        def ask(*words):
            assert start("ask", hub, *RUPPERT, *words).wait(600) == 0, processes.log("ask")
            answer = processes.log("ask")
            (tmp_path / "ask.log").unlink()
            return answer

        start("s3", hub, "minio", "server", "--address", f"10.77.0.1:{port}", tmp_path / "s3")
        start("scheduler", hub, *RUPPERT, "scheduler", "--host", "10.77.0.1", "--no-tls")
        for k, host in enumerate(workers):
            start(f"worker-{k}", host, *RUPPERT, "worker", "tcp://10.77.0.1:8786", "--threads", 1)
        eventually(lambda: "API:" in processes.log("s3"))
        options = [
            "--scheduler",
            "tcp://10.77.0.1:8786",
            "--store",
            "s3://bucket/lab",
            "--slice-seconds",
            0.3,
        ]
        start("service", hub, *RUPPERT, "serve", "--data", processes.data, *options)
        eventually(lambda: processes.log("service").count("has joined") == 2)
        job = ask("submit", "pr-histograms", *size).split()[0]
        eventually(lambda: len(list(tmp_path.glob("s3/bucket/lab/*/*-*"))) > 4)
        shell(f"ip -n {hub} link set port0 down")
        eventually(lambda: "has left" in processes.log("service"), seconds=120)
        processes.kill("s3")
        eventually(lambda: "done" in (now := ask("jobs")) or "paused" in now, seconds=120)
        processes.restart("s3")
        ask("fetch", job, "--output", tmp_path / "out")
        assert not processes.objects()
        ask("delete", job)
        assert not list(tmp_path.glob("s3/bucket/lab/*/*-*"))
    expected = run("pr-histograms", replications=256, horizons=[1000, 3e7])
    assert_same_bits(ruppert.open(tmp_path / "out").draws, expected.draws)
