"""Markov samples that can be analysed: finite chains, and linear autoregressions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ruppert.language import arrays, structure
from ruppert.language.distributions import Draw
from ruppert.language.evaluate import Array, Evaluator, unflattened
from ruppert.language.graph import Node, find, make, parameter, substitute
from ruppert.lowering.recursion import Update
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.population import Population, is_enumerable
from ruppert_workers.theory.sampler import Estimate, Sampler

MODE = make("variable", attr="mode")
"""In a population, the number of the Markov state that a point comes from."""
_MOST_STATES = 2_000
NEITHER = "the Markov samples are neither a finite, time-homogeneous chain nor a linear one"


def upstream(chains: Sequence[Update], roots: Sequence[Node]) -> list[Update]:
    """The chains that the roots depend on."""
    needed: list[Update] = []
    while True:
        seen = set(find([*roots, *(chain.next for chain in needed)], "state"))
        if (found := [chain for chain in chains if chain.state in seen]) == needed:
            return needed
        needed = found


def numbered(values: dict[Node, Array], count: int) -> Population:
    """Origins that are each certain, for expectations that are conditional on them."""
    return Population(values | {MODE: np.arange(float(count))}, np.ones(count))


class FiniteChain:
    """The states that some chains can reach together. With no chain, there is one state."""

    def __init__(self, chains: Sequence[Update], constants: Evaluator) -> None:
        self.chains, self.constants = chains, constants
        self.leaves = [chain.state for chain in chains]
        roots = [node for chain in chains for node in (chain.start, chain.next)]
        timed = any(root.sources & {"time", "supplied"} for root in roots)
        if timed or not all(map(is_enumerable, find(roots, "draw"))):
            raise Unavailable(NEITHER)
        states = list(dict(self._moves({}, [chain.start for chain in chains])))
        self._numbers = {state: k for k, state in enumerate(states)}
        transitions = []
        for k, state in enumerate(states):  # The list grows as states are found.
            origin = unflattened(np.array([state]), self.leaves)
            for target, p in self._moves(origin, [chain.next for chain in chains]):
                if self._numbers.setdefault(target, len(states)) == len(states):
                    states.append(target)
                transitions.append((k, self._numbers[target], p))
            if len(states) > _MOST_STATES:
                raise Unavailable(f"the Markov samples have over {_MOST_STATES:,} states")
        self.count = count = len(states)
        self.origins = numbered(unflattened(np.array(states), self.leaves), count)
        self.transition = np.zeros((count, count))
        for source, target_number, p in transitions:
            self.transition[source, target_number] += p
        balance = np.vstack([self.transition.T - np.eye(count), np.ones(count)])
        self.weights, _, rank, _ = np.linalg.lstsq(balance, np.eye(count + 1)[-1], 1e-12)
        if rank < count:
            raise Unavailable("the Markov chain has more than one stationary law")
        self.stationary = Population(self.origins.values, self.weights)

    def _moves(
        self, values: dict[Node, Array], targets: list[Node]
    ) -> list[tuple[tuple[float, ...], float]]:
        if not targets:
            return [((), 1)]
        origin = Population.certain(values)
        for draw in find(targets, "draw"):
            origin = origin.branched(draw, self.constants)
        rows = self.constants.given(origin.values).flat(targets, len(origin))
        return list(zip(map(tuple, rows.tolist()), origin.weights, strict=True))

    def number(self, at: Evaluator, values: Sequence[Node], points: int) -> NDArray[np.intp]:
        """Which state these values are, at each point."""
        if not values:
            return np.zeros(points, dtype=np.intp)
        states, places = np.unique(at.flat(values, points), axis=0, return_inverse=True)
        return np.array([self._numbers[tuple(state)] for state in states.tolist()])[places.ravel()]

    def long_run_covariance(self, noise: Node, constants: Evaluator) -> Estimate:
        """With h from the Poisson equation, noise + h(next) - h(now) is uncorrelated in time."""
        means = _conditional_means([noise], constants, self.origins).value
        mixing = np.eye(self.count) - self.transition + self.weights
        h, moves = np.linalg.solve(mixing, means), [chain.next for chain in self.chains]

        def squares(points: Population) -> Array:
            at, count = constants.given(points.values), len(points)
            change = h[self.number(at, moves, count)] - h[points.values[MODE].astype(int)]
            return _squares(at.flat([noise], count) + change, points)

        return Sampler([noise, *moves], constants, self.stationary, power=2).expect(squares)


class LinearChain:
    """x' = c + Phi x + an innovation that does not depend on x."""

    def __init__(self, chains: Sequence[Update], constants: Evaluator) -> None:
        self.leaves, self.moves = [c.state for c in chains], [c.next for c in chains]

        def is_input(node: Node) -> bool:
            return node.op == "state" or (node.op == "draw" and "state" not in node.sources)

        if max(structure.degree(move, is_input) for move in self.moves) > 1:
            raise Unavailable(NEITHER)
        size = sum(leaf.size for leaf in self.leaves)
        offset, slope = self._affine(self.moves, constants, np.zeros(size), np.eye(size))
        if abs(np.linalg.eigvals(slope)).max() > 1 - 1e-9:
            raise Unavailable("the autoregression is not stationary")
        self.resolvent = np.linalg.inv(np.eye(size) - slope)
        self.mean = self.resolvent @ offset

        def squares(points: Population) -> Array:
            moved = constants.given(points.values).flat(self.moves, len(points))
            return _squares(moved - self.mean, points)

        centre = Population.certain(unflattened(self.mean[None], self.leaves))
        covariance = Sampler(self.moves, constants, centre, power=2).expect(squares).value
        for _ in range(40):  # Each pass doubles the terms of sum_k Phi^k Q Phi^k'.
            covariance, slope = covariance + slope @ covariance @ slope.T, slope @ slope
        values, vectors = np.linalg.eigh(covariance)
        self.factor = vectors * np.sqrt(np.maximum(values, 0))

    def _affine(
        self, roots: Sequence[Node], constants: Evaluator, centre: Array, probes: Array
    ) -> tuple[Array, Array]:
        """The roots' mean given the state `centre`, and its change at each probe from there."""
        states = np.vstack([centre, centre + probes])
        origins = numbered(unflattened(states, self.leaves), len(states))
        means = _conditional_means(roots, constants, origins).value
        return means[0], (means[1:] - means[0]).T

    def at_stationarity(self, root: Node, constants: Evaluator) -> Node:
        """The root, with a normal draw for the state. `constants` learns that draw's law."""
        is_normal = all(draw.attr.law == "normal" for draw in find(self.moves, "draw"))
        if not (is_normal or structure.is_affine_in_state([root], self.leaves)):
            raise Unavailable("the autoregression's stationary law is not normal, and not known")
        scores = make("draw", (), self.mean.shape, Draw("normal", "stationary law", 0, False))
        means = unflattened(self.mean[None], self.leaves)
        states = {}
        for leaf, factor in unflattened(self.factor.T, self.leaves).items():
            mean = parameter(("stationary mean", leaf.attr), leaf.shape)
            loading = parameter(("stationary factor", leaf.attr), leaf.shape + scores.shape)
            constants.values |= {mean: means[leaf], loading: np.moveaxis(factor, 0, -1)[None]}
            states[leaf] = mean + arrays.reduce("sum", loading * scores, -1)
        return substitute(root, states)

    def long_run_covariance(self, noise: Node, constants: Evaluator) -> Estimate:
        """As for a finite chain. The Poisson equation is solved if the noise's mean is linear."""
        size = len(self.mean)
        checks = np.random.default_rng(0).normal(size=(4, size)) @ self.factor.T
        _, changes = self._affine([noise], constants, self.mean, np.vstack([np.eye(size), checks]))
        slope, found = changes[:, :size], changes[:, size:]
        pull, roots = slope @ self.resolvent, [noise, *self.moves, *self.leaves]
        roots = [self.at_stationarity(root, constants) for root in roots]

        def squares(points: Population) -> Array:
            flat = constants.given(points.values).flat(roots, len(points))
            value, after, before = np.split(flat, [noise.size, noise.size + size], axis=1)
            return _squares(value + (after - before) @ pull.T, points)

        covariance = Sampler(roots, constants, power=2).expect(squares)
        if (1e-8 * np.sqrt(np.diag(covariance.value)) < abs(found - slope @ checks.T).T).any():
            raise Unavailable("the gradient's noise is not linear in the autoregression")
        return covariance


def law_of(chains: Sequence[Update], constants: Evaluator) -> FiniteChain | LinearChain:
    try:
        return FiniteChain(chains, constants)
    except Unavailable as reason:
        try:
            return LinearChain(chains, constants)
        except Unavailable as other:
            raise (reason if str(other) == NEITHER else other) from None


def _conditional_means(
    roots: Sequence[Node], constants: Evaluator, origins: Population
) -> Estimate:
    def sums(points: Population) -> Array:
        values = constants.given(points.values).flat(roots, len(points))
        total = np.zeros((len(origins), values.shape[1]))
        np.add.at(total, points.values[MODE].astype(int), points.weights[:, None] * values)
        return total

    return Sampler(roots, constants, origins).expect(sums)


def _squares(values: Array, points: Population) -> Array:
    return (values.T * points.weights) @ values
