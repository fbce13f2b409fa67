"""How often an interval holds the optimum, and how long it is."""

from collections.abc import Iterator

import numpy as np

from ruppert.spec.intervals import Interval, records_of
from ruppert_service.summary import measures
from ruppert_service.summary.cells import Cell, Columns
from ruppert_service.summary.table import Rows, Table, entries_of


def add_coverage(table: Table, columns: Columns, cell: Cell, name: str, interval: Interval) -> None:
    for span in columns.spans(records_of(name)[0]):
        for rows in _rows(columns, cell, name, interval, span):
            table.add(cell, span, name, rows)


def _rows(
    columns: Columns, cell: Cell, name: str, interval: Interval, span: slice
) -> Iterator[Rows]:
    """A diverged path or a singular estimate, whose ends are NaN, does not cover."""
    assert cell.optimum is not None
    *ends, joint = records_of(name)
    chosen = interval.coordinates or slice(None)
    lower, upper = (columns.get(end, cell.index, span)[:, chosen] for end in ends)
    shape, optimum = columns.shapes[cell.index, ends[0]], cell.optimum[chosen, None]
    entries, diverged = entries_of(shape)[chosen], columns.diverged(cell, span)
    is_finite = np.isfinite(upper - lower) & ~diverged
    covers = (is_finite & (lower <= optimum) & (optimum <= upper)).astype(float)
    length = np.where(is_finite, upper - lower, np.nan)
    yield Rows("coverage", measures.mean(covers), entries)
    yield Rows("length", measures.mean(length), entries)
    if (is_short := np.asarray(~is_finite.all((1, 2)))).any():
        yield Rows(
            "finite_length", measures.mean_where(length, is_finite), entries, is_due=is_short
        )
    yield Rows("singular", measures.mean((~is_finite & ~diverged).astype(float)), entries)
    if shape:
        yield Rows("mean_coverage", measures.mean(covers.mean(1, keepdims=True)))
        yield Rows("mean_length", measures.mean(length.mean(1, keepdims=True)))
    if (cell.index, joint) in columns.shapes:
        statistic = columns.get(joint, cell.index, span)
        yield Rows("joint_coverage", measures.mean(((statistic <= 1) & ~diverged).astype(float)))
        yield Rows("joint_singular", measures.mean((np.isnan(statistic) & ~diverged).astype(float)))
