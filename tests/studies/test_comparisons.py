"""Paired comparisons, slopes and distances, against their definitions and their own spread."""

import numpy as np
import pytest
from scipy import stats

from support import estimate, run, scalar_spec

HORIZONS, GROUPS = [50, 100, 400], 200


@pytest.fixture(scope="module")
def result():
    return run(scalar_spec(replications=GROUPS * 200, horizons=HORIZONS))


def slope(errors):
    return np.polyfit(np.log(HORIZONS), np.log((errors**2).mean(-1)), 1)[0]


@pytest.mark.parametrize(
    ("quantity", "measure", "statistic"),
    [
        ("scaled_average", "mean_difference", lambda a, b: (b - a)[-1].mean()),
        (
            "scaled_average",
            "variance_difference",
            lambda a, b: b[-1].var(ddof=1) - a[-1].var(ddof=1),
        ),
        ("scaled_average", "variance_ratio", lambda a, b: b[-1].var() / a[-1].var()),
        ("average", "squared_error_ratio", lambda a, b: (b[-1] ** 2).sum() / (a[-1] ** 2).sum()),
        ("average", "squared_error_slope", lambda a, b: slope(b)),
        ("gradient_error", "mean_square_slope", lambda a, b: slope(b)),
    ],
)
def test_the_error_respects_shared_paths(result, quantity, measure, statistic):
    draws, row = (
        result.draws[quantity].values,
        estimate(result, quantity, measure, method="history"),
    )
    assert row["estimate"].item() == pytest.approx(statistic(*draws), rel=1e-9)
    parts = [statistic(*part) for part in np.split(draws, GROUPS, axis=-1)]
    assert row["mcse"].item() == pytest.approx(np.std(parts) / np.sqrt(GROUPS), rel=0.2)
    assert row["versus"].fillna("").item() == ("" if "slope" in measure else "fresh")


def test_the_kolmogorov_distance_and_its_floor(result):
    values = result.draws["scaled_average"].values[0, -1]
    laws = {"kolmogorov": (0, 0.5), "kolmogorov_fitted": (values.mean(), values.std(ddof=1))}
    normal = np.random.default_rng(0).normal(size=(300, 2000))
    fitted = stats.zscore(normal, axis=1, ddof=1)
    for (measure, law), ideal in zip(laws.items(), (normal, fitted), strict=True):
        row = estimate(result, measure=measure, method="fresh")
        assert row["estimate"].item() == pytest.approx(
            stats.kstest(values, stats.norm(*law).cdf)[0]
        )
        floor = stats.ks_1samp(ideal, stats.norm.cdf, axis=1).statistic.mean()
        assert row["mcse"].item() * np.sqrt(len(values) / 2000) == pytest.approx(floor, rel=0.06)
