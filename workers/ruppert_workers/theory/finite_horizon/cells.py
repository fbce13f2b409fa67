"""The finite-horizon values of one cell, or the reason why it has none."""

import functools
from collections.abc import Sequence

import numpy as np

from ruppert.ir.evaluate import Evaluator
from ruppert.ir.program import Outline
from ruppert.model.cells import Cell
from ruppert.model.moments import CellMoments, RecordMoments
from ruppert.model.theory import Outcome
from ruppert_workers.theory.finite_horizon.system import BUDGET, FiniteHorizon, Moments
from ruppert_workers.theory.unavailable import Unavailable

_WITH_COVARIANCE = "scaled_average"
_theory_of = functools.lru_cache(maxsize=16)(FiniteHorizon)


def cell_moments(
    outline: Outline, cell: Cell, constants: Evaluator, horizons: Sequence[int]
) -> CellMoments:
    """`constants` knows the outline's `Constant` leaves at the cell's point."""
    try:
        with np.errstate(all="ignore"):
            moments = _theory_of(outline)(constants, horizons)
    except Unavailable as obstacle:
        return CellMoments(cell, outline.is_twin, (), {}, Outcome(str(obstacle), 0.0))
    reason = None
    if len(moments.horizons) < len(horizons):
        reason = f"later horizons are beyond the budget of {BUDGET:.0e} operations a cell"
    records = _by_record(moments)
    outcome = Outcome(reason, moments.relative_error)
    return CellMoments(cell, outline.is_twin, moments.horizons, records, outcome)


def _by_record(moments: Moments) -> dict[str, RecordMoments]:
    found = {}
    first = 0
    for record in moments.records:
        own = slice(first, first + record.value.size)
        covariance = moments.covariance[:, own, own]
        found[record.name] = RecordMoments(
            mean=moments.mean[:, own],
            variance=np.maximum(np.einsum("hii->hi", covariance), 0),
            covariance=covariance if record.name == _WITH_COVARIANCE else None,
        )
        first = own.stop
    return found
