"""The measures that are a mean of one term for each replication.

Slopes and comparisons are built on those terms, since their errors need each replication's part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert_workers.statistics import estimators
from ruppert_workers.statistics.cells import VariableDraws
from ruppert_workers.statistics.definitions import WHOLE, Definitions, Entries


class Moment(NamedTuple):
    terms: Array
    """With axes (horizon, entry, replication)."""
    entries: Entries
    limit: Array
    finite_horizon: Array
    has_error: bool
    """Whether the terms have a finite variance."""
    estimator: Callable[[Array], estimators.Measured] = estimators.mean


MOMENTS = Definitions[VariableDraws, Moment]()


@MOMENTS.define("mean")
def mean(draws: VariableDraws) -> Moment:
    limit = np.where(np.isfinite(draws.limit_variance), 0.0, np.nan)
    return Moment(draws.values, draws.entries, limit, draws.exact_mean, draws.has_moment(2))


@MOMENTS.define("variance")
def variance(draws: VariableDraws) -> Moment:
    return Moment(
        estimators.squared_deviations(draws.values),
        draws.entries,
        draws.limit_variance,
        draws.exact_variance,
        draws.has_moment(4),
        estimators.variance,
    )


@MOMENTS.define("mean_square")
def mean_square(draws: VariableDraws) -> Moment:
    exact = draws.exact_variance + draws.exact_mean**2
    return Moment(draws.values**2, draws.entries, draws.limit_variance, exact, draws.has_moment(4))


@MOMENTS.define("squared_error", when=lambda draws: draws.optimum is not None)
def squared_error(draws: VariableDraws) -> Moment:
    assert draws.optimum is not None
    return _squared_distance(draws, draws.optimum)


@MOMENTS.define("squared_norm", when=lambda draws: draws.optimum is None and draws.shape != ())
def squared_norm(draws: VariableDraws) -> Moment:
    return _squared_distance(draws, np.zeros(1))


def _squared_distance(draws: VariableDraws, origin: Array) -> Moment:
    terms = ((draws.values - origin[:, None]) ** 2).sum(1, keepdims=True)
    exact = (draws.exact_variance + (draws.exact_mean - origin) ** 2).sum(1, keepdims=True)
    return Moment(terms, WHOLE, draws.limit_variance.sum(keepdims=True), exact, draws.has_moment(4))
