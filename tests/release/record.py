"""Store what the installed release writes, as fixtures that every later release must open.

python tests/release/record.py
"""

import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import ruppert
from release import studies
from support import Processes, eventually

HOME = Path(__file__).parent / ruppert.__version__
# `ruppert.run` with short slices, which dies as a killed run does, in the middle of its blocks.
INTERRUPTED_RUN = """
import functools, json, os, sys, ruppert
from ruppert_service import queue
from ruppert_service.dispatch import cluster

def commit(self, *change, commit=queue.Queue.commit, made=[]):
    made.append(commit(self, *change))
    return made[-1] if len(made) < 8 else os._exit(0)

queue.Queue.commit = commit
cluster.ClusterOptions = functools.partial(cluster.ClusterOptions, slice_seconds=0.02)
ruppert.run(json.loads(sys.argv[1]), output=sys.argv[2], workers=1)
"""


def pin_draws():
    pins = {}
    for name in studies.SHIPPED:
        result = studies.small_run(name)
        pins[name] = {
            "optima": [problem["optimum"] for problem in result.theory["problems"]],
            "draws": studies.fingerprints(result.draws),
        }
    lines = (f" {json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items())
    (HOME / "draws.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def archive(name, folder):
    for path in folder.rglob("queue.sqlite"):
        with contextlib.closing(sqlite3.connect(path)) as queue:
            queue.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (path.parent / "reserve").unlink()
    shutil.make_archive(str(HOME / name), "zip", folder)


def record_folders(processes):
    finished, interrupted = processes.folder / "finished", processes.folder / "interrupted"
    ruppert.run(studies.FINISHED, output=finished, progress=False)
    archive("finished", finished)
    spec = json.dumps(studies.UNFINISHED)
    processes.start("run", sys.executable, "-c", INTERRUPTED_RUN, spec, interrupted).wait()
    archive("interrupted", interrupted)


def record_service(processes):
    client = processes.serve("--workers", "1", "--slice-seconds", "0.02")
    client.submit(studies.FINISHED).wait(progress=False)
    jobs = [client.submit(spec) for spec in (studies.UNFINISHED, studies.MISCOMPUTED)]
    eventually(lambda: all(job.status().progress > 0.05 for job in jobs))
    processes.kill("service")
    archive("service", processes.data)


if __name__ == "__main__":
    HOME.mkdir(exist_ok=True)
    pin_draws()
    with tempfile.TemporaryDirectory() as scratch, Processes(Path(scratch)) as running:
        record_folders(running)
        record_service(running)
