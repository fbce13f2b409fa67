"""What a summary knows of each cell: its draws, a column at a time, and its theory."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ruppert.language.evaluate import Array
from ruppert_service.planning.preparation import point_key
from ruppert_service.results.merge import CellIndex, Merger
from ruppert_workers.theory.cells import CellMoments, unpack

_CACHED_CHUNKS = 8


class Columns:
    """Reads the draws in whole chunks, so that memory follows one cell and not the study."""

    def __init__(self, merger: Merger, draws: xr.Dataset) -> None:
        self.shapes, self.horizons = merger.shapes, draws["horizon"].to_numpy()
        self._variables = {name: draws.variables[name] for name in merger.variables}
        self._chunks = {name: merger.chunk(name) for name in merger.variables}
        self._cached = functools.lru_cache(_CACHED_CHUNKS)(self._read)

    def spans(self, name: str) -> Iterator[slice]:
        """Runs of horizons that are small enough to hold."""
        length, count = self._chunks[name][-1], len(self.horizons)
        return (slice(start, min(start + length, count)) for start in range(0, count, length))

    def get(self, name: str, index: CellIndex, span: slice) -> Array:
        """With axes (horizon, entry, replication)."""
        *cells, length = chunk = self._chunks[name]
        corner = tuple(k - k % size for k, size in zip(index, cells, strict=True))
        offset = tuple(k % size for k, size in zip(index, cells, strict=True))
        read = self._cached if math.prod(chunk) > 1 else self._read
        parts = [
            read(name, (*corner, start))[offset][max(span.start - start, 0) : span.stop - start]
            for start in range(span.start - span.start % length, span.stop, length)
        ]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        values = values[:, :, *map(slice, self.shapes[index, name])]
        return np.ascontiguousarray(values.reshape(*values.shape[:2], -1).swapaxes(1, 2), float)

    def diverged(self, cell: "Cell", span: slice) -> NDArray[np.bool_]:
        """With axes (horizon, 1, replication), or just one False if no path diverged."""
        if not cell.diverged[span].any():
            return np.zeros((1, 1, 1), dtype=bool)
        return self.get("diverged", cell.index, span).astype(bool)

    def _read(self, name: str, corner: CellIndex) -> NDArray[Any]:
        region = map(slice, corner, np.add(corner, self._chunks[name]).tolist())
        return self._variables[name][tuple(region)].values


@dataclass
class Cell:
    index: CellIndex
    theory: dict[str, Any]
    optimum: Array | None
    diverged: NDArray[np.int64]
    """How many paths, at each horizon."""
    moments: list[tuple[int, CellMoments]] = field(default_factory=list)
    """The finite-horizon theory, each piece with the place of its first horizon."""

    def limit(self, name: str) -> Array:
        """The limit covariance, or a single NaN."""
        matrix = self.theory["limits"].get(name, {}).get("covariance")
        return np.array(matrix or [[np.nan]], dtype=float)

    def exact(self, name: str, moment: str, span: slice) -> Array:
        """The linearised recursion's mean, variance or covariance, and NaN where unknown."""
        pieces = [
            (first, piece.arrays[name][moment])
            for first, piece in self.moments
            if moment in piece.arrays.get(name, ())
        ]
        shape = pieces[0][1].shape[1:] if pieces else (1,) * (1 + (moment == "covariance"))
        found = np.full((span.stop - span.start, *shape), np.nan)
        for first, values in pieces:
            low, high = max(first, span.start), min(first + len(values), span.stop)
            if low < high:
                found[low - span.start : high - span.start] = values[low - first : high - first]
        return found

    def has_moment(self, name: str, order: int) -> bool:
        return bool(order < self.theory["tail_indices"].get(name, math.inf))

    def notes(self, *, of_twin: bool) -> dict[str, Any] | None:
        """What `theory.json` says of the finite-horizon values, if any were attempted."""
        own = [piece for _, piece in self.moments if piece.is_twin == of_twin]
        if not own:
            return None
        return {
            "reason": next((piece.reason for piece in own if piece.reason), None),
            "relative_error": max(piece.relative_error for piece in own),
        }


def cells_of(merger: Merger, columns: Columns, theory: dict[str, Any]) -> list[Cell]:
    optima = {point_key(problem["point"]): problem["optimum"] for problem in theory["problems"]}
    entries = {merger.cell(entry["method"], entry["point"]): entry for entry in theory["cells"]}
    cells = {}
    for index, entry in sorted(entries.items()):
        optimum = optima[point_key(entry["point"])]
        counts = [columns.get("diverged", index, s).sum((1, 2)) for s in columns.spans("diverged")]
        diverged = np.concatenate(counts).astype(int)
        cells[index] = Cell(index, entry, optimum and np.array(optimum), diverged)
    plan = merger.plan
    for number, block in enumerate(plan.blocks):
        for one in [] if block.size else merger.slices.get(number, []):
            first = plan.spec.horizons.index(plan.horizons(block.batch)[0])
            for piece in unpack(*merger.store.get(one.checkpoint)):
                point = plan.batches[block.batch].points[piece.point]
                cells[merger.cell(piece.method, point)].moments.append((first, piece))
    return list(cells.values())
