"""Apply, step after step, a sparse linear map whose entries are products of schedules."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.lanes import F64, I64, Code, fma

_STEPS_AT_ONCE = 8192


@dataclass(frozen=True)
class Operator:
    """new[target] += coefficient * s[first] * s[second] * old[source], sorted by target."""

    edges: NDArray[np.intp]
    """Where each target's entries begin."""
    entries: NDArray[np.intp]
    """Rows of source, first and second."""
    coefficients: Array

    @classmethod
    def of(
        cls,
        *,
        size: int,
        target: NDArray[np.intp],
        source: NDArray[np.intp],
        first: NDArray[np.intp],
        second: NDArray[np.intp],
        coefficients: Array,
    ) -> "Operator":
        """Coefficients that have all four indices in common are added up."""
        indices = (target, source, first, second)
        bounds = tuple(index.max() + 1 for index in indices)
        keys, places = np.unique(np.ravel_multi_index(indices, bounds), return_inverse=True)
        targets, *others = np.unravel_index(keys, bounds)
        edges = np.searchsorted(targets, np.arange(size + 1))
        return cls(edges, np.column_stack(others), np.bincount(places, coefficients).astype(float))

    def run(
        self, start: Array, schedules: Callable[[Array], Array], horizons: Sequence[int]
    ) -> Iterator[Array]:
        """The vector after each horizon's step. Memory does not grow with the horizon."""
        advance = _library().function("advance", 8)
        vectors = np.array([start, start])
        done = 0
        for horizon in horizons:
            while done < horizon:
                steps = min(_STEPS_AT_ONCE, horizon - done)
                times = np.arange(done + 1, done + steps + 1, dtype=float)
                table = np.ascontiguousarray(schedules(times))
                buffers = (self.edges, self.entries, self.coefficients, table, vectors)
                addresses = [buffer.ctypes.data for buffer in buffers]
                advance(*addresses, steps, table.shape[1], len(start))
                vectors[0] = vectors[steps % 2]
                done += steps
            yield vectors[0].copy()


@functools.cache
def _library() -> jit.Library:
    """`advance` reads one of two vectors and writes the other, and they swap at each step."""
    module = ir.Module()
    code = Code(module, "advance", "pppppiii")
    edges, entries, coefficients, table, vectors = code.addresses
    steps, schedule_count, size = code.numbers
    with code.loop(0, steps) as t:
        old = vectors + (t & 1) * size
        new = vectors + (1 - (t & 1)) * size
        schedules = table + t * schedule_count
        with code.loop(0, size) as target:
            total = code.variable(code.constant(0, F64))
            begin = (edges + target).load(1, I64)
            end = (edges + (target + 1)).load(1, I64)
            with code.loop(begin, end) as k:
                source, first, second = ((entries + (3 * k + j)).load(1, I64) for j in range(3))
                coefficient = (coefficients + k).load()
                weight = coefficient * (schedules + first).load() * (schedules + second).load()
                total.set(fma(weight, (old + source).load(), total.get()))
            (new + target).store(total.get())
    code.finish()
    return jit.load(str(module))
