"""Evaluate graphs with NumPy, for constants and for the theory's integrals.

Every value has one leading axis more than its node: a batch of points, or length 1 for all.
"""

import decimal
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ruppert.errors import Place, SpecError
from ruppert.language.graph import GraphError, Node, walk

Array: TypeAlias = NDArray[np.float64]
Functions: TypeAlias = Mapping[str, Callable[..., Any]]

_UFUNCS = """add subtract multiply divide negative power exp expm1 log log1p sqrt abs sign floor
ceil sin cos tanh cosh sinh minimum maximum less less_equal equal not_equal where"""
ELEMENTWISE: Functions = {
    **{name: getattr(np, name) for name in _UFUNCS.split()},
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "sample": lambda x: x,
}


class Evaluator:
    """Remembers what it has computed from the values it was given."""

    def __init__(self, given: Mapping[Node, Array], functions: Functions = ELEMENTWISE) -> None:
        self.values = dict(given)
        self.functions = functions

    def given(self, more: Mapping[Node, Array]) -> "Evaluator":
        """A new evaluator that also knows `more`, which nothing computed so far depends on."""
        return Evaluator({**self.values, **more}, self.functions)

    def __call__(self, root: Node) -> Array:
        def is_ready(node: Node) -> bool:
            return node in self.values or node.op == "count" or _is_dot(node)

        with np.errstate(all="ignore"):
            for node in walk([root], stop=is_ready):
                if node not in self.values:
                    self.values[node] = np.asarray(self._compute(node), dtype=np.float64)
        return self.values[root]

    def single(self, root: Node) -> Array:
        return np.asarray(self(root)[0])

    def flat(self, roots: Sequence[Node], rows: int = 1) -> Array:
        """The values side by side, with axes (point, element)."""
        return np.hstack(
            [np.broadcast_to(self(r).reshape(-1, r.size), (rows, r.size)) for r in roots]
        )

    def _compute(self, node: Node) -> Any:
        if node.op == "count":
            return self._count(node.args[0])
        if _is_dot(node):
            a, b = np.broadcast_arrays(*self._aligned(node.args[0]))
            return np.einsum("...i,...i->...", a, b)
        if node.op in self.functions:
            return self.functions[node.op](*self._aligned(node))
        args = [self.values[arg] for arg in node.args]
        match node.op:
            case "number" | "array":
                return [node.attr]
            case "range":
                return node.attr[0] + node.attr[1] * np.arange(node.size)[None]
            case "check":
                if np.any(args[1] > 0):
                    raise failed_check(node)
                return args[0]
            case "view":
                return _view(args[0], node)
            case "take":
                position = np.nan_to_num(args[1]).clip(0, args[0].shape[1] - 1).astype(np.intp)
                batch = np.arange(len(args[0])).reshape(-1, *[1] * node.args[1].ndim)
                return args[0][batch, position]
            case "sum" | "max" | "argmax":
                return getattr(np, node.op)(args[0], axis=-1)
            case "solve":
                try:
                    return np.linalg.solve(*args)
                except np.linalg.LinAlgError:
                    return np.full((1, *node.shape), np.nan)
            case "factor":
                return _factor(args[0][0])[None]
        raise GraphError(f"{node.op} has no value here.")

    def _aligned(self, node: Node) -> list[Array]:
        return [self(arg)[(..., *[None] * (node.ndim - arg.ndim))] for arg in node.args]

    def _count(self, root: Node) -> Any:
        """The floor, in decimal, so that 0.29 * 100 is 29 and 1e6^(1/3) is 100."""

        def each(function: Callable[..., Any], *operands: Any) -> Any:
            return np.frompyfunc(function, len(operands), 1)(*operands)

        exact: dict[Node, Any] = {}
        with decimal.localcontext(decimal.Context(prec=60, traps=[])):
            for node in walk([root], stop=lambda node: node.op not in _DECIMAL):
                if node.op in _DECIMAL:
                    exact[node] = each(_DECIMAL[node.op], *(exact[arg] for arg in node.args))
                else:
                    exact[node] = each(lambda x: decimal.Decimal(repr(x)), self.single(node))
            return np.asarray(each(_DECIMAL["floor"], exact[root]), dtype=float)[None]


def unflattened(rows: Array, leaves: Sequence[Node]) -> dict[Node, Array]:
    """The inverse of `Evaluator.flat`."""
    parts = np.split(rows, np.cumsum([leaf.size for leaf in leaves], dtype=int), axis=1)
    return {leaf: p.reshape(-1, *leaf.shape) for leaf, p in zip(leaves, parts, strict=False)}


def failed_check(node: Node, when: str = "") -> SpecError:
    *place, problem = node.attr
    return SpecError(Place(*place), when + problem)


def _is_dot(node: Node) -> bool:
    return node.op == "sum" and node.args[0].op == "multiply"


def _view(value: Array, node: Node) -> Array:
    kept = value[(slice(None), *(0 if axis is None else slice(None) for axis in node.attr))]
    axes = [axis for axis in node.attr if axis is not None]
    inputs, outputs = ("".join(chr(ord("a") + k) for k in ks) for ks in (axes, sorted(set(axes))))
    ordered = np.einsum(f"...{inputs}->...{outputs}", kept)
    expanded = np.expand_dims(ordered, [1 + k for k in range(node.ndim) if k not in axes])
    return np.broadcast_to(expanded, (len(value), *node.shape))


def _factor(covariance: Array) -> Array:
    """L with L L' = covariance, or NaN if that is not symmetric positive semidefinite."""
    scale = np.sqrt(np.abs(np.diag(covariance)))
    unit = covariance / np.outer(*[np.where(scale > 0, scale, 1)] * 2)
    if not np.allclose(unit, unit.T, rtol=0, atol=1e-10):
        return np.full_like(covariance, np.nan)
    try:
        return np.asarray(np.linalg.cholesky(covariance), dtype=float)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(unit)
        return np.asarray(
            scale[:, None] * vectors * np.sqrt(np.where(abs(values) > 1e-10, values, 0))
        )


def _whole(value: decimal.Decimal, rounding: str) -> decimal.Decimal:
    return decimal.Context(prec=45).plus(value).to_integral_value(rounding)


_DECIMAL: Functions = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "power": operator.pow,
    "minimum": decimal.Decimal.min,
    "maximum": decimal.Decimal.max,
    "sqrt": decimal.Decimal.sqrt,
    "exp": decimal.Decimal.exp,
    "log": decimal.Decimal.ln,
    "floor": lambda value: _whole(value, decimal.ROUND_FLOOR),
    "ceil": lambda value: _whole(value, decimal.ROUND_CEILING),
}
