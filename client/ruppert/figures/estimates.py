"""Series of estimates with error bars, and the axes that they sit on."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from ruppert.aliases import Array
from ruppert.figures import style
from ruppert.spec import model

NOTE = f"Error bars are {style.Z_95} Monte Carlo standard errors."
_MOST_MARKERS = 40
_CROWDED = 6


def panels(options: model.Figure, count: int, series: int) -> tuple[Figure, list[Axes]]:
    width = options.width or ("page" if series > _CROWDED else None)
    height = 3.0 if width == "page" and count == 1 else 2.2
    return style.panels(count, width, most_columns=2, height=height)


def label(name: str, rows: pd.DataFrame) -> str:
    return f"{name} (some diverged)" if rows["diverged"].any() else name


def drawable(column: "pd.Series[float]") -> Array:
    values = column.to_numpy(dtype=float)
    return np.where(abs(values) < style.LARGEST, values, np.nan)


def plot(axis: Axes, x: Any, rows: pd.DataFrame, look: dict[str, Any]) -> Any:
    """Gives the legend's handle."""
    y, error = drawable(rows["estimate"]), style.Z_95 * np.nan_to_num(drawable(rows["mcse"]))
    if len(rows) <= _MOST_MARKERS:
        return axis.errorbar(x, y, error, **{"elinewidth": 0.8, "linewidth": 0.8, **look})
    axis.fill_between(x, y - error, y + error, color=look["color"], alpha=0.25, linewidth=0)
    return axis.plot(x, y, **{"linewidth": 0.8, **look, "markersize": 2, "markevery": 0.025})[0]


def scale(axis: Axes, rows: pd.DataFrame, *, always_log: bool = False) -> None:
    """Logarithmic, if the estimates are positive and far apart. One that is about to overflow
    stays off the axis, where it cannot flatten the rest."""
    values = drawable(rows["estimate"])
    values = values[np.isfinite(values)]
    if not len(values):
        axis.text(0.5, 0.5, "no finite estimate", transform=axis.transAxes, ha="center")
    elif 0 < (1 if always_log else 50) * values.min() <= values.max():
        axis.set_yscale("log")
        top = 1e9 * values.min()
        if values.max() > top:
            axis.set_ylim(values.min() / 3, 10 * values[values <= top].max())
            off = f"{(values > top).sum()} off scale"
            axis.text(0.98, 0.98, off, transform=axis.transAxes, ha="right", va="top", size=8)


def along_horizons(axis: Axes, horizons: list[int]) -> None:
    axis.set_xlim(horizons[0] / 1.3, horizons[-1] * 1.3)
    axis.set_xscale("log")
    if math.floor(math.log10(horizons[-1])) <= math.ceil(math.log10(horizons[0])):
        few = horizons[:: math.ceil(len(horizons) / 3)]
        axis.set_xticks(few, [f"{horizon:,}" for horizon in few])
    axis.xaxis.set_minor_formatter(NullFormatter())
