"""The compose file, as far as it can be tested without a Docker engine."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT, RUPPERT, TOKEN, assert_same_bits, free_port, run, scalar_spec

pytestmark = pytest.mark.slow


def compose(**environment):
    command = [shutil.which("docker-compose") or "docker-compose", "config", "--format", "json"]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    return json.loads(compose(RUPPERT_TOKEN=TOKEN).stdout)["services"]


def test_the_token_has_no_default():
    assert "set RUPPERT_TOKEN" in compose().stderr


def test_only_the_service_is_reachable_and_workers_can_scale(services):
    assert {name for name, service in services.items() if "ports" in service} == {"service"}
    assert services["service"]["ports"][0]["host_ip"] == "127.0.0.1"
    assert services["service"]["volumes"] == services["worker"]["volumes"]
    for service in services.values():
        assert service["restart"] == "unless-stopped"
        assert "container_name" not in service
        assert service["build"]["context"] == str(ROOT)
    dockerfile = (ROOT / "Dockerfile").read_text().splitlines()
    assert "USER ruppert" in dockerfile
    copied = [
        source for line in dockerfile if line.startswith("COPY") for source in line.split()[1:-1]
    ]
    assert all((ROOT / source).exists() for source in copied)


def test_the_three_commands_complete_a_job_and_pass_their_health_checks(services, processes):
    here = {
        "0.0.0.0": "127.0.0.1",
        "//scheduler": "//127.0.0.1",
        "'scheduler'": "'127.0.0.1'",
        "socket.gethostname()": "'127.0.0.1'",
        "8642": processes.port,
        "8786": processes.scheduler_port,
        "8790": free_port(),
        "/data": processes.data,
    }

    def local(word):
        for there, value in here.items():
            word = word.replace(there, str(value))
        return "127.0.0.1" if word == "scheduler" else word

    for name, service in services.items():
        command, *options = service["command"]
        processes.start(
            name, *RUPPERT, command, *map(local, options), **service.get("environment", {})
        )
    processes.await_service()
    assert_same_bits(
        processes.client().submit(scalar_spec()).result().draws, run(scalar_spec()).draws
    )
    for service in services.values():
        subprocess.run(
            [sys.executable, *map(local, service["healthcheck"]["test"][2:])], check=True
        )
