"""The measures of one variable in one cell, beyond its moments. Each is one definition."""

import functools
import math
from statistics import NormalDist

import numpy as np

from ruppert.aliases import Array
from ruppert.model.records import TWIN
from ruppert_workers.statistics import estimators, moments
from ruppert_workers.statistics.cells import VariableDraws
from ruppert_workers.statistics.definitions import Definitions, Estimates
from ruppert_workers.statistics.estimators import Measured
from ruppert_workers.statistics.extent import LARGEST_COVARIANCE

MEASURES = Definitions[VariableDraws, Estimates]()

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
# sqrt(replications) times the mean Kolmogorov distance of normal draws from their own law, and
# from the normal that is fitted to them.
_KOLMOGOROV_FLOOR = math.sqrt(math.pi / 2) * math.log(2)
_FITTED_FLOOR = 0.63


def _is_main(draws: VariableDraws) -> bool:
    return draws.is_main


def _has_twin(draws: VariableDraws) -> bool:
    return draws.is_main and draws.cell.twin_outcome is not None


def _has_normal_limit(draws: VariableDraws) -> bool:
    return draws.is_main and bool(np.isfinite(draws.limit_variance).all())


def _is_short_vector(draws: VariableDraws) -> bool:
    return draws.is_main and 1 < len(draws.entries) <= LARGEST_COVARIANCE


def _has_diverged_paths(draws: VariableDraws) -> bool:
    return bool(draws.spoiled.any())


@MEASURES.define("controlled_variance", when=_has_twin)
def controlled_variance(draws: VariableDraws) -> Estimates:
    """The variance, corrected by how far the twin's falls from its known value."""
    cell, span = draws.cell, draws.span
    assert cell.twin_outcome
    assert cell.twin_outcome.relative_error is not None
    twin = estimators.squared_deviations(cell.values(TWIN, span))
    centre = cell.finite_horizon(TWIN, "mean", span)
    known = cell.finite_horizon(TWIN, "variance", span)
    rounding = np.finfo(float).eps * (cell.reader.horizons[span, None] + 100) * (known + centre**2)
    known_error = cell.twin_outcome.relative_error * known + rounding
    plain = moments.variance(draws)
    measured = estimators.controlled(plain.terms, twin, known, known_error)
    has_error = plain.has_error and cell.has_moment(TWIN, 4)
    measured = measured.unless(draws.spoiled, has_error=has_error)
    return Estimates(measured, draws.entries, plain.limit, plain.finite_horizon)


def quantile(level: float, draws: VariableDraws) -> Estimates:
    variance = draws.limit_variance
    limit = NormalDist().inv_cdf(level) * np.sqrt(variance)
    limit[np.isinf(variance)] = np.nan
    limit[variance == 0] = 0  # And not -0.
    measured = estimators.quantile(draws.ordered, level)
    return Estimates(measured.unless(draws.spoiled), draws.entries, limit)


for _level in QUANTILES:
    MEASURES.define(f"quantile_{_level:g}", when=_is_main)(functools.partial(quantile, _level))


@MEASURES.define("kolmogorov", when=_has_normal_limit)
def kolmogorov(draws: VariableDraws) -> Estimates:
    distance = estimators.kolmogorov(draws.ordered, 0, draws.limit_variance)
    return _with_noise_floor(draws, distance, _KOLMOGOROV_FLOOR)


@MEASURES.define("kolmogorov_fitted", when=_is_main)
def kolmogorov_fitted(draws: VariableDraws) -> Estimates:
    centre, variance = draws.values.mean(-1), draws.values.var(-1, ddof=1)
    distance = estimators.kolmogorov(draws.ordered, centre, variance)
    return _with_noise_floor(draws, distance, _FITTED_FLOOR)


def _with_noise_floor(draws: VariableDraws, distance: Array, floor: float) -> Estimates:
    noise = np.where(np.isnan(distance), np.nan, floor / math.sqrt(draws.values.shape[-1]))
    return Estimates(Measured(distance, noise).unless(draws.spoiled), draws.entries)


@MEASURES.define("covariance", when=_is_short_vector)
def covariance(draws: VariableDraws) -> Estimates:
    horizons, size, _ = draws.values.shape
    i, j = np.triu_indices(size, 1)

    def above_diagonal(matrices: Array) -> Array:
        return np.broadcast_to(matrices, (horizons, size, size))[:, i, j]

    estimate, mcse = estimators.covariance(draws.values)
    measured = Measured(above_diagonal(estimate), above_diagonal(mcse))
    return Estimates(
        measured.unless(draws.spoiled, has_error=draws.has_moment(4)),
        np.column_stack([i, j]),
        above_diagonal(draws.limit_covariance),
        above_diagonal(draws.cell.finite_horizon(draws.name, "covariance", draws.span)),
    )


@MEASURES.define("finite_mean", when=_has_diverged_paths)
def finite_mean(draws: VariableDraws) -> Estimates:
    return _over_sound_paths(draws, draws.values)


@MEASURES.define("finite_variance", when=_has_diverged_paths)
def finite_variance(draws: VariableDraws) -> Estimates:
    centre = finite_mean(draws).measured.estimate
    biased = _over_sound_paths(draws, (draws.values - centre[..., None]) ** 2)
    count = draws.values.shape[-1] - draws.cell.diverged_counts[draws.span, None]
    estimate, mcse = biased.measured
    return biased._replace(measured=Measured(estimate * count / (count - 1), mcse))


@MEASURES.define("finite_mean_square", when=_has_diverged_paths)
def finite_mean_square(draws: VariableDraws) -> Estimates:
    return _over_sound_paths(draws, draws.values**2)


def _over_sound_paths(draws: VariableDraws, terms: Array) -> Estimates:
    """The mean over the paths that have not diverged, at the horizons where others have."""
    is_sound = ~draws.cell.has_diverged(draws.span)
    too_few = is_sound.sum((1, 2)) < 2
    measured = estimators.mean_where(terms, is_sound).unless(too_few)
    return Estimates(measured, draws.entries, is_due=draws.spoiled)
