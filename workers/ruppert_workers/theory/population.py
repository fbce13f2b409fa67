"""The law of one step's samples, as weighted points over draws and Markov states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import Node, find
from ruppert.lowering.recursion import Update
from ruppert_workers.theory.laws import DISCRETE, Unavailable

_MOST_STATES = 2_000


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


def stationary(chains: Sequence[Update], constants: Evaluator) -> Population:
    """The stationary law of chains that move between finitely many states."""
    roots = [node for chain in chains for node in (chain.start, chain.next)]
    timed = any(root.sources & {"time", "supplied"} for root in roots)
    if timed or not all(map(is_enumerable, find(roots, "draw"))):
        raise Unavailable("the Markov samples do not form a finite, time-homogeneous chain")

    def moves(origin: Population, targets: list[Node]) -> list[tuple[tuple[float, ...], float]]:
        for draw in find(targets, "draw"):
            origin = origin.branched(draw, constants)
        at = constants.given(origin.values)
        parts = [np.broadcast_to(at(t).reshape(-1, t.size), (len(origin), t.size)) for t in targets]
        return list(zip(map(tuple, np.hstack(parts).tolist()), origin.weights, strict=True))

    def unpacked(states: Sequence[tuple[float, ...]]) -> dict[Node, Array]:
        parts = np.split(np.array(states), np.cumsum([c.state.size for c in chains]), axis=1)
        return {c.state: p.reshape(-1, *c.state.shape) for c, p in zip(chains, parts, strict=False)}

    states = list(dict(moves(Population.certain(), [chain.start for chain in chains])))
    numbers = {state: k for k, state in enumerate(states)}
    transitions = []
    for k, state in enumerate(states):  # The list grows as states are found.
        for target, p in moves(Population.certain(unpacked([state])), [c.next for c in chains]):
            if numbers.setdefault(target, len(states)) == len(states):
                states.append(target)
            transitions.append((k, numbers[target], p))
        if len(states) > _MOST_STATES:
            raise Unavailable(f"the Markov samples have over {_MOST_STATES:,} states")
    balance = np.vstack([-np.eye(len(states)), np.ones(len(states))])
    for source, target_number, p in transitions:
        balance[target_number, source] += p
    weights, _, rank, _ = np.linalg.lstsq(balance, np.eye(1, len(balance), len(states))[0], 1e-12)
    if rank < len(states):
        raise Unavailable("the Markov chain has more than one stationary law")
    return Population(unpacked(states), weights)
