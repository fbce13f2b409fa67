"""The law of one step's samples, as weighted points over draws and Markov states."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import Node
from ruppert_workers.theory.laws import DISCRETE


@dataclass(frozen=True)
class Population:
    values: dict[Node, Array]
    weights: Array

    @classmethod
    def certain(cls, values: dict[Node, Array] | None = None) -> "Population":
        return cls(values or {}, np.ones(1))

    def __len__(self) -> int:
        return len(self.weights)

    def times(self, other: "Population") -> "Population":
        """The two as independent, with this one's points varying more slowly."""
        mine, theirs = np.divmod(np.arange(len(self) * len(other)), len(other))
        return self._joined(
            mine, {n: v[theirs] for n, v in other.values.items()}, other.weights[theirs]
        )

    def branched(self, draw: Node, constants: Evaluator) -> "Population":
        """Each point split by the outcomes of a scalar discrete draw."""
        p = constants.given(self.values)(draw.args[0])
        p = np.stack([1 - p, p], axis=-1) if draw.attr.law == "bernoulli" else p
        p = np.broadcast_to(p, (len(self), p.shape[-1]))
        mine, outcome = np.nonzero(p)
        return self._joined(mine, {draw: outcome.astype(float)}, p[mine, outcome])

    def _joined(
        self, mine: NDArray[np.intp], more: dict[Node, Array], weights: Array
    ) -> "Population":
        values = {node: value[mine] for node, value in self.values.items()}
        return Population(values | more, self.weights[mine] * weights)


def outcomes(draw: Node) -> int:
    return 2 if draw.attr.law == "bernoulli" else draw.args[0].shape[-1]


def is_enumerable(draw: Node) -> bool:
    return draw.attr.law in DISCRETE and not draw.shape
