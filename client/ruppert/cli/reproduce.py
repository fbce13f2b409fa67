"""Run the paper's experiments on its own random stream, and compare every digit that it prints."""

from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Option

from ruppert.cli import flags, tables
from ruppert.cli.studies import run_aloud
from ruppert.errors import RuppertError, suggest

if TYPE_CHECKING:
    import pandas as pd

# A quantity, its measure, and the summary's column.
_WHAT = {
    "variance": ("scaled_average", "variance", "estimate"),
    "standard error": ("scaled_average", "variance", "mcse"),
    "gradient MSE": ("gradient_error", "mean_square", "estimate"),
    "T x gradient MSE": ("scaled_gradient_error", "mean_square", "estimate"),
}


class Experiment(NamedTuple):
    folder: str
    column: str
    """The summary's column that tells its cells apart."""
    published: dict[tuple[str, int], dict[str | float, str]]


EXPERIMENTS = {
    "pr-histograms": Experiment(
        "experiment_1",
        "method",
        {
            ("variance", 200_000): {"fresh": "0.2501", "history": "0.5120"},
            ("standard error", 200_000): {"fresh": "0.0035", "history": "0.0072"},
            ("gradient MSE", 200_000): {"fresh": "0.9906", "history": "4.9532e-6"},
        },
    ),
    "gain-sweep": Experiment(
        "experiment_2",
        "a",
        {
            ("T x gradient MSE", 200_000): {1: "0.9785", 8: "4.3006"},
            ("variance", 200_000): {0.6: "1.3628", 1: "0.5062", 8: "0.2621"},
            ("variance", 50_000): {0.6: "1.3213"},
        },
    ),
    "attainment": Experiment(
        "experiment_3",
        "method",
        {
            (what, 1_000_000): dict(
                zip(("running_mean", "large_gain", "polynomial_gain"), values, strict=True)
            )
            for what, values in {
                "variance": ("0.5101", "0.2682", "0.2524"),
                "standard error": ("0.0073", "0.0038", "0.0036"),
                "gradient MSE": ("1.0031e-6", "4.3386e-6", "1.2750e-4"),
            }.items()
        },
    ),
}


def compare(experiment: Experiment, summary: "pd.DataFrame") -> list[list[str]]:
    """For each published number: its cell, horizon and meaning, both values, and the verdict."""
    rows = []
    estimates = summary.set_index(
        [experiment.column, "horizon", "quantity", "measure"]
    ).sort_index()
    for (what, horizon), cells in experiment.published.items():
        quantity, measure, column = _WHAT[what]
        for cell, printed in cells.items():
            value = float(estimates[column].loc[cell, horizon, quantity, measure])
            agrees = Decimal(value).quantize(Decimal(printed)) == Decimal(printed)
            name = cell if isinstance(cell, str) else f"{experiment.column} = {cell}"
            rows.append(
                [name, f"{horizon:,}", what, printed, f"{value:.7g}", "yes" if agrees else "NO"]
            )
    return rows


def reproduce(
    presets: Annotated[list[str] | None, Argument(help="All three by default.")] = None,
    output: Annotated[Path, Option(help="Gets experiment_1 to experiment_3.")] = Path("results"),
    workers: flags.Workers = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Reproduce the paper's three experiments, digit for digit."""
    from ruppert.results.folder import require_writable
    from ruppert.spec.loading import load

    for name in presets or []:
        if name not in EXPERIMENTS:
            raise RuppertError(
                f"{name!r} is not one of the paper's experiments. {suggest(name, EXPERIMENTS)}"
            )
    specs = {name: load(name, stream="numpy") for name in presets or EXPERIMENTS}
    for name, spec in specs.items():
        require_writable(output / EXPERIMENTS[name].folder, spec, overwrite=overwrite)
    rows = []
    for name, spec in specs.items():
        folder = output / EXPERIMENTS[name].folder
        tables.say(f"{name}, into {folder}\n")
        own = compare(EXPERIMENTS[name], run_aloud(spec, folder, workers, overwrite).summary)
        rows += own
        headers = ["cell", "T", "number", "published", "obtained", "agrees"]
        tables.show(headers, own, [header in ("cell", "number") for header in headers])
    if wrong := sum(agrees != "yes" for *_, agrees in rows):
        raise RuppertError(f"{wrong} of {len(rows)} published numbers do not agree.")
    tables.say(f"All {len(rows)} published numbers agree in every printed digit.")
