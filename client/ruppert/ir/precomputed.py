"""The primitives that take constants only. NumPy works them out, and no kernel ever sees them."""

import decimal
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ruppert.aliases import Array, Shape
from ruppert.ir import elementwise, notation
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.node import Dialect, GraphError, Node, Primitive, Role, Smoothness, TextOf, walk
from ruppert.ir.notation import Text
from ruppert.ir.structural import require

_FLOAT32 = float(np.finfo(np.float32).eps)
_NO_VARIANCE = 1e-10
"""An eigenvalue of a correlation matrix below this is zero, but for rounding."""


class Precomputed(Primitive):
    """A function of one constant. The verifier refuses any other operand."""

    dialects = Dialect.BEFORE_TABLES

    def pull(self, node: Node, k: int, adjoint: object) -> NoReturn:
        raise GraphError(f"`{self.kind}` has no derivative. Keep theta out of it.")

    def batch(self, node: Node, stacks: object) -> NoReturn:
        raise GraphError(f"`{self.kind}` cannot take a different value for each copy.")

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.NONLINEAR,)

    def nanoseconds(self, node: Node) -> float:
        return 0

    def format(self, node: Node, text_of: TextOf) -> Text:
        return notation.call(self.kind, map(text_of, node.args))


@dataclass(frozen=True)
class Count(Precomputed):
    """The floor, in decimal arithmetic, so that 0.29 * 100 is 29 and 1e6^(1/3) is 100."""

    kind, smoothness = "count", Smoothness.JUMP

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 1, self, operands)
        return operands[0].shape

    def skips_operands(self, node: Node) -> bool:
        return True

    def evaluate(self, node: Node, values: Evaluator) -> ArrayLike:
        def each(function: Callable[..., Any], *operands: Any) -> Any:
            return np.frompyfunc(function, len(operands), 1)(*operands)

        exact: dict[Node, Any] = {}
        with decimal.localcontext(decimal.Context(prec=60, traps=[])):
            for part in walk(node.args, stop=lambda part: part.op not in _IN_DECIMAL):
                if part.op in _IN_DECIMAL:
                    exact[part] = each(_IN_DECIMAL[part.op], *(exact[arg] for arg in part.args))
                else:
                    exact[part] = each(lambda x: decimal.Decimal(repr(x)), values.single(part))
            floor = each(_IN_DECIMAL[elementwise.FLOOR], exact[node.args[0]])
        return np.asarray(floor, dtype=float)[None]

    def format(self, node: Node, text_of: TextOf) -> Text:
        return notation.call("floor", map(text_of, node.args))


def _whole(value: decimal.Decimal, rounding: str) -> decimal.Decimal:
    return decimal.Context(prec=45).plus(value).to_integral_value(rounding)


# Any other primitive is worked out in float64, and its result is then read as a decimal.
_IN_DECIMAL: dict[Primitive, Callable[..., Any]] = {
    elementwise.ADD: operator.add,
    elementwise.SUBTRACT: operator.sub,
    elementwise.MULTIPLY: operator.mul,
    elementwise.DIVIDE: operator.truediv,
    elementwise.NEGATIVE: operator.neg,
    elementwise.POWER: operator.pow,
    elementwise.MINIMUM: decimal.Decimal.min,
    elementwise.MAXIMUM: decimal.Decimal.max,
    elementwise.SQRT: decimal.Decimal.sqrt,
    elementwise.EXP: decimal.Decimal.exp,
    elementwise.LOG: decimal.Decimal.ln,
    elementwise.FLOOR: lambda value: _whole(value, decimal.ROUND_FLOOR),
    elementwise.CEIL: lambda value: _whole(value, decimal.ROUND_CEILING),
}


@dataclass(frozen=True)
class Factor(Precomputed):
    """L with L L' = C. It is NaN unless C is a covariance, to float32's precision."""

    kind, smoothness = "factor", Smoothness.SMOOTH

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 1 and operands[0].ndim == 2, self, operands)
        require(operands[0].shape[0] == operands[0].shape[1], self, operands)
        return operands[0].shape

    def evaluate(self, node: Node, values: Evaluator) -> ArrayLike:
        return [_factor(covariance) for covariance in values(node.args[0])]


def _factor(covariance: Array) -> Array:
    scale = np.sqrt(np.abs(np.diag(covariance)))
    divisor = np.where(scale > 0, scale, 1)
    correlation = covariance / np.outer(divisor, divisor)
    if not np.allclose(correlation, correlation.T, rtol=0, atol=100 * _FLOAT32):
        return np.full_like(covariance, np.nan)
    try:
        return np.asarray(np.linalg.cholesky(covariance), dtype=float)
    except np.linalg.LinAlgError:
        variances, directions = np.linalg.eigh(correlation)
    # Rounding every entry can move an eigenvalue by d times as much.
    if variances.min() < -max(100, len(covariance)) * _FLOAT32:
        return np.full_like(covariance, np.nan)
    spreads = np.sqrt(np.where(variances > _NO_VARIANCE, variances, 0))
    return np.asarray(scale[:, None] * directions * spreads)


@dataclass(frozen=True)
class Alias(Precomputed):
    """The tables of Walker's alias method, for probabilities along the last axis."""

    kind, dialects, smoothness = "alias", Dialect.EXPANDED, Smoothness.JUMP

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 1 and operands[0].ndim > 0, self, operands)
        return (*operands[0].shape, 2)

    def evaluate(self, node: Node, values: Evaluator) -> ArrayLike:
        return alias_tables(values(node.args[0]))


def alias_tables(p: Array) -> Array:
    """For each column, the chance of keeping it and the category to take otherwise (Vose, 1991)."""
    count = p.shape[-1]
    tables = np.empty((p.size // count, count, 2))
    for k, row in enumerate(p.reshape(-1, count)):
        weights: list[float] = (row * (count / math.fsum(row))).tolist()
        keep, other = [1.0] * count, list(range(count))
        small = [j for j in other if weights[j] < 1]
        large = [j for j in other if weights[j] >= 1]
        while small and large:
            j, donor = small.pop(), large[-1]
            keep[j], other[j] = weights[j], donor
            weights[donor] = (weights[donor] + weights[j]) - 1
            if weights[donor] < 1:
                small.append(large.pop())
        tables[k] = np.column_stack([keep, other])
    return tables.reshape(*p.shape, 2)
