"""An estimate against a swept parameter, with the limit as a curve and the lower bound."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ruppert.aliases import Array
from ruppert.figures import estimates, style
from ruppert.figures.data import Data, ShownCell, of_cell
from ruppert.model.cells import Cell
from ruppert.spec import model

_SPREADS = ("variance", "controlled_variance", "mean_square")


def sweep(options: model.Figure, data: Data) -> Figure:
    name, coordinate = options.parameter or next(iter(data.spec.sweep)), options.coordinate or 0
    cells, note = data.cells(without=name)
    panels = data.series(options, data.spec.main_quantity, "variance")
    is_alone = len(cells) == 1
    horizons = data.spec.horizons[-3 if is_alone else -1 :]
    figure, axes = estimates.panels(options, len(panels), len(cells))
    entries: dict[str, Any] = {}
    guides: dict[str, Any] = {}
    for axis, (quantity, measure, rows, label, _) in zip(axes, panels, strict=True):
        rows = rows[rows["horizon"].isin(horizons)].sort_values(name)
        for cell in cells:
            own = of_cell(rows, cell)
            for back, horizon in enumerate(reversed(horizons)):
                look = style.look(cell.colour_number + back, cell.marker_number + back)
                at = own[own["horizon"] == horizon]
                words = f"$T$ = {horizon:,}" if is_alone else cell.label
                handle = estimates.plot(
                    axis, at[name], at, look | {"linestyle": "none", "zorder": 3}
                )
                entries[estimates.label(words, at)] = handle
                if np.isfinite(exact := estimates.drawable(at["finite_horizon"])).any():
                    axis.plot(at[name], exact, color=look["color"], **style.EXACT)
                    guides["Finite horizon"] = style.guide(**style.EXACT)
            x, y = _curve(data, name, cell.key, quantity, coordinate)
            if not len(x) or measure not in _SPREADS:
                x, y = at[name].to_numpy(), at["limit"].to_numpy()
            if np.isfinite(y).any():
                # A limit that runs off to infinity must not squash the estimates.
                y = np.where(y <= 4 * np.nanmax([0, *rows["estimate"], np.nanmin(y)]), y, np.nan)
                axis.plot(x, y, color="black" if is_alone else cell.colour, **style.LIMIT)
                guides["Limit"] = style.guide(color="black", **style.LIMIT)
        if quantity == "scaled_average" and measure in _SPREADS:
            for x, y in _lower_bounds(data, name, cells, coordinate):
                (guides["Lower bound"],) = axis.plot(x, y, "-.", color="0.45", linewidth=0.9)
        if options.mark is not None:
            mark = axis.axvline(options.mark, color="0.4", linestyle=":", linewidth=0.9)
            guides[f"{name} = {options.mark:g}"] = mark
        axis.set(xlabel=name, ylabel=label)
        values = data.spec.sweep[name]
        if 0 < 50 * min(values) < max(values):
            axis.set_xscale("log")
        estimates.scale(axis, rows)
    when = "" if is_alone else f"T = {horizons[-1]:,}."
    style.legend(figure, entries | guides, when, estimates.NOTE, max(s.note for s in panels), note)
    return figure


def _variance(covariance: Array | None, coordinate: int) -> float:
    if covariance is None or coordinate >= len(covariance):
        return np.nan
    return float(covariance[coordinate, coordinate])


def _curve(
    data: Data, name: str, cell: Cell, quantity: str, coordinate: int
) -> tuple[Array, Array]:
    """The limit variance against the parameter `name`, which the cell's point leaves open."""
    x, y = [], []
    for other, limits in data.theory.curves.get(name, {}).items():
        if other.method == cell.method and other.point.includes(cell.point):
            covariance = limits[quantity].covariance if quantity in limits else None
            x.append(other.point[name])
            y.append(_variance(covariance, coordinate))
    return np.array(x, dtype=float), np.array(y, dtype=float)


def _lower_bounds(data: Data, name: str, cells: list[ShownCell], coordinate: int) -> list[Array]:
    """The distinct lines, each as its x and its y."""
    lines = set()
    for cell in cells:
        line = [
            (point[name], _variance(problem.linearisation.lower_bound, coordinate))
            for point, problem in data.theory.problems.items()
            if problem.linearisation and point.includes(cell.key.point)
        ]
        if line:
            lines.add(tuple(sorted(line)))
    return [np.array(line).T for line in sorted(lines)]
