"""The look that all figures share."""

import io
import math
import re
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser

# Okabe and Ito's colours, then some of Paul Tol's. All stay apart for colour-blind readers.
COLOURS = [
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#777777"),
]
MARKERS = "osD^vPX<>*hp"
Z_95 = 1.96
MINUS = "\N{MINUS SIGN}"
LIMIT: dict[str, Any] = {"linestyle": "--", "linewidth": 0.9}
EXACT: dict[str, Any] = {"linestyle": "-", "linewidth": 0.9}
LARGEST = 1e150
"""Larger values are left out, since their squares overflow in matplotlib's transforms."""

_WIDTHS = {"page": 6.8, "column": 3.4}
_CHARACTERS_AN_INCH = 16

SETTINGS: dict[Any, Any] = {
    # Both come with matplotlib. STIX sits well beside a paper's text, and is quick to embed.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 9.5,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.title_fontsize": 8.5,
    "legend.columnspacing": 1.2,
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


class _Displayable(Figure):
    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """Notebooks show only pyplot's figures on their own."""
        self.savefig(content := io.BytesIO(), format="png", dpi=200)
        return content.getvalue(), {"width": round(100 * self.get_figwidth())}


def look(colour: int, marker: int) -> dict[str, Any]:
    return {"color": COLOURS[colour % len(COLOURS)], "marker": MARKERS[marker % len(MARKERS)]}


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
    count: int, width: str | None, *, most_columns: int, height: float, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    most_columns = most_columns // 2 if width == "column" else most_columns
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    inches = _WIDTHS[width or ("page" if columns > 1 else "column")]
    figure = _Displayable(figsize=(inches, 0.45 + height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **sharing).ravel().tolist()
    for k in range(count, len(grid)):
        grid[k].remove()
        grid[k - columns].tick_params(labelbottom=True)
    return figure, grid[:count]


def label_outer(axes: list[Axes], x: str, y: str) -> None:
    """For panels that share their meaning: label only the bottom and the left."""
    grid = axes[0].get_gridspec()
    assert grid
    for axis in axes[-grid.ncols :]:
        axis.set_xlabel(x)
    for axis in axes[:: grid.ncols]:
        axis.set_ylabel(y)


def title(axis: Axes, label: str) -> None:
    grid, figure = axis.get_gridspec(), axis.get_figure(root=True)
    assert grid
    assert figure
    axis.set_title(wrapped(label, 0.85 * figure.get_figwidth() / grid.ncols))


def wrapped(label: str, inches: float) -> str:
    """Lines never break inside maths."""
    words = re.findall(r"(?:\\\$|\$[^$]*\$|\S)+", label)
    lines, room = [""], inches * _CHARACTERS_AN_INCH
    for word in words:
        if lines[-1] and _length(f"{lines[-1]} {word}") > room:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return "\n".join(lines)


def _length(label: str) -> int:
    return max(len(re.sub(r"\\[a-zA-Z]+|[${}^_]", "", line)) for line in label.split("\n"))


def guide(**look: Any) -> Line2D:
    """A legend's handle for lines that come in every cell's colour."""
    look.setdefault("color", "0.3")
    return Line2D([], [], **look)


def legend(figure: Figure, entries: dict[str, Any], *notes: str) -> None:
    """Below the panels, where it hides no data."""
    width = figure.get_figwidth()
    labels = [wrapped(label, width - 0.6) for label in entries]
    longest = max(map(_length, labels), default=1)
    columns = max(1, min(len(labels), int(width * _CHARACTERS_AN_INCH // (longest + 7))))
    note = wrapped(" ".join(notes), width)
    lines = math.ceil(sum(1 + label.count("\n") for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.19 * lines + 0.15 * (1 + note.count("\n")))
    drawn = figure.legend(entries.values(), labels, loc="outside lower center", ncols=columns)
    drawn.set_title(note)
    drawn.get_title().set_multialignment("center")
