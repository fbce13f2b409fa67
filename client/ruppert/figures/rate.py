"""An error against the horizon on logarithmic axes, with its fitted slope."""

import numpy as np
from matplotlib.figure import Figure

from ruppert.figures import estimates, style
from ruppert.figures.data import Data, of_cell
from ruppert.rounding import with_error
from ruppert.spec import model


def rate(options: model.Figure, data: Data) -> Figure:
    is_iterate = set(options.quantity or []) <= {"average", "last"}
    usual = "variance" if data.spec.optimum == "none" else "squared_error"
    panels = data.series(options, "average", usual if is_iterate else "mean_square")
    cells, note = data.cells()
    figure, axes = estimates.panels(options, len(panels), len(cells))
    entries = {}
    for axis, series in zip(axes, panels, strict=True):
        slopes = data.rows(series.quantity, f"{series.measure}_slope", options.coordinate)
        for cell in cells:
            if not len(own := of_cell(series.rows, cell)):
                continue
            handle = estimates.plot(axis, own["horizon"], own, cell.look | {"linestyle": "none"})
            label = estimates.label(cell.label, own)
            for slope, error in of_cell(slopes, cell)[["estimate", "mcse"]].dropna().to_numpy():
                x, y = np.log(own["horizon"].to_numpy()), np.log(own["estimate"].to_numpy())
                fitted = np.exp(
                    np.minimum(y.mean() + slope * (x - x.mean()), np.log(style.LARGEST))
                )
                axis.plot(own["horizon"], fitted, color=cell.colour, linewidth=0.9)
                panel = f", {style.text(series.quantity)}" if len(panels) > 1 else ""
                label += f"{panel}: slope {with_error(slope, error).replace('-', style.MINUS)}"
            entries[label] = handle
        axis.set(xlabel="Horizon $T$", ylabel=series.label)
        estimates.along_horizons(axis, data.spec.horizons)
        estimates.scale(axis, series.rows, always_log=True)
    style.legend(figure, entries, estimates.NOTE, note)
    return figure
