"""How a schedule behaves for large t: its leading term, c t^p."""

import math
from typing import NamedTuple

from ruppert.ir import elementwise as ew
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.node import Node, Primitive, Source, walk
from ruppert.ir.precomputed import Count

TOLERANCE = 1e-12


class Leading(NamedTuple):
    coefficient: float
    power: float

    def __neg__(self) -> "Leading":
        return Leading(-self.coefficient, self.power)


def leading_term(root: Node, clock: Node, constants: Evaluator) -> Leading | None:
    """None if the value does not behave as a power of `clock`, or if this cannot be told."""
    terms: dict[Node, Leading | None] = {clock: Leading(1, 1)}
    for node in walk([root], stop=_is_fixed):
        if node.shape:
            terms[node] = None
        elif _is_fixed(node):
            terms[node] = _term(float(constants.single(node)), 0)
        elif node is not clock:
            try:
                terms[node] = _combined(node, [terms[arg] for arg in node.args])
            except ArithmeticError:  # A coefficient overflows, or a divisor's is zero.
                terms[node] = None
    return terms[root]


def _is_fixed(node: Node) -> bool:
    return not node.reads(Source.TIME, Source.HORIZON)


def _term(coefficient: float, power: float) -> Leading:
    return Leading(coefficient, power if coefficient else -math.inf)


def _combined(node: Node, operands: list[Leading | None]) -> Leading | None:
    """The node's leading term from its operands'. None for a primitive with no rule here."""
    if node.op is ew.POWER and not _is_fixed(node.args[1]):
        return None
    match operands:
        case [Leading() as condition, yes, no] if node.op is ew.WHERE:
            return yes if condition.coefficient else no
        case [Leading() as a]:
            return _of_one(node.op, a)
        case [Leading() as a, Leading() as b]:
            return _of_two(node.op, a, b)
    return None


def _of_one(op: Primitive, a: Leading) -> Leading | None:
    if op is ew.NEGATIVE:
        return -a
    if op is ew.ABS:
        return Leading(abs(a.coefficient), a.power)
    if op is ew.SQRT and a.coefficient > 0:
        return Leading(math.sqrt(a.coefficient), a.power / 2)
    if op in (ew.FLOOR, ew.CEIL, Count()) and a.power > 0:
        return a
    return None


def _of_two(op: Primitive, a: Leading, b: Leading) -> Leading | None:
    if op is ew.POWER and a.coefficient > 0:
        return Leading(a.coefficient**b.coefficient, a.power * b.coefficient)
    if op in ew.PRODUCTS:
        return _term(a.coefficient * b.coefficient, a.power + b.power)
    if op in ew.QUOTIENTS:
        return _term(a.coefficient / b.coefficient, a.power - b.power)
    if op is ew.ADD:
        return _sum(a, b)
    if op is ew.SUBTRACT:
        return _sum(a, -b)
    gap = _sum(b, -a)
    if op in (ew.LESS, ew.LESS_EQUAL):
        return None if gap is None else _term(float(gap.coefficient > 0), 0)
    if op in (ew.MINIMUM, ew.MAXIMUM):
        if gap is None:
            return a if a == b else None
        smaller, larger = (a, b) if gap.coefficient > 0 else (b, a)
        return smaller if op is ew.MINIMUM else larger
    return None


def _sum(a: Leading, b: Leading) -> Leading | None:
    """None if the two cancel, since the next term is not known."""
    if abs(a.power - b.power) > TOLERANCE:
        return a if a.power > b.power else b
    if a.coefficient != 0 and a.coefficient + b.coefficient == 0:
        return None
    return Leading(a.coefficient + b.coefficient, a.power)
