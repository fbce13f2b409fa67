"""A few paths through the horizons, over the bands that hold half and nine tenths of them."""

import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ruppert.figures import estimates, style
from ruppert.figures.data import Data
from ruppert.figures.histograms import cell_panels, remark
from ruppert.spec import model

_MOST_VALUES = 10**7
_BANDS = {"5% to 95%": (0.05, 0.95, 0.18), "25% to 75%": (0.25, 0.75, 0.35)}


def paths(options: model.Figure, data: Data) -> Figure:
    (quantity,), (cells, note) = options.quantity or ["last"], data.cells()
    horizons, total = data.spec.horizons, data.draws.sizes["replication"]
    count = min(total, _MOST_VALUES // len(horizons))
    figure, axes = cell_panels(options, cells, sharex=True)
    entries: dict[str, Any] = {
        name: Patch(color="0.3", alpha=alpha, linewidth=0) for name, (*_, alpha) in _BANDS.items()
    }
    entries["Median"] = style.guide(linewidth=1.4)
    if options.paths:
        entries["Single paths"] = style.guide(linewidth=0.4)
    coordinate = options.coordinate or 0
    for cell, axis in zip(cells, axes, strict=True):
        part = {"horizon": slice(None), "replication": slice(count)}
        drawn = data.drawable(cell, quantity, options.coordinate, **part)
        values = drawn.values
        estimates.along_horizons(axis, horizons)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All diverged.
            for *levels, alpha in _BANDS.values():
                low, high = np.nanquantile(values, levels, axis=1)
                axis.fill_between(horizons, low, high, color=cell.colour, alpha=alpha, linewidth=0)
            axis.plot(horizons, np.nanmedian(values, axis=1), color=cell.colour, linewidth=1.4)
        if lines := drawn.remarks():
            remark(axis, lines)
        optimum = data.theory.problems[cell.key.point].optimum
        if quantity in ("average", "last") and optimum is not None and coordinate < len(optimum):
            entries["Optimum"] = axis.axhline(optimum[coordinate], color="black", **style.LIMIT)
        axis.set_ylim(axis.get_ylim())  # A stray path must not flatten the bands.
        axis.plot(horizons, values[:, : options.paths], color="0.25", linewidth=0.4)
    label = style.wrapped(data.symbol(quantity, options.coordinate), 1.3)
    style.label_outer(axes, "Horizon $T$", label)
    which = "The first " if count < total else ""
    style.legend(figure, entries, f"{which}{count:,} replications.", note)
    return figure
