"""What figures draw from, sliced by cell."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ruppert.errors import SpecError, suggest
from ruppert.figures import style
from ruppert.language.evaluate import Array
from ruppert.lowering.study import Point, describe, sweep_points
from ruppert.spec.model import Figure, Spec

_MEASURES = {
    "squared_error": "Mean squared error",
    "squared_norm": "Mean squared norm",
    "kolmogorov": "Distance from the limit",
    "kolmogorov_fitted": "Distance from normality",
}


@dataclass(frozen=True)
class Cell:
    method: str
    point: Point
    label: str
    colour_number: int
    """Its method's place in the spec, so that a method keeps its colour across figures."""
    marker_number: int

    @property
    def colour(self) -> str:
        return str(self.look["color"])

    @property
    def look(self) -> dict[str, Any]:
        return style.look(self.colour_number, self.marker_number)


@dataclass(frozen=True)
class Data:
    spec: Spec
    draws: xr.Dataset
    summary: pd.DataFrame
    theory: dict[str, Any]

    def require(self, options: Figure) -> None:
        lengths = {
            str(name): (*variable.shape[3 + len(self.spec.sweep) :], math.inf)[0]
            for name, variable in self.draws.data_vars.items()
        }
        options.check("", self.spec.sweep, self.spec.intervals, lengths)

    @property
    def size(self) -> str:
        count = self.draws.sizes["replication"]
        return f"{count:,} replications at T = {self.spec.horizons[-1]:,}."

    def series(self, options: Figure, quantity: str, measure: str) -> list["Series"]:
        """One for each panel. Unless a measure is asked for, a variance is the controlled one."""
        pairs = np.broadcast_arrays(options.quantity or [quantity], options.measure or [measure])
        found = []
        for name, chosen in zip(*(names.tolist() for names in pairs), strict=True):
            rows, note = self.rows(name, chosen, options.coordinate), ""
            if chosen == "variance" and not options.measure:
                better = self.rows(name, "controlled_variance", options.coordinate).dropna(
                    subset="mcse"
                )
                if len(better):
                    keys = ["method", *self.spec.sweep, "horizon"]
                    rows = pd.concat([better, rows]).drop_duplicates(keys).sort_index()
                    note = "Variances use control variates."
            if not len(rows):
                known = set(self.summary["measure"][self.summary["quantity"] == name])
                raise SpecError("measure", f"{name} has no {chosen!r}. {suggest(chosen, known)}")
            is_whole = rows["coordinate"].isna().all()
            label = self._axis_label(name, chosen, None if is_whole else options.coordinate or 0)
            found.append(Series(name, chosen, rows, label, note))
        return found

    def method_label(self, name: str) -> str:
        label = self.spec.methods[name].label
        return style.maths_or_text(label) if label else style.text(name)

    def cells(self, without: str | None = None, most: int = 24) -> tuple[list[Cell], str]:
        """As many cells as a figure can show, and a note if there are more."""
        points = {
            describe(rest := {k: v for k, v in point.items() if k != without}): rest
            for point in sweep_points(self.spec)
        }
        pairs = list(itertools.product(enumerate(self.spec.methods), enumerate(points.items())))
        chosen = np.unique(np.linspace(0, len(pairs) - 1, most).round().astype(int))
        cells = []
        for k, ((number, method), (place, (words, point))) in enumerate(pairs[j] for j in chosen):
            is_named = len(self.spec.methods) > 1 or not words
            parts = [self.method_label(method)] * is_named + [words] * bool(words)
            # A lone method's points take the colours that other methods would.
            colour, marker = (number, place if words else number) if is_named else (k, k)
            cells.append(Cell(method, point, ", ".join(parts), colour, marker))
        return cells, f"{most} of {len(pairs):,} cells are shown." * (len(pairs) > most)

    def rows(self, quantity: str, measure: str, coordinate: int | None) -> pd.DataFrame:
        table = self.summary
        table = table[(table["quantity"] == quantity) & (table["measure"] == measure)]
        return table[
            (table["coordinate"].fillna(coordinate or 0) == (coordinate or 0))
            & (table["coordinate_2"].fillna(0) == 0)
        ]

    def values(self, cell: Cell, quantity: str, coordinate: int | None, **part: Any) -> Array:
        """One cell's draws, at the last horizon unless `part` says otherwise. Those that cannot
        be drawn are NaN."""
        draws = self.draws[quantity].sel({"method": cell.method, **cell.point})
        entry = dict(zip(draws.dims[2:], (coordinate or 0, 0), strict=False))
        values = np.asarray(draws.isel({"horizon": -1, **entry, **part}), dtype=float)
        return np.where(abs(values) < style.LARGEST, values, np.nan)

    def moments(self, cell: Cell, quantity: str, coordinate: int | None) -> list["pd.Series[Any]"]:
        """The last horizon's rows for the mean and the variance, if the cell has them."""
        found = (of_cell(self.rows(quantity, m, coordinate), cell) for m in ("mean", "variance"))
        return [rows.iloc[-1] for rows in found if len(rows)]

    def symbol(self, quantity: str, coordinate: int | None) -> str:
        is_scalar = self.draws[quantity].dims[-1] == "replication"
        return self._name(quantity, None if is_scalar else coordinate or 0)

    def _name(self, quantity: str, coordinate: int | None) -> str:
        burn_ins = [self.spec.burn_in, *(method.burn_in for method in self.spec.methods.values())]
        name = style.symbol(quantity, has_burn_in=any(burn_ins))
        return name if coordinate is None else f"{name}, coordinate {coordinate}"

    def _axis_label(self, quantity: str, measure: str, coordinate: int | None) -> str:
        if (quantity, measure, coordinate) == ("scaled_gradient_error", "mean_square", None):
            return r"$T \times$ single-step gradient MSE"
        words = _MEASURES.get(measure, measure.replace("_", " ").capitalize())
        return style.wrapped(f"{words} of {self._name(quantity, coordinate)}", 2.1)


class Series(NamedTuple):
    quantity: str
    measure: str
    rows: pd.DataFrame
    label: str
    note: str


def of_cell(rows: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    chosen = rows["method"].to_numpy() == cell.method
    for name, value in cell.point.items():
        chosen &= rows[name].to_numpy() == value
    return rows.iloc[np.flatnonzero(chosen)]
