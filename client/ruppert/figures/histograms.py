"""Histograms at the last horizon, on shared bins and axes, under their limiting normal density."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ruppert.figures import style
from ruppert.figures.data import Data, of_cell
from ruppert.language.evaluate import Array
from ruppert.spec import model


def histograms(options: model.Figure, data: Data) -> Figure:
    (quantity,), coordinate = options.quantity, options.coordinate
    cells, note = data.cells()
    samples = [data.values(cell, quantity, coordinate) for cell in cells]
    edges = np.linspace(*_extent(samples), options.bins + 1)
    figure, axes = style.panels(
        len(cells),
        most_columns=3 if len(cells) <= 9 else 4,
        height=2.1 if len(cells) <= 3 else 1.5,
        sharex=True,
        sharey=True,
    )
    moments = {m: data.rows(quantity, m, coordinate) for m in ("mean", "variance")}
    entries, tallest = dict[str, Any](), 0.0
    for cell, values, axis in zip(cells, samples, axes, strict=True):
        counts = np.histogram(values[np.isfinite(values)], edges)[0]
        density = counts / (len(values) * np.diff(edges))
        colour = style.COLOURS[cell.number % len(style.COLOURS)]
        axis.stairs(density, edges, fill=True, color=colour, alpha=0.55, linewidth=0)
        axis.set_title(cell.label)
        tallest, lines = max(tallest, density.max()), []
        means, variances = (of_cell(rows, cell) for rows in moments.values())
        if len(means):
            mean, variance = means.iloc[-1], variances.iloc[-1]
            if mean["diverged"]:
                lines.append(f"{mean['diverged']:,} diverged")
            else:
                lines += [f"mean {mean['estimate']:.3g}", f"variance {variance['estimate']:.4g}"]
            if not math.isnan(limit := variance["limit"]):
                lines.append(f"limit {limit:.4g}")
            if quantity == "scaled_average" and 0 < limit < math.inf:
                x = np.linspace(edges[0], edges[-1], 400)
                curve = np.exp(-(x**2) / (2 * limit)) / math.sqrt(2 * math.pi * limit)
                (entries["Limiting normal density"],) = axis.plot(x, curve, color="black")
                tallest = max(tallest, curve.max())
        if outside := int(np.isfinite(values).sum() - counts.sum()):
            lines.append(f"{outside:,} off scale")
        axis.text(0.03, 0.98, "\n".join(lines), transform=axis.transAxes, va="top", size=8)
        if (spec := axis.get_subplotspec()) and spec.is_first_col():
            axis.set_ylabel("Density")
    for axis in axes[-axes[0].get_gridspec().ncols :]:  # type: ignore[union-attr]
        axis.set_xlabel(data.symbol(quantity, coordinate))
    axes[0].set(xlim=edges[[0, -1]], ylim=(0, (1.25 if len(cells) <= 3 else 1.45) * tallest or 1))
    size = f"{data.spec.replications:,} replications at T = {data.spec.horizons[-1]:,}."
    style.legend(figure, entries, f"{size} {note}".strip())
    return figure


def _extent(samples: list[Array]) -> tuple[float, float]:
    """All the finite draws, short of outliers that would flatten the rest into one bin."""
    ends = []
    for values in (values[np.abs(values) < 1e150] for values in samples):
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
