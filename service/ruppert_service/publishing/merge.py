"""Gather blocks' records into the draws, a window of replications at a time."""

import math
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.storage import LocalStore

from ruppert.aliases import Array, Shape
from ruppert.model.cells import Cell
from ruppert.model.moments import CellMoments
from ruppert.model.records import DIVERGED, TWIN
from ruppert.model.variables import variables_of
from ruppert.results.result import open_draws
from ruppert_service.scheduling.plan import Block, Plan
from ruppert_workers.prepare.sizes import bytes_a_replication
from ruppert_workers.store import CODECS, Store
from ruppert_workers.tasks.analyse import read_moments
from ruppert_workers.tasks.slices import Slice

WINDOW_BYTES = 96 * 2**20
_COLUMN_VALUES = 2**22
"""A chunk takes in as many cells and horizons as keep their whole columns within this."""

Slices = Mapping[int, Sequence[Slice]]


def window_of(plan: Plan) -> int:
    """How many replications' draws are held in memory at once."""
    variables = variables_of(batch.layout for batch in plan.batches)
    return max(1, WINDOW_BYTES // bytes_a_replication(plan.spec, variables))


def completed(plan: Plan, slices: Slices) -> tuple[int, list[int]]:
    """How many of the first replications have all reached which horizons. Horizons come first."""
    horizons = plan.spec.horizons
    for length in range(len(horizons), 0, -1):
        count = _replications_at(plan, slices, horizons[length - 1])
        if count >= 2:
            return count, horizons[:length]
    return 0, []


def _replications_at(plan: Plan, slices: Slices, horizon: int) -> int:
    count = plan.spec.replications
    for number, block in plan.blocks():
        own_horizon = plan.batches[block.batch].horizon
        if own_horizon is not None and own_horizon > horizon:
            continue  # This batch records only later.
        reached = max((one.stop for one in slices.get(number, [])), default=0)
        if reached < (own_horizon or horizon):
            count = min(count, block.first)
    return count


class Merger:
    """Of a job's first `replications`."""

    def __init__(self, plan: Plan, slices: Slices, store: Store, replications: int) -> None:
        self.plan, self.slices, self.store, self.replications = plan, slices, store, replications
        self.spec, self.grid, self.window = plan.spec, plan.spec.grid, window_of(plan)
        self.variables = variables_of(batch.layout for batch in plan.batches)
        self.shapes: dict[Cell, dict[str, Shape]] = {}
        """What each cell records. The rest of the draws is padding."""
        for batch in plan.batches:
            for method in batch.layout.methods:
                recorded = batch.layout.shapes(method)
                fitted = {name: self.variables[name].fitted(recorded[name]) for name in recorded}
                self.shapes |= {Cell(method, point): fitted for point in batch.layout.points}

    def dataset(self, replications: range, horizons: list[int]) -> xr.Dataset:
        arrays = self._merged(replications, horizons)
        dims = (*self.grid.axes, "horizon", "replication")
        data: dict[str, Any] = {
            name: ((*dims, *axes.names), arrays[name]) for name, axes in self.variables.items()
        }
        data[DIVERGED] = (dims, arrays[DIVERGED] != 0)
        coordinates: dict[str, Any] = {
            "method": np.array(self.grid.methods, dtype=object),
            **self.grid.sweep,
            "horizon": horizons,
            "replication": np.arange(replications.start, replications.stop),
        }
        for axes in self.variables.values():
            coordinates |= dict(zip(axes.names, map(np.arange, axes.lengths), strict=True))
        sizes = [math.prod(self.shapes[cell]["last"]) for cell in self.grid.cells()]
        if len(set(sizes)) > 1:  # All methods share theta's shape, so the first speaks for them.
            data["dimension"] = (tuple(self.grid.sweep), np.reshape(sizes, self.grid.shape)[0])
        about = {"name": self.spec.name, "seed": str(self.spec.seed), "stream": self.spec.stream}
        return xr.Dataset(data, coordinates, about)

    def _merged(self, replications: range, horizons: list[int]) -> dict[str, Array]:
        leading = (*self.grid.shape, len(horizons), len(replications))
        arrays = {
            name: np.full((*leading, *axes.lengths), np.nan)
            for name, axes in self.variables.items()
        }
        for number, block in self.plan.blocks():
            low = max(block.first, replications.start)
            high = min(block.replications.stop, replications.stop)
            if low >= high:
                continue
            layout = self.plan.batches[block.batch].layout
            in_block = slice(low - block.first, high - block.first)
            in_window = slice(low - replications.start, high - replications.start)
            for span, packed in self._packed_records(number, block, horizons):
                for cell, records in layout.unpack(packed[..., in_block], self.spec.diverge_above):
                    index = self.grid.index(cell)
                    for name, values in records.items():
                        shape = self.shapes[cell][name]
                        padded = arrays[name][index][span, in_window]
                        padded[:, :, *map(slice, shape)] = values.reshape(*values.shape[:2], *shape)
        return arrays

    def _packed_records(
        self, number: int, block: Block, horizons: list[int]
    ) -> Iterator[tuple[slice, Array]]:
        """Each slice's, with their place among the horizons."""
        own = self.plan.horizons(block.batch)
        for one in self.slices.get(number, []):
            held = [h for h in own if one.start < h <= min(one.stop, horizons[-1])]
            if one.output and held:
                first = horizons.index(held[0])
                packed, _ = self.store.get(one.output)
                yield slice(first, first + len(held)), packed[: len(held)]

    def chunk(self, name: str) -> Shape:
        """Along the cells' axes and the horizons."""
        room = _COLUMN_VALUES // (self.replications * self.variables[name].size)
        lengths = []
        for length in reversed([*self.grid.shape, len(self.spec.horizons)]):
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

    def moments(self) -> list[CellMoments]:
        """The finite-horizon values that the analyses have found so far."""
        found = []
        for number, _ in self.plan.analyses():
            for one in self.slices.get(number, []):
                if one.output:
                    found += read_moments(self.store, one.output)
        return found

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
