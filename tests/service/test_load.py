"""Many clients at once, and generated requests."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import TOKEN, scalar_spec

pytestmark = pytest.mark.slow


def test_two_hundred_small_jobs_finish_beside_a_huge_one(processes):
    huge = processes.serve().submit(scalar_spec(replications=10_000, horizons=1e10))

    def researcher(number):
        client = processes.client()
        jobs = [client.submit(scalar_spec(seed=25 * number + k)) for k in range(25)]
        return [job.result(progress=False).draws["last"].values[0, 0, 0] for job in jobs]

    with ThreadPoolExecutor(8) as pool:
        firsts = [value for values in pool.map(researcher, range(8)) for value in values]
    assert len(set(firsts)) == 200
    assert huge.status().state == "running"
    assert huge.status().progress > 0


def test_schemathesis_finds_no_server_error(processes, tmp_path):
    job = processes.serve().submit(scalar_spec())
    job.wait()
    # Without a real id, nearly every request would stop at a 404.
    config = f'[[operations]]\nexclude-method = "DELETE"\nparameters = {{ id = "{job.id}" }}\n'
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{processes.url}/openapi.json",
    ]
    command += ["--checks", "not_a_server_error", "--max-examples", "60", "--seed", "1"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--suppress-health-check", "all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert "Traceback" not in processes.log("service")
