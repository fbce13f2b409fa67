"""Typed expression graphs: the one representation that the compiler and the theory both read.

Every value is float64; integers are whole floats and truth is 0 or 1. Equal nodes are one
object, so common subexpressions are shared and `is` compares structure.

Leaves: `number`, `array`, `range`, `parameter`, `horizon` (T), `time` (t), `state`, `variable`,
`supplied` and `draw`. Elementwise operations take scalars or operands of their own shape. The
rest are `view`, `take`, `solve`, and `sum`, `max` and `argmax` over the last axis.
"""

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ruppert import limits

Shape: TypeAlias = tuple[int, ...]
Operand: TypeAlias = "Node | float"

REDUCTIONS = frozenset({"sum", "max", "argmax"})
RANDOM = frozenset({"draw", "noise", "supplied"})
_VARYING = RANDOM | {"time", "scheduled", "state", "variable"}
_SOURCES = _VARYING | {"parameter", "horizon", "sample"}


class GraphError(Exception):
    """An operation makes no sense for its operands. The caller knows the place in the spec."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: str
    args: tuple["Node", ...]
    shape: Shape
    attr: Any
    sources: frozenset[str]
    """The kinds of leaf that the value depends on."""
    depth: int

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return not self.sources & _VARYING

    @property
    def literal(self) -> float | None:
        """The number that fills this value, if it was written as one."""
        inner = self.args[0] if self.op == "view" else self
        return inner.attr if inner.op == "number" else None

    def __repr__(self) -> str:
        return f"<{self.op} {self.attr} {self.shape}>"

    def __add__(self, other: Operand) -> "Node":
        return apply("add", self, other)

    def __radd__(self, other: float) -> "Node":
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> "Node":
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> "Node":
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> "Node":
        return apply("multiply", self, other)

    def __rmul__(self, other: float) -> "Node":
        return apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> "Node":
        return apply("divide", self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return apply("divide", other, self)

    def __neg__(self) -> "Node":
        return apply("negative", self)

    def __abs__(self) -> "Node":
        return apply("abs", self)

    def __lt__(self, other: Operand) -> "Node":
        return apply("less", self, other)

    def __le__(self, other: Operand) -> "Node":
        return apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> "Node":
        return apply("less", other, self)

    def __ge__(self, other: Operand) -> "Node":
        return apply("less_equal", other, self)


_interned: weakref.WeakValueDictionary[object, Node] = weakref.WeakValueDictionary()
_interning = threading.Lock()


def make(op: str, args: Iterable[Node] = (), shape: Shape = (), attr: Any = None) -> Node:
    args = tuple(args)
    key = (op, args, shape, attr)
    with _interning:
        if (node := _interned.get(key)) is None:
            sources = (_SOURCES & {op}).union(*(arg.sources for arg in args))
            depth = 1 + max((arg.depth for arg in args), default=0)
            node = _interned[key] = Node(op, args, shape, attr, sources, depth)
    if node.depth > limits.GRAPH_DEPTH:
        raise GraphError(
            f"needs over {limits.GRAPH_DEPTH} operations in a row, which is the limit. "
            "Use vectors and sum() for long sums."
        )
    return node


def number(value: float) -> Node:
    return make("number", attr=value + 0.0)


def parameter(name: object, shape: Shape = ()) -> Node:
    return make("parameter", shape=shape, attr=name)


TIME, HORIZON = make("time"), make("horizon")


def as_node(value: Operand) -> Node:
    return value if isinstance(value, Node) else number(value)


def view(a: Node, shape: Shape, axes: Iterable[int | None]) -> Node:
    """`a` seen in another shape: its axis k runs along axis `axes[k]`, or stays at 0 for None.

    Two axes that run along the same one give a diagonal.
    """
    axes = tuple(axes)
    if a.op == "view":
        a, axes = a.args[0], tuple(None if axis is None else axes[axis] for axis in a.attr)
    if shape == a.shape and axes == tuple(range(a.ndim)):
        return a
    if math.prod(shape) > 100 * limits.ARRAY_VALUES:
        raise GraphError(f"a value of shape {shape} is too large. Use smaller arrays.")
    return make("view", [a], shape, axes)


def broadcast(a: Node, shape: Shape) -> Node:
    if common_shape(a.shape, shape) != shape:
        raise GraphError(f"shape {a.shape} does not fit into shape {shape}.")
    axes = range(len(shape) - a.ndim, len(shape))
    return view(
        a, shape, (k if shape[k] == n else None for k, n in zip(axes, a.shape, strict=True))
    )


def common_shape(*shapes: Shape) -> Shape:
    common: Shape = ()
    for shape in shapes:
        ndim = max(len(common), len(shape))
        pairs = list(zip(*((1,) * (ndim - len(s)) + s for s in (common, shape)), strict=True))
        if any(m != n and 1 not in (m, n) for m, n in pairs):
            raise GraphError(
                f"shapes {common} and {shape} do not match. "
                "Their last lengths must be equal, or one of them 1."
            )
        common = tuple(map(max, pairs))
    return common


def apply(op: str, *operands: Operand, attr: Any = None) -> Node:
    """An elementwise operation, with NumPy's broadcasting."""
    args = [as_node(operand) for operand in operands]
    shape = common_shape(*(arg.shape for arg in args))
    if (simpler := _simplify(op, *args)) is not None:
        return broadcast(simpler, shape)
    return make(op, (broadcast(arg, shape) if arg.shape else arg for arg in args), shape, attr)


def _simplify(op: str, *args: Node) -> Node | None:
    """Only rewrites that leave every finite result as it is."""
    a, b = args[0], args[-1]
    match op, a.literal, b.literal:
        case "negative", float(x), _:
            return number(-x)
        case "negative", _, _ if a.op == "negative":
            return a.args[0]
        case "multiply", float(x), float(y) if math.isfinite(x * y) and {abs(x), abs(y)} & {0.5, 2}:
            return number(x * y)
        case ("add" | "subtract", _, 0) | ("multiply" | "divide", _, 1):
            return a
        case ("add", 0, _) | ("multiply", 1, _):
            return b
        case ("subtract", 0, _) | ("multiply", -1, _):
            return -b
        case "add", _, _ if b.op == "negative":
            return a - b.args[0]
        case "subtract", _, _ if b.op == "negative":
            return a + b.args[0]
    return None


def walk(roots: Iterable[Node], stop: Callable[[Node], bool] = lambda _: False) -> Iterator[Node]:
    """Each node once, operands first, without looking inside those where `stop` holds."""
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, opened = stack.pop()
        if opened:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if not stop(node):
                stack.extend((arg, False) for arg in reversed(node.args))


def find(roots: Iterable[Node], *ops: str) -> list[Node]:
    return [node for node in walk(roots) if node.op in ops]


def rewrite(
    roots: Iterable[Node],
    rule: Callable[[Node], Node] = lambda node: node,
    given: Mapping[Node, Node] | None = None,
) -> dict[Node, Node]:
    """Every node's image once `given` nodes are replaced and `rule` is applied from the leaves."""
    images = dict(given or {})
    for node in walk(roots, stop=images.__contains__):
        if node not in images:
            args = (images[arg] for arg in node.args)
            images[node] = rule(make(node.op, args, node.shape, node.attr))
    return images


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    return rewrite([root], given=replacements)[root]
