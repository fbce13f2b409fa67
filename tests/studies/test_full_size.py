"""The paper's three experiments, whole."""

import pytest

import ruppert
from support import assert_same_bits, assert_within_four_errors, cli, estimate, run

pytestmark = pytest.mark.slow

# The exact variance of the linearised recursion.
FINITE_HORIZON = {
    "pr-histograms": [({"method": "fresh"}, 0.251788), ({"method": "history"}, 0.510951)],
    "gain-sweep": [
        ({"a": 0.6, "horizon": 50_000}, 1.301574),
        ({"a": 0.6}, 1.344492),
        ({"a": 1}, 0.510951),
    ],
    "attainment": [({"method": "large_gain"}, 0.268845), ({"method": "polynomial_gain"}, 0.251861)],
}


def test_reproduce_gives_every_published_digit(tmp_path):
    done = cli("reproduce", cwd=tmp_path, timeout=850)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "All 21 published numbers agree" in done.stdout
    for k, name in enumerate(
        ["pr_histograms.pdf", "gain_draws.npz", "attainment_histograms.png"], 1
    ):
        assert (tmp_path / f"results/experiment_{k}" / name).exists()


@pytest.mark.parametrize("preset", FINITE_HORIZON)
def test_the_default_stream(preset, processes, tmp_path):
    result = run(preset, workers=2)
    for where, expected in FINITE_HORIZON[preset]:
        assert_within_four_errors(estimate(result, **where), expected)
    assert_same_bits(run(preset, workers=1).draws, result.draws)
    assert_same_bits(
        processes.cluster("--slice-seconds", 0.3).submit(preset).result().draws, result.draws
    )
    cli("run", preset, "--reps", 100, "--output", tmp_path / "generic", NUMBA_CPU_NAME="generic")
    assert_same_bits(
        ruppert.open(tmp_path / "generic").draws, result.draws.isel(replication=slice(100))
    )
