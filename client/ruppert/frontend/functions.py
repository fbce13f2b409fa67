"""The functions that an expression may call. A Python signature here is the signature there."""

import functools
from collections.abc import Callable

from ruppert.aliases import Shape
from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.leaves import number
from ruppert.ir.node import GraphError, Node

_LONGEST_PRODUCT = 64


def power(base: Node, exponent: Node) -> Node:
    written = exponent.literal if not exponent.shape else None
    if written == 0.5:
        return ew.SQRT(base)
    if written is None or written % 1 or abs(written) > _LONGEST_PRODUCT:
        return ew.POWER(base, exponent)
    if written <= 0:
        return 1 / power(base, -exponent) if written else arrays.full(base.shape, 1)
    half = power(base, number(written // 2))
    return half * half * base if written % 2 else half * half


def _called(op: ew.Elementwise) -> Callable[..., Node]:
    def unary(x: Node) -> Node:
        return op(x)

    def binary(a: Node, b: Node) -> Node:
        return op(a, b)

    signatures: dict[int, Callable[..., Node]] = {1: unary, 2: binary}
    return signatures[len(op.derivatives)]


def _clip(x: Node, low: Node, high: Node) -> Node:
    return ew.MINIMUM(ew.MAXIMUM(x, low), high)


def _norm(x: Node, *, axis: int | None = None) -> Node:
    return ew.SQRT(arrays.sum(x * x, axis)) if x.shape else abs(x)


def _transpose(x: Node) -> Node:
    return arrays.transpose(x)


def _filled(value: float, size: Shape) -> Node:
    return arrays.full(size, value)


def _linspace(start: Node, stop: Node, count: int) -> Node:
    if start.shape or stop.shape:
        raise GraphError("linspace runs between two scalars.")
    every = arrays.arange(count)
    if count == 1:
        return arrays.along(start, 0, (1,))
    return arrays.where(every < count - 1, every * ((stop - start) / (count - 1)) + start, stop)


def _toeplitz(column: Node) -> Node:
    if column.ndim != 1:
        raise GraphError(f"toeplitz takes its first column, a vector, not shape {column.shape}.")
    return arrays.take(column, arrays.distances(column.size))


# Arguments named `size`, `count` and `axis` are worked out before the run and passed as integers.
FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{kind: _called(op) for kind, op in ew.ELEMENTWISE.items() if op.is_public},
    "sum": arrays.sum,
    "max": arrays.max,
    "argmax": arrays.argmax,
    "clip": _clip,
    "where": arrays.where,
    "norm": _norm,
    "outer": arrays.outer,
    "solve": arrays.solve,
    "transpose": _transpose,
    "zeros": functools.partial(_filled, 0),
    "ones": functools.partial(_filled, 1),
    "eye": arrays.identity,
    "linspace": _linspace,
    "toeplitz": _toeplitz,
}

OPERATORS: dict[str, Callable[[Node, Node], Node]] = {
    "+": Node.__add__,
    "-": Node.__sub__,
    "*": Node.__mul__,
    "/": Node.__truediv__,
    "<": Node.__lt__,
    "<=": Node.__le__,
    ">": Node.__gt__,
    ">=": Node.__ge__,
    "==": arrays.equal,
    "!=": ew.NOT_EQUAL,
    "@": arrays.matmul,
    "^": power,
    "**": power,
}
