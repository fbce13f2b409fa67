"""The tables that people read. The terminal, notebooks, the web page and LaTeX all show these."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ruppert.rounding import number, rounded, with_error
from ruppert.spec.model import Spec

if TYPE_CHECKING:
    import pandas as pd

_WORDS = ("method", "versus", "because", "interval", "measure", "record")
_STANDARD = ("average", "last", "scaled_average", "gradient_error", "scaled_gradient_error")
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


def theory_table(theory: dict[str, Any], most: int) -> Table:
    problems, cells = theory["problems"], theory["cells"][:most]
    captions = {_facts(problem) for problem in problems}
    limits = [cell["limits"]["scaled_average"] for cell in cells]
    columns = {
        "method": [cell["method"] for cell in cells],
        **{n: [number(cell["point"][n], 6) for cell in cells] for n in problems[0]["point"]},
        "limit variance": [_diagonal(limit["covariance"]) or "none" for limit in limits],
        "because": [limit["reason"] for limit in limits],
    }
    caption = captions.pop() if len(captions) == 1 else "Theory"
    return table_of("theory", caption, columns, len(theory["cells"]) - len(cells))


def _facts(problem: dict[str, Any]) -> str:
    if problem["optimum"] is None:
        return "Theory: no optimum"
    words = f"Theory: optimum {_few(problem['optimum'])} ({problem['optimum_status']})"
    if "lower_bound" not in problem:
        return words
    hessian, noise, bound = (
        _diagonal(problem[key]) for key in ("hessian", "noise_covariance", "lower_bound")
    )
    words += ". Diagonals:" if len(problem["optimum"]) > 1 else ";"
    long_run = "long-run " * problem["noise_is_long_run"]
    return f"{words} H {hessian}; {long_run}noise variance {noise}; lower bound {bound}"


def _diagonal(matrix: list[list[Any]] | None) -> str:
    return _few([row[k] for k, row in enumerate(matrix or [])])


def _few(values: list[Any]) -> str:
    return ", ".join([*map(number, values[:3]), *["..."] * (len(values) > 3)])


def remarks(summary: "pd.DataFrame", theory: dict[str, Any]) -> list[str]:
    """Where the run stopped, and why columns are empty."""
    lines = []
    if not summary.attrs["complete"]:
        completed, requested = summary.attrs["completed"], summary.attrs["requested"]
        lines.append(f"Partial: {completed:,} of {requested:,} replications.")
    for key, what in (
        ("finite_horizon", "finite-horizon value"),
        ("control_variate", "control variate"),
    ):
        found = {(c["method"], c.get(key, {}).get("reason")): None for c in theory["cells"]}
        lines += [f"No {what} for {method}: {reason}." for method, reason in found if reason][:6]
    if precision := summary.attrs.get("precision"):
        words = _OUTCOMES[precision["outcome"]]
        lines.append(words.format(count=summary.attrs["completed"], **precision))
    return lines


def summary_tables(spec: Spec, summary: "pd.DataFrame", most: int) -> list[Table]:
    """Each has every horizon if that takes at most `most` rows, or else the last."""
    if not len(summary):
        return []
    reader = _Reader(spec, summary, most)
    tables = (reader.moments(), reader.records(), reader.comparisons(), reader.intervals())
    return [table for table in tables if table.rows]


class _Reader:
    def __init__(self, spec: Spec, summary: "pd.DataFrame", most: int) -> None:
        self.spec, self.most = spec, most
        self.main = spec.main_quantity
        self.errors = f"{summary['replications'].max():,} replications, ± one standard error"
        self.columns = {name: column.to_numpy() for name, column in summary.items()}
        for name in ("coordinate", "coordinate_2"):
            self.columns[name] = summary[name].to_numpy(dtype=int, na_value=-1)
        self.columns["versus"] = summary["versus"].fillna("").to_numpy()
        self.groups: dict[Any, Any] = summary.groupby(["quantity", "measure"]).indices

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
        own = (r for (q, m), r in self.groups.items() if m == "mean" and q not in _STANDARD)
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
            is_vector = bool(self._rows(name, "mean_coverage"))
            for measure in ["coverage", "length", "joint_coverage"][: 2 + is_vector]:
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
