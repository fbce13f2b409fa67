"""Take a graph apart into terms s(t) * c, where s is a scalar and c does not depend on t."""

import itertools
from collections.abc import Iterable
from typing import TypeAlias

from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.leaves import TIME, number
from ruppert.ir.node import Node, Role, Source, is_a, make, substitute
from ruppert.ir.structural import Check

STEADY = number(1)
"""The schedule of a term that does not depend on t."""
_MOST_TERMS = 64
_FROZEN_AT = number(7)

Terms: TypeAlias = dict[Node, Node]
"""Each schedule s, with its coefficient c."""


class Separation:
    """A part that cannot be taken apart is frozen at one t, and listed in `frozen`.

    So the terms are right only where those parts turn out not to move with t.
    """

    def __init__(self) -> None:
        self._terms: dict[Node, Terms] = {}
        self.frozen: list[Node] = []

    def terms(self, node: Node) -> Terms:
        if node not in self._terms:
            terms = self._split(node)
            if terms is None or len(terms) > _MOST_TERMS:
                self.frozen.append(node)
                terms = {STEADY: substitute(node, {TIME: _FROZEN_AT})}
            self._terms[node] = {s: arrays.broadcast(c, node.shape) for s, c in terms.items()}
        return self._terms[node]

    def _split(self, node: Node) -> Terms | None:
        if not node.reads(Source.TIME):
            return {STEADY: node}
        if _is_schedule(node):
            return {node: STEADY}
        if node.op is ew.ADD or node.op is ew.SUBTRACT:
            return self._of_sum(node)
        if node.op in ew.PRODUCTS:
            return self._of_product(node)
        if node.op in ew.QUOTIENTS:
            return self._of_quotient(node)
        if node.op is ew.WHERE:
            return self._of_choice(*node.args)
        if is_a(node, Check) or (node.op is ew.TAME and node.args[1].reads(Source.TIME)):
            return self.terms(node.args[0])
        return self._of_linear(node)

    def _of_sum(self, node: Node) -> Terms:
        left, right = map(self.terms, node.args)
        if node.op is ew.SUBTRACT:
            right = {s: -c for s, c in right.items()}
        return _merged([*left.items(), *right.items()])

    def _of_product(self, node: Node) -> Terms:
        left, right = map(self.terms, node.args)
        products = []
        for (s, c), (r, d) in itertools.product(left.items(), right.items()):
            # A number other than zero needs no guard.
            is_plain = node.op is ew.MULTIPLY or c.literal or d.literal
            products.append((s * r, c * d if is_plain else ew.GUARDED_MULTIPLY(c, d)))
        return _merged(products)

    def _of_quotient(self, node: Node) -> Terms | None:
        assert is_a(node, ew.Elementwise)
        divisor = self.terms(node.args[1])
        if len(divisor) > 1:
            return None
        ((r, d),) = divisor.items()
        return {s / r: node.op(c, d) for s, c in self.terms(node.args[0]).items()}

    def _of_choice(self, condition: Node, yes: Node, no: Node) -> Terms | None:
        if not condition.reads(Source.TIME):
            a, b = self.terms(yes), self.terms(no)
            return {s: arrays.where(condition, a.get(s, 0), b.get(s, 0)) for s in a | b}
        if _is_schedule(condition):
            return self.terms(ew.NOT_EQUAL(condition, 0) * yes + ew.EQUAL(condition, 0) * no)
        return None

    def _of_linear(self, node: Node) -> Terms | None:
        """f(s c) = s f(c), if f is linear in one operand and no other reads t."""
        roles = node.op.roles(node)
        if roles.count(Role.LINEAR) != 1 or Role.FACTOR in roles:
            return None
        k = roles.index(Role.LINEAR)
        before, after = node.args[:k], node.args[k + 1 :]
        if any(other.reads(Source.TIME) for other in (*before, *after)):
            return None
        return {s: make(node.op, *before, c, *after) for s, c in self.terms(node.args[k]).items()}


def _is_schedule(node: Node) -> bool:
    return not node.shape and node.reads_only(Source.TIME, Source.INPUT)


def _merged(terms: Iterable[tuple[Node, Node]]) -> Terms:
    merged: Terms = {}
    for schedule, coefficient in terms:
        merged[schedule] = merged[schedule] + coefficient if schedule in merged else coefficient
    return merged
