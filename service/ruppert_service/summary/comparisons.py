"""Differences and ratios between methods. Their errors allow for the noise that they share."""

import itertools

import numpy as np

from ruppert_service.planning.variables import compared_pairs
from ruppert_service.summary import measures
from ruppert_service.summary.cells import Cell, Columns
from ruppert_service.summary.quantities import moments
from ruppert_service.summary.table import Rows, Table


def add_comparisons(table: Table, columns: Columns, cells: list[Cell], main: str) -> None:
    wanted = {"average": {"squared_error"}}
    wanted[main] = wanted.get(main, set()) | {"mean", "variance", "mean_square"}
    by_point = sorted(cells, key=lambda cell: cell.index[1:])
    for name, chosen in wanted.items():
        for _, group in itertools.groupby(by_point, lambda cell: cell.index[1:]):
            methods = list(group)
            for span, (k, j) in itertools.product(
                columns.spans(name), compared_pairs(len(methods))
            ):
                _compare(table, columns, (methods[k], methods[j]), name, chosen, span)


def _compare(
    table: Table,
    columns: Columns,
    pair: tuple[Cell, Cell],
    name: str,
    chosen: set[str],
    span: slice,
) -> None:
    cell, other = pair
    either = columns.diverged(cell, span) | columns.diverged(other, span)
    diverged = either.sum((1, 2)) + 0 * cell.diverged[span]
    for a, b in zip(*(moments(columns, own, name, span) for own in pair), strict=True):
        if a.name not in chosen:
            continue
        found: dict[str, tuple[measures.Measured, np.ufunc]] = {
            "difference": (measures.mean(a.terms - b.terms), np.subtract)
        }
        if a.name != "mean":
            found["ratio"] = (measures.ratio(a.terms, b.terms), np.divide)
        for kind, (measured, combine) in found.items():
            rows = Rows(
                f"{a.name}_{kind}",
                measured.unless(diverged > 0, has_error=a.has_error and b.has_error),
                a.entries,
                combine(a.limit, b.limit),
                combine(a.exact, b.exact),
            )
            table.add(cell, span, name, rows, other.index[0], diverged)
