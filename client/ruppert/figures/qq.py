"""The last horizon's quantiles against a standard normal's."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ruppert.figures import style
from ruppert.figures.data import Data
from ruppert.figures.histograms import cell_panels, normal_laws, remark
from ruppert.spec import model

_POINTS = 250


def qq(options: model.Figure, data: Data) -> Figure:
    (quantity,), (cells, note) = options.quantity or [data.spec.main_quantity], data.cells()
    figure, axes = cell_panels(options, cells, sharex=True)
    entries: dict[str, Any] = {}
    normal = NormalDist()
    for cell, axis in zip(cells, axes, strict=True):
        drawn = data.drawable(cell, quantity, options.coordinate)
        finite = np.sort(drawn.values[np.isfinite(drawn.values)])
        moments = data.moments(cell, quantity, options.coordinate)
        if lines := drawn.remarks():
            remark(axis, lines)
        count = len(finite)
        if not count:
            continue
        # Evenly spaced on the axis, so that the tails keep every draw.
        scores = np.linspace(-1, 1, _POINTS) * normal.inv_cdf(0.5 / count)
        ranks = np.unique([min(int(normal.cdf(z) * count), count - 1) for z in scores])
        x = np.array([normal.inv_cdf((rank + 0.5) / count) for rank in ranks])
        axis.plot(x, finite[ranks], ".", color=cell.colour, markersize=3)
        axis.set_ylim(axis.get_ylim())  # A line that is far off must not flatten the draws.
        for name, centre, variance, look in normal_laws(quantity, moments):
            ends = x[[0, -1]]
            (entries[name],) = axis.plot(ends, centre + math.sqrt(variance) * ends, **look)
    style.label_outer(
        axes, "Normal quantile", style.wrapped(data.symbol(quantity, options.coordinate), 1.3)
    )
    style.legend(figure, entries, data.size, note)
    return figure
