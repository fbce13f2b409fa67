"""Estimates over replications, each with a standard error that assumes no normality.

Replications are the last axis, in order, and are the only thing ever counted as independent.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ruppert.language.evaluate import Array

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)


class Measured(NamedTuple):
    estimate: Array
    mcse: Array


def mean(values: Array) -> Measured:
    return Measured(values.mean(-1), values.std(-1, ddof=1) / math.sqrt(values.shape[-1]))


def variance(values: Array) -> Measured:
    count = values.shape[-1]
    squares = values - values.mean(-1, keepdims=True)
    squares *= squares
    return Measured(squares.sum(-1) / (count - 1), mean(squares).mcse)


def mean_square(values: Array) -> Measured:
    return mean(values * values)


MOMENTS = {"mean": mean, "variance": variance, "mean_square": mean_square}


def covariance(values: Array) -> Measured:
    """Between the rows of each matrix. The error is that of the mean of the products."""
    count = values.shape[-1]
    centred = values - values.mean(-1, keepdims=True)
    products = centred @ centred.swapaxes(-1, -2) / count
    centred *= centred
    spread = centred @ centred.swapaxes(-1, -2) / count - products**2
    return Measured(products * count / (count - 1), np.sqrt(np.maximum(spread, 0) / (count - 1)))


def quantiles(values: Array) -> dict[float, Measured]:
    """The error is read from the order statistics of a 95% interval for the rank."""
    z, levels = NormalDist().inv_cdf(0.975), np.array(QUANTILES)
    reach = z * np.sqrt(levels * (1 - levels) / values.shape[-1])
    ranks = np.stack([levels, levels - reach, levels + reach], axis=-1)
    found = np.quantile(np.sort(values, axis=-1), ranks.clip(0, 1), axis=-1, overwrite_input=True)
    is_inside = (levels - reach >= 0) & (levels + reach <= 1)
    return {
        level: Measured(middle, (high - low) / (2 * z) * (1 if inside else np.nan))
        for level, (middle, low, high), inside in zip(QUANTILES, found, is_inside, strict=True)
    }
