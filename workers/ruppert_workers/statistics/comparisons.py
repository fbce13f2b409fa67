"""Differences and ratios between methods. Their errors allow for the noise that they share."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ruppert_workers.statistics import estimators
from ruppert_workers.statistics.cells import VariableDraws
from ruppert_workers.statistics.definitions import Estimates
from ruppert_workers.statistics.moments import MOMENTS


def compared_moments(main: str) -> dict[str, set[str]]:
    """By variable."""
    compared = {"average": {"squared_error"}}
    compared.setdefault(main, set()).update(["mean", "variance", "mean_square"])
    return compared


def compare(
    measure: str, draws: VariableDraws, versus: VariableDraws, spoiled: NDArray[np.bool_]
) -> Iterator[tuple[str, Estimates]]:
    own, other = MOMENTS.compute(measure, draws), MOMENTS.compute(measure, versus)

    def estimates(measured: estimators.Measured, combine: np.ufunc) -> Estimates:
        return Estimates(
            measured.unless(spoiled, has_error=own.has_error and other.has_error),
            own.entries,
            combine(own.limit, other.limit),
            combine(own.finite_horizon, other.finite_horizon),
        )

    yield f"{measure}_difference", estimates(estimators.mean(own.terms - other.terms), np.subtract)
    if measure != "mean":  # It is near zero, so a ratio would be noise.
        yield f"{measure}_ratio", estimates(estimators.ratio(own.terms, other.terms), np.divide)
