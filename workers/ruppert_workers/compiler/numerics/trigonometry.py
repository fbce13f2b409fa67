"""Sine and cosine, within 4 ulp for every float."""

import math
from typing import Any

from llvmlite import ir

from ruppert_workers.compiler.lanes import F64, I64, Code, Lanes, fma, piecewise, select
from ruppert_workers.compiler.numerics.elementary import ROUNDER
from ruppert_workers.compiler.numerics.series import polynomial

_PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)
_FRACTION_BITS = 1280
_TWO_OVER_PI = int(
    "a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561b7246e3a424dd2e0"
    "06492eea09d1921cfe1deb1cb129a73ee88235f52ebb4484e99c7026b45f7e413991d639835339f4"
    "9c845f8bbdf9283b1ff897ffde05980fef2f118b5a0a6d1f6d367ecf27cb09b74f463f669e5fea2d"
    "7527bac7ebe5f17b3d0739f78a5292ea6bfb5fb11f8d5d0856033046fc7b6babf0cfbc209af4361d",
    16,
)
_MODERATE = 2.0**30
_WINDOW = 192


def sin(x: Lanes) -> Lanes:
    return _negated_by(_shifted_sine(abs(x), 0), x.bits() & -(2**63))


def cos(x: Lanes) -> Lanes:
    return _shifted_sine(abs(x), 1)


def central_sin(r: Lanes) -> Lanes:
    """For r within pi / 2 of zero."""
    square = r * r
    return fma(r * square, polynomial("sin", square), r)


def _negated_by(value: Lanes, sign: Lanes) -> Lanes:
    return (value.bits() ^ sign).from_bits()


def _shifted_sine(x: Lanes, quarters: int) -> Lanes:
    """sin(x + quarters * pi / 2) for x >= 0."""

    def moderate() -> Lanes:
        rounded = fma(x, 1 / math.pi, 0.5) + ROUNDER if quarters else fma(x, 1 / math.pi, ROUNDER)
        r, turns = x, rounded - ROUNDER - 0.5 if quarters else rounded - ROUNDER
        for part in _PI:
            r = fma(turns, -part, r)
        return _negated_by(central_sin(r), rounded.bits() << 63)

    def huge() -> Lanes:
        code, result = x.code, x.code.variable(x)
        with code.loop(0, code.constant(x.width)) as lane:
            one = x.lane(lane).scalar
            value = code.builder.call(_huge_sine(code.function.module), [one, I64(quarters)])
            updated = code.builder.insert_element(result.get().value, value, lane.scalar)
            result.set(Lanes(code, updated))
        return result.get()

    # Infinities and NaN give NaN on the quick path, so a diverged path slows nothing down.
    return piecewise(~((x > _MODERATE) & (x < math.inf)), moderate, huge)


def _huge_sine(module: Any) -> Any:
    """One lane by Payne and Hanek's reduction: the bits of 2 / pi that matter, in long integers."""
    if "huge_sine" in module.globals:
        return module.globals["huge_sine"]
    code = Code(module, "huge_sine", "fi", returns=F64)
    code.function.attributes.add("noinline")
    x, quarters = code.numbers
    long, window = ir.IntType(_FRACTION_BITS), ir.IntType(_WINDOW)
    bits = select(x > 1, x, 1).bits()
    mantissa, exponent = (bits & (2**52 - 1)) | 2**52, (bits >> 52) - 1075
    shift = (_FRACTION_BITS - (_WINDOW - 2) - exponent).cast("zext", long)
    digits = (code.constant(_TWO_OVER_PI, long) >> shift).cast("trunc", window)
    # x / (pi / 2) + quarters, modulo 4, with the point after its second bit.
    turns = digits * mantissa.cast("zext", window) + (
        quarters.cast("zext", window) << (_WINDOW - 2)
    )
    half_turns = ((turns + 2 ** (_WINDOW - 2)) >> (_WINDOW - 1)).cast("trunc", I64)
    negative = (turns << 1) < 0
    fraction = select(negative, -(turns << 1), turns << 1)
    r = x.like(0)
    for low_bit in (48, 96, 144):
        piece = ((fraction >> low_bit).cast("trunc", I64) & (2**48 - 1)).cast("sitofp", F64)
        r = fma(piece, 2.0 ** (low_bit - _WINDOW), r)
    r = fma(r, _PI[0], r * _PI[1])
    code.builder.ret(_negated_by(central_sin(select(negative, -r, r)), half_turns << 63).scalar)
    return code.function
