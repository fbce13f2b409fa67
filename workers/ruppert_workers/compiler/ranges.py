"""Drop the checks on indices that cannot fail, as when a categorical draw picks a row."""

import functools
import itertools
import operator

from ruppert.language.graph import Node, broadcast, rewrite
from ruppert.lowering.recursion import Recursion

Range = tuple[float, float]
"""The least and the greatest of a value that is always a whole number."""

_ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_ORDER = {"less": operator.lt, "less_equal": operator.le}


def without_idle_checks(recursion: Recursion) -> Recursion:
    """Each state's range is guessed from its start and one step, and kept if steps keep it."""
    assumed: dict[Node, Range] = {}
    for attempt in itertools.count():
        known = dict(assumed)
        images = rewrite(recursion.roots, functools.partial(_simplified, known=known))
        found = {}
        for update in recursion.updates:
            ends = [update.start, update.next] if attempt else [update.start]
            if own := _union(*(known.get(images[end]) for end in ends)):
                found[update.state] = own
        if attempt >= 2 and assumed.items() <= found.items():
            break
        assumed = found if attempt < 2 else dict(found.items() & assumed.items())
    return recursion.mapped(images)


def _union(*ranges: Range | None) -> Range | None:
    ends = [end for own in ranges if own for end in own]
    return (min(ends), max(ends)) if all(ranges) else None


def _simplified(node: Node, known: dict[Node, Range]) -> Node:
    ranges = [known.get(arg) for arg in node.args]
    if (node.op == "floor" and ranges[0]) or (node.op == "check" and ranges[1] == (0, 0)):
        return node.args[0]
    if node.op == "where" and ranges[0] == (0, 0):
        node = broadcast(node.args[2], node.shape)
        ranges = [known.get(arg) for arg in node.args]
    if (own := _range(node, ranges)) and max(map(abs, own)) < 2**52:
        known[node] = own
    return node


def _range(node: Node, ranges: list[Range | None]) -> Range | None:
    match node.op, ranges:
        case "number", _ if node.attr % 1 == 0:
            return node.attr, node.attr
        case "draw", _ if node.attr.law in ("bernoulli", "categorical"):
            return 0, 1 if node.attr.law == "bernoulli" else node.args[0].shape[-1] - 1
        case "argmax", _:
            return 0, node.args[0].shape[-1] - 1
        case ("sample" | "view" | "check", _):
            return ranges[0]
        case "where", _:
            return _union(*ranges[1:])
        case "less", _ if node.args[0] is node.args[1]:
            return 0, 0
        case op, [tuple(a), tuple(b)] if combine := (_ARITHMETIC | _ORDER).get(op):
            corners = [float(combine(x, y)) for x in a for y in b]
            return min(corners), max(corners)
    return (0, 1) if node.op in (*_ORDER, "equal", "not_equal") else None
