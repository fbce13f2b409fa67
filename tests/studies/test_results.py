"""What a run gives back, and what it leaves on disk."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import ruppert
from ruppert_service.publishing import merge
from support import (
    ROOT,
    assert_same_bits,
    assert_within_four_errors,
    estimate,
    regression_spec,
    run,
    scalar_spec,
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return run(
        "gain-sweep", replications=300, horizons=[20, 200], output=tmp_path_factory.mktemp("out")
    )


def test_the_folder_opens_with_plain_libraries(saved):
    names = {path.name for path in saved.path.iterdir()}
    assert names >= {"spec.yaml", "theory.json", "summary.json", "gain_sweep.png", "gain_sweep.pdf"}
    draws = xr.open_zarr(saved.path / "draws.zarr")
    assert draws["scaled_average"].dims == ("method", "a", "horizon", "replication")
    assert_same_bits(draws.compute(), saved.draws)
    with np.load(saved.path / "gain_draws.npz") as arrays:
        np.testing.assert_array_equal(arrays["scaled_average"], draws["scaled_average"])
        assert arrays["method"].tolist() == ["history"]
    table = pd.read_csv(saved.path / "summary.csv", converters={"estimate": float})
    assert " ".join(table) == (
        "method versus a horizon quantity coordinate coordinate_2 measure estimate mcse "
        "replications diverged limit finite_horizon"
    )
    np.testing.assert_array_equal(table["estimate"], saved.summary["estimate"])
    json.loads((saved.path / "summary.json").read_text(), parse_constant=pytest.fail)


def test_the_resolved_spec_gives_the_same_draws(saved):
    assert_same_bits(run(saved.path / "spec.yaml").draws, saved.draws)


def test_vector_summaries_follow_their_definitions():
    result = run(regression_spec(replications=400, record={"H": "average(outer(x, x))"}))
    x = result.draws["scaled_average"].sel({"method": "sgd"}).sel(horizon=100).values
    centred = x - x.mean(0)
    i, j = np.triu_indices(3, 1)
    expected = {
        "mean": (x.mean(0), stats.sem(x)),
        "variance": (x.var(0, ddof=1), stats.sem(centred**2)),
        "mean_square": ((x**2).mean(0), stats.sem(x**2)),
        "covariance": (np.cov(x.T)[i, j], stats.sem(centred[:, i] * centred[:, j])),
        "squared_norm": ((x**2).sum(1).mean(), stats.sem((x**2).sum(1))),
    }
    for measure, (value, error) in expected.items():
        rows = estimate(result, measure=measure)
        np.testing.assert_allclose(rows["estimate"], value, rtol=1e-10)
        np.testing.assert_allclose(rows["mcse"], error, rtol=1e-10)
    median = estimate(result, measure="quantile_0.5")
    np.testing.assert_allclose(median["estimate"], np.median(x, axis=0))
    np.testing.assert_allclose(median["mcse"], np.sqrt(np.pi / 2) * stats.sem(x), rtol=0.4)
    assert result.draws["H"].dims[-2:] == ("coordinate", "coordinate_2")
    assert_within_four_errors(estimate(result, "H", "mean"), np.eye(3).ravel())
    assert set(result.summary["replications"]) == {400}


def test_a_sweep_over_the_dimension_is_padded():
    result = run(regression_spec(sweep={"d": [1, 4, 2]}))
    assert result.draws["dimension"].values.tolist() == [1, 4, 2]
    assert np.isnan(result.draws["average"].sel(d=2, coordinate=[2, 3])).all()
    assert estimate(result).groupby("d").size().to_dict() == {1: 1, 2: 2, 4: 4}
    alone = run(regression_spec(2)).draws["average"].values
    np.testing.assert_array_equal(result.draws["average"].sel(d=2, coordinate=[0, 1]), alone)


def test_divergence_is_counted_and_spoils_only_its_own_cell(tmp_path):
    wild = {"update": "theta = where(x > 2.5, exp(1e3 + theta), 0.5 * theta)"}
    result = run(scalar_spec(methods={"fresh": {}, "wild": wild}), output=tmp_path)
    lost = result.draws["diverged"].sel({"method": "wild"}).sel(horizon=100).values
    assert 0 < lost.sum() < 50
    assert estimate(result, method="wild")["estimate"].isna().all()
    assert estimate(result, method="wild")["diverged"].item() == lost.sum()
    assert estimate(result, "diverged", "rate", method="wild")["estimate"].item() == lost.mean()
    finite = result.draws["average"].sel({"method": "wild"}).sel(horizon=100).values[~lost]
    assert estimate(result, "average", "finite_mean")["estimate"].item() == pytest.approx(
        finite.mean()
    )
    assert_same_bits(
        result.draws.sel({"method": ["fresh"]}), run(scalar_spec(methods={"fresh": {}})).draws
    )


def test_a_cells_bits_ignore_the_rest_of_the_study():
    small = run(scalar_spec(replications=100, methods={"history": {"gain": "1 / t"}}, horizons=100))
    large = run(scalar_spec(replications=1500, sweep={"mean": [1, 0]}, horizons=[3, 100, 999]))
    part = large.draws.sel({"method": ["history"]}).sel(
        mean=0, horizon=[100], replication=range(100), drop=True
    )
    assert_same_bits(part, small.draws)


def test_a_method_that_mentions_the_horizon_is_one_run_for_each():
    spec = scalar_spec(methods={"fresh": {}, "timed": {"step": "T^-0.5", "burn_in": "T / 2"}})
    both = run(spec).draws
    for horizon in (10, 100):
        assert_same_bits(both.sel(horizon=[horizon]), run(spec, horizons=horizon).draws)


def test_merging_in_windows_changes_nothing(monkeypatch):
    spec = regression_spec(sweep={"d": [2, 3]}, replications=130)
    whole = run(spec)
    monkeypatch.setattr(merge, "WINDOW_BYTES", 20_000)
    monkeypatch.setattr(merge, "_COLUMN_VALUES", 500)
    windowed = run(spec)
    assert_same_bits(windowed.draws, whole.draws)
    pd.testing.assert_frame_equal(windowed.summary, whole.summary, check_exact=True)


def test_arrays_travel_with_the_result(tmp_path):
    noise = np.random.default_rng(0).normal(size=(50, 100))
    result = run(scalar_spec(samples={"x": noise}, optimum=0), output=tmp_path)
    assert_same_bits(run(tmp_path / "spec.yaml").draws, result.draws)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.stem
)
def test_examples_converge(path):
    result = run(path, replications=64, horizons=[1000, 4000])
    errors = result.summary.query(
        "quantity == 'average' and measure == 'variance' and diverged == 0"
    )
    early, late = errors.groupby("horizon")["estimate"].median()
    assert 0 < late < 0.6 * early
    for name in result.figures:
        assert result.figure(name).axes


def test_the_two_state_chains_bias():
    result = run(ROOT / "examples/two-state-chain.yaml", burn_in=5000, horizons=100_000)
    rows = estimate(result, "bias", "mean", method="sgd")
    assert_within_four_errors(rows, [-0.03351955, 0.00446303])
    assert np.all(abs(rows["estimate"]) > 10 * rows["mcse"])


def test_the_variance_matches_the_exact_value_for_a_linear_problem():
    result = run(
        scalar_spec(loss="(theta - x)^2 / 2", methods=None, replications=200_000, horizons=50)
    )
    keep = 1 - 0.5 * np.arange(1, 51) ** -0.65

    def exact(last):
        weights = [(1 - keep[s]) * np.cumprod([1, *keep[s + 1 : last]]).sum() for s in range(last)]
        return np.sum(np.square(weights)) / 50

    assert_within_four_errors(estimate(result), exact(49))
    with pytest.raises(AssertionError):  # The average of theta_2 to theta_51 must be told apart.
        assert_within_four_errors(estimate(result), exact(50))


def test_the_client_imports_nothing_heavy():
    heavy = {"llvmlite", "numba", "dask", "distributed", "fastapi", "matplotlib", "xarray", "scipy"}
    code = "import sys, ruppert; ruppert.Client, ruppert.run, ruppert.open; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not heavy & set(loaded.stdout.split())
    assert set(dir(ruppert)) >= {"run", "open", "Client"}
