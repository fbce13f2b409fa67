"""What release 0.1.0 stored still opens, verifies, resumes and extends, and its bits still hold."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruppert
from release import studies
from ruppert_workers.simulation import Simulation
from ruppert_workers.theory.limits import optimum
from support import assert_same_bits, cli, run

HOME = Path(__file__).parent / "0.1.0"
PINS = json.loads((HOME / "draws.json").read_text())


def unpacked(name, folder):
    shutil.unpack_archive(HOME / f"{name}.zip", folder)
    return folder


@pytest.fixture
def starts(monkeypatch):
    """The replications and the step from which each stretch of simulation starts."""
    seen, advance = [], Simulation.advance

    def watched(self, *arguments):
        seen.append((self.replications, self.step))
        return advance(self, *arguments)

    monkeypatch.setattr(Simulation, "advance", watched)
    return seen


@pytest.mark.parametrize("name", PINS)
def test_each_preset_and_example_has_its_pinned_draws(name, monkeypatch):
    def solve_as_pinned(field, solve=optimum.solve):
        """The last bits of a solved optimum depend on the machine's LAPACK."""
        solved = solve(field)
        pinned = np.array(min(PINS[name]["optima"], key=lambda one: abs(one - solved).max()))
        np.testing.assert_allclose(solved, pinned, rtol=0, atol=1e-13)
        return pinned

    monkeypatch.setattr(optimum, "solve", solve_as_pinned)
    assert studies.fingerprints(studies.small_run(name).draws) == PINS[name]["draws"]


def test_a_result_folder_opens_and_verifies(tmp_path):
    result = ruppert.open(unpacked("finished", tmp_path))
    assert result.provenance["ruppert"] == "0.1.0"
    stored = json.loads((tmp_path / "summary.json").read_text())["rows"]
    for column in ("estimate", "mcse", "limit", "finite_horizon"):
        expected = np.array([row[column] for row in stored], dtype=float)
        np.testing.assert_array_equal(result.summary[column], expected)
    fresh = run(studies.FINISHED)
    assert_same_bits(result.draws, fresh.draws)
    pd.testing.assert_frame_equal(result.summary, fresh.summary, rtol=1e-9)
    assert result.figure("sweep").axes and result.figure("spread").axes
    done = cli("verify", tmp_path)
    assert done.returncode == 0 and "have the same bits" in done.stdout, done.stderr


def test_a_result_folder_grows_from_its_checkpoints(tmp_path, starts):
    larger = studies.FINISHED | {"replications": 20, "horizons": [50, 200, 300]}
    grown = run(larger, output=unpacked("finished", tmp_path))
    assert set(starts) == {(range(12), 200), (range(12, 20), 0)}
    fresh = run(larger)
    assert_same_bits(grown.draws, fresh.draws)
    pd.testing.assert_frame_equal(grown.summary, fresh.summary, rtol=1e-9)


def test_an_interrupted_run_resumes(tmp_path, starts):
    with pytest.raises(ruppert.DamagedError, match="unfinished run"):
        ruppert.open(unpacked("interrupted", tmp_path))
    resumed = run(studies.UNFINISHED, output=tmp_path)
    assert (range(8), 0) not in starts and min(s for r, s in starts if r == range(8)) > 1e6
    assert_same_bits(resumed.draws, run(studies.UNFINISHED).draws)


def test_a_services_jobs_open_finish_and_extend(processes):
    unpacked("service", processes.data)
    client = processes.serve()
    jobs = {status.name: client.job(status.id) for status in client.jobs()}
    assert jobs["finished"].result().provenance["ruppert"] == "0.1.0"
    assert len(jobs["finished"].summary()) and jobs["finished"].theory()["format"] == 1
    larger = jobs["finished"].extend(replications=20, horizons=[300]).result()
    assert_same_bits(larger.draws, run(larger.spec).draws)
    for spec in (studies.FINISHED, studies.UNFINISHED, studies.MISCOMPUTED):
        assert_same_bits(jobs[spec["name"]].result().draws, run(spec).draws)
    log = processes.log("service")
    assert f"job {jobs['miscomputed'].id} starts again" in log
    assert f"job {jobs['unfinished'].id} starts again" not in log


def test_a_damaged_result_is_rebuilt_from_the_releases_blocks(processes):
    (damaged,) = unpacked("service", processes.data).glob("jobs/*/result/summary.csv")
    expected = ruppert.open(damaged.parent).summary
    damaged.unlink()
    result = processes.serve().job(damaged.parent.parent.name).result()
    pd.testing.assert_frame_equal(result.summary, expected, rtol=1e-9)


def test_a_queue_from_a_later_release_is_refused_and_left_alone(tmp_path):
    path = unpacked("service", tmp_path) / "queue.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as queue:
        queue.execute("PRAGMA user_version = 99")
    assert "has format 99" in cli("serve", "--port", 0, "--data", tmp_path, timeout=60).stderr
    with contextlib.closing(sqlite3.connect(path)) as queue:
        assert queue.execute("SELECT count(records) FROM slices").fetchone()[0]
