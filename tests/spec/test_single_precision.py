"""Probabilities and covariances that are right to float32's precision."""

import numpy as np
import pytest

import ruppert
from ruppert.local import engine_for
from support import (
    plain_spec,
    simulate,
)


def single(values):
    return np.asarray(values, dtype=np.float32)


def drawing(sample, given):
    return plain_spec(
        parameters={"given": given},
        samples={"x": "normal()", "z": sample},
        record={"seen": "z"},
        replications=40_000,
        horizons=[1],
    )


@pytest.mark.parametrize(
    ("sample", "given", "law"),
    [
        ("categorical(given)", np.ones(3) / 3, np.ones(3) / 3),
        ("categorical(given)", [0.7, 0.1, 0.1, 0.1 - 2e-8, 0], [0.7, 0.1, 0.1, 0.1, 0]),
        ("categorical(given)", np.ones(50) / 50, np.ones(50) / 50),
        ("categorical(given[bernoulli(0.5)])", [[0.1, 0.9], [0.6, 0.4]], [0.35, 0.65]),
    ],
    ids=["over one", "under one", "many", "a table"],
)
def test_probabilities_in_single_precision(sample, given, law):
    assert abs(single(given).astype(float).sum(axis=-1) - 1).max() > 1e-8
    drawn, law = simulate(drawing(sample, single(given)))["m", "seen"][0], np.array(law)
    shares = np.bincount(drawn.astype(int), minlength=len(law)) / len(drawn)
    assert (abs(shares - law) <= 4 * np.sqrt(law * (1 - law) / len(drawn))).all()


FACTOR = np.random.default_rng(1).normal(size=(5, 2))
LOW_RANK = FACTOR @ FACTOR.T
SCALES = np.array([1e-4, 1e-2, 1, 1e2, 1e4])
LOPSIDED = single([[2, 0.7], [np.nextafter(single(0.7), single(1)), 1]])


@pytest.mark.parametrize(
    "covariance",
    [
        LOW_RANK,
        LOW_RANK * np.outer(SCALES, SCALES),
        np.outer([0.1, 0.7, 1 / 3], [0.1, 0.7, 1 / 3]),
        np.eye(3) - 1 / 3,
        LOPSIDED,
    ],
    ids=["rank two", "uneven scales", "rank one", "centring", "one bit from symmetric"],
)
def test_a_covariance_in_single_precision(covariance):
    drawn = simulate(drawing("multivariate_normal(0, given)", single(covariance)))["m", "seen"][0]
    variances = np.diag(covariance)
    errors = np.sqrt((np.outer(variances, variances) + covariance**2) / len(drawn))
    assert (abs(drawn.T @ drawn / len(drawn) - covariance) < 4 * errors).all()


@pytest.mark.parametrize(
    ("sample", "given", "words"),
    [
        ("categorical(given)", [0.5, 0.501], "sum to one"),
        ("categorical(given)", [0.5, 0.499], "sum to one"),
        ("categorical(given)", np.full(20_000, 1.001 / 20_000), "sum to one"),
        ("categorical(given)", [1 + 2**-10, -(2**-10)], "negative"),
        ("categorical(given[bernoulli(0.5)])", [[0.5, 0.5], [0.5, 0.501]], "sum to one"),
        ("multivariate_normal(0, given)", [[1, 1.001], [1.001, 1]], "semidefinite"),
        ("multivariate_normal(0, given)", [[1e-8, 1.001], [1.001, 1e8]], "semidefinite"),
        ("multivariate_normal(0, given)", [[1, 0.5], [0.501, 1]], "symmetric"),
    ],
)
def test_a_law_that_is_off_by_a_thousandth_is_refused(sample, given, words):
    with pytest.raises(ruppert.SpecError, match=words) as caught:
        engine_for(ruppert.load(drawing(sample, single(given))))
    assert caught.value.field == "samples.z"
