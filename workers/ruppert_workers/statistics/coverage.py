"""How often an interval holds the optimum, and how long it is. Each measure is one definition."""

import functools

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert.spec.intervals import Interval, records_of
from ruppert_workers.statistics import estimators
from ruppert_workers.statistics.cells import CellDraws
from ruppert_workers.statistics.definitions import Definitions, Estimates, entries_of


class IntervalDraws:
    """One interval of one cell, over a span of horizons, with axes (horizon, entry, replication).

    A diverged path does not cover. Nor does a singular estimate, whose ends are NaN.
    """

    def __init__(self, cell: CellDraws, name: str, interval: Interval, span: slice) -> None:
        assert cell.optimum is not None
        lower_name, upper_name, self._joint_name = records_of(name)
        self._cell, self._span = cell, span
        chosen = interval.coordinates or slice(None)
        lower = cell.values(lower_name, span)[:, chosen]
        upper = cell.values(upper_name, span)[:, chosen]
        optimum = cell.optimum[chosen, None]
        self.is_vector = cell.shapes[lower_name] != ()
        self.is_joint = self._joint_name in cell.shapes
        self.entries = entries_of(cell.shapes[lower_name])[chosen]
        self.has_diverged = cell.has_diverged(span)
        self.is_finite = np.isfinite(upper - lower) & ~self.has_diverged
        self.covers = (self.is_finite & (lower <= optimum) & (optimum <= upper)).astype(float)
        self.length = np.where(self.is_finite, upper - lower, np.nan)

    @functools.cached_property
    def joint_statistic(self) -> Array:
        """At most 1 where the ellipsoid holds the optimum."""
        return self._cell.values(self._joint_name, self._span)


INTERVAL_MEASURES = Definitions[IntervalDraws, Estimates]()


@INTERVAL_MEASURES.define("coverage")
def coverage(draws: IntervalDraws) -> Estimates:
    return Estimates(estimators.mean(draws.covers), draws.entries)


@INTERVAL_MEASURES.define("length")
def length(draws: IntervalDraws) -> Estimates:
    return Estimates(estimators.mean(draws.length), draws.entries)


@INTERVAL_MEASURES.define("finite_length", when=lambda draws: not draws.is_finite.all())
def finite_length(draws: IntervalDraws) -> Estimates:
    measured = estimators.mean_where(draws.length, draws.is_finite)
    return Estimates(measured, draws.entries, is_due=np.asarray(~draws.is_finite.all((1, 2))))


@INTERVAL_MEASURES.define("singular")
def singular(draws: IntervalDraws) -> Estimates:
    return Estimates(_share(~draws.is_finite & ~draws.has_diverged), draws.entries)


@INTERVAL_MEASURES.define("mean_coverage", when=lambda draws: draws.is_vector)
def mean_coverage(draws: IntervalDraws) -> Estimates:
    return Estimates(estimators.mean(draws.covers.mean(1, keepdims=True)))


@INTERVAL_MEASURES.define("mean_length", when=lambda draws: draws.is_vector)
def mean_length(draws: IntervalDraws) -> Estimates:
    return Estimates(estimators.mean(draws.length.mean(1, keepdims=True)))


@INTERVAL_MEASURES.define("joint_coverage", when=lambda draws: draws.is_joint)
def joint_coverage(draws: IntervalDraws) -> Estimates:
    return Estimates(_share((draws.joint_statistic <= 1) & ~draws.has_diverged))


@INTERVAL_MEASURES.define("joint_singular", when=lambda draws: draws.is_joint)
def joint_singular(draws: IntervalDraws) -> Estimates:
    return Estimates(_share(np.isnan(draws.joint_statistic) & ~draws.has_diverged))


def _share(holds: NDArray[np.bool_]) -> estimators.Measured:
    return estimators.mean(holds.astype(float))
