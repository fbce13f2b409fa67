"""Figures of any study, drawn from its draws, summary and theory."""

import importlib
import io
import threading

import matplotlib as mpl
from matplotlib.figure import Figure

from ruppert.figures import style
from ruppert.figures.convergence import convergence
from ruppert.figures.coverage import coverage
from ruppert.figures.data import Data
from ruppert.figures.histograms import histograms
from ruppert.figures.paths import paths
from ruppert.figures.qq import qq
from ruppert.figures.rate import rate
from ruppert.figures.sweep import sweep
from ruppert.spec import model

__all__ = ["KINDS", "Data", "draw", "render"]

KINDS = {f.__name__: f for f in (histograms, convergence, sweep, qq, rate, coverage, paths)}
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_drawing = threading.RLock()  # Matplotlib's settings and its maths parser are global.


def draw(options: model.Figure, data: Data) -> Figure:
    with _drawing, mpl.rc_context(style.SETTINGS):
        data.require(options)
        figure = KINDS[options.kind](options, data)
        if options.title:
            figure.suptitle(style.maths_or_text(options.title), wrap=True)
        return figure


def warm_up() -> None:
    """Load the back end, the fonts and the maths parser ahead of the first figure."""
    importlib.import_module("matplotlib.backends.backend_pdf")
    with _drawing, mpl.rc_context(style.SETTINGS):
        style.maths_or_text(style.symbol("scaled_average", has_burn_in=False))


def render(figure: Figure, suffix: str) -> bytes:
    content = io.BytesIO()
    with _drawing, mpl.rc_context(style.SETTINGS):
        figure.savefig(content, format=suffix, metadata=_METADATA.get(suffix))
        # The layout is the slow part, and it is the same in every format.
        figure.set_layout_engine("none")
    return content.getvalue()
