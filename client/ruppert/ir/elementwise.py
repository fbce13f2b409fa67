"""The table of elementwise primitives. Each entry holds all of its rules.

An entry that `is_public` is a function of the spec's language, under its `kind`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ruppert.aliases import Array, Shape
from ruppert.ir import arrays, notation
from ruppert.ir.leaves import as_node, number
from ruppert.ir.node import (
    CHEAP,
    Dialect,
    GraphError,
    Node,
    Operand,
    Primitive,
    Role,
    Smoothness,
    TextOf,
    make,
)
from ruppert.ir.notation import Text

if TYPE_CHECKING:
    from ruppert.ir.adjoint import Adjoint
    from ruppert.ir.batching import Stacks
    from ruppert.ir.evaluate import Evaluator

Pull = Callable[..., "Adjoint | None"]
"""Takes the result's adjoint, the operands and the result. Gives one operand's share."""
Notation = Callable[[Node, TextOf], Text]

ELEMENTWISE: dict[str, "Elementwise"] = {}
"""Every entry below, by its kind."""


def _as_call(node: Node, text_of: TextOf) -> Text:
    return notation.call(node.op.kind, map(text_of, node.args))


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Primitive):
    """Its operands are scalars, or have the result's shape. Calling it broadcasts them."""

    kind: str
    numpy: Callable[..., Any]
    derivatives: tuple[Pull, ...]
    """One for each operand."""
    linearity: tuple[Role, ...]
    """One for each operand."""
    smoothness: Smoothness
    is_finite: bool
    """Whether finite operands of moderate size always give a finite result."""
    cost: float
    """Nanoseconds for one element."""
    is_public: bool = False
    dialects: Dialect = Dialect.ALL
    notation: Notation = _as_call
    boundary: Callable[..., Node] | None = None
    """For one kink or jump: the function of the operands that changes sign there."""

    def __post_init__(self) -> None:
        ELEMENTWISE[self.kind] = self

    def __repr__(self) -> str:
        return self.kind

    def __call__(self, *operands: Operand) -> Node:
        args = [as_node(operand) for operand in operands]
        shape = arrays.common_shape(*(arg.shape for arg in args))
        if (simpler := _simplified(self, args[0], args[-1])) is not None:
            return arrays.broadcast(simpler, shape)
        return make(self, *(arrays.broadcast(arg, shape) if arg.shape else arg for arg in args))

    def result_shape(self, *operands: Node) -> Shape:
        shapes = {operand.shape for operand in operands} - {()}
        if len(operands) != len(self.derivatives) or len(shapes) > 1:
            raise GraphError(f"{self.kind} cannot take shapes {[o.shape for o in operands]}.")
        return shapes.pop() if shapes else ()

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        function = values.functions.get(self, self.numpy)
        return np.asarray(function(*values.aligned(node)))

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint | None":
        return self.derivatives[k](adjoint, *node.args, node)

    def batch(self, node: Node, stacks: "Stacks") -> Node:
        return stacks.elementwise(node)

    def roles(self, node: Node) -> tuple[Role, ...]:
        return self.linearity

    def nanoseconds(self, node: Node) -> float:
        return self.cost * node.size

    def format(self, node: Node, text_of: TextOf) -> Text:
        return self.notation(node, text_of)

    def attributes(self) -> list[Any]:
        return []


def _simplified(op: Elementwise, a: Node, b: Node) -> Node | None:
    """Only rewrites that leave every finite result as it is. They decide which products a
    kernel fuses, so a new one would change bits."""
    x, y = a.literal, b.literal
    if op is NEGATIVE:
        if x is not None:
            return number(-x)
        if a.op is NEGATIVE:
            return a.args[0]
    elif op is MULTIPLY:
        if x is not None and y is not None and math.isfinite(x * y) and {abs(x), abs(y)} & {0.5, 2}:
            return number(x * y)
        if y == 1:
            return a
        if x in (1, -1):
            return b if x == 1 else -b
    elif op is DIVIDE and y == 1:
        return a
    elif op is ADD or op is SUBTRACT:
        if y == 0:
            return a
        if x == 0:
            return b if op is ADD else -b
        if b.op is NEGATIVE:
            return a - b.args[0] if op is ADD else a + b.args[0]
    return None


def _infix(symbol: str, level: int) -> Notation:
    def format(node: Node, text_of: TextOf) -> Text:
        left, right = node.args
        if symbol == "*" and left is right:
            return notation.infix(text_of(left), "^", Text("2"), notation.POWER)
        return notation.infix(text_of(left), symbol, text_of(right), level)

    return format


def _as_negation(node: Node, text_of: TextOf) -> Text:
    return Text(f"-{text_of(node.args[0]).within(notation.UNARY)}", notation.UNARY)


def _as_operand(node: Node, text_of: TextOf) -> Text:
    return text_of(node.args[0])


def _passed(adjoint: "Adjoint", *_: Node) -> "Adjoint":
    return adjoint


def _negated(adjoint: "Adjoint", *_: Node) -> "Adjoint":
    return -adjoint


def _flat(*_: object) -> None:
    return None


LINEAR, FACTOR, NONLINEAR, UNUSED = Role.LINEAR, Role.FACTOR, Role.NONLINEAR, Role.UNUSED
SMOOTH, KINK, JUMP = Smoothness.SMOOTH, Smoothness.KINK, Smoothness.JUMP
TRANSCENDENTAL = 0.6

# Arithmetic. In a derivative, g is the adjoint and y the result.

ADD = Elementwise(
    "add",
    np.add,
    derivatives=(_passed, _passed),
    linearity=(LINEAR, LINEAR),
    smoothness=SMOOTH,
    is_finite=True,
    cost=CHEAP,
    notation=_infix("+", notation.SUM),
)
SUBTRACT = Elementwise(
    "subtract",
    np.subtract,
    derivatives=(_passed, _negated),
    linearity=(LINEAR, LINEAR),
    smoothness=SMOOTH,
    is_finite=True,
    cost=CHEAP,
    notation=_infix("-", notation.SUM),
)
NEGATIVE = Elementwise(
    "negative",
    np.negative,
    derivatives=(_negated,),
    linearity=(LINEAR,),
    smoothness=SMOOTH,
    is_finite=True,
    cost=CHEAP,
    notation=_as_negation,
)
MULTIPLY = Elementwise(
    "multiply",
    np.multiply,
    derivatives=(
        lambda g, a, b, y: None if a is b else g.times(b),
        lambda g, a, b, y: g.doubled().times(a) if a is b else g.times(a),
    ),
    linearity=(FACTOR, FACTOR),
    smoothness=SMOOTH,
    is_finite=True,
    cost=CHEAP,
    notation=_infix("*", notation.PRODUCT),
)
DIVIDE = Elementwise(
    "divide",
    np.divide,
    derivatives=(lambda g, a, b, y: g.over(b), lambda g, a, b, y: (-g).times(y).over(b)),
    linearity=(LINEAR, NONLINEAR),
    smoothness=SMOOTH,
    is_finite=False,
    cost=0.13,
    notation=_infix("/", notation.PRODUCT),
)
POWER: Elementwise = Elementwise(
    "power",
    np.power,
    derivatives=(
        lambda g, x, p, y: g.times(p).times_steep(POWER(x, p - 1), base=x),
        lambda g, x, p, y: g.times(y).masked().times(LOG(x)),
    ),
    linearity=(NONLINEAR, NONLINEAR),
    smoothness=SMOOTH,
    is_finite=False,
    cost=2.0,
    notation=_infix("^", notation.POWER),
)

# Smooth functions of one value.


def _function(
    kind: str,
    numpy: Callable[[Array], Any],
    derivative: Pull,
    *,
    is_finite: bool,
    cost: float = TRANSCENDENTAL,
    dialects: Dialect = Dialect.ALL,
) -> Elementwise:
    """One that every dialect admits is public."""
    is_public = dialects == Dialect.ALL
    return Elementwise(
        kind, numpy, (derivative,), (NONLINEAR,), SMOOTH, is_finite, cost, is_public, dialects
    )


EXP = _function("exp", np.exp, lambda g, x, y: g.times(y), is_finite=False)
EXPM1 = _function("expm1", np.expm1, lambda g, x, y: g.times(EXP(x)), is_finite=False)
LOG: Elementwise = _function("log", np.log, lambda g, x, y: g.over(x), is_finite=False)
LOG1P = _function("log1p", np.log1p, lambda g, x, y: g.over(1 + x), is_finite=False)
SQRT = _function(
    "sqrt", np.sqrt, lambda g, x, y: g.times_steep(0.5 / y, base=x), is_finite=False, cost=0.24
)
SIN = _function("sin", np.sin, lambda g, x, y: g.times(COS(x)), is_finite=True)
COS: Elementwise = _function("cos", np.cos, lambda g, x, y: g.times(-SIN(x)), is_finite=True)
TANH = _function("tanh", np.tanh, lambda g, x, y: g.times(1 - y * y), is_finite=True, cost=0.22)
COSH = _function("cosh", np.cosh, lambda g, x, y: g.times(SINH(x)), is_finite=False)
SINH: Elementwise = _function("sinh", np.sinh, lambda g, x, y: g.times(COSH(x)), is_finite=False)
SIGMOID: Elementwise = _function(
    "sigmoid",
    lambda x: np.exp(-np.logaddexp(0, -x)),
    lambda g, x, y: g.times(y * SIGMOID(-x)),
    is_finite=True,
)
SOFTPLUS = _function(
    "softplus", lambda x: np.logaddexp(0, x), lambda g, x, y: g.times(SIGMOID(x)), is_finite=True
)

# Kinks.


def _extreme(kind: str, numpy: np.ufunc, lead: Callable[[Node, Node], Node]) -> Elementwise:
    """`lead(a, b)` is positive where a is chosen. A tie shares the slope, which makes
    maximum(x, -x) agree with abs(x)."""

    def share(adjoint: "Adjoint", own: Node, other: Node) -> "Adjoint":
        return adjoint.times_share(0.5 + 0.5 * SIGN(lead(own, other)))

    return Elementwise(
        kind,
        numpy,
        derivatives=(lambda g, a, b, y: share(g, a, b), lambda g, a, b, y: share(g, b, a)),
        linearity=(NONLINEAR, NONLINEAR),
        smoothness=KINK,
        is_finite=True,
        cost=CHEAP,
        is_public=True,
        boundary=lambda a, b: a - b,
    )


MINIMUM = _extreme("minimum", np.minimum, lambda a, b: b - a)
MAXIMUM = _extreme("maximum", np.maximum, lambda a, b: a - b)
ABS = Elementwise(
    "abs",
    np.abs,
    derivatives=(lambda g, x, y: g.times_share(SIGN(x)),),
    linearity=(NONLINEAR,),
    smoothness=KINK,
    is_finite=True,
    cost=CHEAP,
    is_public=True,
    boundary=lambda x: x,
)

# Jumps.


def _staircase(
    kind: str, numpy: np.ufunc, boundary: Callable[[Node], Node] | None = None
) -> Elementwise:
    return Elementwise(
        kind, numpy, (_flat,), (NONLINEAR,), JUMP, True, CHEAP, is_public=True, boundary=boundary
    )


def _comparison(kind: str, numpy: np.ufunc, symbol: str) -> Elementwise:
    return Elementwise(
        kind,
        numpy,
        derivatives=(_flat, _flat),
        linearity=(NONLINEAR, NONLINEAR),
        smoothness=JUMP,
        is_finite=True,
        cost=CHEAP,
        notation=_infix(symbol, notation.COMPARISON),
        boundary=lambda a, b: a - b,
    )


SIGN: Elementwise = _staircase("sign", np.sign, boundary=lambda x: x)
FLOOR = _staircase("floor", np.floor)
CEIL = _staircase("ceil", np.ceil)
LESS = _comparison("less", np.less, "<")
LESS_EQUAL = _comparison("less_equal", np.less_equal, "<=")
EQUAL = _comparison("equal", np.equal, "==")
NOT_EQUAL = _comparison("not_equal", np.not_equal, "!=")
WHERE: Elementwise = Elementwise(
    "where",
    np.where,
    derivatives=(
        _flat,
        lambda g, condition, *_: g.masked(WHERE(condition, g.value, 0)),
        lambda g, condition, *_: g.masked(WHERE(condition, 0, g.value)),
    ),
    linearity=(NONLINEAR, LINEAR, LINEAR),
    smoothness=SMOOTH,  # Any jump is its condition's.
    is_finite=True,
    cost=CHEAP,
)

# What derivatives are written in. `adjoint.py` says when each guard is used.


def _tame(value: Array, other: Array) -> Array:
    return np.where((other == 0) & ~np.isfinite(value), 0, value)


TAME = Elementwise(
    "tame",  # The first operand, or zero if that is not finite and the second is zero.
    _tame,
    derivatives=(lambda g, *_: g.masked(), _flat),
    linearity=(LINEAR, UNUSED),
    smoothness=SMOOTH,
    is_finite=True,
    cost=3 * CHEAP,
    notation=_as_operand,
)
GUARDED_MULTIPLY = Elementwise(
    "guarded_multiply",  # Zero times anything is zero.
    lambda a, b: _tame(a, b) * _tame(b, a),
    derivatives=(lambda g, a, b, y: g.times_share(b), lambda g, a, b, y: g.times_share(a)),
    linearity=(FACTOR, FACTOR),
    smoothness=SMOOTH,
    is_finite=True,
    cost=7 * CHEAP,
    dialects=Dialect.BEFORE_EXPANSION,
    notation=MULTIPLY.notation,
)
GUARDED_DIVIDE = Elementwise(
    "guarded_divide",  # Zero over anything is zero.
    lambda a, b: _tame(a / b, a),
    derivatives=(lambda g, a, b, y: g.over(b), lambda g, a, b, y: (-g).times_share(y).over(b)),
    linearity=(LINEAR, NONLINEAR),
    smoothness=SMOOTH,
    is_finite=False,
    cost=DIVIDE.cost + 3 * CHEAP,
    dialects=Dialect.BEFORE_EXPANSION,
    notation=DIVIDE.notation,
)
PRODUCTS, QUOTIENTS = (MULTIPLY, GUARDED_MULTIPLY), (DIVIDE, GUARDED_DIVIDE)
LOG_COSH = _function(
    "log_cosh",
    lambda x: np.logaddexp(x, -x) - math.log(2),
    lambda g, x, y: g.times(TANH(x)),
    is_finite=True,
    dialects=Dialect.NONE,
)
FROZEN = Elementwise(
    "frozen",  # Its operand, held fixed under a derivative.
    np.positive,
    derivatives=(_flat,),
    linearity=(LINEAR,),
    smoothness=SMOOTH,
    is_finite=True,
    cost=0,
    dialects=Dialect.NONE,
    notation=_as_operand,
)

# What samplers and the compiler write.

MINUS_LOG = _function(
    "minus_log",  # Of a uniform, which needs no care for special values.
    lambda u: -np.log(u),
    lambda g, u, y: (-g).over(u),
    is_finite=False,
    cost=0.3,
    dialects=Dialect.AFTER_EXPANSION,
)
CENTRAL_SIN = _function(
    "central_sin",  # For |x| <= pi / 2.
    np.sin,
    lambda g, x, y: g.times(COS(x)),
    is_finite=True,
    cost=0.2,
    dialects=Dialect.AFTER_EXPANSION,
)
FMA = Elementwise(
    "fma",  # a * b + c, rounded once in a kernel.
    lambda a, b, c: a * b + c,
    derivatives=(lambda g, a, b, c, y: g.times(b), lambda g, a, b, c, y: g.times(a), _passed),
    linearity=(FACTOR, FACTOR, LINEAR),
    smoothness=SMOOTH,
    is_finite=True,
    cost=CHEAP,
    dialects=Dialect.AFTER_EXPANSION,
)
