"""What figures draw from, sliced by cell."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ruppert.aliases import Array
from ruppert.errors import SpecError, suggest
from ruppert.figures import style
from ruppert.model.cells import Cell
from ruppert.model.records import DIVERGED
from ruppert.model.summary import Summary
from ruppert.model.theory import Theory
from ruppert.spec.model import Figure, Spec

_MEASURES = {
    "squared_error": "Mean squared error",
    "squared_norm": "Mean squared norm",
    "kolmogorov": "Distance from the limit",
    "kolmogorov_fitted": "Distance from normality",
}


@dataclass(frozen=True)
class ShownCell:
    """A cell with its label and its look."""

    key: Cell
    """Its point lacks the parameter that lies along the x axis, if one does."""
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
    summary: Summary
    theory: Theory

    def require(self, options: Figure) -> None:
        shared_axes = len(self.spec.grid.axes) + 2  # With the horizon and the replication.
        lengths = {
            str(name): variable.shape[shared_axes] if variable.ndim > shared_axes else math.inf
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
                table = self.summary.table
                known = set(table["measure"][table["quantity"] == name])
                raise SpecError("measure", f"{name} has no {chosen!r}. {suggest(chosen, known)}")
            is_whole = rows["coordinate"].isna().all()
            label = self._axis_label(name, chosen, None if is_whole else options.coordinate or 0)
            found.append(Series(name, chosen, rows, label, note))
        return found

    def method_label(self, name: str) -> str:
        label = self.spec.methods[name].label
        return style.maths_or_text(label) if label else style.text(name)

    def cells(self, without: str | None = None, most: int = 24) -> tuple[list[ShownCell], str]:
        """As many cells as a figure can show, and a note if there are more."""
        grid = self.spec.grid
        points = list(dict.fromkeys(point.without(without) for point in grid.points()))
        total = len(grid.methods) * len(points)
        chosen = np.unique(np.linspace(0, total - 1, most).round().astype(int))
        cells = []
        for k, position in enumerate(chosen.tolist()):
            method_number, point_number = divmod(position, len(points))
            key = Cell(grid.methods[method_number], points[point_number])
            method = self.method_label(key.method)
            if not key.point:
                cells.append(ShownCell(key, method, method_number, method_number))
            elif len(grid.methods) > 1:
                cells.append(ShownCell(key, f"{method}, {key.point}", method_number, point_number))
            else:  # A lone method's points take the colours that other methods would.
                cells.append(ShownCell(key, str(key.point), k, k))
        return cells, f"{most} of {total:,} cells are shown." if total > most else ""

    def rows(self, quantity: str, measure: str, coordinate: int | None) -> pd.DataFrame:
        table = self.summary.table
        table = table[(table["quantity"] == quantity) & (table["measure"] == measure)]
        return table[
            (table["coordinate"].fillna(coordinate or 0) == (coordinate or 0))
            & (table["coordinate_2"].fillna(0) == 0)
        ]

    def drawable(
        self, cell: ShownCell, quantity: str, coordinate: int | None, **part: slice
    ) -> "Drawable":
        """One cell's draws, at the last horizon unless `part` says otherwise."""
        where: dict[str, int | slice] = {"horizon": -1, **part}
        draws = self.draws[quantity].sel(cell.key.labels)
        entry = dict(zip(draws.dims[2:], (coordinate or 0, 0), strict=False))
        values = np.asarray(draws.isel({**where, **entry}), dtype=float)
        if np.isnan(values).all() and not self.moments(cell, quantity, coordinate):
            return Drawable(values, diverged=0, off_scale=0)  # The cell has only padding here.
        has_diverged = np.asarray(self.draws[DIVERGED].sel(cell.key.labels).isel(where))
        if quantity == DIVERGED:  # To leave those paths out would leave nothing to see.
            has_diverged = np.zeros_like(has_diverged)
        is_off_scale = ~has_diverged & ~(abs(values) < style.LARGEST)
        return Drawable(
            np.where(has_diverged | is_off_scale, np.nan, values),
            diverged=int(np.atleast_2d(has_diverged)[-1].sum()),
            off_scale=int(np.atleast_2d(is_off_scale)[-1].sum()),
            most_left_out=int(np.atleast_2d(has_diverged | is_off_scale).sum(axis=1).max()),
        )

    def moments(
        self, cell: ShownCell, quantity: str, coordinate: int | None
    ) -> list["pd.Series[Any]"]:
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


class Drawable(NamedTuple):
    """Draws, with NaN for those that are left out. The counts are of the last horizon."""

    values: Array
    diverged: int
    off_scale: int
    """Values that are too large to draw, or not numbers, on paths that have not diverged."""
    most_left_out: int = 0
    """For either reason, at any one horizon."""

    def remarks(self) -> list[str]:
        counts = {"diverged": self.diverged, "off scale": self.off_scale}
        lines = [f"{count:,} {why}" for why, count in counts.items() if count]
        if self.most_left_out > self.diverged + self.off_scale:
            lines.append(f"up to {self.most_left_out:,} left out earlier")
        return lines


class Series(NamedTuple):
    quantity: str
    measure: str
    rows: pd.DataFrame
    label: str
    note: str


def of_cell(rows: pd.DataFrame, cell: ShownCell) -> pd.DataFrame:
    chosen = rows["method"].to_numpy() == cell.key.method
    for name, value in cell.key.point.items():
        chosen &= rows[name].to_numpy() == value
    return rows.iloc[np.flatnonzero(chosen)]
