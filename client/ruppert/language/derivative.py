"""Reverse-mode differentiation of graphs, into forms that stay finite where the loss overflows."""

from collections.abc import Callable

from ruppert.language import arrays
from ruppert.language.arrays import equal, where
from ruppert.language.graph import (
    GraphError,
    Node,
    apply,
    broadcast,
    make,
    number,
    rewrite,
    view,
    walk,
)
from ruppert.language.structure import JUMPS

# Each takes the operand and the result, and gives the derivative.
_SLOPES: dict[str, Callable[[Node, Node], Node]] = {
    "exp": lambda x, y: y,
    "sqrt": lambda x, y: 0.5 / y,
    "abs": lambda x, y: apply("sign", x),
    "sin": lambda x, y: apply("cos", x),
    "cos": lambda x, y: -apply("sin", x),
    "tanh": lambda x, y: 1 - y * y,
    "cosh": lambda x, y: apply("sinh", x),
    "sinh": lambda x, y: apply("cosh", x),
    "sigmoid": lambda x, y: y * apply("sigmoid", -x),
    "softplus": lambda x, y: apply("sigmoid", x),
    "log_cosh": lambda x, y: apply("tanh", x),
}


def gradient(scalar: Node, variable: Node) -> Node:
    """The derivative of a scalar with respect to a `variable` leaf, in that leaf's shape."""
    scalar = rewrite([scalar], _stabilise)[scalar]
    adjoints = {scalar: number(1)}
    for node in reversed(list(walk([scalar], stop=lambda node: node.op in JUMPS))):
        if node not in adjoints or node.op in JUMPS:
            continue
        for k, arg in enumerate(node.args):
            if "variable" in arg.sources and (part := _pull(node, k, adjoints[node])) is not None:
                part = part if arg.shape else arrays.reduce("sum", part)
                adjoints[arg] = part + adjoints[arg] if arg in adjoints else part
    result = adjoints.get(variable, arrays.full(variable.shape, 0))
    return rewrite([result], _restore)[result]


def _stabilise(node: Node) -> Node:
    if "variable" not in node.sources:
        return node
    if node.op == "log1p" and node.args[0].op == "exp":
        return apply("softplus", *node.args[0].args)
    if node.op == "log" and (simpler := _logarithm(node.args[0])) is not None:
        return broadcast(simpler, node.shape)
    if node.op == "multiply" and node.args[0] is node.args[1] and node.args[0].op == "sqrt":
        return node.args[0].args[0]  # A squared norm has a derivative at zero.
    return node


def _logarithm(a: Node) -> Node | None:
    """The log of a value that is known to be positive, in a form whose derivative is bounded."""
    if a.literal is not None:
        return apply("log", a) if a.literal > 0 else None
    match a.op, a.args:
        case "exp", (x,):
            return x
        case "cosh", (x,):
            return apply("log_cosh", x)
        case "sigmoid", (x,):
            return -apply("softplus", -x)
        case "subtract", (one, p) if one.literal == 1 and p.op == "sigmoid":
            return -apply("softplus", *p.args)
        case "sum", (terms,) if terms.op == "exp":
            top = make("frozen", [arrays.reduce("max", terms.args[0], -1)], a.shape)
            shifted = apply("exp", terms.args[0] - arrays.along(top, 0, terms.shape))
            return top + apply("log", arrays.reduce("sum", shifted, -1))
        case (("add" | "multiply" | "divide"), (x, y)):
            if (u := _logarithm(x)) is None or (v := _logarithm(y)) is None:
                return None
            if a.op == "add":
                u, v = (v, u) if y.literal else (u, v)
                u = number(0) if 1 in (x.literal, y.literal) else u
                return u + apply("softplus", v - u)
            return u + v if a.op == "multiply" else u - v
    return None


def _restore(node: Node) -> Node:
    if node.op == "log_cosh":
        size = apply("abs", *node.args)
        return size + apply("softplus", -2 * size) - apply("log", 2)
    return node.args[0] if node.op == "frozen" else node


def _pull(node: Node, k: int, adjoint: Node) -> Node | None:
    """What the node's adjoint contributes to that of its operand k."""
    x, other = node.args[k], node.args[k - 1]
    if node.op in _SLOPES:
        return adjoint * _SLOPES[node.op](x, node)
    match node.op, k:
        case ("add" | "sample", _) | ("subtract" | "check", 0):
            return adjoint
        case ("subtract", 1) | ("negative", _):
            return -adjoint
        case "multiply", _ if x is other:
            return 2 * adjoint * x if k else None
        case "multiply", _:
            return adjoint * other
        case "divide", _:
            return -adjoint * node / x if k else adjoint / other
        case "log", _:
            return adjoint / x
        case "log1p", _:
            return adjoint / (1 + x)
        case "power", 0:
            return adjoint * other * apply("power", x, other - 1)
        case "power", 1:
            return adjoint * node * apply("log", other)
        case (("minimum" | "maximum"), _):
            # A tie shares the slope, which makes maximum(x, -x) agree with abs(x).
            ahead = x - other if node.op == "maximum" else other - x
            return adjoint * (0.5 + 0.5 * apply("sign", ahead))
        case "where", 1:
            return where(node.args[0], adjoint, 0)
        case "where", 2:
            return where(node.args[0], 0, adjoint)
        case "sum", _:
            return arrays.along(adjoint, 0, x.shape)
        case "max", _:
            best = arrays.along(arrays.reduce("argmax", x, -1), 0, x.shape)
            chosen = equal(arrays.arange(x.shape[-1]), best)
            return where(chosen, arrays.along(adjoint, 0, x.shape), 0)
        case "view", _:
            return _pull_view(node, adjoint)
        case "take", 0:
            return _pull_take(x.shape[0], node.args[1], adjoint)
        case "solve", _:
            right = arrays.solve(arrays.transpose(node.args[0]), adjoint)
            return right if k else -arrays.matmul(right, arrays.transpose(node))
        case "where" | "take" | "check" | "frozen", _:
            return None
    raise GraphError(f"`{node.op}` has no derivative. Keep theta out of it.")


def _pull_view(node: Node, adjoint: Node) -> Node:
    for axis in reversed(range(node.ndim)):
        if axis not in node.attr:
            adjoint = arrays.reduce("sum", adjoint, axis)
    kept = [axis for axis in range(node.ndim) if axis in node.attr]
    return view(adjoint, node.args[0].shape, map(node.attr.index, kept))


def _pull_take(length: int, position: Node, adjoint: Node) -> Node:
    if position.op == "range" or not position.shape:
        return where(*arrays.spread(adjoint, position, 0, length), 0)
    laid = arrays.insert_axis(adjoint, position.ndim, length)
    every = arrays.along(arrays.arange(length), position.ndim, laid.shape)
    total = where(equal(every, arrays.along(position, 0, laid.shape)), laid, 0)
    for _ in position.shape:
        total = arrays.reduce("sum", total, 0)
    return total
