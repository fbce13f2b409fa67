"""Finite-horizon values, as the theory hands them to the summary."""

from dataclasses import dataclass

from ruppert.aliases import Array
from ruppert.model.cells import Cell
from ruppert.model.theory import Outcome


@dataclass(frozen=True)
class RecordMoments:
    """With axes (horizon, entry), and one more entry for the covariance."""

    mean: Array
    variance: Array
    covariance: Array | None = None


@dataclass(frozen=True)
class CellMoments:
    """Those of one cell or of its twin, from one batch."""

    cell: Cell
    is_twin: bool
    horizons: tuple[int, ...]
    """Those that have values. They are the batch's first, or all of them."""
    records: dict[str, RecordMoments]
    outcome: Outcome
