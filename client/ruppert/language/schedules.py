"""Take a graph apart into terms s(t) * c, where s is a scalar and c does not depend on t."""

import itertools
from collections.abc import Iterable

from ruppert.language import arrays
from ruppert.language.graph import TIME, Node, apply, broadcast, make, number, substitute

STEADY = number(1)
"""The schedule of a term that does not depend on t."""
_MOST_TERMS = 64
_FROZEN_AT = number(7)

Terms = dict[Node, Node]


class Separation:
    """A part that cannot be taken apart is frozen at one t, and listed in `frozen`.

    So the terms are right only where those parts turn out not to move with t.
    """

    def __init__(self, roots: Iterable[Node]) -> None:
        self.terms: dict[Node, Terms] = {}
        self.frozen: list[Node] = []
        for root in roots:
            self._of(root)

    def _of(self, node: Node) -> Terms:
        if node not in self.terms:
            if "time" not in node.sources:
                terms: Terms | None = {STEADY: node}
            elif _is_schedule(node):
                terms = {node: STEADY}
            else:
                terms = self._split(node)
            if terms is None or len(terms) > _MOST_TERMS:
                self.frozen.append(node)
                terms = {STEADY: substitute(node, {TIME: _FROZEN_AT})}
            self.terms[node] = {s: broadcast(c, node.shape) for s, c in terms.items()}
        return self.terms[node]

    def _split(self, node: Node) -> Terms | None:
        if not node.args:
            return None
        first, last = node.args[0], node.args[-1]

        def with_operand(k: int) -> Terms:
            return {
                s: make(node.op, (*node.args[:k], c, *node.args[k + 1 :]), node.shape, node.attr)
                for s, c in self._of(node.args[k]).items()
            }

        match node.op:
            case "add":
                return _merged([*self._of(first).items(), *self._of(last).items()])
            case "subtract":
                negated = [(s, -c) for s, c in self._of(last).items()]
                return _merged([*self._of(first).items(), *negated])
            case "multiply":
                pairs = itertools.product(self._of(first).items(), self._of(last).items())
                return _merged((s * r, c * d) for (s, c), (r, d) in pairs)
            case "divide" if len(self._of(last)) == 1:
                ((r, d),) = self._of(last).items()
                return {s / r: c / d for s, c in self._of(first).items()}
            case "negative" | "view" | "sum" | "sample":
                return with_operand(0)
            case "check":
                return self._of(first)
            case "take" if "time" not in last.sources:
                return with_operand(0)
            case "solve" if "time" not in first.sources:
                return with_operand(1)
            case "where" if "time" not in first.sources:
                yes, no = self._of(node.args[1]), self._of(last)
                return {s: arrays.where(first, yes.get(s, 0), no.get(s, 0)) for s in yes | no}
            case "where" if _is_schedule(first):
                chosen = apply("not_equal", first, 0) * node.args[1]
                return self._of(chosen + arrays.equal(first, 0) * last)
        return None


def _is_schedule(node: Node) -> bool:
    return not node.shape and node.sources <= {"time", "parameter"}


def _merged(terms: Iterable[tuple[Node, Node]]) -> Terms:
    merged: Terms = {}
    for schedule, coefficient in terms:
        merged[schedule] = merged[schedule] + coefficient if schedule in merged else coefficient
    return merged
