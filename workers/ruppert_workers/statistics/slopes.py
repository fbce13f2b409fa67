"""Least-squares slopes of log moments on the log horizon.

The horizons share their paths, so the error comes from each replication's influence on all of
them together.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert_workers.statistics import estimators
from ruppert_workers.statistics.definitions import Entries, Estimates
from ruppert_workers.statistics.moments import Moment

_ONLY_THEIR_ERROR = ("average", "last", "scaled_average", "scaled_gradient_error")


def _has_slope(quantity: str, measure: str) -> bool:
    if quantity in _ONLY_THEIR_ERROR:
        return measure == "squared_error"
    return measure != "variance" and (quantity, measure) != ("gradient_error", "mean")


@dataclass
class _Sums:
    """Over the horizons so far."""

    entries: Entries
    slope: Array
    influence: Array
    """With axes (entry, replication)."""
    finite_horizon: Array


class Slopes:
    """Those of one variable in one cell, gathered a span of horizons at a time."""

    def __init__(self, quantity: str, horizons: NDArray[np.int64]) -> None:
        logs = np.log(horizons) - np.log(horizons).mean()
        self._quantity, self._weights = quantity, logs / (logs @ logs)
        self._sums: dict[str, _Sums] = {}

    def add(self, measure: str, span: slice, moment: Moment, means: Array) -> None:
        if len(self._weights) == 1 or not _has_slope(self._quantity, measure):
            return
        weights = self._weights[span]
        scale = weights[:, None] / means if moment.has_error else np.full_like(means, np.nan)
        zero = np.zeros(())
        sums = self._sums.setdefault(measure, _Sums(moment.entries, zero, zero, zero))
        sums.slope = sums.slope + weights @ np.log(means)
        sums.influence = sums.influence + np.einsum("he,her->er", scale, moment.terms)
        sums.finite_horizon = sums.finite_horizon + weights @ np.log(moment.finite_horizon)

    def estimates(self) -> Iterator[tuple[str, Estimates]]:
        """Only moments that are positive at every horizon have a slope."""
        for measure, sums in self._sums.items():
            is_finite = np.isfinite(sums.slope)
            if is_finite.any():
                mcse = np.where(is_finite, estimators.mean(sums.influence).mcse, np.nan)
                measured = estimators.Measured(sums.slope[None], mcse[None])
                found = Estimates(measured, sums.entries, finite_horizon=sums.finite_horizon)
                yield f"{measure}_slope", found
