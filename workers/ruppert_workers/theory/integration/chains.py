"""Markov samples that can be analysed: finite chains, and linear autoregressions."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert.ir import arrays, structure
from ruppert.ir.distributions import NORMAL
from ruppert.ir.draws import Call, Draw
from ruppert.ir.evaluate import Evaluator, Values, unflattened
from ruppert.ir.leaves import Auxiliary, State, variable
from ruppert.ir.node import Lifetime, Node, Source, find, is_a, make, substitute
from ruppert.ir.program import Update
from ruppert_workers.theory.integration.population import Population, is_enumerable
from ruppert_workers.theory.integration.sampler import Estimate, Sampler
from ruppert_workers.theory.unavailable import Unavailable

NEITHER = "the Markov samples are neither a finite, time-homogeneous chain nor a linear one"
_NOT_FINITE = "the Markov samples' law has a value that is not finite"
_ORIGIN = variable("number of the Markov state")
_MOST_STATES = 2_000

_ChainState: TypeAlias = tuple[float, ...]
"""The values of all chains, side by side."""


def upstream(chains: Sequence[Update], roots: Sequence[Node]) -> list[Update]:
    """The chains that the roots depend on."""
    needed: list[Update] = []
    while True:
        seen = set(find([*roots, *(chain.next for chain in needed)], State))
        found = [chain for chain in chains if chain.state in seen]
        if found == needed:
            return needed
        needed = found


def origin_numbers(points: Population) -> NDArray[np.intp]:
    """The number of the Markov state that each point comes from."""
    return points.values[_ORIGIN].astype(np.intp)


def _numbered(states: Array, leaves: Sequence[Node]) -> Population:
    """Origins that are each certain, for expectations that are conditional on them."""
    values = unflattened(states, leaves) | {_ORIGIN: np.arange(len(states), dtype=float)}
    return Population(values, np.ones(len(states)))


class FiniteChain:
    """The states that some chains can reach together. With no chain, there is one state."""

    def __init__(self, chains: Sequence[Update], constants: Evaluator) -> None:
        self.chains, self.constants = chains, constants
        self.leaves = [chain.state for chain in chains]
        self.starts = [chain.start for chain in chains]
        self.moves = [chain.next for chain in chains]
        roots = [*self.starts, *self.moves]
        is_timed = any(root.reads(Source.TIME, Source.SUPPLIED) for root in roots)
        if is_timed or not all(map(is_enumerable, find(roots, Draw))):
            raise Unavailable(NEITHER)
        self._numbers, self.transition = self._explore()
        self.count = len(self._numbers)
        self.origins = _numbered(np.array(list(self._numbers)), self.leaves)
        self.weights = _stationary_law(self.transition)
        self.stationary = Population(self.origins.values, self.weights)

    def _explore(self) -> tuple[dict[_ChainState, int], Array]:
        """A number for each state that can be reached, and the transition matrix."""
        states = list(dict.fromkeys(state for state, _ in self._outcomes({}, self.starts)))
        numbers = {state: k for k, state in enumerate(states)}
        transitions = []
        for source, state in enumerate(states):  # The list grows as states are found.
            origin = unflattened(np.array([state]), self.leaves)
            for target, chance in self._outcomes(origin, self.moves):
                if target not in numbers:
                    numbers[target] = len(states)
                    states.append(target)
                transitions.append((source, numbers[target], chance))
            if len(states) > _MOST_STATES:
                raise Unavailable(f"the Markov samples have over {_MOST_STATES:,} states")
        matrix = np.zeros((len(states), len(states)))
        for row, column, chance in transitions:
            matrix[row, column] += chance
        return numbers, matrix

    def _outcomes(self, given: Values, roots: list[Node]) -> list[tuple[_ChainState, float]]:
        """The roots' values for each outcome of their draws, with its probability."""
        if not roots:
            return [((), 1)]
        points = Population.certain(given)
        for draw in find(roots, Draw):
            points = points.branched(draw, self.constants)
        rows = self.constants.given(points.values).flat(roots, len(points))
        return list(zip(map(tuple, rows.tolist()), points.weights, strict=True))

    def number(self, at: Evaluator, values: Sequence[Node], points: int) -> NDArray[np.intp]:
        """Which state these values are, at each point."""
        if not values:
            return np.zeros(points, dtype=np.intp)
        states, places = np.unique(at.flat(values, points), axis=0, return_inverse=True)
        return np.array([self._numbers[tuple(state)] for state in states.tolist()])[places.ravel()]

    def long_run_covariance(self, noise: Node, constants: Evaluator) -> Estimate:
        """The sum of the noise's autocovariances over all lags. Its stationary mean must be zero.

        Let h solve the Poisson equation (I - P) h = E[noise | state]. Then
        noise + h(next) - h(now) is uncorrelated in time, and its covariance is that sum.
        """
        means = _conditional_means([noise], constants, self.origins)
        h = np.linalg.solve(np.eye(self.count) - self.transition + self.weights, means)

        def squares(points: Population) -> Array:
            at = constants.given(points.values)
            change = h[self.number(at, self.moves, len(points))] - h[origin_numbers(points)]
            return _squares(at.flat([noise], len(points)) + change, points)

        return Sampler([noise, *self.moves], constants, self.stationary, power=2).expect(squares)


def _stationary_law(transition: Array) -> Array:
    """The weights w with w P = w that sum to one."""
    if not np.isfinite(transition).all():
        raise Unavailable(_NOT_FINITE)
    count = len(transition)
    balance = np.vstack([transition.T - np.eye(count), np.ones(count)])
    weights, _, rank, _ = np.linalg.lstsq(balance, np.eye(count + 1)[-1], 1e-12)
    if rank < count:
        raise Unavailable("the Markov chain has more than one stationary law")
    return np.asarray(weights, dtype=float)


class _Response(NamedTuple):
    """Some values' mean given one state, and its change for each step away from that state."""

    mean: Array
    changes: Array
    """With axes (value, step)."""


class LinearChain:
    """x' = c + Phi x + an innovation that does not depend on x."""

    def __init__(self, chains: Sequence[Update], constants: Evaluator) -> None:
        self.leaves = [chain.state for chain in chains]
        self.moves = [chain.next for chain in chains]

        def is_input(node: Node) -> bool:
            return is_a(node, State) or (is_a(node, Draw) and not node.reads(Source.STATE))

        if max(structure.degree(move, is_input) for move in self.moves) > 1:
            raise Unavailable(NEITHER)
        size = sum(leaf.size for leaf in self.leaves)
        offset, slope = self._response(self.moves, constants, np.zeros(size), np.eye(size))
        if not np.isfinite(slope).all():
            raise Unavailable(_NOT_FINITE)
        if abs(np.linalg.eigvals(slope)).max() > 1 - 1e-9:
            raise Unavailable("the autoregression is not stationary")
        self.resolvent = np.linalg.inv(np.eye(size) - slope)
        self.mean = self.resolvent @ offset
        covariance = _stationary_covariance(slope, self._innovation_covariance(constants))
        variances, directions = np.linalg.eigh(covariance)
        self.factor = directions * np.sqrt(np.maximum(variances, 0))
        """L, where L L' is the stationary covariance."""

    def _innovation_covariance(self, constants: Evaluator) -> Array:
        def squares(points: Population) -> Array:
            moved = constants.given(points.values).flat(self.moves, len(points))
            return _squares(moved - self.mean, points)

        centre = Population.certain(unflattened(self.mean[None], self.leaves))
        return Sampler(self.moves, constants, centre, power=2).expect(squares).value

    def _response(
        self, roots: Sequence[Node], constants: Evaluator, state: Array, steps: Array
    ) -> _Response:
        origins = _numbered(np.vstack([state, state + steps]), self.leaves)
        means = _conditional_means(roots, constants, origins)
        return _Response(means[0], (means[1:] - means[0]).T)

    def at_stationarity(self, root: Node, constants: Evaluator) -> Node:
        """The root, with a normal draw for the state. `constants` learns that draw's law."""
        is_normal = all(draw.op.law is NORMAL for draw in find(self.moves, Draw))
        if not (is_normal or structure.is_affine([root], self.leaves)):
            raise Unavailable("the autoregression's stationary law is not normal, and not known")
        scores = make(Draw(NORMAL, Call("stationary law", 0, Lifetime.STEP), self.mean.shape))
        means = unflattened(self.mean[None], self.leaves)
        factors = unflattened(self.factor.T, self.leaves)
        states = {}
        for leaf in self.leaves:
            mean = make(Auxiliary(("stationary mean", leaf.op), leaf.shape))
            factor = make(Auxiliary(("stationary factor", leaf.op), leaf.shape + scores.shape))
            constants.values[mean] = means[leaf]
            constants.values[factor] = np.moveaxis(factors[leaf], 0, -1)[None]
            states[leaf] = mean + arrays.sum(factor * scores, -1)
        return substitute(root, states)

    def long_run_covariance(self, noise: Node, constants: Evaluator) -> Estimate:
        """As for a finite chain, if E[noise | x] = B (x - mean). Then h(x) = B (I - Phi)^-1 x.

        That the mean is linear is tested at four states from the stationary law.
        """
        size = len(self.mean)
        tests = np.random.default_rng(0).normal(size=(4, size)) @ self.factor.T
        steps = np.vstack([np.eye(size), tests])
        changes = self._response([noise], constants, self.mean, steps).changes
        slope, at_tests = changes[:, :size], changes[:, size:]
        h = slope @ self.resolvent
        roots = [self.at_stationarity(r, constants) for r in (noise, *self.moves, *self.leaves)]

        def squares(points: Population) -> Array:
            flat = constants.given(points.values).flat(roots, len(points))
            value, after, before = np.split(flat, [noise.size, noise.size + size], axis=1)
            return _squares(value + (after - before) @ h.T, points)

        covariance = Sampler(roots, constants, power=2).expect(squares)
        misfit = abs(at_tests - slope @ tests.T)
        if (misfit > 1e-8 * np.sqrt(np.diag(covariance.value))[:, None]).any():
            raise Unavailable("the gradient's noise is not linear in the autoregression")
        return covariance


def _stationary_covariance(slope: Array, innovation: Array) -> Array:
    """C = Phi C Phi' + Q, for a stable Phi.

    `solve_discrete_lyapunov` rounds otherwise, which would move a solved optimum's bits.
    """
    if not np.isfinite(innovation).all():
        raise Unavailable(_NOT_FINITE)
    covariance = innovation
    for _ in range(40):  # Each pass doubles the terms of sum_k Phi^k Q Phi^k'.
        covariance = covariance + slope @ covariance @ slope.T
        slope = slope @ slope
    return covariance


def law_of(chains: Sequence[Update], constants: Evaluator) -> FiniteChain | LinearChain:
    """If the chains are of neither kind, the more specific of the two reasons is given."""
    try:
        return FiniteChain(chains, constants)
    except Unavailable as not_finite:
        try:
            return LinearChain(chains, constants)
        except Unavailable as not_linear:
            raise (not_finite if str(not_linear) == NEITHER else not_linear) from None


def _conditional_means(roots: Sequence[Node], constants: Evaluator, origins: Population) -> Array:
    """With axes (origin, element)."""

    def sums(points: Population) -> Array:
        values = constants.given(points.values).flat(roots, len(points))
        total = np.zeros((len(origins), values.shape[1]))
        np.add.at(total, origin_numbers(points), points.weights[:, None] * values)
        return total

    return Sampler(roots, constants, origins).expect(sums).value


def _squares(values: Array, points: Population) -> Array:
    return (values.T * points.weights) @ values
