"""The functions that an expression may call. A Python signature here is the signature there."""

import functools
from collections.abc import Callable

from ruppert.language import arrays
from ruppert.language.graph import GraphError, Node, Shape, apply, number

_UNARY = "exp log log1p sqrt abs sign floor ceil sin cos tanh cosh sinh sigmoid softplus"
_LONGEST_PRODUCT = 64


def power(base: Node, exponent: Node) -> Node:
    written = exponent.literal if not exponent.shape else None
    if written == 0.5:
        return apply("sqrt", base)
    if written is None or written % 1 or abs(written) > _LONGEST_PRODUCT:
        return apply("power", base, exponent)
    if written <= 0:
        return 1 / power(base, -exponent) if written else arrays.full(base.shape, 1)
    half = power(base, number(written // 2))
    return half * half * base if written % 2 else half * half


def _unary(op: str, x: Node) -> Node:
    return apply(op, x)


def _extreme(op: str, a: Node, b: Node) -> Node:
    return apply(op, a, b)


def _reduction(op: str, x: Node, axis: int | None = None) -> Node:
    return arrays.reduce(op, x, axis)


def _clip(x: Node, low: Node, high: Node) -> Node:
    return apply("minimum", apply("maximum", x, low), high)


def _norm(x: Node, *, axis: int | None = None) -> Node:
    return apply("sqrt", arrays.reduce("sum", x * x, axis)) if x.shape else apply("abs", x)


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
    **{op: functools.partial(_unary, op) for op in _UNARY.split()},
    **{op: functools.partial(_extreme, op) for op in ("minimum", "maximum")},
    **{op: functools.partial(_reduction, op) for op in ("sum", "max")},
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
    "!=": functools.partial(apply, "not_equal"),
    "@": arrays.matmul,
    "^": power,
    "**": power,
}
