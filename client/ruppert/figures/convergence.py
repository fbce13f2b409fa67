"""An estimate against the horizon, with its finite-horizon value and its limit."""

import math

import numpy as np
from matplotlib.figure import Figure

from ruppert.figures import estimates, style
from ruppert.figures.data import Data, of_cell
from ruppert.spec import model


def convergence(options: model.Figure, data: Data) -> Figure:
    (cells, note), panels = data.cells(), data.series(options, data.spec.main_quantity, "variance")
    figure, axes = estimates.panels(options, len(panels), len(cells))
    entries, guides = {}, {}
    for axis, series in zip(axes, panels, strict=True):
        for cell in cells:
            if not len(own := of_cell(series.rows, cell)):
                continue
            look, exact = cell.look, estimates.drawable(own["finite_horizon"])
            if np.isfinite(exact).sum() > 1:
                axis.plot(own["horizon"], exact, color=cell.colour, **style.EXACT)
                guides["Finite horizon"], look["linestyle"] = style.guide(**style.EXACT), "none"
            else:
                look["linestyle"] = ":"
            handle = estimates.plot(axis, own["horizon"], own, look)
            entries[estimates.label(cell.label, own)] = handle
            if math.isfinite(limit := own["limit"].iloc[-1]):
                axis.axhline(limit, color=cell.colour, **style.LIMIT)
                guides["Limit"] = style.guide(**style.LIMIT)
        axis.set(xlabel="Horizon $T$", ylabel=series.label)
        estimates.along_horizons(axis, data.spec.horizons)
        estimates.scale(axis, series.rows)
    style.legend(figure, entries | guides, estimates.NOTE, max(s.note for s in panels), note)
    return figure
