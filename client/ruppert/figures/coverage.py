"""Each interval's coverage against the horizon, with the nominal level, and its length."""

import itertools
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ruppert.errors import SpecError
from ruppert.figures import estimates, style
from ruppert.figures.data import Data, of_cell
from ruppert.spec import model

_FIRST_COLOUR = 6  # Past those that the first methods have in other figures.


def coverage(options: model.Figure, data: Data) -> Figure:
    cells, note = data.cells(most=12)
    measures = options.measure or (["coverage"] if len(cells) > 3 else ["coverage", "length"])
    is_vector = "coordinate" in data.draws.dims
    if is_vector and options.coordinate is None:
        measures = [f"mean_{m}" if m in ("coverage", "length") else m for m in measures]
    figure, axes = style.panels(
        len(cells) * len(measures),
        options.width,
        most_columns=max(len(measures), 2) if len(measures) > 1 else 3,
        height=2.0 if len(cells) <= 2 else 1.6,
    )
    entries: dict[str, Any] = {}
    guides = {}
    for k, axis in list(enumerate(axes))[len(measures) :]:
        if measures[k % len(measures)].endswith("coverage"):
            axis.sharey(axes[k % len(measures)])
    for axis, (cell, measure) in zip(axes, itertools.product(cells, measures), strict=True):
        for k, name in enumerate(data.spec.intervals):
            own = of_cell(data.rows(name, measure, options.coordinate), cell)
            if len(own) and name in (options.quantity or [name]):
                look = style.look(_FIRST_COLOUR + k, k)
                entries[name] = estimates.plot(axis, own["horizon"], own, look)
        if measure.endswith("coverage"):
            level = axis.axhline(data.spec.level, color="0.3", **style.LIMIT)
            guides[f"Nominal {100 * data.spec.level:g}%"] = level
        elif any(np.nansum(line.get_ydata()) for line in axis.lines):
            axis.set_yscale("log")
        words = measure.replace("_", " ").capitalize()
        if is_vector and measure in ("coverage", "length"):
            words += f", coordinate {options.coordinate}"
        axis.set(xlabel="Horizon $T$", ylabel=words)
        estimates.along_horizons(axis, data.spec.horizons)
        if len(cells) > 1:
            style.title(axis, cell.label)
    if not entries:
        raise SpecError(
            "measure", "no interval has it here. Choose another, or another coordinate."
        )
    style.legend(figure, entries | guides, estimates.NOTE, note)
    return figure
