"""What a graph's form says about the function that it computes."""

import math
from collections.abc import Callable, Container, Iterable

from ruppert.language.graph import Node, walk

JUMPS = {"sign", "floor", "ceil", "less", "less_equal", "equal", "not_equal", "argmax"}
_KINKS = {"abs", "minimum", "maximum", "max"}
LINEAR = {"add", "subtract", "negative", "view", "sum", "sample"}


def degree(root: Node, is_variable: Callable[[Node], bool]) -> float:
    """The degree of a polynomial in the variables, or infinity for any other function."""
    degrees: dict[Node, float] = {}
    for node in walk([root], stop=is_variable):
        if is_variable(node):
            degrees[node] = 1
            continue
        of = [degrees[arg] for arg in node.args]
        if node.op in LINEAR or not any(of):
            degrees[node] = max(of, default=0)
        elif node.op == "multiply":
            degrees[node] = sum(of)
        elif node.op == "check" or (node.op in ("divide", "take") and not of[1]):
            degrees[node] = of[0]
        elif node.op in ("where", "solve") and not of[0]:
            degrees[node] = max(of)
        else:
            degrees[node] = math.inf
    return degrees[root]


def _outside_checks(root: Node) -> list[Node]:
    conditions = {node.args[1] for node in walk([root]) if node.op == "check"}
    return [node for node in walk([root], stop=conditions.__contains__) if node not in conditions]


def jumps(root: Node) -> list[Node]:
    """The operations at which the function may jump as its variables move."""
    return [n for n in _outside_checks(root) if n.op in JUMPS and "variable" in n.sources]


def is_affine_in_state(roots: Iterable[Node], states: Container[Node]) -> bool:
    return all(degree(root, states.__contains__) <= 1 for root in roots)


def switches(root: Node) -> list[Node]:
    """Values whose change marks where the function jumps or has a kink in the noise."""
    found = []
    for node in _outside_checks(root):
        if "draw" in node.sources and node.op in JUMPS:
            found.append(node)
        elif "draw" in node.sources and node.op in _KINKS - {"max"}:
            found.append(node.args[0] < (node.args[1] if node.op != "abs" else 0))
    return found
