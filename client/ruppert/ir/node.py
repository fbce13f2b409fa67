"""Expression graphs. A node is a primitive applied to other nodes.

Every value is float64: integers are whole floats, and truth is 0 or 1. Equal nodes are one
object, so common subexpressions are shared and `is` compares structure.
"""

import dataclasses
import enum
import math
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeGuard, cast

from numpy.typing import ArrayLike
from typing_extensions import TypeVar

from ruppert import limits
from ruppert.aliases import Shape
from ruppert.ir.notation import Text

if TYPE_CHECKING:
    from ruppert.ir.adjoint import Adjoint
    from ruppert.ir.batching import Stacks
    from ruppert.ir.evaluate import Evaluator

Operand: TypeAlias = "Node | float"
TextOf: TypeAlias = Callable[["Node"], Text]

CHEAP = 0.02
"""Nanoseconds for one ordinary operation on one element, such as a sum or a load."""


class GraphError(Exception):
    """An operation makes no sense for its operands. The caller knows the place in the spec."""


class Lifetime(enum.IntEnum):
    """How long a value stays the same. A node lives as briefly as its briefest operand."""

    STUDY = 0
    INSTANCE = 1
    """One problem among the study's, such as a point of the sweep."""
    REPLICATION = 2
    STEP = 3


class Source(enum.IntEnum):
    """What a value may depend on, apart from numbers."""

    INPUT = enum.auto()
    HORIZON = enum.auto()
    TIME = enum.auto()
    STATE = enum.auto()
    COUNTER = enum.auto()
    VARIABLE = enum.auto()
    SAMPLE = enum.auto()
    DRAW = enum.auto()
    NOISE = enum.auto()
    SUPPLIED = enum.auto()


RANDOM = (Source.DRAW, Source.NOISE, Source.SUPPLIED)


class Dialect(enum.Flag):
    """The stages of a program's life. Each admits its own set of primitives."""

    WRITTEN = enum.auto()
    """As lowered from a spec: with parameters, named samples and draws."""
    OUTLINE = enum.auto()
    """For the finite-horizon theory: that, with each constant a table of numbers."""
    EXPANDED = enum.auto()
    """Between the compiler's passes: each draw is a formula in noise."""
    KERNEL = enum.auto()
    """For a back end: that, with each constant a table of numbers."""

    NONE = 0
    """For what exists only while a derivative is being taken."""
    ALL = WRITTEN | OUTLINE | EXPANDED | KERNEL
    BEFORE_TABLES = WRITTEN | EXPANDED
    BEFORE_EXPANSION = WRITTEN | OUTLINE
    AFTER_EXPANSION = EXPANDED | KERNEL


class Smoothness(enum.Enum):
    SMOOTH = enum.auto()
    KINK = enum.auto()
    JUMP = enum.auto()
    """Flat between its jumps, so its derivative is zero."""


class Role(enum.Enum):
    """How a result depends on one of its operands."""

    LINEAR = enum.auto()
    """Linearly, together with the other such operands, while the rest are held fixed."""
    FACTOR = enum.auto()
    """As one factor of a product."""
    NONLINEAR = enum.auto()
    UNUSED = enum.auto()
    """Not at all, wherever the result is finite."""


class Primitive(ABC):
    """An operation, with its attributes and all its rules. A back end adds one for its code."""

    kind: str
    """Its name in messages and in stored programs."""
    dialects: Dialect
    smoothness: Smoothness

    @abstractmethod
    def result_shape(self, *operands: "Node") -> Shape:
        """Raises `GraphError` if the operands do not fit."""

    @abstractmethod
    def evaluate(self, node: "Node", values: "Evaluator") -> ArrayLike:
        """With NumPy. Operands and result have one more axis in front, for many points."""

    @abstractmethod
    def pull(self, node: "Node", k: int, adjoint: "Adjoint") -> "Adjoint | None":
        """What the node's adjoint adds to that of operand k, or None for nothing."""

    @abstractmethod
    def batch(self, node: "Node", stacks: "Stacks") -> "Node":
        """The node for a stack of inputs, given that some of its operands are stacked."""

    @abstractmethod
    def roles(self, node: "Node") -> tuple[Role, ...]:
        """One for each operand."""

    @abstractmethod
    def nanoseconds(self, node: "Node") -> float:
        """A forecast for one replication, on a core with AVX-512."""

    @abstractmethod
    def format(self, node: "Node", text_of: TextOf) -> Text: ...

    def origin(self) -> tuple[Source | None, Lifetime]:
        """What the primitive brings to a value, beyond what its operands do."""
        return None, Lifetime.STUDY

    def literal(self, node: "Node") -> float | None:
        return None

    def skips_operands(self, node: "Node") -> bool:
        """Whether `evaluate` reads past its operands, which then need not be computed."""
        return False

    def attributes(self) -> list[Any]:
        """As plain data, from which `restore` makes an equal primitive."""
        return list(dataclasses.astuple(cast(Any, self)))

    @classmethod
    def restore(cls, *attributes: Any) -> "Primitive":
        return cls(*attributes)


P_co = TypeVar("P_co", bound=Primitive, default=Primitive, covariant=True)
P = TypeVar("P", bound=Primitive)


@dataclass(frozen=True, eq=False, repr=False)
class Node(Generic[P_co]):
    """Made only by `make`. `Node[State]` is a node whose `op` is known to be a `State`."""

    op: P_co
    args: tuple["Node", ...]
    shape: Shape
    sources: frozenset[Source]
    lifetime: Lifetime
    depth: int

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        """Whether it can be worked out before any replication runs."""
        return self.lifetime <= Lifetime.INSTANCE

    @property
    def literal(self) -> float | None:
        """The number that fills this value, if it was written as one."""
        return self.op.literal(self)

    def reads(self, *sources: Source) -> bool:
        """Whether it depends on any of these."""
        return not self.sources.isdisjoint(sources)

    def reads_only(self, *sources: Source) -> bool:
        return self.sources.issubset(sources)

    def __repr__(self) -> str:
        return f"<{self.op} {self.shape}>"

    def __add__(self, other: Operand) -> "Node":
        return elementwise.ADD(self, other)

    def __radd__(self, other: float) -> "Node":
        return elementwise.ADD(other, self)

    def __sub__(self, other: Operand) -> "Node":
        return elementwise.SUBTRACT(self, other)

    def __rsub__(self, other: float) -> "Node":
        return elementwise.SUBTRACT(other, self)

    def __mul__(self, other: Operand) -> "Node":
        return elementwise.MULTIPLY(self, other)

    def __rmul__(self, other: float) -> "Node":
        return elementwise.MULTIPLY(other, self)

    def __truediv__(self, other: Operand) -> "Node":
        return elementwise.DIVIDE(self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return elementwise.DIVIDE(other, self)

    def __neg__(self) -> "Node":
        return elementwise.NEGATIVE(self)

    def __abs__(self) -> "Node":
        return elementwise.ABS(self)

    def __lt__(self, other: Operand) -> "Node":
        return elementwise.LESS(self, other)

    def __le__(self, other: Operand) -> "Node":
        return elementwise.LESS_EQUAL(self, other)

    def __gt__(self, other: Operand) -> "Node":
        return elementwise.LESS(other, self)

    def __ge__(self, other: Operand) -> "Node":
        return elementwise.LESS_EQUAL(other, self)


_interned: weakref.WeakValueDictionary[object, Node[Any]] = weakref.WeakValueDictionary()
_interning = threading.Lock()


def make(op: P, *args: Node) -> Node[P]:
    """The one node for this primitive and these operands. Its shape comes from the shape rule."""
    with _interning:
        node = _interned.get((op, args))
        if node is None:
            node = _interned[op, args] = _new(op, args)
    return node


def _new(op: P, args: tuple[Node, ...]) -> Node[P]:
    depth = 1 + max((arg.depth for arg in args), default=0)
    if depth > limits.GRAPH_DEPTH:
        raise GraphError(
            f"needs over {limits.GRAPH_DEPTH} operations in a row, which is the limit. "
            "Use vectors and sum() for long sums."
        )
    source, lifetime = op.origin()
    sources = frozenset([source] if source else []).union(*(arg.sources for arg in args))
    lifetime = max([lifetime, *(arg.lifetime for arg in args)])
    return Node(op, args, op.result_shape(*args), sources, lifetime, depth)


def is_a(node: Node, kind: type[P]) -> TypeGuard[Node[P]]:
    return isinstance(node.op, kind)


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


def find(roots: Iterable[Node], kind: type[P]) -> list[Node[P]]:
    return [node for node in walk(roots) if is_a(node, kind)]


def rewrite(
    roots: Iterable[Node],
    rule: Callable[[Node], Node] = lambda node: node,
    given: Mapping[Node[Any], Node] | None = None,
) -> dict[Node, Node]:
    """Every node's image once `given` nodes are replaced and `rule` is applied from the leaves."""
    images = dict(given or {})
    for node in walk(roots, stop=images.__contains__):
        if node not in images:
            args = tuple(images[arg] for arg in node.args)
            images[node] = rule(node if args == node.args else make(node.op, *args))
    return images


def substitute(root: Node, replacements: Mapping[Node[Any], Node]) -> Node:
    return rewrite([root], given=replacements)[root]


from ruppert.ir import elementwise  # noqa: E402  Its table is written in the types above.
