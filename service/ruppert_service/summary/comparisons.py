"""Differences and ratios between methods. Their errors allow for the noise that they share."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ruppert_service.planning.variables import compared_pairs
from ruppert_service.summary import measures
from ruppert_service.summary.cells import Cell, Columns
from ruppert_service.summary.quantities import Moment, moments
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
    own, others = (moments(columns, each, name, span) for each in pair)
    for measure in filter(chosen.__contains__, own):
        for rows in _rows(own[measure], others[measure], diverged > 0):
            table.add(cell, span, name, rows, other.index[0], diverged)


def _rows(a: Moment, b: Moment, spoiled: NDArray[np.bool_]) -> Iterator[Rows]:
    def rows(kind: str, measured: measures.Measured, combine: np.ufunc) -> Rows:
        measured = measured.unless(spoiled, has_error=a.has_error and b.has_error)
        limit, exact = combine(a.limit, b.limit), combine(a.exact, b.exact)
        return Rows(f"{a.name}_{kind}", measured, a.entries, limit, exact)

    first, second = a.terms(), b.terms()
    yield rows("difference", measures.mean(first - second), np.subtract)
    if a.name != "mean":
        yield rows("ratio", measures.ratio(first, second), np.divide)
