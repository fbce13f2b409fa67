"""The kernel's own elementary functions over NumPy arrays, so that constants match on every CPU."""

import functools

import numpy as np
from llvmlite import ir

from ruppert.aliases import Array
from ruppert.ir.evaluate import Functions
from ruppert.ir.node import Primitive
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.lanes import Code
from ruppert_workers.compiler.numerics.operations import TRANSCENDENTAL


@functools.cache
def _library(op: Primitive, arity: int) -> jit.Library:
    module = ir.Module()
    code = Code(module, "apply", "p" * (arity + 1) + "i")
    out, *operands = code.addresses
    with code.loop(0, code.numbers[0]) as k:
        (out + k).store(TRANSCENDENTAL[op](*((operand + k).load() for operand in operands)))
    code.finish()
    return jit.load(str(module))


def _apply(op: Primitive, *operands: Array) -> Array:
    arrays = [np.array(a, dtype=float, order="C") for a in np.broadcast_arrays(*operands)]
    out = np.empty_like(arrays[0])
    function = _library(op, len(arrays)).function("apply", len(arrays) + 2)
    function(out.ctypes.data, *(array.ctypes.data for array in arrays), out.size)
    return out


PORTABLE: Functions = {op: functools.partial(_apply, op) for op in TRANSCENDENTAL}
