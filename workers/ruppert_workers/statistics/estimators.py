"""Estimates over replications, each with a standard error that assumes no normality.

Replications are the last axis, in order, and are the only thing ever counted as independent.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ruppert.aliases import Array

_Z_95 = NormalDist().inv_cdf(0.975)
_AT_ONCE = 2**16


class Measured(NamedTuple):
    estimate: Array
    mcse: Array

    def unless(self, spoiled: NDArray[np.bool_], *, has_error: bool = True) -> "Measured":
        """Empty at the spoiled horizons, and with no error if the moment for one is infinite."""
        estimate, mcse = self
        if spoiled.any():
            estimate = np.where(spoiled[:, None], np.nan, estimate)
            mcse = np.where(spoiled[:, None], np.nan, mcse)
        return Measured(estimate, mcse if has_error else np.full_like(mcse, np.nan))


def mean(values: Array) -> Measured:
    count, centre = values.shape[-1], values.mean(-1)
    squares = np.zeros_like(centre)
    for start in range(0, count, _AT_ONCE):
        deviations = values[..., start : start + _AT_ONCE] - centre[..., None]
        squares += np.square(deviations, out=deviations).sum(-1)
    return Measured(centre, np.sqrt(squares / (count * (count - 1))))


def mean_where(values: Array, is_kept: NDArray[np.bool_]) -> Measured:
    count = is_kept.sum(-1)
    centre = np.where(is_kept, values, 0).sum(-1) / count
    deviations = values - centre[..., None]
    np.copyto(deviations, 0, where=~is_kept)
    squares = np.square(deviations, out=deviations).sum(-1)
    return Measured(centre, np.sqrt(squares / (count * (count - 1))))


def squared_deviations(values: Array) -> Array:
    """Scaled so that their mean is the unbiased variance."""
    deviations: Array = values - values.mean(-1, keepdims=True)
    deviations *= deviations
    deviations *= values.shape[-1] / (values.shape[-1] - 1)
    return deviations


def variance(deviations: Array) -> Measured:
    """From `squared_deviations`, whose scaling the error leaves out."""
    estimate, error = mean(deviations)
    return Measured(estimate, error * (1 - 1 / deviations.shape[-1]))


def controlled(real: Array, twin: Array, known: Array, known_error: Array) -> Measured:
    """The regression of `real` on `twin`, read at the twin's known mean.

    The error uses each residual as it would be with its own replication left out, since a few
    large squares have most of the leverage.
    """
    count = real.shape[-1]
    x, y = (values - values.mean(-1, keepdims=True) for values in (twin, real))
    pull = np.nan_to_num(x / (x * x).sum(-1, keepdims=True))
    slope, gap = (pull * y).sum(-1), known - twin.mean(-1)
    residuals = (y - slope[..., None] * x) / (1 - 1 / count - pull * x)
    weights = 1 / count + gap[..., None] * pull
    spread = ((weights * residuals) ** 2).sum(-1) + (slope * known_error) ** 2
    return Measured(real.mean(-1) + slope * gap, np.sqrt(spread))


def ratio(above: Array, below: Array) -> Measured:
    """Of two means over the same replications, by the delta method."""
    divisor = below.mean(-1)
    value = above.mean(-1) / divisor
    gaps = value[..., None] * below
    gaps -= above
    return Measured(value, mean(gaps).mcse / abs(divisor))


def kolmogorov(ordered: Array, centre: Array | float, spread: Array) -> Array:
    """The largest gap between the sorted draws' distribution function and a normal's."""
    count = ordered.shape[-1]
    gaps = special.ndtr((ordered - np.expand_dims(centre, -1)) / np.sqrt(spread)[..., None])
    gaps -= np.arange(count) / count
    return np.asarray(np.maximum(gaps.max(-1), 1 / count - gaps.min(-1)))


def covariance(values: Array) -> Measured:
    """Between the rows of each matrix. The error is that of the mean of the products."""
    count = values.shape[-1]
    centred = values - values.mean(-1, keepdims=True)
    products = centred @ centred.swapaxes(-1, -2) / count
    centred *= centred
    spread = centred @ centred.swapaxes(-1, -2) / count - products**2
    return Measured(products * count / (count - 1), np.sqrt(np.maximum(spread, 0) / (count - 1)))


def quantile(ordered: Array, level: float) -> Measured:
    """Of sorted draws. The error is read from the order statistics of a 95% interval."""
    reach = _Z_95 * math.sqrt(level * (1 - level) / ordered.shape[-1])
    width = _interpolated(ordered, level + reach) - _interpolated(ordered, level - reach)
    return Measured(_interpolated(ordered, level), width / (2 * _Z_95))


def _interpolated(ordered: Array, level: float) -> Array:
    if not 0 <= level < 1:
        return np.full(ordered.shape[:-1], np.nan)
    share, rank = math.modf(level * (ordered.shape[-1] - 1))
    low, high = ordered[..., int(rank)], ordered[..., int(rank) + 1]
    return low + share * (high - low)
