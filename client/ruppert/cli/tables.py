"""Theory and summaries, as tables for a terminal."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 40


def say(words: str = "") -> None:
    print(words, flush=True)


def show(
    headers: Sequence[str],
    rows: Iterable[Sequence[Any]],
    left: Sequence[str],
    most: int = _MOST_ROWS,
) -> None:
    """Cells are plain text, whatever markup a user's names resemble."""
    table, rows = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), list(rows)
    for header in headers:
        table.add_column(
            Text(header), justify="left" if header in left else "right", overflow="fold"
        )
    for row in rows[:most]:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    console = console if console.is_terminal else Console(width=200)
    console.print(table)
    say(f"... and {len(rows) - most:,} more rows.\n" if len(rows) > most else "")


def number(value: Any, digits: int = 4) -> str:
    return "" if value is None or math.isnan(value := float(value)) else f"{value:.{digits}g}"


def with_error(estimate: float, error: float) -> str:
    """Rounded to two digits of the standard error."""
    if not (0 < error < math.inf and math.isfinite(estimate)):
        return number(estimate)
    last = math.floor(math.log10(error)) - 1
    if -7 <= last <= 0:
        return f"{estimate:.{-last}f} ± {error:.{-last}f}"
    digits = min(max(math.floor(math.log10(abs(estimate) or error)) - last, 0), 15)
    return f"{estimate:.{digits}e} ± {error:.1e}"


def _diagonal(matrix: list[list[Any]] | None) -> str:
    return _few([row[k] for k, row in enumerate(matrix or [])])


def _few(values: list[Any]) -> str:
    return ", ".join([*map(number, values[:3]), *["..."] * (len(values) > 3)])


def show_theory(theory: dict[str, Any]) -> None:
    problems = theory["problems"]
    facts = {
        (
            _few(p["optimum"] or []) or "none",
            p["optimum_status"],
            *(_diagonal(p.get(key)) for key in ("hessian", "noise_covariance", "lower_bound")),
        )
        for p in problems
    }
    say("Theory")
    if len(facts) == 1:
        ((optimum, status, hessian, noise, bound),) = facts
        say(f"optimum {optimum}" + f" ({status})" * (status != "none"))
        if bound:
            what = "diagonals: " * (len(problems[0]["optimum"]) > 1)
            say(f"{what}H {hessian}; noise variance {noise}; lower bound {bound}")
    say()
    names = list(problems[0]["point"])
    rows = (
        [
            cell["method"],
            *(number(v, 6) for v in cell["point"].values()),
            _diagonal(limit["covariance"]) or "none",
            limit["reason"],
        ]
        for cell in theory["cells"]
        for limit in [cell["limits"]["scaled_average"]]
    )
    show(["method", *names, "limit variance", "because"], rows, left=["method", "because"])


def show_summary(summary: "pd.DataFrame") -> None:
    """The main quantity's moments: at every horizon if they fit, or else at the last."""
    columns = list(summary.columns)
    swept = columns[2 : columns.index("horizon")]
    main = "scaled_average" if (summary["quantity"] == "scaled_average").any() else "average"
    own = summary[summary["quantity"] == main]
    means, variances = (own[own["measure"] == measure] for measure in ("mean", "variance"))
    if len(means) > _MOST_ROWS:
        means, variances = (t[t["horizon"] == t["horizon"].max()] for t in (means, variances))
    errors = summary[
        (summary["quantity"] == "gradient_error") & (summary["measure"] == "mean_square")
    ]
    keys = ["method", *swept, "horizon", "coordinate"]
    rows = variances.merge(means, on=keys, suffixes=("", "_mean")).merge(
        errors, "left", keys, suffixes=("", "_error")
    )
    table: dict[str, list[Any]] = {
        "method": list(rows["method"]),
        **{name: [number(value, 6) for value in rows[name]] for name in swept},
        "T": [f"{horizon:,}" for horizon in rows["horizon"]],
        "coordinate": list(rows["coordinate"].astype("string").fillna("")),
        "mean": list(map(with_error, rows["estimate_mean"], rows["mcse_mean"])),
        "variance": list(map(with_error, rows["estimate"], rows["mcse"])),
        "limit": list(map(number, rows["limit"])),
        "gradient MSE": list(map(number, rows["estimate_error"])),
        "diverged": [f"{count:,}" if count else "" for count in rows["diverged"]],
    }
    table = {header: cells for header, cells in table.items() if any(cells)}
    say(f"{main} over {summary['replications'].max():,} replications, ± one standard error\n")
    show(list(table), zip(*table.values(), strict=True), left=["method"])
