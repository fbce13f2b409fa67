"""Real Ruppert processes to time, and a main function that runs measurements by name."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import ruppert
from engines import best_of

RUPPERT = [sys.executable, "-m", "ruppert"]
TOKEN = secrets.token_hex(16)
SMALL = {"replications": 1000, "horizons": [1000]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def deployment(*options, workers=0):
    """A warm service: embedded, or with a scheduler and workers pinned to a core each."""
    processes, port, scheduler = {}, free_port(), free_port()

    def start(name, *words):
        environment, command = os.environ | {"RUPPERT_TOKEN": TOKEN}, [*RUPPERT, *map(str, words)]
        processes[name] = psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        return processes[name]

    with tempfile.TemporaryDirectory() as data, contextlib.ExitStack() as stack:
        stack.callback(lambda: [(process.kill(), process.wait()) for process in processes.values()])
        if workers:
            options = (*options, "--scheduler", address := f"tcp://127.0.0.1:{scheduler}")
            start("scheduler", "scheduler", "--port", scheduler, "--no-tls")
            for k, core in zip(range(workers), sorted(os.sched_getaffinity(0)), strict=False):
                start(f"worker-{k}", "worker", address, "--threads", 1).cpu_affinity([core])
        start("service", "serve", "--port", port, "--data", data, *options)
        client = ruppert.Client(f"127.0.0.1:{port}", TOKEN)
        for _ in range(300):
            with contextlib.suppress(ruppert.ServiceUnreachable):
                if client.submit("pr-histograms", **SMALL).wait(progress=False).workers >= workers:
                    break
            time.sleep(0.1)
        yield client, processes


def timed(work):
    return best_of([work], 1)[0]


def seconds_for(client, spec, **overrides):
    return timed(lambda: client.submit(spec, **overrides).wait(progress=False))


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main(*measurements):
    for measurement in measurements:
        if measurement.__name__ in (sys.argv[1:] or [measurement.__name__]):
            measurement()
