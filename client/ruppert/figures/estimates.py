"""Series of estimates with error bars."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ruppert.figures import style

NOTE = f"Error bars are {style.Z_95} Monte Carlo standard errors."
_MOST_MARKERS = 40


def look(colour: int, marker: int) -> dict[str, Any]:
    return {
        "color": style.COLOURS[colour % len(style.COLOURS)],
        "marker": style.MARKERS[marker % len(style.MARKERS)],
    }


def label(name: str, rows: pd.DataFrame) -> str:
    return f"{name} (some diverged)" if rows["diverged"].any() else name


def plot(axis: Axes, x: Any, rows: pd.DataFrame, look: dict[str, Any]) -> Any:
    """Gives the legend's handle."""
    y, error = (rows[column].to_numpy() for column in ("estimate", "mcse"))
    y, error = np.where(abs(y) < 1e150, y, np.nan), style.Z_95 * np.where(error < 1e150, error, 0)
    if len(rows) <= _MOST_MARKERS:
        return axis.errorbar(x, y, error, **{"elinewidth": 0.8, "linewidth": 0.8, **look})
    axis.fill_between(x, y - error, y + error, color=look["color"], alpha=0.25, linewidth=0)
    return axis.plot(x, y, color=look["color"], linewidth=0.8)[0]


def scale(axis: Axes, rows: pd.DataFrame) -> None:
    """Logarithmic, if the estimates are positive and far apart."""
    values = rows["estimate"][rows["estimate"].abs() < 1e150]
    if len(values) and 0 < 50 * values.min() < values.max():
        axis.set_yscale("log")
