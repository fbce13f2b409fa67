"""The back end's rule for each elementwise primitive that reaches a kernel."""

import functools
import math
import operator
from collections.abc import Callable

from ruppert.ir import elementwise as ew
from ruppert.ir.node import Primitive
from ruppert_workers.compiler.lanes import Lanes, fma, intrinsic, select
from ruppert_workers.compiler.numerics import elementary, trigonometry


def _truth(compare: Callable[[Lanes, Lanes], Lanes]) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda a, b: select(compare(a, b), 1, 0)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return select(a.differs(a), a, select(a > b, a, b))


def _minimum(a: Lanes, b: Lanes) -> Lanes:
    return select(a.differs(a), a, select(a < b, a, b))


def _tame(value: Lanes, other: Lanes) -> Lanes:
    return select(other.differs(0) | (abs(value) < math.inf), value, 0)


# NumPy's versions of these differ between machines, so constants use them too.
TRANSCENDENTAL: dict[Primitive, Callable[..., Lanes]] = {
    ew.EXP: elementary.exp,
    ew.EXPM1: elementary.expm1,
    ew.LOG: elementary.log,
    ew.LOG1P: elementary.log1p,
    ew.POWER: elementary.power,
    ew.TANH: elementary.tanh,
    ew.COSH: elementary.cosh,
    ew.SINH: elementary.sinh,
    ew.SIGMOID: elementary.sigmoid,
    ew.SOFTPLUS: elementary.softplus,
    ew.SIN: trigonometry.sin,
    ew.COS: trigonometry.cos,
}

OPERATIONS: dict[Primitive, Callable[..., Lanes]] = {
    **TRANSCENDENTAL,
    **{op: functools.partial(intrinsic, op.kind) for op in (ew.SQRT, ew.FLOOR, ew.CEIL)},
    ew.MINUS_LOG: elementary.minus_log,
    ew.CENTRAL_SIN: trigonometry.central_sin,
    ew.ADD: operator.add,
    ew.SUBTRACT: operator.sub,
    ew.MULTIPLY: operator.mul,
    ew.DIVIDE: operator.truediv,
    ew.NEGATIVE: operator.neg,
    ew.ABS: abs,
    ew.FMA: fma,
    ew.TAME: _tame,
    ew.SIGN: lambda x: select(x > 0, 1, select(x < 0, -1, abs(x))),
    ew.MINIMUM: _minimum,
    ew.MAXIMUM: maximum,
    ew.LESS: _truth(operator.lt),
    ew.LESS_EQUAL: _truth(operator.le),
    ew.EQUAL: _truth(Lanes.equals),
    ew.NOT_EQUAL: _truth(Lanes.differs),
    ew.WHERE: lambda condition, yes, no: select(condition.differs(0), yes, no),
}
