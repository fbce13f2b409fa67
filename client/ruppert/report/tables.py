"""The tables that people read. The terminal, notebooks, the web page and LaTeX all show these."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruppert.aliases import Array
from ruppert.model.records import STANDARD
from ruppert.model.summary import Summary
from ruppert.model.theory import ProblemTheory, Theory
from ruppert.rounding import number, rounded, with_error
from ruppert.spec.model import Spec

_WORDS = ("method", "versus", "because", "interval", "measure", "record")
_MOST_REASONS = 6
_HORIZONS_ACROSS = 5
_OUTCOMES = {
    "met": "The precision target of {target:g} is met after {count:,} replications.",
    "ceiling": "The ceiling of {count:,} replications came before the target of {target:g}.",
    "diverged": "The precision target of {target:g} is met, except in cells that diverged.",
}


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    headers: list[str]
    rows: list[list[str]]
    is_text: list[bool]
    """For each column: words, or else numbers."""
    omitted: int = 0


def table_of(name: str, caption: str, columns: Mapping[str, list[str]], omitted: int = 0) -> Table:
    """Without its empty columns."""
    kept = {header: cells for header, cells in columns.items() if any(cells)}
    rows = [list(row) for row in zip(*kept.values(), strict=True)]
    return Table(name, caption, list(kept), rows, [header in _WORDS for header in kept], omitted)


def theory_table(theory: Theory, most: int) -> Table:
    cells = list(theory.cells)[:most]
    captions = {_facts(problem) for problem in theory.problems.values()}
    limits = [theory.cells[cell].limits["scaled_average"] for cell in cells]
    swept = next(iter(theory.problems))
    columns = {
        "method": [cell.method for cell in cells],
        **{name: [number(cell.point[name], 6) for cell in cells] for name in swept},
        "limit variance": [
            "none" if limit.covariance is None else _diagonal(limit.covariance) for limit in limits
        ],
        "because": [limit.reason for limit in limits],
    }
    caption = captions.pop() if len(captions) == 1 else "Theory"
    return table_of("theory", caption, columns, len(theory.cells) - len(cells))


def _facts(problem: ProblemTheory) -> str:
    if problem.optimum is None:
        return "Theory: no optimum"
    words = f"Theory: optimum {_few(problem.optimum)} ({problem.optimum_status})"
    linear = problem.linearisation
    if linear is None:
        return words
    words += ". Diagonals:" if len(problem.optimum) > 1 else ";"
    noise = "long-run noise variance" if linear.noise_is_long_run else "noise variance"
    return (
        f"{words} H {_diagonal(linear.hessian)}; {noise} {_diagonal(linear.noise_covariance)}; "
        f"lower bound {_diagonal(linear.lower_bound)}"
    )


def _diagonal(matrix: Array) -> str:
    return _few(np.diag(matrix))


def _few(values: Array) -> str:
    shown = ", ".join(map(number, values[:3]))
    return f"{shown}, ..." if len(values) > 3 else shown


def remarks(summary: Summary, theory: Theory) -> list[str]:
    """Where the run stopped, and why columns are empty."""
    lines = []
    if not summary.complete:
        lines.append(f"Partial: {summary.completed:,} of {summary.requested:,} replications.")
    outcomes = {
        "finite-horizon value": [known.finite_horizon for known in theory.cells.values()],
        "control variate": [known.control_variate for known in theory.cells.values()],
    }
    for what, of_cells in outcomes.items():
        distinct = dict.fromkeys(
            f"No {what} for {cell.method}: {outcome.reason}."
            for cell, outcome in zip(theory.cells, of_cells, strict=True)
            if outcome and outcome.reason
        )
        lines += list(distinct)[:_MOST_REASONS]
    if precision := summary.precision:
        words = _OUTCOMES[precision.outcome]
        lines.append(words.format(count=summary.completed, target=precision.target))
    return lines


def summary_tables(spec: Spec, summary: Summary, most: int) -> list[Table]:
    """Each has every horizon if that takes at most `most` rows, or else the last."""
    if summary.table.empty:
        return []
    reader = _Reader(spec, summary, most)
    tables = (reader.moments(), reader.records(), reader.comparisons(), reader.intervals())
    return [table for table in tables if table.rows]


class _Reader:
    def __init__(self, spec: Spec, summary: Summary, most: int) -> None:
        self.spec, self.most = spec, most
        self.main = spec.main_quantity
        self.errors = f"{summary.completed:,} replications, ± one standard error"
        table = summary.table
        self.columns = {name: column.to_numpy() for name, column in table.items()}
        for name in ("coordinate", "coordinate_2"):
            self.columns[name] = table[name].to_numpy(dtype=int, na_value=-1)
        self.columns["versus"] = table["versus"].fillna("").to_numpy()
        self.groups: dict[Any, Any] = table.groupby(["quantity", "measure"]).indices

    def _rows(self, quantity: str, measure: str) -> list[int]:
        return list(self.groups.get((quantity, measure), []))

    def _fitting(self, rows: list[int], *, only_last: bool = False) -> tuple[list[int], int]:
        horizons = self.columns["horizon"]
        if only_last or len(rows) > self.most:
            last = horizons.max()
            rows = [k for k in rows if horizons[k] == last]
        return rows[: self.most], max(len(rows) - self.most, 0)

    def _keys(self, rows: list[int], *names: str) -> Iterator[tuple[Any, ...]]:
        return zip(
            *(self.columns[n][rows] for n in ("method", *self.spec.sweep, *names)), strict=True
        )

    def _beside(self, rows: list[int], others: list[int], *names: str) -> list[int | None]:
        """For each row, the one among the others with the same cell and these columns."""
        places = dict(zip(self._keys(others, *names), others, strict=True))
        return [places.get(key) for key in self._keys(rows, *names)]

    def _cells(self, rows: list[Any], form: Callable[..., str], *names: str) -> list[str]:
        return ["" if k is None else form(*(self.columns[n][k] for n in names)) for k in rows]

    def _estimates(self, rows: list[Any]) -> list[str]:
        return self._cells(rows, with_error, "estimate", "mcse")

    def _theory(self, rows: list[int]) -> dict[str, list[str]]:
        return {
            "finite horizon": self._cells(rows, rounded, "finite_horizon", "mcse"),
            "limit": self._cells(rows, number, "limit"),
        }

    def _labels(self, rows: list[int]) -> dict[str, list[str]]:
        return {
            "method": self._cells(rows, str, "method"),
            "versus": self._cells(rows, str, "versus"),
            **{n: self._cells(rows, lambda value: number(value, 6), n) for n in self.spec.sweep},
            "T": self._cells(rows, "{:,}".format, "horizon"),
            "coordinate": self._cells(rows, _entry, "coordinate", "coordinate_2"),
        }

    def moments(self) -> Table:
        rows, omitted = self._fitting(self._rows(self.main, "variance"))
        means, controlled, errors = (
            self._beside(rows, self._rows(*what), "horizon", "coordinate")
            for what in (
                (self.main, "mean"),
                (self.main, "controlled_variance"),
                ("gradient_error", "mean_square"),
            )
        )
        columns = self._labels(rows) | {
            "mean": self._estimates(means),
            "variance": self._estimates(rows),
            "controlled": self._estimates(controlled),
            **self._theory([c or k for k, c in zip(rows, controlled, strict=True)]),
            "gradient MSE": self._cells([] if any(controlled) else errors, number, "estimate"),
            "diverged": self._cells(rows, lambda n: f"{n:,}" if n else "", "diverged"),
        }
        return table_of("moments", f"{self.main} over {self.errors}", columns, omitted)

    def records(self) -> Table:
        own = (r for (q, m), r in self.groups.items() if m == "mean" and q not in STANDARD)
        rows, omitted = self._fitting(sorted(k for group in own for k in group))
        columns = {"record": self._cells(rows, str, "quantity"), **self._labels(rows)}
        columns |= {"mean": self._estimates(rows), **self._theory(rows)}
        return table_of("records", f"Records over {self.errors}", columns, omitted)

    def comparisons(self) -> Table:
        rows, omitted = self._fitting(self._rows(self.main, "variance_ratio"), only_last=True)
        columns = self._labels(rows) | {
            "variance ratio": self._estimates(rows),
            **self._theory(rows),
        }
        caption = f"Paired comparisons of {self.main} over {self.errors}"
        return table_of("comparisons", caption, columns, omitted)

    def intervals(self) -> Table:
        """A column for each horizon. A vector's coverage and length are means over coordinates."""
        every = np.unique(self.columns["horizon"])
        horizons = every[np.unique(np.linspace(0, len(every) - 1, _HORIZONS_ACROSS).astype(int))]
        found: list[int] = []
        for name in self.spec.intervals:
            measures = ["coverage", "length"]
            if self._rows(name, "mean_coverage"):  # Only a vector has it.
                measures.append("joint_coverage")
            for measure in measures:
                found += self._rows(name, f"mean_{measure}") or self._rows(name, measure)
            singular = self._rows(name, "joint_singular") or self._rows(name, "singular")
            found += singular if self.columns["estimate"][singular].any() else []
        rows, omitted = self._fitting(sorted(found), only_last=True)
        columns = self._labels(rows) | {
            "T": [],
            "interval": self._cells(rows, str, "quantity"),
            "measure": self._cells(rows, lambda name: name.replace("_", " "), "measure"),
        }
        for horizon in horizons:
            at = [k for k in found if self.columns["horizon"][k] == horizon]
            same = self._beside(rows, at, "quantity", "measure", "coordinate")
            columns[f"T = {horizon:,}"] = self._estimates(same)
        caption = f"{100 * self.spec.level:g}% intervals over {self.errors}"
        return table_of("intervals", caption, columns, omitted)


def _entry(*indices: int) -> str:
    return ", ".join(str(k) for k in indices if k >= 0)
