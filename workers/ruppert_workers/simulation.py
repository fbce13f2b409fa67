"""Run a batch's compiled kernel over a block of replications."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert.ir.draws import Noise
from ruppert.ir.leaves import Constant, Supplied
from ruppert.ir.node import Lifetime, find, is_a
from ruppert.ir.program import Program
from ruppert_workers.batch import Batch
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.cpu.kernel import BUFFERS, KernelSource, write_kernel
from ruppert_workers.compiler.cpu.layout import SCHEDULE_WORDS, SEGMENT, Layout
from ruppert_workers.compiler.cpu.noise import GENERATOR_ROWS
from ruppert_workers.compiler.numerics import ziggurat
from ruppert_workers.streams import NumpyStream, generator_states

_NARROWEST, _CACHE_LINE = 8, 64
_SUPPLIED_WORDS = 2**19
_STEPS_A_CALL = 2**22


def width_for(replications: int) -> int:
    return min(jit.best_width(), max(_NARROWEST, 1 << (replications - 1).bit_length()))


def _aligned(*shape: int) -> Array:
    words = math.prod(shape)
    room = np.zeros(words + _CACHE_LINE // 8)
    start = -room.ctypes.data % _CACHE_LINE // 8
    return room[start : start + words].reshape(shape)


@functools.lru_cache(maxsize=32)
def _written(program: Program, points: int, width: int, keyed: bool) -> tuple[Layout, KernelSource]:
    layout = Layout(program, points, width)
    return layout, write_kernel(layout, keyed=keyed)


class Kernel:
    """A batch, compiled. Any number of threads may use it at once."""

    def __init__(self, batch: Batch, width: int) -> None:
        self.batch = batch
        self.layout, self.source = _written(
            batch.program, batch.points, width, batch.numpy_calls is None
        )
        layout = self.layout
        self.library = jit.load(self.source.text)
        self.sizes = np.array(self.source.sizes, dtype=np.int64)
        # One word more, since a table's rows are read in pairs.
        self.constants = np.zeros(layout.constants.total(batch.points) + 1)
        for leaf in find(layout.constants.offsets, Constant):
            for point, value in enumerate(batch.tables[leaf.op.table]):
                self.constants[layout.span(layout.constants, leaf, point)] = value.ravel()

        # Stored data follows the program's order, so it outlives changes to the layout.
        state_rows, record_rows = list(range(GENERATOR_ROWS * len(layout.streams))), list[int]()
        for point in range(batch.points):
            for state in batch.program.states:
                span = layout.span(layout.states, state, point)
                state_rows += range(span.start, span.stop)
            for record in layout.program.records:
                first = point * layout.record_rows + layout.record_offsets[record]
                record_rows += range(first, first + record.value.size)
        self.state_rows = np.array(list(dict.fromkeys(state_rows)))  # A shared state comes once.
        self.record_rows = np.array(record_rows)


@dataclass(frozen=True)
class Checkpoint:
    step: int
    words: NDArray[np.uint64]
    """The state with axes (row, replication), flattened; then the NumPy stream's position."""


class Simulation:
    """A block of replications, at some step."""

    def __init__(
        self,
        kernel: Kernel,
        replications: range,
        supplied: Callable[[str, slice, slice], Array],
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """`supplied` reads some replications and steps of a supplied sample's file."""
        self.kernel, self.replications, self.supplied = kernel, replications, supplied
        layout, batch, width = kernel.layout, kernel.batch, kernel.layout.width
        self.groups = -(-len(replications) // width)
        self.state = _aligned(self.groups, layout.states.total(batch.points), width)
        self.buffers: dict[str, NDArray[Any]] = {
            "sizes": kernel.sizes,
            "constants": kernel.constants,
            "ziggurat": ziggurat.table(),
            "state": self.state,
            "schedule": _aligned(layout.slots.total(batch.points), SCHEDULE_WORDS),
            "noise": _aligned(layout.pack, layout.noise_rows, width),
            "scratch": _aligned(kernel.source.scratch_rows, width),
            "status": np.zeros(2, dtype=np.int64),
        }
        calls = batch.numpy_calls
        self.stream = None if calls is None else NumpyStream(batch.seed, calls, len(replications))
        self.step = checkpoint.step if checkpoint else 0
        if checkpoint:
            count = len(kernel.state_rows) * len(replications)
            self._set_rows(
                kernel.state_rows, checkpoint.words[:count].reshape(-1, len(replications))
            )
            if self.stream:
                self.stream.position = checkpoint.words[count:]
        else:
            for k, stream in enumerate(layout.streams):
                if is_a(stream, Noise):
                    words = generator_states(batch.seed, stream.op, replications)
                    self._set_rows(k * GENERATOR_ROWS + np.arange(GENERATOR_ROWS), words.T)
            self._call("begin", np.array([[0, 1, -1]]), _aligned(0))

    def advance(self, stop: int, horizons: Sequence[int]) -> Array:
        """Run to step `stop`. Gives the records at the horizons on the way, with axes
        (horizon, row, replication), for `RecordLayout.unpack`."""
        layout = self.kernel.layout
        due = np.array([horizon for horizon in horizons if self.step < horizon <= stop], dtype=int)
        out = _aligned(len(due), self.groups, len(self.kernel.record_rows), layout.width)
        copied = sum(s.size for s in layout.streams if self.stream or is_a(s, Supplied))
        longest = _SUPPLIED_WORDS // (copied * len(self.replications)) if copied else _STEPS_A_CALL
        while self.step < stop:
            end = min(stop, self.step + max(longest, 1))
            inside = due[(due > self.step) & (due <= end)]
            edges = np.unique(np.concatenate([np.arange(self.step, end, SEGMENT), inside, [end]]))
            places = np.where(np.isin(edges[1:], inside), np.searchsorted(due, edges[1:]), -1)
            self._call("advance", np.column_stack([edges[:-1], edges[1:], places]), out)
            self.step = end
        records = self._by_replication(out, self.kernel.record_rows)
        # A NaN's sign and payload are the only bits that depend on the CPU.
        records[np.isnan(records)] = np.nan
        return records

    def checkpoint(self) -> Checkpoint:
        words = self._by_replication(self.state, self.kernel.state_rows).view(np.uint64).ravel()
        return Checkpoint(
            self.step, np.append(words, self.stream.position) if self.stream else words
        )

    def _by_replication(self, grouped: Array, rows: NDArray[np.int64]) -> Array:
        picked = np.take(grouped.swapaxes(-2, -3), rows, axis=-3)
        merged = picked.reshape(*picked.shape[:-2], self.groups * self.kernel.layout.width)
        return np.ascontiguousarray(merged[..., : len(self.replications)])

    def _set_rows(self, rows: NDArray[np.int64], words: NDArray[np.uint64]) -> None:
        # Spare lanes repeat the last replication, so they cannot fail a check that it passes.
        spare = self.groups * self.kernel.layout.width - len(self.replications)
        padded = np.pad(words, [(0, 0), (0, spare)], mode="edge")
        self.state.view(np.uint64)[:, rows] = padded.reshape(len(rows), self.groups, -1).swapaxes(
            0, 1
        )

    def _call(self, name: str, segments: NDArray[np.int64], out: Array) -> None:
        layout = self.kernel.layout
        lifetime = Lifetime.REPLICATION if name == "begin" else Lifetime.STEP
        arrays = self._outside_noise(int(segments[-1, 1]), lifetime)
        sources = np.zeros((len(layout.streams), 3), dtype=np.int64)
        for k, array in arrays.items():
            sources[k] = array.ctypes.data, array.strides[0] // 8, array.strides[1] // 8
        buffers = self.buffers | {"sources": sources, "segments": segments, "out": out}
        addresses = [buffers[buffer].ctypes.data for buffer in BUFFERS]
        function = self.kernel.library.function(name, len(BUFFERS) + 2)
        function(*addresses, len(self.replications), len(segments))
        check, step = self.buffers["status"]
        if check:
            raise layout.checks[check - 1].op.failure(f"at step {step:,}, ")

    def _outside_noise(self, stop: int, lifetime: Lifetime) -> dict[int, Array]:
        """The noise up to step `stop` that the kernel does not draw itself, by stream."""
        drawn = self.stream.draw(stop - self.step, lifetime) if self.stream else {}
        arrays = {}
        for k, stream in enumerate(self.kernel.layout.streams):
            if stream.lifetime is not lifetime:
                continue
            if is_a(stream, Supplied):
                rows = slice(self.replications.start, self.replications.stop)
                arrays[k] = np.ascontiguousarray(
                    self.supplied(stream.op.file, rows, slice(self.step, stop))
                )
            elif self.stream and is_a(stream, Noise):
                arrays[k] = drawn[stream.op.call]
        return arrays
