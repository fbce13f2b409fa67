"""An estimate against a swept parameter, with the limit as a curve and the lower bound."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ruppert.figures import estimates, style
from ruppert.figures.data import Cell, Data, measures, of_cell
from ruppert.language.evaluate import Array
from ruppert.spec import model

_SPREADS = ("variance", "mean_square")


def sweep(options: model.Figure, data: Data) -> Figure:
    name, coordinate = options.parameter or next(iter(data.spec.sweep)), options.coordinate
    cells, note = data.cells(without=name)
    is_alone = len(cells) == 1
    horizons = data.spec.horizons[-3 if is_alone else -1 :]
    figure, axes = style.panels(len(options.quantity), most_columns=2, height=2.4)
    entries: dict[str, Any] = {}
    guides: dict[str, Any] = {}
    for axis, (quantity, measure) in zip(axes, measures(options), strict=True):
        rows = data.rows(quantity, measure, coordinate).sort_values(name)
        rows = rows[rows["horizon"].isin(horizons)]
        for k, cell in enumerate(cells):
            own = of_cell(rows, cell)
            colour = k if len(data.spec.methods) == 1 else cell.number
            for j, horizon in enumerate(horizons):
                look = estimates.look(colour + j, k + j) | {"linestyle": "none", "zorder": 3}
                at = own[own["horizon"] == horizon]
                words = f"T = {horizon:,}" if is_alone else cell.label
                entries[estimates.label(words, at)] = estimates.plot(axis, at[name], at, look)
            x, y = (
                _curve(data, name, cell, quantity, coordinate) if measure in _SPREADS else ([], [])
            )
            if not len(x):
                x, y = at[name].to_numpy(), at["limit"].to_numpy()
            if np.isfinite(y).any():
                # A limit that runs off to infinity must not squash the estimates.
                y = np.where(y <= 4 * np.nanmax([0, *rows["estimate"], np.nanmin(y)]), y, np.nan)
                (line,) = axis.plot(x, y, color="black" if is_alone else look["color"])
                guides.setdefault("Limit", line)
        if quantity == "scaled_average" and measure in _SPREADS:
            for x, y in _lower_bounds(data, name, cells, coordinate):
                (guides["Lower bound"],) = axis.plot(
                    x, y, color="0.4", linestyle="--", linewidth=0.9
                )
        if options.mark is not None:
            mark = axis.axvline(options.mark, color="0.4", linestyle=":", linewidth=0.9)
            guides[f"{name} = {options.mark:g}"] = mark
        axis.set(xlabel=name, ylabel=data.axis_label(quantity, measure, coordinate))
        if 0 < 50 * min(values := data.spec.sweep[name]) < max(values):
            axis.set_xscale("log")
        estimates.scale(axis, rows)
    when = "" if is_alone else f"T = {horizons[-1]:,}. "
    style.legend(figure, entries | guides, f"{when}{estimates.NOTE} {note}".strip())
    return figure


def _diagonal(matrix: Any, coordinate: int) -> float:
    return float(matrix[coordinate][coordinate]) if matrix and coordinate < len(matrix) else np.nan


def _curve(
    data: Data, name: str, cell: Cell, quantity: str, coordinate: int
) -> tuple[Array, Array]:
    pairs = [
        (
            entry["point"][name],
            _diagonal(entry["limits"].get(quantity, {}).get("covariance"), coordinate),
        )
        for entry in data.theory["curves"].get(name, [])
        if entry["method"] == cell.method and cell.point.items() <= entry["point"].items()
    ]
    x, y = np.array(pairs).reshape(-1, 2).T
    return x, y


def _lower_bounds(data: Data, name: str, cells: list[Cell], coordinate: int) -> list[Array]:
    lines = {
        tuple(
            sorted(
                (problem["point"][name], _diagonal(problem["lower_bound"], coordinate))
                for problem in data.theory["problems"]
                if "lower_bound" in problem and cell.point.items() <= problem["point"].items()
            )
        )
        for cell in cells
    }
    return [np.array(line).T for line in sorted(lines) if line]
