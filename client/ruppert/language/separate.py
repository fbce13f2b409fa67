"""Expand a gradient into terms c(theta) * phi(samples), which is what a `gain` can track."""

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass

from ruppert import limits
from ruppert.language import arrays
from ruppert.language.graph import GraphError, Node, Shape, apply, broadcast, number, view

# f(a + b) as a sum of sign * g(a) * h(b).
_ADDITION = {
    "exp": [(1, "exp", "exp")],
    "sin": [(1, "sin", "cos"), (1, "cos", "sin")],
    "cos": [(1, "cos", "cos"), (-1, "sin", "sin")],
    "sinh": [(1, "sinh", "cosh"), (1, "cosh", "sinh")],
    "cosh": [(1, "cosh", "cosh"), (1, "sinh", "sinh")],
}


@dataclass(frozen=True)
class _Term:
    """The sum, over the last `summed` axes, of `weight` times the product of `factors`.

    All have one shape. The weight has no sample in it, and the factors have no theta.
    """

    weight: Node
    factors: tuple[Node, ...] = ()
    summed: int = 0

    def each(self, change: Callable[[Node], Node], summed: int = 0) -> "_Term":
        return _Term(change(self.weight), tuple(map(change, self.factors)), self.summed + summed)

    @property
    def inner(self) -> Shape:
        return self.weight.shape[self.weight.ndim - self.summed :]

    def value(self, track: Callable[[Node], Node]) -> Node:
        value = self.weight
        if self.factors:
            # What is tracked has only the axes that some factor varies along.
            factors = [
                (f, range(f.ndim)) if f.op != "view" else (f.args[0], f.attr) for f in self.factors
            ]
            used = sorted({axis for _, axes in factors for axis in axes if axis is not None})
            shape = tuple(value.shape[axis] for axis in used)
            compact = [
                view(factor, shape, (None if axis is None else used.index(axis) for axis in axes))
                for factor, axes in factors
            ]
            value = value * view(track(functools.reduce(operator.mul, compact)), value.shape, used)
        for _ in range(self.summed):
            value = arrays.reduce("sum", value, -1)
        return value


def with_tracked(gradient: Node, track: Callable[[Node], Node]) -> Node:
    """The gradient with `track(phi)` in the place of each phi(samples)."""
    return _total(_Expansion().terms(gradient), track)


def _total(terms: list[_Term], track: Callable[[Node], Node] = lambda phi: phi) -> Node:
    return functools.reduce(operator.add, (term.value(track) for term in terms), number(0))


def _factor(node: Node) -> _Term:
    return _Term(arrays.full(node.shape, 1), (node,))


def _viewed(term: _Term, shape: Shape, axes: tuple[int | None, ...]) -> _Term:
    inner = range(len(shape), len(shape) + term.summed)
    return term.each(lambda node: view(node, shape + term.inner, (*axes, *inner)))


def _product(a: _Term, b: _Term) -> _Term:
    outer = b.weight.ndim - b.summed
    shape = a.weight.shape + b.inner
    left = a.each(lambda node: arrays.along(node, 0, shape))
    right = b.each(lambda n: view(n, shape, (*range(outer), *range(a.weight.ndim, len(shape)))))
    return _Term(left.weight * right.weight, left.factors + right.factors, a.summed + b.summed)


class _Expansion:
    def __init__(self) -> None:
        self.known: dict[Node, list[_Term]] = {}

    def terms(self, node: Node) -> list[_Term]:
        if node not in self.known:
            merged: dict[object, _Term] = {}
            for term in self._expand(node):
                key = (tuple(sorted(map(id, term.factors))), term.weight.shape)
                if like := merged.get(key):
                    term = _Term(like.weight + term.weight, like.factors, like.summed)
                merged[key] = term
                if len(merged) > limits.GAIN_TERMS:
                    raise GraphError(
                        f"the gradient expands to over {limits.GAIN_TERMS} terms, which is the "
                        "limit. Name the products of samples under `samples`."
                    )
            self.known[node] = list(merged.values())
        return self.known[node]

    def _operand(self, node: Node, k: int) -> list[_Term]:
        return self.terms(broadcast(node.args[k], node.shape))

    def _expand(self, node: Node) -> list[_Term]:
        if "sample" not in node.sources:
            return [_Term(node)]
        first, last = node.args[0], node.args[-1]
        match node.op:
            case "add":
                return self._operand(node, 0) + self._operand(node, 1)
            case "subtract":
                negated = self.terms(broadcast(last, node.shape))
                return self._operand(node, 0) + [
                    _Term(-t.weight, t.factors, t.summed) for t in negated
                ]
            case "negative":
                return [_Term(-t.weight, t.factors, t.summed) for t in self.terms(first)]
            case "multiply":
                pairs = itertools.product(self._operand(node, 0), self._operand(node, 1))
                return list(itertools.starmap(_product, pairs))
            case "divide" if first.literal != 1:
                return self.terms(first * (1 / last))
            case "view":
                return [_viewed(term, node.shape, node.attr) for term in self.terms(first)]
            case "sum":
                return [term.each(lambda part: part, summed=1) for term in self.terms(first)]
            case "take" if "sample" not in last.sources and first.op != "sample":
                return [t.each(lambda part: arrays.take(part, last)) for t in self.terms(first)]
            case "where" if "variable" in node.sources or "sample" not in first.sources:
                chosen = apply("not_equal", first, 0)
                return self.terms(chosen * node.args[1] + arrays.equal(first, 0) * last)
        if "variable" not in node.sources:
            return [_factor(node)]
        return self._mixed(node)

    def _mixed(self, node: Node) -> list[_Term]:
        """Functions of both theta and samples that an identity takes apart."""
        first, last = node.args[0], node.args[-1]
        if node.op == "take" and not last.shape:
            row = arrays.along(arrays.equal(arrays.arange(first.shape[0]), last), 0, first.shape)
            return self.terms(arrays.reduce("sum", row * first, 0))
        if node.op in _ADDITION:
            inner = self.terms(first)
            a = _total([term for term in inner if not term.factors])
            b = _total([term for term in inner if term.factors])
            if "variable" not in b.sources:
                parts = [s * apply(f, a) * apply(g, b) for s, f, g in _ADDITION[node.op]]
                return [term for part in parts for term in self.terms(part)]
        raise GraphError(
            f"a gain needs a gradient that is a sum of terms c(theta) * phi(samples), but here "
            f"theta and a sample meet inside `{node.op}`. A running mean put there would converge "
            "to the wrong point. Average the gradients instead, with an `update` of your own."
        )
