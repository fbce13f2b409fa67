"""The look that all figures share."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

# Okabe and Ito's colours, then some of Paul Tol's. All stay apart for colour-blind readers.
COLOURS = [
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#777777"),
]
MARKERS = "osD^vPX<>*hp"
PAGE_WIDTH, COLUMN_WIDTH = 6.8, 3.4
Z_95 = 1.96

SETTINGS: dict[Any, Any] = {
    # Both come with matplotlib. STIX sits well beside a paper's text, and is quick to embed.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 9.5,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.formatter.limits": (-3, 4),
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "errorbar.capsize": 2,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
    "svg.hashsalt": "ruppert",
    "text.usetex": False,
}

_SYMBOLS = {
    "scaled_average": r"$\sqrt{N}\,(\bar\theta_T - \theta^*)$",
    "average": r"$\bar\theta_T$",
    "last": r"$\theta_{T+1}$",
    "gradient_error": "gradient error",
    "scaled_gradient_error": r"$\sqrt{T}\,\times$ gradient error",
}


def text(words: str) -> str:
    return words.replace("$", r"\$")


def maths_or_text(label: str) -> str:
    """A label's `$...$` is maths if it parses, and plain text if not."""
    try:
        if "$" in label:
            MathTextParser("path").parse(label)
    except (ValueError, RecursionError):
        return text(label)
    return label


def symbol(quantity: str, *, has_burn_in: bool) -> str:
    return _SYMBOLS.get(quantity, text(quantity)).replace("{N}", "{n}" if has_burn_in else "{T}")


def panels(
    count: int, *, most_columns: int, height: float, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    width = PAGE_WIDTH if columns > 1 else 1.4 * COLUMN_WIDTH
    figure = Figure(figsize=(width, 0.6 + height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **sharing).ravel().tolist()
    for k in range(count, len(grid)):
        grid[k].remove()
        grid[k - columns].tick_params(labelbottom=True)
    return figure, grid[:count]


def legend(figure: Figure, entries: dict[str, Any], note: str = "") -> None:
    """Below the panels, where it hides no data."""
    longest = max((len(label) for label in entries), default=1)
    columns = max(1, min(len(entries), int(figure.get_figwidth() * 16 // (longest + 7))))
    figure.set_figheight(figure.get_figheight() + 0.17 * math.ceil(len(entries) / columns) + 0.15)
    figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=columns,
        title=note,
        title_fontsize=8.5,
    )
