"""The kernel's own elementary functions over NumPy arrays, so that constants match on every CPU."""

import functools

import numpy as np
from llvmlite import ir

from ruppert.language.evaluate import ELEMENTWISE, Array, Functions
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.lanes import Code
from ruppert_workers.compiler.operations import TRANSCENDENTAL


@functools.cache
def _library(name: str, arity: int) -> jit.Library:
    module = ir.Module()
    code = Code(module, "apply", "p" * (arity + 1) + "i")
    out, *operands = code.addresses
    with code.loop(0, code.numbers[0]) as k:
        (out + k).store(TRANSCENDENTAL[name](*((operand + k).load() for operand in operands)))
    code.finish()
    return jit.load(str(module))


def _apply(name: str, *operands: Array) -> Array:
    arrays = [np.array(a, dtype=float, order="C") for a in np.broadcast_arrays(*operands)]
    out = np.empty_like(arrays[0])
    function = _library(name, len(arrays)).function("apply", len(arrays) + 2)
    function(out.ctypes.data, *(array.ctypes.data for array in arrays), out.size)
    return out


PORTABLE: Functions = {**ELEMENTWISE, **{n: functools.partial(_apply, n) for n in TRANSCENDENTAL}}
