"""Histograms at the last horizon, on shared bins and axes, under the normals of the theory."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ruppert.aliases import Array
from ruppert.figures import style
from ruppert.figures.data import Data, ShownCell
from ruppert.rounding import number
from ruppert.spec import model


def histograms(options: model.Figure, data: Data) -> Figure:
    (quantity,), coordinate = options.quantity or [data.spec.main_quantity], options.coordinate
    cells, note = data.cells()
    draws = [data.drawable(cell, quantity, coordinate) for cell in cells]
    edges = np.linspace(*_extent([drawn.values for drawn in draws]), options.bins + 1)
    figure, axes = cell_panels(options, cells, sharex=True, sharey=True)
    entries, tallest = dict[str, Any](), 0.0
    x = np.linspace(edges[0], edges[-1], 300)
    for cell, drawn, axis in zip(cells, draws, axes, strict=True):
        values = drawn.values
        counts = np.histogram(values[np.isfinite(values)], edges)[0]
        density = counts / (len(values) * np.diff(edges))
        axis.stairs(density, edges, fill=True, color=cell.colour, alpha=0.55, linewidth=0)
        tallest, moments = max(tallest, density.max()), data.moments(cell, quantity, coordinate)
        for name, centre, variance, look in normal_laws(quantity, moments):
            curve = np.exp(-((x - centre) ** 2) / (2 * variance)) / math.sqrt(
                2 * math.pi * variance
            )
            (entries[name],) = axis.plot(x, curve, **look)
            tallest = max(tallest, min(curve.max(), 2 * density.max()))
        outside_bins = int(np.isfinite(values).sum() - counts.sum())
        left_out = drawn._replace(off_scale=drawn.off_scale + outside_bins)
        lines = _numbers(*moments) if moments and not drawn.diverged else []
        remark(axis, lines + left_out.remarks())
    style.label_outer(axes, style.wrapped(data.symbol(quantity, coordinate), 1.5), "Density")
    axes[0].set(xlim=edges[[0, -1]], ylim=(0, (1.45 if len(cells) <= 3 else 1.9) * tallest or 1))
    style.legend(figure, entries, data.size, note)
    return figure


def cell_panels(
    options: model.Figure, cells: list[ShownCell], **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure, axes = style.panels(
        len(cells),
        options.width,
        most_columns=3 if len(cells) <= 9 else 4,
        height=2.1 if len(cells) <= 3 else 1.65,
        **sharing,
    )
    for cell, axis in zip(cells, axes, strict=True):
        style.title(axis, cell.label)
    return figure, axes


def remark(axis: Axes, lines: list[str]) -> None:
    axis.text(0.03, 0.99, "\n".join(lines), transform=axis.transAxes, va="top", size=7.5)


def normal_laws(
    quantity: str, moments: list[Any]
) -> list[tuple[str, float, float, dict[str, Any]]]:
    """Those that theory gives: each with its name, mean, variance and line."""
    if not moments or moments[0]["diverged"]:
        return []
    mean, variance = moments
    laws = [("Normal with the finite-horizon moments", "finite_horizon", style.EXACT)]
    if quantity == "scaled_average":
        laws.append(("Limiting normal", "limit", style.LIMIT))
    return [
        (name, mean[column], variance[column], look | {"color": "black"})
        for name, column, look in laws
        if 0 < variance[column] < style.LARGEST
    ]


def _numbers(mean: Any, variance: Any) -> list[str]:
    numbers = {
        "mean": f"{mean['estimate']:.3g}",
        "variance": number(variance["estimate"]),
        "finite horizon": number(variance["finite_horizon"]),
        "limit": number(variance["limit"]).replace("inf", "\N{INFINITY}"),
    }
    return [f"{name} {text.replace('-', style.MINUS)}" for name, text in numbers.items() if text]


def _extent(draws: list[Array]) -> tuple[float, float]:
    """All the finite draws, short of outliers that would flatten the rest into one bin."""
    ends = []
    for values in (values[np.isfinite(values)] for values in draws):
        if len(values):
            low, first, third, high = np.quantile(values, [0, 0.25, 0.75, 1])
            reach = 4 * (third - first) or np.inf
            ends.append((max(low, first - reach), min(high, third + reach)))
    if not ends:
        return -1, 1
    lows, highs = np.array(ends).T
    usual = np.quantile(highs - lows, 0.5, method="lower")
    near = highs - lows <= 30 * usual if usual else slice(None)
    low, high = lows[near].min(), highs[near].max()
    margin = max(0.02 * (high - low), 1e-9 * abs(high)) or 0.5
    return low - margin, high + margin
