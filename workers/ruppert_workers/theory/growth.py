"""How a schedule behaves for large t: its leading term, c t^p."""

import math
from typing import Any, NamedTuple

from ruppert.language.evaluate import Evaluator
from ruppert.language.graph import Node, walk

TOLERANCE = 1e-12


class Leading(NamedTuple):
    coefficient: float
    power: float


def leading_term(root: Node, clock: Node, constants: Evaluator) -> Leading | None:
    """None if the value does not behave as a power of `clock`, or if this cannot be told."""
    terms: dict[Node, Leading | None] = {clock: Leading(1, 1)}

    def is_fixed(node: Node) -> bool:
        return not node.sources & {"time", "horizon"}

    for node in walk([root], stop=is_fixed):
        if node.shape:
            terms[node] = None
        elif is_fixed(node):
            terms[node] = _term(float(constants.single(node)), 0)
        elif node is not clock:
            operands = [terms[arg] for arg in node.args]
            if node.op == "power" and not is_fixed(node.args[1]):
                operands = [None]
            try:
                terms[node] = _combine(node.op, *operands)
            except ArithmeticError:
                terms[node] = None
    return terms[root]


def _term(coefficient: float, power: float) -> Leading:
    return Leading(coefficient, power if coefficient else -math.inf)


def _combine(op: str, *operands: Leading | None) -> Any:
    form: tuple[Any, ...] = (op, *operands)
    match form:
        case "where", Leading(condition, _), yes, no:
            return yes if condition else no
        case "negative", Leading(c, p):
            return Leading(-c, p)
        case "abs", Leading(c, p):
            return Leading(abs(c), p)
        case "sqrt", Leading(c, p) if c > 0:
            return Leading(math.sqrt(c), p / 2)
        case (("floor" | "ceil" | "count"), Leading(_, p) as a) if p > 0:
            return a
        case "power", Leading(c, p), Leading(exponent, _) if c > 0:
            return Leading(c**exponent, p * exponent)
        case "multiply", Leading(c, p), Leading(d, q):
            return _term(c * d, p + q)
        case "divide", Leading(c, p), Leading(d, q):
            return _term(c / d, p - q)
        case "subtract", a, b:
            return _combine("add", a, _combine("negative", b))
        case "add", Leading(c, p) as a, Leading(d, q) as b:
            if abs(p - q) > TOLERANCE:
                return a if p > q else b
            return Leading(c + d, p) if c + d or not c else None
        case (("minimum" | "maximum" | "less" | "less_equal"), a, b):
            if (gap := _combine("subtract", b, a)) is None:
                return a if a == b and op in ("minimum", "maximum") else None
            if op in ("less", "less_equal"):
                return _term(float(gap.coefficient > 0), 0)
            return a if (gap.coefficient > 0) == (op == "minimum") else b
    return None
