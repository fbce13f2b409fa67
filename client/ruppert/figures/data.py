"""What figures draw from, sliced by cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ruppert.errors import RuppertError, suggest
from ruppert.figures import style
from ruppert.language.evaluate import Array
from ruppert.lowering.study import Point, describe, sweep_points
from ruppert.spec.model import Figure, Spec

MOST_CELLS = 24


@dataclass(frozen=True)
class Cell:
    method: str
    point: Point
    label: str
    number: int
    """Its method's place in the spec, which fixes the colour across figures."""


@dataclass(frozen=True)
class Data:
    spec: Spec
    draws: xr.Dataset
    summary: pd.DataFrame
    theory: dict[str, Any]

    def require(self, options: Figure) -> None:
        for quantity in options.quantity:
            if quantity not in self.draws.data_vars:
                known = map(str, self.draws.data_vars)
                raise RuppertError(
                    f"quantity: there is no {quantity!r}. {suggest(quantity, known)}"
                )
        if (
            options.kind == "sweep"
            and (options.parameter or next(iter(self.spec.sweep), None)) not in self.spec.sweep
        ):
            raise RuppertError(
                f"parameter: a sweep figure needs a swept one. {suggest('', self.spec.sweep)}"
            )

    def method_label(self, name: str) -> str:
        label = self.spec.methods[name].label
        return style.maths_or_text(label) if label else style.text(name)

    def cells(self, without: str | None = None) -> tuple[list[Cell], str]:
        """As many cells as a figure can show, and a note if there are more."""
        points = {
            describe(rest := {k: v for k, v in point.items() if k != without}): rest
            for point in sweep_points(self.spec)
        }
        cells = []
        for number, method in enumerate(self.spec.methods):
            name = self.method_label(method)
            for words, point in points.items():
                parts = [name] * (len(self.spec.methods) > 1 or not words) + [words] * bool(words)
                cells.append(Cell(method, point, ", ".join(parts), number))
        if len(cells) <= MOST_CELLS:
            return cells, ""
        chosen = np.linspace(0, len(cells) - 1, MOST_CELLS).round().astype(int)
        return [cells[k] for k in chosen], f"{MOST_CELLS} of {len(cells):,} cells are shown."

    def rows(self, quantity: str, measure: str, coordinate: int) -> pd.DataFrame:
        table = self.summary
        chosen = (table["quantity"] == quantity) & (table["measure"] == measure)
        return table[
            chosen
            & (table["coordinate"].fillna(coordinate) == coordinate)
            & (table["coordinate_2"].fillna(0) == 0)
        ]

    def values(self, cell: Cell, quantity: str, coordinate: int) -> Array:
        """One cell's draws at the last horizon."""
        draws = self.draws[quantity].sel({"method": cell.method, **cell.point}).isel(horizon=-1)
        axes = [axis for axis in draws.dims if axis != "replication"]
        if axes and coordinate >= draws.sizes[axes[0]]:
            raise RuppertError(f"coordinate: {quantity} has no {coordinate}. They count from 0.")
        return np.asarray(draws.isel(dict(zip(axes, (coordinate, 0), strict=False))), dtype=float)

    def symbol(self, quantity: str, coordinate: int) -> str:
        burn_ins = [self.spec.burn_in, *(method.burn_in for method in self.spec.methods.values())]
        name = style.symbol(quantity, has_burn_in=any(burn_ins))
        is_scalar = self.draws[quantity].dims[-1] == "replication"
        return name if is_scalar else f"{name}, coordinate {coordinate}"

    def axis_label(self, quantity: str, measure: str, coordinate: int) -> str:
        if (quantity, measure) == ("scaled_gradient_error", "mean_square"):
            return r"$T \times$ single-step gradient MSE"
        return f"{measure.replace('_', ' ').capitalize()} of {self.symbol(quantity, coordinate)}"


def of_cell(rows: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    chosen = rows["method"].to_numpy() == cell.method
    for name, value in cell.point.items():
        chosen &= rows[name].to_numpy() == value
    return rows.iloc[np.flatnonzero(chosen)]


def measures(options: Figure) -> list[tuple[str, str]]:
    """Each panel's quantity and measure."""
    repeated = options.measure * len(options.quantity)
    return list(zip(options.quantity, repeated, strict=False))
