"""Advance second moments by a sparse linear map whose entries are products of schedules."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from ruppert.language.evaluate import Array
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.lanes import F64, I64, Code, fma

_STEPS_AT_ONCE = 8192


@dataclass(frozen=True)
class Operator:
    """new[target] += coefficient * s[first] * s[second] * old[source], sorted by target."""

    edges: NDArray[np.int64]
    """Where each target's entries begin."""
    entries: NDArray[np.int64]
    """Rows of source, first and second."""
    coefficients: Array

    @classmethod
    def of(cls, size: int, indices: NDArray[np.int64], coefficients: Array) -> "Operator":
        """`indices` has rows of target, source, first and second, and may repeat."""
        bounds = tuple(indices.max(axis=1) + 1)
        keys, places = np.unique(np.ravel_multi_index(tuple(indices), bounds), return_inverse=True)
        targets, *rest = np.unravel_index(keys, bounds)
        edges = np.searchsorted(targets, np.arange(size + 1))
        return cls(edges, np.column_stack(rest), np.bincount(places, coefficients).astype(float))

    def run(
        self, start: Array, schedules: Callable[[Array], Array], horizons: Sequence[int]
    ) -> Iterator[Array]:
        """The moments after each horizon's step. Memory does not grow with the horizon."""
        moments, done = np.array([start, start]), 0
        advance = _library().function("advance", 8)
        for horizon in horizons:
            while done < horizon:
                times = np.arange(
                    done + 1, (done := min(done + _STEPS_AT_ONCE, horizon)) + 1, dtype=float
                )
                table = np.ascontiguousarray(schedules(times))
                buffers = (self.edges, self.entries, self.coefficients, table, moments)
                advance(*(b.ctypes.data for b in buffers), *table.shape, len(start))
                moments[0] = moments[len(times) % 2]
            yield moments[0].copy()


@functools.cache
def _library() -> jit.Library:
    module = ir.Module()
    code = Code(module, "advance", "pppppiii")
    (edges, entries, coefficients, table, moments), (steps, width, size) = (
        code.addresses,
        code.numbers,
    )
    with code.loop(0, steps) as t:
        old, new = moments + (t & 1) * size, moments + (1 - (t & 1)) * size
        with code.loop(0, size) as target:
            total = code.variable(code.constant(0, F64))
            with code.loop(*((edges + (target + j)).load(1, I64) for j in (0, 1))) as k:
                source, *pair = ((entries + (3 * k + j)).load(1, I64) for j in range(3))
                first, second = ((table + (t * width + a)).load() for a in pair)
                weight = (coefficients + k).load() * first * second
                total.set(fma(weight, (old + source).load(), total.get()))
            (new + target).store(total.get())
    code.finish()
    return jit.load(str(module))
