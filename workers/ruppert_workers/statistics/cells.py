"""What a measure is given: one cell's draws as arrays, with its theory beside them."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array, Shape
from ruppert.model.cells import Cell, CellIndex
from ruppert.model.moments import CellMoments
from ruppert.model.records import DIVERGED
from ruppert.model.theory import Outcome, Theory
from ruppert_workers.statistics.definitions import entries_of
from ruppert_workers.statistics.reading import DrawReader


def moments_by_cell(moments: Iterable[CellMoments]) -> defaultdict[Cell, list[CellMoments]]:
    """A cell has several if it has a twin, or if it runs once for each horizon."""
    grouped = defaultdict[Cell, list[CellMoments]](list)
    for piece in moments:
        grouped[piece.cell].append(piece)
    return grouped


def outcome_of(moments: Iterable[CellMoments], *, of_twin: bool) -> Outcome | None:
    """How one cell's finite-horizon values went, if any were attempted."""
    outcomes = [piece.outcome for piece in moments if piece.is_twin == of_twin]
    if not outcomes:
        return None
    reason = next((outcome.reason for outcome in outcomes if outcome.reason), None)
    return Outcome(reason, max(outcome.relative_error or 0.0 for outcome in outcomes))


class CellDraws:
    """All of one cell's variables. Their values are read when they are asked for."""

    def __init__(
        self,
        cell: Cell,
        index: CellIndex,
        shapes: Mapping[str, Shape],
        reader: DrawReader,
        theory: Theory,
        moments: Sequence[CellMoments],
    ) -> None:
        self.method, self.index, self.shapes, self.reader = cell.method, index, shapes, reader
        self.theory, self.optimum = theory.cells[cell], theory.problems[cell.point].optimum
        self.twin_outcome = outcome_of(moments, of_twin=True)
        self._moments = [piece for piece in moments if piece.horizons]
        counts = [reader.read(DIVERGED, index, span).sum(1) for span in reader.spans(DIVERGED)]
        self.diverged_counts: NDArray[np.int64] = np.concatenate(counts)
        """At each horizon."""

    def values(self, name: str, span: slice) -> Array:
        """With axes (horizon, entry, replication)."""
        padded = self.reader.read(name, self.index, span)
        values = padded[:, :, *map(slice, self.shapes[name])]
        return np.ascontiguousarray(values.reshape(*values.shape[:2], -1).swapaxes(1, 2), float)

    def has_diverged(self, span: slice) -> NDArray[np.bool_]:
        """With axes (horizon, 1, replication). The last has length 1 if no path has diverged."""
        if not self.diverged_counts[span].any():
            return np.zeros((span.stop - span.start, 1, 1), dtype=bool)
        return self.values(DIVERGED, span).astype(bool)

    def limit_covariance(self, name: str) -> Array:
        """A single NaN if there is none."""
        limit = self.theory.limits.get(name)
        if limit is None or limit.covariance is None:
            return np.full((1, 1), np.nan)
        return limit.covariance

    def finite_horizon(
        self, name: str, moment: Literal["mean", "variance", "covariance"], span: slice
    ) -> Array:
        """The linearised recursion's moment at each horizon of the span, and NaN where unknown."""
        count, found = span.stop - span.start, None
        for piece in self._moments:
            values = getattr(piece.records[name], moment) if name in piece.records else None
            if values is None:
                continue
            if found is None:
                found = np.full((count, *values.shape[1:]), np.nan)
            first = int(self.reader.horizons.searchsorted(piece.horizons[0]))
            low, high = max(first, span.start), min(first + len(values), span.stop)
            if low < high:
                found[low - span.start : high - span.start] = values[low - first : high - first]
        if found is None:
            return np.full((count, 1, 1) if moment == "covariance" else (count, 1), np.nan)
        return found

    def has_moment(self, name: str, order: int) -> bool:
        return order < self.theory.tail_index(name)


class VariableDraws:
    """One variable of one cell, over a span of horizons."""

    def __init__(self, cell: CellDraws, name: str, span: slice, *, is_main: bool) -> None:
        self.cell, self.name, self.span, self.is_main = cell, name, span, is_main
        self.values = cell.values(name, span)
        """With axes (horizon, entry, replication)."""
        self.shape = cell.shapes[name]
        self.entries = entries_of(self.shape)
        self.spoiled = cell.diverged_counts[span] > 0
        """The horizons at which some path has diverged."""
        self.optimum = cell.optimum if name in ("average", "last") else None
        self.limit_covariance = cell.limit_covariance(name)
        self.limit_variance = np.diag(self.limit_covariance)
        self.exact_mean = cell.finite_horizon(name, "mean", span)
        self.exact_variance = cell.finite_horizon(name, "variance", span)

    @functools.cached_property
    def ordered(self) -> Array:
        """The values, sorted along the replications."""
        return np.sort(self.values, axis=-1)

    def has_moment(self, order: int) -> bool:
        return self.cell.has_moment(self.name, order)
