"""Randomness in a graph: a draw from a law, and the noise that a kernel makes it from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

from numpy.typing import ArrayLike

from ruppert.aliases import Array, Shape
from ruppert.ir import notation
from ruppert.ir.leaves import Leaf
from ruppert.ir.node import (
    Dialect,
    GraphError,
    Lifetime,
    Node,
    Primitive,
    Role,
    Smoothness,
    Source,
    TextOf,
    make,
)
from ruppert.ir.notation import Text
from ruppert.ir.structural import require

Variate: TypeAlias = Literal["normal", "uniform"]

LAWS: dict[str, "Law"] = {}
"""Every law in `distributions.py`, by name."""


class Call(NamedTuple):
    """One call of a distribution in a spec. It has a random stream of its own."""

    owner: str
    position: int
    """Among its owner's calls, from 0."""
    lifetime: Lifetime
    """A start is drawn for each replication, and a sample for each step."""


class Support(NamedTuple):
    low: float
    high: float
    is_whole: bool = False


class Law(ABC):
    """A standard law. Its one parameter, if it has one, is the operand of its draws."""

    name: str
    parameter_axes: int | None
    """How many axes the parameter of one value has. None if there is no parameter."""

    def __init__(self) -> None:
        LAWS[self.name] = self

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def sample(self, draw: Node["Draw"]) -> Node:
        """A formula in the draw's `noise`, with no rejection and no branch. It decides bits."""

    @abstractmethod
    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        """A monotone map that takes a standard normal `score` to this law."""

    @abstractmethod
    def support(self, draw: Node["Draw"]) -> Support: ...

    @abstractmethod
    def tail_index(self, parameter: float) -> float:
        """Moments of this order and above are infinite."""


class ContinuousLaw(Law):
    @abstractmethod
    def moment(self, order: int, parameter: float) -> float:
        """E[X^order], for an order below the tail index."""


class FiniteLaw(Law):
    """On 0, 1, and so on."""

    @abstractmethod
    def probabilities(self, parameter: Array) -> Array:
        """Of each outcome, along the last axis. Its moments are sums over these."""


@dataclass(frozen=True)
class Draw(Primitive):
    law: Law
    call: Call
    shape: Shape
    kind, dialects = "draw", Dialect.BEFORE_EXPANSION
    smoothness = Smoothness.SMOOTH  # So that a derivative reaches `pull`, and is refused there.

    def noise(self, variate: Variate = "uniform", shape: Shape | None = None) -> Node:
        """From the call's stream. A sampler takes one array of it, in any shape."""
        return make(Noise(variate, self.call, self.shape if shape is None else shape))

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.DRAW, self.call.lifetime

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == (self.law.parameter_axes is not None), self, operands)
        return self.shape

    def evaluate(self, node: Node, values: object) -> NoReturn:
        raise LookupError(f"no value was given for {self}")

    def pull(self, node: Node, k: int, adjoint: object) -> NoReturn:
        raise GraphError("`draw` has no derivative. Keep theta out of it.")

    def batch(self, node: Node, stacks: object) -> NoReturn:
        raise GraphError("a distribution cannot take a different parameter for each copy.")

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.NONLINEAR,) * len(node.args)

    def nanoseconds(self, node: Node) -> float:
        return Noise.COST * node.size

    def format(self, node: Node, text_of: TextOf) -> Text:
        return notation.call(self.law.name, map(text_of, node.args))

    def attributes(self) -> list[Any]:
        return [self.law.name, *self.call, self.shape]

    @classmethod
    def restore(cls, *attributes: Any) -> "Draw":
        law, owner, position, lifetime, shape = attributes
        return cls(LAWS[law], Call(owner, position, Lifetime(lifetime)), shape)


@dataclass(frozen=True)
class Noise(Leaf):
    """Standard normals or uniforms, from one call's stream."""

    variate: Variate
    call: Call
    shape: Shape
    kind, dialects = "noise", Dialect.AFTER_EXPANSION
    COST = 0.4

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.NOISE, self.call.lifetime

    def nanoseconds(self, node: Node) -> float:
        return self.COST * node.size

    def label(self) -> str:
        return f"{self.variate}()"

    def attributes(self) -> list[Any]:
        return [self.variate, *self.call, self.shape]

    @classmethod
    def restore(cls, *attributes: Any) -> "Noise":
        variate, owner, position, lifetime, shape = attributes
        return cls(variate, Call(owner, position, Lifetime(lifetime)), shape)
