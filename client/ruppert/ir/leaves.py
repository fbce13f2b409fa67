"""The primitives that have no operands: numbers, inputs, time, state and variables."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ruppert.aliases import Shape
from ruppert.ir import notation
from ruppert.ir.node import (
    CHEAP,
    Dialect,
    GraphError,
    Lifetime,
    Node,
    Operand,
    Primitive,
    Role,
    Smoothness,
    Source,
    TextOf,
    make,
)
from ruppert.ir.notation import Text

if TYPE_CHECKING:
    from ruppert.ir.evaluate import Evaluator

_LONGEST_ARRAY_TEXT = 60


class Leaf(Primitive):
    """Unless it says otherwise, its value is given to whoever evaluates the graph."""

    smoothness = Smoothness.SMOOTH
    shape: Shape

    @abstractmethod
    def label(self) -> str:
        """What a printed recursion calls it."""

    def result_shape(self, *operands: Node) -> Shape:
        if operands:
            raise GraphError(f"{self.kind} takes no operands.")
        return self.shape

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        raise LookupError(f"no value was given for {self}")

    def pull(self, node: Node, k: int, adjoint: object) -> NoReturn:
        raise IndexError("a leaf has no operands")

    def batch(self, node: Node, stacks: object) -> NoReturn:
        raise IndexError("a leaf has no operands")

    def roles(self, node: Node) -> tuple[Role, ...]:
        return ()

    def nanoseconds(self, node: Node) -> float:
        return CHEAP * node.size

    def format(self, node: Node, text_of: TextOf) -> Text:
        return Text(self.label())


@dataclass(frozen=True)
class Number(Leaf):
    value: float
    kind, dialects, shape = "number", Dialect.BEFORE_TABLES, ()

    def literal(self, node: Node) -> float:
        return self.value

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        return [self.value]

    def label(self) -> str:
        return f"{self.value:.15g}"

    def format(self, node: Node, text_of: TextOf) -> Text:
        return Text(self.label(), notation.ATOM if self.value >= 0 else notation.UNARY)


@dataclass(frozen=True)
class Numbers(Leaf):
    """An array that is written out, as nested tuples."""

    value: tuple[Any, ...]
    shape: Shape
    kind, dialects = "numbers", Dialect.BEFORE_TABLES

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        return np.array([self.value])

    def label(self) -> str:
        text = str(self.value).replace("(", "[").replace(")", "]")
        return text if len(text) < _LONGEST_ARRAY_TEXT else f"<array {self.shape}>"


@dataclass(frozen=True)
class Range(Leaf):
    start: int
    step: int
    shape: Shape
    kind, dialects = "range", Dialect.BEFORE_TABLES

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        return self.start + self.step * np.arange(node.size)[None]

    def label(self) -> str:
        ends = f"{self.start}:{self.start + self.step * self.shape[0]}"
        return ends if self.step == 1 else f"{ends}:{self.step}"

    def format(self, node: Node, text_of: TextOf) -> Text:
        return Text(self.label(), notation.SLICE)


class Input(Leaf):
    """A value that is settled before the run. Unless it says otherwise, for each instance."""

    dialects = Dialect.BEFORE_TABLES

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.INPUT, Lifetime.INSTANCE

    def label(self) -> str:
        return self.kind


@dataclass(frozen=True)
class Parameter(Input):
    """One of the spec's. It is a leaf, so that one compiled kernel serves all its values."""

    name: str
    shape: Shape
    is_swept: bool
    kind = "parameter"

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.INPUT, Lifetime.INSTANCE if self.is_swept else Lifetime.STUDY

    def label(self) -> str:
        return self.name


@dataclass(frozen=True)
class Optimum(Input):
    shape: Shape
    kind = "optimum"


@dataclass(frozen=True)
class Hessian(Input):
    """H, the Jacobian of the mean gradient at the optimum."""

    shape: Shape
    kind = "hessian"


@dataclass(frozen=True)
class CriticalValue(Input):
    """The level's quantile of a Wald statistic in so many coordinates."""

    statistic: str
    coordinates: int
    kind, shape = "critical_value", ()


@dataclass(frozen=True)
class LimitCovariance(Input):
    method: str
    needed_by: str
    """The field of the spec to blame if the method has no limit."""
    shape: Shape
    kind = "limit_covariance"


@dataclass(frozen=True)
class Auxiliary(Input):
    """A constant that a piece of theory brings in for its own use."""

    purpose: tuple[object, ...]
    shape: Shape
    kind, dialects = "auxiliary", Dialect.NONE


@dataclass(frozen=True)
class Constant(Leaf):
    """One of a batch's tables of numbers."""

    table: int
    varies: bool
    """Whether the table has a row for each of the batch's points, or else one for all."""
    shape: Shape
    kind, dialects = "constant", Dialect.OUTLINE | Dialect.KERNEL

    def origin(self) -> tuple[None, Lifetime]:
        return None, Lifetime.INSTANCE if self.varies else Lifetime.STUDY

    def label(self) -> str:
        return f"constant_{self.table}"


@dataclass(frozen=True)
class Horizon(Leaf):
    """T. A method that reads it is a run of its own for each horizon."""

    kind, dialects, shape = "horizon", Dialect.BEFORE_TABLES, ()

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.HORIZON, Lifetime.STUDY

    def label(self) -> str:
        return "T"


@dataclass(frozen=True)
class Time(Leaf):
    kind, dialects, shape = "time", Dialect.ALL, ()

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.TIME, Lifetime.STEP

    def label(self) -> str:
        return "t"


@dataclass(frozen=True)
class Scheduled(Leaf):
    """A function of t alone, which a kernel works out once for all replications."""

    slot: int
    kind, dialects, shape = "scheduled", Dialect.KERNEL, ()

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.TIME, Lifetime.STEP

    def label(self) -> str:
        return f"schedule_{self.slot}"


@dataclass(frozen=True)
class State(Leaf):
    """A value that a replication carries from step to step.

    Its identity is the whole path, such as ("method", "a", "state", "v") or
    ("method", "a", "sum", "1"). A user's name fills one place in it, so no name can collide.
    """

    path: tuple[str, ...]
    shape: Shape
    kind, dialects = "state", Dialect.ALL

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.STATE, Lifetime.STEP

    def nanoseconds(self, node: Node) -> float:
        return 0.03 * node.size

    def label(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class Counter(Leaf):
    """The number of passes that a loop has finished. It has a value only inside that loop."""

    path: tuple[str, ...]
    kind, dialects, shape = "counter", Dialect.ALL, ()

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.COUNTER, Lifetime.STEP

    def label(self) -> str:
        return self.path[-1]


@dataclass(frozen=True)
class Variable(Leaf):
    """An argument of a function, such as theta in the loss. No finished program has one."""

    name: str
    shape: Shape
    kind, dialects = "variable", Dialect.NONE

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.VARIABLE, Lifetime.STEP

    def label(self) -> str:
        return self.name


@dataclass(frozen=True)
class Supplied(Leaf):
    """This step's sample from one of the user's arrays."""

    file: str
    shape: Shape
    kind, dialects = "supplied", Dialect.ALL

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.SUPPLIED, Lifetime.STEP

    def nanoseconds(self, node: Node) -> float:
        return 1.5 * node.size

    def label(self) -> str:
        return "supplied()"


TIME, HORIZON = make(Time()), make(Horizon())


def number(value: float) -> Node:
    return make(Number(value + 0.0))  # Adding zero turns an integer, and -0, into a plain float.


def as_node(value: Operand) -> Node:
    return value if isinstance(value, Node) else number(value)


def variable(name: str, shape: Shape = ()) -> Node:
    return make(Variable(name, shape))


def swept(name: str) -> Node:
    return make(Parameter(name, (), is_swept=True))
