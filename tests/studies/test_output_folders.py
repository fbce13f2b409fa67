"""A run destroys nothing unasked, builds on what is there, and never passes off damage as data."""

import contextlib
import shutil
import signal
import sqlite3

import numpy as np
import pytest

import ruppert
from ruppert_workers.simulation import Simulation
from support import RUPPERT, assert_same_bits, cli, eventually, run, scalar_spec

PLAIN = scalar_spec(figures={})


@pytest.fixture
def work(monkeypatch):
    """Each slice's replications times its steps times its cells."""
    done, advance = [], Simulation.advance

    def counting(self, stop, horizons):
        batch = self.kernel.batch
        cells = batch.points * len({record.method for record in batch.program.records})
        done.append(len(self.replications) * (stop - self.step) * cells)
        return advance(self, stop, horizons)

    monkeypatch.setattr(Simulation, "advance", counting)
    return done


def test_another_study_is_not_overwritten_unasked(tmp_path):
    first = run(PLAIN, output=tmp_path).draws.load()
    for changes, field in [
        ({"mean": 1}, "parameters.mean"),
        ({"replications": 10}, "replications"),
    ]:
        with pytest.raises(ruppert.OutputError, match=field):
            run(PLAIN, output=tmp_path, **changes)
    assert_same_bits(ruppert.open(tmp_path).draws, first)
    assert run(PLAIN, output=tmp_path, mean=1, overwrite=True).theory["problems"][0]["optimum"] != [
        0
    ]


@pytest.mark.parametrize(
    "name", ["spec.yaml", "histograms.png", "manifest.json", "draws.zarr/mine"]
)
def test_a_users_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ruppert.OutputError, match=name):
        run(scalar_spec(), output=tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_edits_and_neighbours_survive(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(PLAIN, output=tmp_path)
    (tmp_path / "summary.csv").write_text("edited")
    with pytest.raises(ruppert.OutputError, match="has changed since"):
        run(PLAIN, output=tmp_path)
    run(PLAIN, output=tmp_path, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


SWEPT = scalar_spec(figures={}, sweep={"mean": [0, 1]}, horizons=[10, 101])


@pytest.mark.parametrize(
    ("changes", "new_work"),
    [
        ({}, 0),
        ({"replications": 83}, 33 * 101 * 4),
        ({"horizons": [10, 101, 150]}, 50 * 49 * 4),
        ({"methods": {"fast": {"gain": "8/t"}} | SWEPT["methods"]}, 50 * 101 * 2),
        ({"sweep": {"mean": [2, 1, 0]}}, 50 * 101 * 2),
        (
            {"replications": 60, "horizons": [10, 101, 150], "sweep": {"mean": [0, 2, 1]}},
            60 * 150 * 6 - 50 * 101 * 4,
        ),
        ({"horizons": [10, 50, 101]}, 50 * 101 * 4),
    ],
)
def test_a_larger_spec_computes_only_what_is_new(tmp_path, work, changes, new_work):
    run(SWEPT, output=tmp_path)
    work.clear()
    grown = run(SWEPT | changes, output=tmp_path)
    assert sum(work) == new_work
    assert_same_bits(grown.draws, run(SWEPT | changes).draws)


@pytest.mark.parametrize(
    ("base", "changes", "new_work"),
    [
        ({"stream": "numpy"}, {"horizons": [10, 100, 150]}, 50 * 50 * 2),
        ({"stream": "numpy"}, {"replications": 60}, 60 * 100 * 2),
        ({"step": "T^-0.5"}, {"horizons": [10, 30, 100]}, 50 * 30 * 2),
    ],
)
def test_growth_where_the_spec_limits_it(tmp_path, work, base, changes, new_work):
    run(PLAIN | base, output=tmp_path)
    work.clear()
    grown = run(PLAIN | base | changes, output=tmp_path)
    assert sum(work) == new_work
    assert_same_bits(grown.draws, run(PLAIN | base | changes).draws)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = [flip, lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:9])]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_result_raises(tmp_path, damage):
    run(PLAIN, output=tmp_path)
    damage(tmp_path / "draws.zarr/average/c/0/0/0")
    with pytest.raises(ruppert.DamagedError, match="average/c/0/0/0"):
        ruppert.open(tmp_path)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("part", ["c/**/0", "zarr.json"])
def test_each_damaged_object_is_recomputed(tmp_path, damage, part):
    noise = np.random.default_rng(0).normal(size=(50, 300))
    spec = PLAIN | {"samples": {"y": noise, "x": "y + normal()"}, "optimum": 0}
    run(spec, output=tmp_path / "whole")
    expected = run(spec, horizons=[10, 100, 300]).draws
    names = [path.name for path in tmp_path.glob("whole/.ruppert/blocks/*/*-*")]
    assert len(names) == 5  # The batch, its theory, the samples, a checkpoint and its records.
    for name in names:
        copy = shutil.copytree(tmp_path / "whole", tmp_path / name)
        (path,) = [p for p in copy.glob(f".ruppert/blocks/*/{name}/{part}") if p.is_file()]
        damage(path)
        assert_same_bits(run(spec, horizons=[10, 100, 300], output=copy).draws, expected)


def checkpoints(out):
    with contextlib.suppress(OSError):  # The run may remove one meanwhile.
        headers = out.glob(".ruppert/blocks/*/*-*/zarr.json")
        return sum("first_replication" in path.read_text() for path in headers)
    return 0


@pytest.mark.fault
def test_ctrl_c_then_the_same_command_resumes(processes, tmp_path, work):
    size = {"replications": 64, "horizons": 10**8}
    out, words = (
        tmp_path / "out",
        ["run", "pr-histograms", "--reps", 64, "--horizons", "1e8", "--workers", 1],
    )
    process = processes.start("run", *RUPPERT, *words, "--output", out)
    eventually((out / "theory.json").exists)
    assert "in use" in cli(*words, "--output", out).stderr
    eventually(lambda: checkpoints(out) >= 2)  # With one thread, the first is then recorded.
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert "Traceback" not in processes.log("run")
    with pytest.raises(ruppert.DamagedError, match="unfinished"):
        ruppert.open(out)
    with contextlib.closing(sqlite3.connect(out / ".ruppert/queue.sqlite")) as queue:
        assert queue.execute("SELECT count(checkpoint) FROM slices").fetchone()[0]
    resumed = run("pr-histograms", output=out, **size)
    assert 0 < sum(work) < 64 * 10**8 * 2
    assert_same_bits(resumed.draws, run("pr-histograms", **size).draws)
