"""Rows of estimates, gathered as numbers and labelled once at the end."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ruppert.language.evaluate import Array
from ruppert.language.graph import Shape
from ruppert_service.summary.cells import Cell
from ruppert_service.summary.measures import Measured

Entries = NDArray[np.int64]
"""Each entry's two indices, or -1 for none."""

WHOLE: Entries = np.full((1, 2), -1)


def entries_of(shape: Shape) -> Entries:
    entries = np.full((math.prod(shape), 2), -1)
    entries[:, : len(shape)] = np.indices(shape).reshape(len(shape), len(entries)).T
    return entries


@dataclass(frozen=True)
class Rows:
    """One measure of one quantity in one cell, with axes (horizon, entry)."""

    measure: str
    measured: Measured
    entries: Entries = field(default_factory=lambda: WHOLE)
    limit: Array | float = np.nan
    exact: Array | float = np.nan
    is_due: NDArray[np.bool_] | None = None
    """The horizons that get a row, if not all do."""


class Table:
    def __init__(self, axes: dict[str, Any], horizons: Any, quantities: list[str]) -> None:
        self._labels: dict[str, Any] = {
            **axes,
            "horizon": horizons,
            "versus": None,
            "quantity": quantities,
        }
        self._methods, self._quantities = axes["method"], quantities
        self._measures: dict[str, int] = {}
        self._parts: list[Array] = []

    def add(
        self,
        cell: Cell,
        span: slice,
        quantity: str,
        rows: Rows,
        versus: int = -1,
        diverged: NDArray[np.int64] | None = None,
    ) -> None:
        columns = (
            *cell.index,
            np.arange(span.start, span.stop)[:, None],
            versus,
            self._quantities.index(quantity),
            self._measures.setdefault(rows.measure, len(self._measures)),
            *rows.entries.T,
            *rows.measured,
            (cell.diverged[span] if diverged is None else diverged)[:, None],
            rows.limit,
            rows.exact,
        )
        part = np.empty((len(columns), *rows.measured.estimate.shape))
        for target, column in zip(part, columns, strict=True):
            target[...] = column
        part = part if rows.is_due is None else part[:, rows.is_due]
        self._parts.append(part.reshape(len(columns), -1))

    def frame(self, replications: int) -> pd.DataFrame:
        table = np.concatenate(self._parts, axis=1)
        table = table[:, np.lexsort(table[: len(self._labels)][::-1])]
        *keys, first, second = table[:-5].astype(int)
        estimate, mcse, diverged, limit, exact = table[-5:]
        labels: dict[str, Any] = self._labels | {
            "versus": [*self._methods, None],
            "measure": list(self._measures),
        }
        named = {
            name: np.array(values, dtype=object if isinstance(values[0], str) else None)[key]
            for (name, values), key in zip(labels.items(), keys, strict=True)
        }
        method, versus, measure = map(named.pop, ("method", "versus", "measure"))
        return pd.DataFrame(
            {
                "method": method,
                "versus": versus,
                **named,
                "coordinate": pd.arrays.IntegerArray(first, first < 0),
                "coordinate_2": pd.arrays.IntegerArray(second, second < 0),
                "measure": measure,
                "estimate": estimate,
                "mcse": mcse,
                "replications": replications,
                "diverged": diverged.astype(int),
                "limit": limit,
                "finite_horizon": exact,
            }
        )
