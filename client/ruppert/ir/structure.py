"""What a graph's form says about the function that it computes."""

import math
from collections.abc import Callable, Container, Iterable

from ruppert.ir.elementwise import Elementwise
from ruppert.ir.node import Node, Role, Smoothness, Source, find, is_a, walk
from ruppert.ir.structural import Check


def degree(root: Node, is_variable: Callable[[Node], bool]) -> float:
    """The degree of a polynomial in the variables, or infinity for any other function."""
    degrees: dict[Node, float] = {}
    for node in walk([root], stop=is_variable):
        if is_variable(node):
            degrees[node] = 1
            continue
        by_role: dict[Role, list[float]] = {role: [] for role in Role}
        for role, operand in zip(node.op.roles(node), node.args, strict=True):
            by_role[role].append(degrees[operand])
        if any(by_role[Role.NONLINEAR]):
            degrees[node] = math.inf
        else:
            degrees[node] = max([sum(by_role[Role.FACTOR]), *by_role[Role.LINEAR]])
    return degrees[root]


def is_affine(roots: Iterable[Node], variables: Container[Node]) -> bool:
    return all(degree(root, variables.__contains__) <= 1 for root in roots)


def _outside_checks(root: Node) -> list[Node]:
    conditions = {check.args[1] for check in find([root], Check)}
    return [node for node in walk([root], stop=conditions.__contains__) if node not in conditions]


def jumps(root: Node) -> list[Node]:
    """The operations at which the function may jump as its variables move."""
    return [
        node
        for node in _outside_checks(root)
        if node.op.smoothness is Smoothness.JUMP and node.reads(Source.VARIABLE)
    ]


def boundary(node: Node) -> Node | None:
    """The value that changes sign at the node's kink or jump. None if it has many."""
    if is_a(node, Elementwise) and node.op.boundary:
        return node.op.boundary(*node.args)
    return None


def switches(root: Node) -> list[Node]:
    """Values whose change marks where the function jumps or has a kink in the noise."""
    found = []
    for node in _outside_checks(root):
        if not node.reads(Source.DRAW):
            continue
        if node.op.smoothness is Smoothness.JUMP:
            found.append(node)
        elif (side := boundary(node)) is not None:
            found.append(side < 0)
    return found
