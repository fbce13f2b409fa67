"""Expand a gradient into terms c(theta) * phi(samples), which is what a `gain` can track."""

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

from ruppert import limits
from ruppert.aliases import Shape
from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.adjoint import Hazards
from ruppert.ir.arrays import broadcast, view
from ruppert.ir.leaves import number
from ruppert.ir.node import GraphError, Node, Primitive, Source, is_a
from ruppert.ir.structural import Sample, Sum, Take, View

# f(a + b) as a sum of sign * g(a) * h(b).
_ADDITION: dict[Primitive, list[tuple[int, ew.Elementwise, ew.Elementwise]]] = {
    ew.EXP: [(1, ew.EXP, ew.EXP)],
    ew.SIN: [(1, ew.SIN, ew.COS), (1, ew.COS, ew.SIN)],
    ew.COS: [(1, ew.COS, ew.COS), (-1, ew.SIN, ew.SIN)],
    ew.SINH: [(1, ew.SINH, ew.COSH), (1, ew.COSH, ew.SINH)],
    ew.COSH: [(1, ew.COSH, ew.COSH), (1, ew.SINH, ew.SINH)],
}


@dataclass(frozen=True)
class _Term:
    """The sum, over the last `summed` axes, of `weight` times the product of `factors`.

    All have one shape. The weight has no sample in it, and the factors have no theta.
    """

    weight: Node
    factors: tuple[Node, ...] = ()
    summed: int = 0
    is_guarded: bool = False
    """Whether a zero among these stands for a branch that is not taken, and so beats a NaN."""

    def each(self, change: Callable[[Node], Node]) -> "_Term":
        return replace(self, weight=change(self.weight), factors=tuple(map(change, self.factors)))

    def __neg__(self) -> "_Term":
        return replace(self, weight=-self.weight)

    @property
    def inner(self) -> Shape:
        return self.weight.shape[self.weight.ndim - self.summed :]

    def value(self, track: Callable[[Node], Node]) -> Node:
        value, times = self.weight, _multiplication(self.is_guarded)
        if self.factors:
            # What is tracked has only the axes that some factor varies along.
            factors = [_before_view(factor) for factor in self.factors]
            used = sorted({axis for _, axes in factors for axis in axes if axis is not None})
            shape = tuple(value.shape[axis] for axis in used)
            compact = [
                view(factor, shape, (None if axis is None else used.index(axis) for axis in axes))
                for factor, axes in factors
            ]
            value = times(value, view(track(functools.reduce(times, compact)), value.shape, used))
        for _ in range(self.summed):
            value = arrays.sum(value, -1)
        return value


def _multiplication(is_guarded: bool) -> Callable[[Node, Node], Node]:
    def times(a: Node, b: Node) -> Node:
        needs_guard = is_guarded and not (a.literal or b.literal)
        return ew.GUARDED_MULTIPLY(a, b) if needs_guard else a * b

    return times


def _before_view(node: Node) -> tuple[Node, tuple[int | None, ...]]:
    """An array, and the axes of the node that its own run along."""
    if is_a(node, View):
        return node.args[0], node.op.axes
    return node, tuple(range(node.ndim))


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


def _product(a: _Term, b: _Term, *, is_guarded: bool) -> _Term:
    outer = b.weight.ndim - b.summed
    shape = a.weight.shape + b.inner
    left = a.each(lambda node: arrays.along(node, 0, shape))
    right = b.each(lambda n: view(n, shape, (*range(outer), *range(a.weight.ndim, len(shape)))))
    is_guarded = is_guarded or a.is_guarded or b.is_guarded
    weight = _multiplication(is_guarded)(left.weight, right.weight)
    return _Term(weight, left.factors + right.factors, a.summed + b.summed, is_guarded)


def _as_sum_of_branches(condition: Node, yes: Node, no: Node) -> Node:
    def masked(is_taken: Node, branch: Node) -> Node:
        return _multiplication(Hazards().may_fail(branch, is_masked=True))(is_taken, branch)

    return masked(ew.NOT_EQUAL(condition, 0), yes) + masked(arrays.equal(condition, 0), no)


class _Expansion:
    def __init__(self) -> None:
        self.known: dict[Node, list[_Term]] = {}

    def terms(self, node: Node) -> list[_Term]:
        if node not in self.known:
            merged: dict[object, _Term] = {}
            for term in self._expand(node):
                key = (tuple(sorted(map(id, term.factors))), term.weight.shape)
                if like := merged.get(key):
                    is_guarded = like.is_guarded or term.is_guarded
                    term = replace(like, weight=like.weight + term.weight, is_guarded=is_guarded)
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
        if not node.reads(Source.SAMPLE):
            return [_Term(node)]
        op, first, last = node.op, node.args[0], node.args[-1]
        if op is ew.ADD:
            return self._operand(node, 0) + self._operand(node, 1)
        if op is ew.SUBTRACT:
            return self._operand(node, 0) + [-term for term in self._operand(node, 1)]
        if op is ew.NEGATIVE:
            return [-term for term in self.terms(first)]
        if op in ew.PRODUCTS:
            pairs = itertools.product(self._operand(node, 0), self._operand(node, 1))
            return [_product(a, b, is_guarded=op is ew.GUARDED_MULTIPLY) for a, b in pairs]
        if op in ew.QUOTIENTS and first.literal != 1:
            return self.terms(_multiplication(op is ew.GUARDED_DIVIDE)(first, 1 / last))
        if isinstance(op, View):
            return [_viewed(term, node.shape, op.axes) for term in self.terms(first)]
        if isinstance(op, Sum):
            return [replace(term, summed=term.summed + 1) for term in self.terms(first)]
        if isinstance(op, Take) and not last.reads(Source.SAMPLE) and not is_a(first, Sample):
            return [term.each(lambda part: arrays.take(part, last)) for term in self.terms(first)]
        if op is ew.WHERE and (node.reads(Source.VARIABLE) or not first.reads(Source.SAMPLE)):
            return self.terms(_as_sum_of_branches(*node.args))
        if not node.reads(Source.VARIABLE):
            return [_factor(node)]
        return self._mixed(node)

    def _mixed(self, node: Node) -> list[_Term]:
        """Functions of both theta and samples that an identity takes apart."""
        first, last = node.args[0], node.args[-1]
        if is_a(node, Take) and not last.shape:
            row = arrays.along(arrays.equal(arrays.arange(first.shape[0]), last), 0, first.shape)
            return self.terms(arrays.sum(row * first, 0))
        if node.op is ew.TAME:
            return self._operand(node, 0)
        if node.op in _ADDITION:
            inner = self.terms(first)
            a = _total([term for term in inner if not term.factors])
            b = _total([term for term in inner if term.factors])
            if not b.reads(Source.VARIABLE):
                parts = [s * f(a) * g(b) for s, f, g in _ADDITION[node.op]]
                return [term for part in parts for term in self.terms(part)]
        raise GraphError(
            f"a gain needs a gradient that is a sum of terms c(theta) * phi(samples), but here "
            f"theta and a sample meet inside `{node.op.kind}`. A running mean put there would "
            "converge to the wrong point. Average the gradients instead, with an `update` of your "
            "own."
        )
