"""An estimate against the horizon, with its limit."""

import math

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ruppert.figures import estimates, style
from ruppert.figures.data import Data, measures, of_cell
from ruppert.spec import model


def convergence(options: model.Figure, data: Data) -> Figure:
    cells, note = data.cells()
    figure, axes = style.panels(len(options.quantity), most_columns=2, height=2.4)
    entries, limits = {}, {}
    for axis, (quantity, measure) in zip(axes, measures(options), strict=True):
        rows = data.rows(quantity, measure, options.coordinate)
        for k, cell in enumerate(cells):
            own = of_cell(rows, cell)
            look = estimates.look(k if len(data.spec.methods) == 1 else cell.number, k)
            entries[estimates.label(cell.label, own)] = estimates.plot(
                axis, own["horizon"], own, look
            )
            if len(own) and math.isfinite(limit := own["limit"].iloc[-1]):
                axis.axhline(limit, color=look["color"], linestyle="--", linewidth=0.9)
                limits["Limit"] = Line2D([], [], color="0.3", linestyle="--", linewidth=0.9)
        axis.set(xlabel="Horizon T", ylabel=data.axis_label(quantity, measure, options.coordinate))
        axis.set_xlim(data.spec.horizons[0] / 1.3, data.spec.horizons[-1] * 1.3)
        axis.set_xscale("log")
        estimates.scale(axis, rows)
    style.legend(figure, entries | limits, f"{estimates.NOTE} {note}".strip())
    return figure
