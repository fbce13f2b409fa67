"""The law of one step's samples, as weighted points over draws and Markov states."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert.ir.draws import Draw, FiniteLaw
from ruppert.ir.evaluate import Evaluator, Values
from ruppert.ir.node import Node


@dataclass(frozen=True)
class Population:
    values: Values
    """Each has a first axis of points."""
    weights: Array

    @classmethod
    def certain(cls, values: Values | None = None) -> "Population":
        return cls(values or {}, np.ones(1))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, points: slice | NDArray[np.intp]) -> "Population":
        values = {node: value[points] for node, value in self.values.items()}
        return Population(values, self.weights[points])

    def times(self, other: "Population") -> "Population":
        """The two as independent, with this one's points varying more slowly."""
        mine, theirs = np.divmod(np.arange(len(self) * len(other)), len(other))
        return self[mine]._paired(other[theirs])

    def branched(self, draw: Node[Draw], constants: Evaluator) -> "Population":
        """Each point split by the possible outcomes of an enumerable draw."""
        law = draw.op.law
        assert isinstance(law, FiniteLaw)
        chances = law.probabilities(parameter_of(draw, constants.given(self.values)))
        chances = np.broadcast_to(chances, (len(self), chances.shape[-1]))
        point, outcome = np.nonzero(chances)
        outcomes = Population({draw: outcome.astype(float)}, chances[point, outcome])
        return self[point]._paired(outcomes)

    def _paired(self, other: "Population") -> "Population":
        return Population(self.values | other.values, self.weights * other.weights)


def is_enumerable(draw: Node[Draw]) -> bool:
    return isinstance(draw.op.law, FiniteLaw) and not draw.shape


def outcome_count(draw: Node[Draw]) -> int:
    """For an enumerable draw."""
    return int(draw.op.law.support(draw).high) + 1


def parameter_of(draw: Node[Draw], at: Evaluator) -> Array:
    """With axes for the points, the draw and the law's own. A law that has none is given zero."""
    own_axes = draw.op.law.parameter_axes
    if own_axes is None:
        return np.zeros((1,) * (1 + draw.ndim))
    (parameter,) = draw.args
    missing = draw.ndim + own_axes - parameter.ndim
    return np.expand_dims(at(parameter), tuple(range(1, 1 + missing)))


def drawn(draw: Node[Draw], constants: Evaluator, values: Values) -> Array:
    """A draw's values, where `values` still holds its normal scores."""
    parameter = parameter_of(draw, constants.given(values))
    return np.asarray(draw.op.law.at_score(values[draw], parameter), dtype=float)
