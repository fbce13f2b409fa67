"""Records after a burn-in that mentions T."""

import numpy as np
import pytest

from support import (
    assert_close,
    assert_within_four_errors,
    estimate,
    plain_spec,
    run,
)

NOISE = np.random.default_rng(0).normal(size=(8, 100))


@pytest.mark.parametrize(("average", "optimum"), [("pre", 0), ("post", "none")])
@pytest.mark.parametrize(
    ("burn_in", "dropped"),
    [("T / 2", {9: 4, 100: 50}), ("0.29 * T", {9: 2, 100: 29}), ("T - 1", {9: 8, 100: 99})],
)
def test_records_after_a_burn_in_that_mentions_the_horizon(burn_in, dropped, average, optimum):
    record = {
        "square": "average(theta)^2",
        "kept": "n",
        "mixed": "sqrt(n) * average(theta * x) + n / T",
        "scaled_inside": "average(theta * t / T)",
    }
    spec = plain_spec(samples={"x": NOISE}, burn_in=burn_in, average=average, optimum=optimum)
    draws = run(spec, record=record, horizons=list(dropped)).draws.sel({"method": "m"})
    iterates = [np.ones(8)]
    for x in NOISE.T:
        iterates.append(iterates[-1] - 0.1 * (iterates[-1] - x))
    for horizon, b in dropped.items():
        kept, n = np.array(iterates[average == "post" :][b:horizon]).T, horizon - b
        expected = {
            "average": kept.mean(axis=1),
            "square": kept.mean(axis=1) ** 2,
            "kept": n,
            "mixed": np.sqrt(n) * (kept * NOISE[:, b:horizon]).mean(axis=1) + n / horizon,
            "scaled_inside": (kept * np.arange(b + 1, horizon + 1)).mean(axis=1) / horizon,
        }
        for name, values in expected.items():
            assert_close(draws[name].sel(horizon=horizon).values, values)


def test_a_record_of_a_tail_average_has_its_exact_mean():
    """The tail average is a weighted sum of the samples, so its mean square is |weights|^2."""
    spec = plain_spec(start=0, optimum=None, burn_in="T / 2", record={"square": "average(theta)^2"})
    result = run(spec, replications=4000, horizons=[100])
    lags = np.arange(100)[:, None] - np.arange(100) - 1
    weights = np.where(lags >= 0, 0.1 * 0.9**lags, 0)
    rows = estimate(result, "square", "mean")
    assert_within_four_errors(rows, (weights[50:].mean(axis=0) ** 2).sum())
    with pytest.raises(AssertionError):
        assert_within_four_errors(rows, (weights.mean(axis=0) ** 2).sum())
