"""Gather blocks' records into the draws, a window of replications at a time."""

import itertools
import math
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray
from zarr.storage import LocalStore

from ruppert.language.graph import Shape
from ruppert.lowering.linear import TWIN
from ruppert.lowering.study import Point
from ruppert.results.result import open_draws
from ruppert_service.planning.plan import Plan
from ruppert_service.planning.variables import bytes_a_replication, variables_of
from ruppert_workers.store import CODECS, Store
from ruppert_workers.tasks import Slice

WINDOW_BYTES = 96 * 2**20
_COLUMN_VALUES = 2**22
"""A chunk takes in as many cells and horizons as keep their whole columns within this."""

CellIndex = tuple[int, ...]
Slices = Mapping[int, Sequence[Slice]]


class Merger:
    def __init__(self, plan: Plan, slices: Slices, store: Store, replications: int) -> None:
        self.replications = replications
        self.plan, self.slices, self.store, self.spec = plan, slices, store, plan.spec
        self.variables = variables_of(batch.outputs for batch in plan.batches)
        self.axes = {"method": list(self.spec.methods), **self.spec.sweep}
        self.window = max(1, WINDOW_BYTES // bytes_a_replication(self.spec, self.variables))
        self._positions = {
            axis: {v: k for k, v in enumerate(values)} for axis, values in self.axes.items()
        }
        self.shapes: dict[tuple[CellIndex, str], Shape] = {
            (self.cell(output.method, point), output.name): self.variables[output.name].fitted(
                output.shape
            )
            for batch in plan.batches
            for point in batch.points
            for output in batch.outputs
        }
        """What each cell records. The rest of the draws is padding."""

    def cell(self, method: str, point: Point) -> CellIndex:
        labels: dict[str, Any] = {"method": method, **point}
        return tuple(positions[labels[axis]] for axis, positions in self._positions.items())

    def completed(self) -> tuple[int, list[int]]:
        """The most horizons that the first replications have all reached, and how many have."""
        for last in reversed(range(len(self.spec.horizons))):
            horizons, count = self.spec.horizons[: last + 1], self.spec.replications
            for number, block in enumerate(self.plan.blocks):
                own = self.plan.batches[block.batch].horizon
                needed = horizons[-1] if own is None else own * (own <= horizons[-1])
                reached = max((s.stop for s in self.slices.get(number, [])), default=0)
                if block.size and reached < needed:
                    count = min(count, block.first)
            if count >= 2:
                return count, horizons
        return 0, []

    def dataset(self, replications: range, horizons: list[int]) -> xr.Dataset:
        leading = (*map(len, self.axes.values()), len(horizons), len(replications))
        arrays = {n: np.full((*leading, *v.lengths), np.nan) for n, v in self.variables.items()}
        for number, block in enumerate(self.plan.blocks):
            low, high = (
                max(block.first, replications.start),
                min(block.replications.stop, replications.stop),
            )
            if low < high:
                target = slice(low - replications.start, high - replications.start)
                for places, records in self._records(number, horizons):
                    part = records[..., low - block.first : high - block.first]
                    self._scatter(block.batch, part, arrays, (places, target))
        dims = (*self.axes, "horizon", "replication")
        data: dict[str, Any] = {n: ((*dims, *v.axes), arrays[n]) for n, v in self.variables.items()}
        data["diverged"] = (dims, arrays["diverged"] != 0)
        coordinates: dict[str, Any] = {
            **self.axes,
            "method": np.array(self.axes["method"], dtype=object),
            "horizon": horizons,
            "replication": np.arange(replications.start, replications.stop),
        }
        for variable in self.variables.values():
            coordinates |= dict(zip(variable.axes, map(np.arange, variable.lengths), strict=True))
        sizes = np.zeros(leading[:-2], dtype=int)
        for index in np.ndindex(sizes.shape):
            sizes[index] = math.prod(self.shapes[index, "last"])
        if np.ptp(sizes):
            data["dimension"] = (tuple(self.spec.sweep), sizes[0])
        about = {"name": self.spec.name, "seed": str(self.spec.seed), "stream": self.spec.stream}
        return xr.Dataset(data, coordinates, about)

    def _records(self, number: int, horizons: list[int]) -> Iterator[tuple[slice, NDArray[Any]]]:
        own = self.plan.horizons(self.plan.blocks[number].batch)
        for one in self.slices.get(number, []):
            held = [h for h in own if one.start < h <= min(one.stop, horizons[-1])]
            if one.records and held:
                first = horizons.index(held[0])
                yield slice(first, first + len(held)), self.store.get(one.records)[0][: len(held)]

    def _scatter(
        self, number: int, records: NDArray[Any], arrays: dict[str, Any], place: tuple[slice, slice]
    ) -> None:
        batch, row = self.plan.batches[number], 0
        for point, output in itertools.product(batch.points, batch.outputs):
            shape = self.variables[output.name].fitted(output.shape)
            rows = records[:, row : (row := row + math.prod(shape))].swapaxes(1, 2)
            index = (*self.cell(output.method, point), *place, *map(slice, shape))
            arrays[output.name][index] = rows.reshape(*rows.shape[:2], *shape)

    def chunk(self, name: str) -> Shape:
        """Along the cells' axes and the horizons."""
        room = _COLUMN_VALUES // (self.replications * math.prod(self.variables[name].lengths))
        lengths = []
        for length in reversed([*map(len, self.axes.values()), len(self.spec.horizons)]):
            lengths.append(max(1, min(length, room)))
            room //= length
        return tuple(reversed(lengths))

    def gather(self, path: Path) -> xr.Dataset:
        """The draws and the twins': in memory if they fit in one window, or else in `path`."""
        total = self.replications
        if total <= self.window:
            return self.dataset(range(total), self.spec.horizons)
        for start in range(0, total, self.window):
            rows = range(start, min(start + self.window, total))
            self._write(path, self.dataset(rows, self.spec.horizons), start)
        options = {"cache": False, "create_default_indexes": False, "consolidated": False}
        return open_draws(LocalStore(path), **options)

    def seal(self, path: Path, draws: xr.Dataset) -> None:
        """Finish `draws.zarr`, without the twins."""
        if self.replications <= self.window:
            self._write(path, draws.drop_vars(TWIN, errors="ignore"), 0)
        shutil.rmtree(path / TWIN, ignore_errors=True)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
            zarr.consolidate_metadata(LocalStore(path))

    def _write(self, path: Path, draws: xr.Dataset, start: int) -> None:
        if not start:
            group = zarr.create_group(LocalStore(path), attributes=draws.attrs)
            self._arrays = {n: self._create(group, str(n), v) for n, v in draws.variables.items()}
        along = {"replication": slice(start, start + draws.sizes["replication"])}
        for name, variable in draws.variables.items():
            if "replication" in variable.dims or not start:
                region = tuple(along.get(str(dim), slice(None)) for dim in variable.dims)
                self._arrays[name][region] = variable.values

    def _create(self, group: zarr.Group, name: str, first: xr.Variable) -> "zarr.Array[Any]":
        """An array for all replications, with a chunk as long as the first window."""
        cells = self.chunk(name) if name in self.variables else ()
        sizes = {**first.sizes, "replication": self.replications}
        return group.create_array(
            name,
            shape=tuple(sizes[dim] for dim in first.dims),
            chunks=(*cells, *first.shape[len(cells) :]),
            dtype=str if first.dtype.kind in "OT" else first.dtype,
            fill_value=np.nan if first.dtype.kind == "f" else None,
            dimension_names=tuple(map(str, first.dims)),
            compressors=CODECS,
            config={"write_empty_chunks": True},
        )
