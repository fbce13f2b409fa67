"""The tidy summary: one estimate a row, with its error and its theory."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ruppert.language.evaluate import Array
from ruppert.language.graph import Shape
from ruppert_service import measures
from ruppert_service.measures import Measured
from ruppert_service.merge import Merger
from ruppert_service.preparation import point_key
from ruppert_service.variables import LARGEST_COVARIANCE

_ITERATES = ("average", "last")


@dataclass(frozen=True)
class _Rows:
    """One measure of one quantity in one cell, with axes (horizon, entry)."""

    measure: str
    measured: Measured
    entries: NDArray[np.int64]
    """Each entry's two indices, or -1 for none."""
    limit: Array | float = np.nan


_WHOLE = np.full((1, 2), -1)


def summarise(merger: Merger, draws: xr.Dataset, theory: dict[str, Any]) -> pd.DataFrame:
    optima = {point_key(p["point"]): p["optimum"] for p in theory["problems"]}
    cells = {merger.cell(cell["method"], cell["point"]): cell for cell in theory["cells"]}
    lost = _diverged(merger, draws)
    main = "scaled_average" if "scaled_average" in merger.variables else "average"
    parts = []
    for number, name in enumerate(merger.variables):
        for index, places, values in _columns(merger, draws, name):
            if (shape := merger.shapes.get((index, name))) is None:
                continue
            cell = cells[index]
            values = values[(slice(None), slice(None), *map(slice, shape))]
            values = np.ascontiguousarray(
                values.reshape(*values.shape[:2], -1).swapaxes(1, 2), dtype=float
            )
            limit = cell["limits"].get(name, {}).get("covariance")
            quantity = _Quantity(name, shape, name == main, optima[point_key(cell["point"])], limit)
            counts = lost[index][places]
            diverged = (
                draws["diverged"].variable[(*index, places)].to_numpy() if counts.any() else None
            )
            with np.errstate(all="ignore"):
                for order, rows in enumerate(quantity.rows(values, diverged)):
                    horizon = np.arange(len(lost[index]))[places]
                    parts.append(_table(index, horizon, number, order, rows, counts))
    return _frame(merger, draws, parts)


def _columns(
    merger: Merger, draws: xr.Dataset, name: str
) -> Iterator[tuple[tuple[int, ...], slice, Any]]:
    """Each cell's draws, read a chunk's worth of cells and horizons at a time."""
    variable, chunk = draws[name].variable, merger.chunk(name)
    for corner in itertools.product(*map(range, [0] * len(chunk), variable.shape, chunk)):
        region = tuple(
            slice(start, start + length) for start, length in zip(corner, chunk, strict=True)
        )
        values = variable[region].to_numpy()
        for offset in np.ndindex(values.shape[: len(chunk) - 1]):
            yield (
                tuple(a + b for a, b in zip(corner, offset, strict=False)),
                region[-1],
                values[offset],
            )


def _diverged(merger: Merger, draws: xr.Dataset) -> NDArray[np.int64]:
    counts = np.zeros(draws["diverged"].shape[:-1], dtype=int)
    for index, places, values in _columns(merger, draws, "diverged"):
        counts[index][places] = values.sum(-1)
    return counts


@dataclass(frozen=True)
class _Quantity:
    name: str
    shape: Shape
    is_main: bool
    optimum: list[float] | None
    covariance: list[list[Any]] | None
    """Its limit."""

    def rows(self, values: Array, diverged: NDArray[np.bool_] | None) -> Iterator[_Rows]:
        """`values` has axes (horizon, entry, replication)."""
        if self.name == "diverged":
            yield _Rows("rate", measures.mean(values), _WHOLE)
            return
        spoiled = np.zeros(len(values), dtype=bool) if diverged is None else diverged.any(-1)
        for rows in self._over_all(values):
            for part in rows.measured:
                part[spoiled] = np.nan
            yield rows
        if diverged is not None:
            for name, moment in measures.MOMENTS.items():
                blank = np.full((2, values.shape[1]), np.nan)
                each = [
                    moment(v[:, ~d]) if (~d).sum() > 1 else blank
                    for v, d in zip(values, diverged, strict=True)
                ]
                yield _Rows(
                    f"finite_{name}", Measured(*np.array(each).swapaxes(0, 1)), self._entries
                )

    @property
    def _entries(self) -> NDArray[np.int64]:
        indices = np.indices(self.shape).reshape(len(self.shape), math.prod(self.shape)).T
        return np.pad(indices, [(0, 0), (0, 2 - len(self.shape))], constant_values=-1)

    def _over_all(self, values: Array) -> Iterator[_Rows]:
        size = values.shape[1]
        matrix = np.array(self.covariance or np.full((1, 1), np.nan), dtype=float)
        spread, entries = np.diag(matrix), self._entries
        limits = {"mean": 0 * spread, "variance": spread, "mean_square": spread}
        for name, moment in measures.MOMENTS.items():
            yield _Rows(name, moment(values), entries, limits[name])
        if self.name in _ITERATES and self.optimum is not None:
            errors = values - np.array(self.optimum)[:, None]
            yield _Rows(
                "squared_error", measures.mean((errors * errors).sum(1, keepdims=True)), _WHOLE
            )
        elif self.shape:
            norms = (values * values).sum(1, keepdims=True)
            yield _Rows("squared_norm", measures.mean(norms), _WHOLE, spread.sum())
        if not self.is_main:
            return
        for level, measured in measures.quantiles(values).items():
            limit = NormalDist().inv_cdf(level) * np.sqrt(spread) + 0 * spread
            yield _Rows(f"quantile_{level:g}", measured, entries, limit)
        if 1 < size <= LARGEST_COVARIANCE:
            i, j = np.triu_indices(size, 1)
            measured = Measured(*(part[:, i, j] for part in measures.covariance(values)))
            limit = matrix[i, j] if self.covariance else np.nan
            yield _Rows("covariance", measured, np.column_stack([i, j]), limit)


def _table(
    index: tuple[int, ...],
    horizon: NDArray[np.int64],
    number: int,
    order: int,
    rows: _Rows,
    diverged: NDArray[np.int64],
) -> tuple[str, Array]:
    """The rows as numbers, with the columns that they are sorted by first."""
    columns = (
        *index,
        horizon[:, None],
        number,
        order,
        *rows.entries.T,
        *rows.measured,
        diverged[:, None],
        rows.limit,
    )
    table = np.empty((*rows.measured.estimate.shape, len(columns)))
    for k, column in enumerate(columns):
        table[..., k] = column
    is_due = diverged > 0 if rows.measure.startswith("finite_") else slice(None)
    return rows.measure, table[is_due].reshape(-1, len(columns))


def _frame(merger: Merger, draws: xr.Dataset, parts: list[tuple[str, Array]]) -> pd.DataFrame:
    table = np.concatenate([numbers for _, numbers in parts])
    names = np.repeat(
        np.array([name for name, _ in parts], dtype=object), [len(n) for _, n in parts]
    )
    order = np.lexsort(table[:, : len(merger.axes) + 3].T[::-1])
    *keys, _, first, second, estimate, mcse, diverged, limit = table[order].T
    labels: dict[str, Any] = {
        **merger.axes,
        "horizon": draws["horizon"].values,
        "quantity": list(merger.variables),
    }
    columns = {
        axis: np.array(labels[axis])[key.astype(int)]
        for axis, key in zip(labels, keys, strict=True)
    }
    return pd.DataFrame(
        {
            "method": columns.pop("method"),
            "versus": None,
            **columns,
            "coordinate": pd.arrays.IntegerArray(first.astype(int), first < 0),
            "coordinate_2": pd.arrays.IntegerArray(second.astype(int), second < 0),
            "measure": names[order],
            "estimate": estimate,
            "mcse": mcse,
            "replications": draws["diverged"].shape[-1],
            "diverged": diverged.astype(int),
            "limit": limit,
            "finite_horizon": np.nan,
        }
    )
