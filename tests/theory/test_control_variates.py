"""Control variates, and stopping at a precision."""

import numpy as np
import pandas as pd
import pytest

import ruppert
from ruppert.model.records import TWIN
from ruppert_service.publishing import merge
from ruppert_workers.statistics import estimators
from support import (
    assert_same_bits,
    cli,
    estimate,
    finite_horizon_of,
    regression_spec,
    run,
    scalar_spec,
    simulate,
)

LOGISTIC = regression_spec(
    samples={"x": "normal(0, 1, size=d)", "y": "bernoulli(sigmoid(x @ beta))"},
    loss="softplus(x @ theta) - y * (x @ theta)",
    optimum="beta",
    step="2 * t^-0.6",
)


def test_the_twin_changes_no_draw_and_no_plain_estimate(monkeypatch):
    spec = regression_spec(sweep={"d": [2, 3]}, replications=130)
    plain, controlled = run(spec), run(spec, control_variates=True)
    assert_same_bits(plain.draws, controlled.draws)
    rest = controlled.summary.query("measure != 'controlled_variance'").reset_index(drop=True)
    pd.testing.assert_frame_equal(rest, plain.summary, check_exact=True)
    monkeypatch.setattr(merge, "WINDOW_BYTES", 20_000)
    windowed = run(spec, control_variates=True)
    assert_same_bits(plain.draws, windowed.draws)
    pd.testing.assert_frame_equal(windowed.summary, controlled.summary, check_exact=True)


def test_four_digits_of_the_papers_variances(tmp_path):
    done = cli("run", "pr-histograms", "--precision", "1e-4", "--output", tmp_path)
    assert "target of 0.0001 is met" in done.stdout
    rows = estimate(ruppert.open(tmp_path), measure="controlled_variance")
    assert (rows["mcse"] <= 1e-4).all() and (rows["replications"] < 2000).all()
    error = np.hypot(rows["mcse"], [6e-6, 1.3e-5])
    assert (abs(rows["estimate"] - [0.251832, 0.511005]) < 4 * error).all()


def test_the_stopping_point_ignores_workers_and_a_tighter_target_carries_on(tmp_path):
    spec = scalar_spec(replications=100_000, horizons=[1000], figures={})
    one, two = run(spec, precision=4e-4, workers=1), run(spec, precision=4e-4, output=tmp_path)
    assert 256 < one.draws.sizes["replication"] < 100_000
    assert_same_bits(one.draws, two.draws)
    assert one.summary.attrs["precision"]["outcome"] == "met"
    tighter = run(spec, precision=2e-4, output=tmp_path)
    assert_same_bits(tighter.draws, run(spec, precision=2e-4).draws)


def test_the_ceiling_can_come_first():
    summary = run(scalar_spec(replications=700), precision=1e-9).summary
    assert (summary.attrs["completed"], summary.attrs["precision"]["outcome"]) == (700, "ceiling")


def test_a_method_with_no_twin_stops_on_its_plain_error():
    spec = scalar_spec(methods={"m": {"use": "adam"}}, replications=100_000)
    result = run(spec, precision=0.02)
    assert estimate(result)["mcse"].item() <= 0.02
    assert "no twin" in result.theory["cells"][0]["control_variate"]["reason"]


def test_a_variances_error_needs_a_fourth_moment():
    methods = {"plain": {}, "clipped": {"use": "clipped_sgd"}}
    spec = scalar_spec(samples={"x": "student_t(3)"}, methods=methods)
    result = run(spec)
    assert estimate(result)["mcse"].isna().tolist() == [True, False]
    assert estimate(result, measure="mean")["mcse"].notna().all()
    with pytest.raises(ruppert.SpecError, match="fourth moment"):
        run(spec, precision=0.01)


def many_studies(spec, size, studies=2000):
    """The controlled variance of the first `count` replications of each study, and its truth."""
    spec = spec | {"replications": studies * size, "control_variates": True}
    draws, (method,) = simulate(spec), spec["methods"]
    twin = finite_horizon_of(ruppert.load(spec), outline=1)
    known = twin.records[TWIN].variance[0][:, None]
    real, linear = (
        draws[method, n][0].reshape(studies * size, -1).T for n in ("scaled_average", TWIN)
    )

    def controlled(count, groups=studies):
        parts = (a.reshape(len(a), groups, -1)[..., :count] for a in (real, linear))
        return estimators.controlled(
            *map(estimators.squared_deviations, parts), known, twin.outcome.relative_error * known
        )

    truth = controlled(None, groups=1).estimate
    plain = estimators.variance(estimators.squared_deviations(real))
    assert (abs(truth[:, 0] - plain.estimate) < 4 * plain.mcse).all()
    return controlled, truth


def assert_honest(estimates, errors, truth):
    coverage = (abs(estimates - truth) < 1.96 * errors).mean(-1)
    print(coverage)
    assert ((coverage >= 0.9) & (coverage <= 0.98)).all(), coverage


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        scalar_spec(methods={"m": {}}),
        scalar_spec(methods={"m": {"gain": "1/t"}}),
        scalar_spec(methods={"m": {}}, start=50),
        LOGISTIC,
    ],
    ids=["fresh", "history", "far", "logistic"],
)
def test_the_error_is_honest(spec):
    controlled, truth = many_studies(spec | {"horizons": [2000]}, 256)
    assert_honest(*controlled(256), truth)


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, 1.5, 2])
def test_the_error_is_honest_after_stopping(rounds):
    controlled, truth = many_studies(scalar_spec(methods={"m": {}}, horizons=[1000]), 2048)
    estimates, errors = np.array([controlled(256 << k) for k in range(4)])[:, :, 0].swapaxes(0, 1)
    is_met = errors <= np.median(errors[0]) / 2 ** ((rounds - 1) / 2)
    is_met[-1] = True
    stops = is_met.argmax(axis=0), np.arange(2000)
    assert len(set(stops[0])) > 1
    assert_honest(estimates[stops], errors[stops], truth[0])
