"""The graph's elementwise operations, on lanes."""

import functools
import operator
from collections.abc import Callable

from ruppert_workers.compiler import elementary, trigonometry
from ruppert_workers.compiler.lanes import Lanes, fma, intrinsic, select


def _truth(compare: Callable[[Lanes, Lanes], Lanes]) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda a, b: select(compare(a, b), 1, 0)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return select(a.differs(a), a, select(a > b, a, b))


def _minimum(a: Lanes, b: Lanes) -> Lanes:
    return select(a.differs(a), a, select(a < b, a, b))


TRANSCENDENTAL: dict[str, Callable[..., Lanes]] = {
    "exp": elementary.exp,
    "expm1": elementary.expm1,
    "log": elementary.log,
    "log1p": elementary.log1p,
    "power": elementary.power,
    "tanh": elementary.tanh,
    "cosh": elementary.cosh,
    "sinh": elementary.sinh,
    "sigmoid": elementary.sigmoid,
    "softplus": elementary.softplus,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
}

OPERATIONS: dict[str, Callable[..., Lanes]] = {
    **TRANSCENDENTAL,
    **{name: functools.partial(intrinsic, name) for name in ("sqrt", "floor", "ceil")},
    "minus_log": elementary.minus_log,
    "central_sin": trigonometry.central_sin,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "abs": abs,
    "fma": fma,
    "sign": lambda x: select(x > 0, 1, select(x < 0, -1, abs(x))),
    "minimum": _minimum,
    "maximum": maximum,
    "less": _truth(operator.lt),
    "less_equal": _truth(operator.le),
    "equal": _truth(Lanes.equals),
    "not_equal": _truth(Lanes.differs),
    "where": lambda condition, yes, no: select(condition.differs(0), yes, no),
}
