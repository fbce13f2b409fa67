"""Reads the draws in whole chunks, so that memory follows one cell and not the study."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ruppert.aliases import Shape
from ruppert.model.cells import CellIndex

_CACHED_CHUNKS = 8


class DrawReader:
    def __init__(self, draws: xr.Dataset, chunks: Mapping[str, Shape]) -> None:
        """Each variable has a chunk, whose lengths are along the grid's axes and the horizons."""
        self.horizons: NDArray[np.int64] = draws["horizon"].to_numpy()
        self.replications: int = draws.sizes["replication"]
        self.names = list(chunks)
        self._variables = {name: draws.variables[name] for name in chunks}
        self._chunks = chunks
        self._cached_chunk = functools.lru_cache(_CACHED_CHUNKS)(self._chunk)

    def spans(self, name: str) -> Iterator[slice]:
        """Runs of horizons that are small enough to hold."""
        length, count = self._chunks[name][-1], len(self.horizons)
        return (slice(start, min(start + length, count)) for start in range(0, count, length))

    def read(self, name: str, index: CellIndex, span: slice) -> NDArray[Any]:
        """With axes (horizon, replication), and then the variable's own, padding included."""
        chunk = self._chunks[name]
        *cells, length = chunk
        corner = tuple(k - k % size for k, size in zip(index, cells, strict=True))
        offset = tuple(k % size for k, size in zip(index, cells, strict=True))
        # A chunk of one cell at one horizon may be too large to keep.
        chunk_at = self._cached_chunk if math.prod(chunk) > 1 else self._chunk
        parts = []
        for start in range(span.start - span.start % length, span.stop, length):
            wanted = slice(max(span.start - start, 0), span.stop - start)
            parts.append(chunk_at(name, (*corner, start))[offset][wanted])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _chunk(self, name: str, corner: tuple[int, ...]) -> NDArray[Any]:
        lengths = self._chunks[name]
        region = tuple(slice(k, k + length) for k, length in zip(corner, lengths, strict=True))
        return self._variables[name][region].values
