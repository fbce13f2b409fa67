"""The summary's table, gathered as numbers and labelled once at the end."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ruppert.model.cells import Grid
from ruppert.model.summary import table_from
from ruppert_workers.statistics.cells import CellDraws
from ruppert_workers.statistics.definitions import NO_INDEX, Estimates

_SORTED_BY = ("cell", "horizon", "versus", "quantity")
_COORDINATES = ("coordinate", "coordinate_2")
_REALS = ("estimate", "mcse", "limit", "finite_horizon")
_ROW = np.dtype(
    [(name, np.int32) for name in (*_SORTED_BY, "measure", *_COORDINATES, "diverged")]
    + [(name, np.float64) for name in _REALS]
)
"""A label is held as its place among the labels of its kind."""


class TableBuilder:
    def __init__(self, grid: Grid, horizons: NDArray[np.int64], quantities: Sequence[str]) -> None:
        self._grid, self._horizons, self._quantities = grid, horizons, quantities
        self._cell_numbers = {index: k for k, index in enumerate(np.ndindex(grid.shape))}
        self._measures: dict[str, int] = {}
        self._packed = bytearray()

    def add(
        self,
        cell: CellDraws,
        span: slice,
        quantity: str,
        measure: str,
        estimates: Estimates,
        *,
        versus: CellDraws | None = None,
        diverged: NDArray[np.int64] | None = None,
    ) -> None:
        """`diverged` counts paths at each horizon of the span, and is the cell's by default."""
        if diverged is None:
            diverged = cell.diverged_counts[span]
        rows = np.empty(estimates.measured.estimate.shape, _ROW)
        rows["cell"] = self._cell_numbers[cell.index]
        rows["horizon"] = np.arange(span.start, span.stop)[:, None]
        rows["versus"] = self._grid.methods.index(versus.method) if versus else NO_INDEX
        rows["quantity"] = self._quantities.index(quantity)
        rows["measure"] = self._measures.setdefault(measure, len(self._measures))
        rows["coordinate"], rows["coordinate_2"] = estimates.entries.T
        rows["diverged"] = diverged[:, None]
        rows["estimate"], rows["mcse"] = estimates.measured
        rows["limit"] = estimates.limit
        rows["finite_horizon"] = estimates.finite_horizon
        if estimates.is_due is not None:
            rows = rows[estimates.is_due]
        self._packed += rows.tobytes()

    def table(self, replications: int) -> pd.DataFrame:
        """Rows that agree in `_SORTED_BY` keep the order in which they were added."""
        rows = np.frombuffer(self._packed, _ROW)
        order = np.lexsort([rows[name] for name in reversed(_SORTED_BY)])

        def column(name: str) -> NDArray[Any]:
            return rows[name][order]

        method, *point = np.unravel_index(column("cell"), self._grid.shape)
        columns = {
            "method": _text(self._grid.methods, method),
            "versus": _text(self._grid.methods, column("versus")),
            "horizon": self._horizons[column("horizon")],
            "quantity": _text(self._quantities, column("quantity")),
            "measure": _text(list(self._measures), column("measure")),
            "replications": np.full(len(rows), replications),
            **{name: column(name) for name in ("diverged", *_REALS)},
        }
        for (name, values), places in zip(self._grid.sweep.items(), point, strict=True):
            columns[name] = np.array(values)[places]
        for name in _COORDINATES:
            indices = column(name)
            columns[name] = np.where(indices == NO_INDEX, np.nan, indices)
        return table_from(columns, self._grid.sweep)


def _text(labels: Sequence[str], places: NDArray[Any]) -> NDArray[Any]:
    column: NDArray[Any] = np.array(labels, dtype=object)[places]
    column[places == NO_INDEX] = None
    return column
