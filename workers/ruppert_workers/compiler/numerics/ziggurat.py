"""Normals by Marsaglia and Tsang's ziggurat, as a pure function of one random word.

The few words that miss the quick test seed a SplitMix64 generator of their own. So each normal
takes exactly one word of its stream, and the lanes never fall out of step.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir

from ruppert.aliases import Array
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.lanes import (
    I64,
    Address,
    Code,
    Lanes,
    fma,
    intrinsic,
)
from ruppert_workers.compiler.numerics.elementary import log, minus_log

LAYERS = 1024
# Where the tail begins, exp(-x^2 / 2) there, and the area of every layer.
_EDGE, _EDGE_HEIGHT, _AREA = 4.038849846109504, 0.0002869639270833275, 0.001226324646353088
_AT_ONCE = 8


@functools.cache
def table() -> Array:
    """Each layer's half-width, then the height of each one's floor. The kernel's own logarithm
    computes them, so they are the same on every machine."""
    code = Code(module := ir.Module(), "tabulate", "p")
    (widths,), found = code.addresses, np.zeros((2, LAYERS + 1))
    heights = widths + (LAYERS + 1)
    found[:, 0], found[:, 1], found[1, -1] = (_AREA / _EDGE_HEIGHT, 0), (_EDGE, _EDGE_HEIGHT), 1
    with code.loop(2, code.constant(LAYERS)) as k:
        height = (heights + (k - 1)).load() + _AREA / (widths + (k - 1)).load()
        (heights + k).store(height)
        (widths + k).store(intrinsic("sqrt", -2 * log(height)))
    code.finish()
    jit.load(str(module)).function("tabulate", 1)(found.ctypes.data)
    return found


def uniform(word: Lanes) -> Lanes:
    """(k + 1/2) / 2^52, for the word's high 52 bits k: never 0 or 1."""
    return ((word >> 12) | (1023 << 52)).from_bits() - (1 - 2.0**-53)


def _signed(word: Lanes) -> Lanes:
    """(k + 1/2) / 2^50 - 1, for the word's high 51 bits k."""
    return ((word >> 12) | (1024 << 52 | 1)).from_bits() - 3


def to_normals(words: Address, count: Lanes, widths: Address) -> None:
    """In place. The count is a multiple of eight."""
    code = words.code
    with code.loop(0, count, _AT_ONCE) as first:
        here = words + first
        layers = [(here + k).load(1, I64) & (LAYERS - 1) for k in range(_AT_ONCE)]
        outer, inner = widths.pairs(layers)
        word = here.load(_AT_ONCE, I64)
        here.store(x := _signed(word) * outer)
        missed = code.variable((abs(x) >= inner).as_bits())
        with code.repeat(lambda: missed.get().differs(0)):
            lane = code.uniform(code.builder.cttz(missed.get().scalar, ir.IntType(1)(1)))
            missed.set(missed.get() & (missed.get() - 1))
            code.run(_retry(code.function.module), here + lane, widths, word.lane(lane))


def _retry(module: Any) -> str:
    """Define the function that finishes the draw of a word that has missed the quick test."""
    code = Code(module, "retry", "ppi")
    code.function.attributes.add("noinline")
    code.function.attributes.add("cold")
    (out, widths), (seed,) = code.addresses, code.numbers
    state, word = code.variable(seed), code.variable(seed)

    def fresh() -> Lanes:
        state.set(z := state.get() + 0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            z = (z ^ (z >> shift)) * factor
        return z ^ (z >> 31)

    def give(accepted: Lanes, value: Lanes) -> None:
        with code.when(accepted):
            out.store(value)
            code.finish_early()

    with code.repeat(lambda: seed.equals(seed)):
        layer = word.get() & (LAYERS - 1)
        x = _signed(word.get()) * (widths + layer).load()
        give(abs(x) < (widths + (layer + 1)).load(), x)
        with code.repeat(lambda: layer.equals(0)):
            beyond = minus_log(uniform(fresh())) / _EDGE
            in_tail = intrinsic("copysign", _EDGE + beyond, x)
            give(beyond * beyond < 2 * minus_log(uniform(fresh())), in_tail)
        floor, roof = ((widths + (layer + (LAYERS + k))).load() for k in (1, 2))
        give(x * x < 2 * minus_log(fma(uniform(fresh()), roof - floor, floor)), x)
        word.set(fresh())
    code.finish()
    return "retry"
