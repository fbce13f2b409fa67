"""Drop the checks on indices that cannot fail, as when a categorical draw picks a row."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.draws import Draw
from ruppert.ir.leaves import Number
from ruppert.ir.node import Node, Primitive, is_a, rewrite
from ruppert.ir.program import Program, effects
from ruppert.ir.structural import Argmax, Check, Sample, View


class Bounds(NamedTuple):
    """The least and the greatest of a value that is always a whole number."""

    low: float
    high: float


_FALSE, _TRUTH = Bounds(0, 0), Bounds(0, 1)
_EXACT_BELOW = 2**52
# These take their extremes where their operands do.
_MONOTONE: dict[Primitive, Callable[[float, float], float]] = {
    ew.ADD: operator.add,
    ew.SUBTRACT: operator.sub,
    ew.MULTIPLY: operator.mul,
    ew.LESS: operator.lt,
    ew.LESS_EQUAL: operator.le,
}
_COMPARISONS = (ew.LESS, ew.LESS_EQUAL, ew.EQUAL, ew.NOT_EQUAL)


def without_idle_checks(program: Program) -> Program:
    """Each state's bounds are guessed from its start and one step, and kept if steps keep them."""
    written: dict[Node, list[Node]] = {state: [] for state in program.states}
    for effect in effects(program.step):
        written[effect.state].append(effect.operands[-1])
    assumed: dict[Node, Bounds] = {}
    for attempt in itertools.count():
        known = dict(assumed)
        images = rewrite(program.roots, functools.partial(_simplified, known=known))
        found: dict[Node, Bounds] = {}
        for state, start in program.starts:
            values = [start, *written[state]] if attempt else [start]
            if bounds := _union([known.get(images[value]) for value in values]):
                found[state] = bounds
        if attempt >= 2 and assumed.items() <= found.items():
            break
        assumed = found if attempt < 2 else dict(found.items() & assumed.items())
    return program.mapped(images)


def _union(parts: list[Bounds | None]) -> Bounds | None:
    ends = [end for part in parts if part for end in part]
    return Bounds(min(ends), max(ends)) if all(parts) else None


def _simplified(node: Node, known: dict[Node, Bounds]) -> Node:
    if node.op is ew.FLOOR and node.args[0] in known:
        return node.args[0]
    if is_a(node, Check) and known.get(node.args[1]) == _FALSE:
        return node.args[0]
    if node.op is ew.WHERE and known.get(node.args[0]) == _FALSE:
        node = arrays.broadcast(node.args[2], node.shape)
    bounds = _bounds(node, [known.get(arg) for arg in node.args])
    if bounds and max(map(abs, bounds)) < _EXACT_BELOW:
        known[node] = bounds
    return node


def _bounds(node: Node, operands: list[Bounds | None]) -> Bounds | None:
    """None where they are not known, which keeps the check."""
    if is_a(node, Number) and node.op.value % 1 == 0:
        return Bounds(node.op.value, node.op.value)
    if is_a(node, Draw):
        low, high, is_whole = node.op.law.support(node)
        return Bounds(low, high) if is_whole else None
    if is_a(node, Argmax):
        return Bounds(0, node.args[0].shape[-1] - 1)
    if isinstance(node.op, Sample | View | Check):
        return operands[0]
    if node.op is ew.WHERE:
        return _union(operands[1:])
    if node.op is ew.LESS and node.args[0] is node.args[1]:
        return _FALSE
    if node.op in _MONOTONE and operands[0] and operands[1]:
        corners = [float(_MONOTONE[node.op](x, y)) for x in operands[0] for y in operands[1]]
        return Bounds(min(corners), max(corners))
    return _TRUTH if node.op in _COMPARISONS else None
