"""Weighted points for one step's samples, suited to the functions that are to be integrated.

Polynomials in the noise and finite laws are exact. One or two other variables, or one direction
among many normals, get quadrature. The rest get quasi-Monte Carlo.
"""

import contextlib
import enum
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.ir import elementwise as ew
from ruppert.ir import structure
from ruppert.ir.distributions import NORMAL
from ruppert.ir.draws import ContinuousLaw, Draw
from ruppert.ir.evaluate import Evaluator, Values, unflattened
from ruppert.ir.node import GraphError, Node, Source, find, is_a, walk
from ruppert.ir.structural import View
from ruppert_workers.theory.integration import rules
from ruppert_workers.theory.integration.population import (
    Population,
    drawn,
    is_enumerable,
    outcome_count,
    parameter_of,
)
from ruppert_workers.theory.integration.ridges import find_ridge
from ruppert_workers.theory.integration.rules import Marginal, Rule
from ruppert_workers.theory.unavailable import Unavailable, abstaining_on

CHUNK_VALUES = 2**18
_MOST_OPERATIONS, _MOST_SCORES = 6e9, 2**25
_MOST_OUTCOMES = 2**22
_MOST_SOBOL_VARIABLES = 20_000
_HIGHEST_DEGREE = 8
_WIDEST_RIDGE = 200
_MOST_BREAKS = 500


class Integration(enum.Enum):
    """The values are those of `theory.json`."""

    EXACT = "exact"
    QUADRATURE = "quadrature"
    QUASI_RANDOM = "quasi-Monte Carlo"


class Estimate(NamedTuple):
    value: Array
    error: Array

    @classmethod
    def of_scrambles(cls, values: Array) -> "Estimate":
        """The mean along the first axis, and its standard error."""
        return cls(values.mean(0), values.std(0, ddof=1) / math.sqrt(len(values)))


class Sampler:
    """Scalar finite draws are enumerated, as far as memory allows. The rest are `sampled`."""

    def __init__(
        self,
        roots: Sequence[Node],
        constants: Evaluator,
        origin: Population | None = None,
        *,
        power: int = 1,
    ) -> None:
        """For products of up to `power` of the roots. `origin` gives the Markov state."""
        if any(root.reads(Source.SUPPLIED) for root in roots):
            raise Unavailable("supplied samples have no known law")
        if any(root.reads(Source.TIME) for root in roots):
            raise Unavailable("the gradient or its samples change with t")
        self.roots, self.constants = roots, constants
        self.origin = origin or Population.certain()
        for node in walk(roots, stop=lambda node: node.is_constant):
            if node.is_constant:
                constants(node)  # Once, and not again for each chunk of points.

        self.draws = find(roots, Draw)
        self.enumerated: set[Node] = set()
        self.branches = len(self.origin)
        for draw in filter(is_enumerable, self.draws):
            if self.branches * outcome_count(draw) <= _MOST_OUTCOMES:
                self.enumerated.add(draw)
                self.branches *= outcome_count(draw)
        self.sampled = [draw for draw in self.draws if draw not in self.enumerated]
        self.dimension = sum(draw.size for draw in self.sampled)

        # These two set the chunks, so the order of the sums, so the bits of a solved optimum.
        work = list(filter(_is_work, walk(roots)))
        self.operations = max(self.branches * sum(node.size for node in work), 1)
        self.widest = max((node.size for node in work if node.op not in ew.PRODUCTS), default=1)

        with abstaining_on(GraphError):  # A switch is a little deeper than its root.
            switches = [switch for root in roots for switch in structure.switches(root)]
        self.kind, self.rules = self._choose_rules(power, is_smooth=not switches)
        self.switches = switches if self.kind is Integration.QUADRATURE else []

    def _choose_rules(self, power: int, *, is_smooth: bool) -> tuple[Integration, list[Rule]]:
        """Quadrature has a fine rule and then a coarse one, whose gap is the error."""
        if all(map(_has_fixed_density, self.sampled)):
            is_sampled = self.sampled.__contains__
            degree = power * max(structure.degree(root, is_sampled) for root in self.roots)
            if degree <= _HIGHEST_DEGREE:
                return Integration.EXACT, [rules.exact(self._marginals(), int(degree), self.afford)]
            # Breaks are found for one branch only.
            can_find_breaks = self.branches == 1 and not self.enumerated
            if self.dimension == 1 and (is_smooth or can_find_breaks):
                return Integration.QUADRATURE, _panels(breaks=np.empty(0))
            if self.dimension == 2 and is_smooth and self.branches == 1:
                return Integration.QUADRATURE, [rules.product(r, r) for r in _short_panels()]
        if is_smooth and all(draw.op.law is NORMAL for draw in self.sampled):
            with contextlib.suppress(Unavailable):
                return Integration.QUADRATURE, self._along_ridge(power)
        return Integration.QUASI_RANDOM, self._scrambled()

    def _marginals(self) -> list[Marginal]:
        marginals = []
        for draw in self.sampled:
            law = draw.op.law
            assert isinstance(law, ContinuousLaw)
            parameters = np.broadcast_to(parameter_of(draw, self.constants)[0], draw.shape)
            marginals += [Marginal(law, float(parameter)) for parameter in parameters.flat]
        return marginals

    def _along_ridge(self, power: int) -> list[Rule]:
        """Panels along the ridge, times an exact rule across it."""
        ridge = None
        if self.dimension <= _WIDEST_RIDGE:
            ridge = find_ridge(self.roots, self.sampled, self.constants)
        if ridge is None or power * ridge.degree > _HIGHEST_DEGREE:
            raise Unavailable("the function bends in several directions")
        lines = _short_panels()
        points_along = sum(len(line.weights) for line in lines)
        across = rules.exact(
            [Marginal(NORMAL)] * (self.dimension - 1),
            int(power * ridge.degree),
            lambda points_across: self.afford(points_across * points_along),
        )
        products = (rules.product(line, across) for line in lines)
        return [Rule(rule.points @ ridge.basis, rule.weights) for rule in products]

    def _scrambled(self) -> list[Rule]:
        """From 2^6 to 2^13 points a scramble, for about 2e7 operations in all."""
        points = 2 ** int(np.clip(math.log2(2e7 / rules.SCRAMBLES / self.operations), 6, 13))
        is_possible = self.dimension <= _MOST_SOBOL_VARIABLES
        self.afford(rules.SCRAMBLES * points if is_possible else math.inf)
        return rules.scrambled(self.dimension, points)

    @property
    def points(self) -> int:
        return sum(len(rule.weights) for rule in self.rules)

    def afford(self, points: float) -> None:
        if points * self.operations > _MOST_OPERATIONS or points * self.dimension > _MOST_SCORES:
            raise Unavailable("the integrals over the samples are too large")

    def expect(
        self,
        weighted_sum: Callable[[Population], Array],
        given: Values | None = None,
        width: int = 1,
    ) -> Estimate:
        """Add up `weighted_sum`, which needs `width` times the roots' memory, over all points.

        `given` is one value for each variable, to find where the roots jump or have a kink.
        """
        chosen = _panels(self._breaks(given or {})) if self.switches else self.rules
        with np.errstate(all="ignore"):
            values = np.array(
                [sum(map(weighted_sum, self._populations(rule, width))) for rule in chosen]
            )
            if self.kind is Integration.QUASI_RANDOM:
                return Estimate.of_scrambles(values)
            return Estimate(values[0], abs(values[0] - values[-1]))

    def _populations(self, rule: Rule, width: int) -> Iterator[Population]:
        """The rule's points with all their branches, in parts that fit the cache."""
        points_at_once = max(1, CHUNK_VALUES * 8 // self.operations)
        branches_at_once = max(1, CHUNK_VALUES * 4 // (self.widest * width))
        whole = Population(unflattened(rule.points, self.sampled), rule.weights)
        for first in range(0, len(whole), points_at_once):
            population = self.origin.times(whole[first : first + points_at_once])
            for draw in self.draws:
                if draw in self.enumerated:
                    population = population.branched(draw, self.constants)
                elif self.kind is not Integration.EXACT:  # Its points are values, not scores.
                    population.values[draw] = drawn(draw, self.constants, population.values)
            for start in range(0, len(population), branches_at_once):
                yield population[start : start + branches_at_once]

    def _breaks(self, given: Values) -> Array:
        """The scores at which a root jumps or has a kink.

        A switch is a step function, so there is no root to solve for. Each pass keeps the
        intervals across which some switch changes, and cuts them into 32.
        """
        (draw,) = self.sampled
        given = given | self.origin.values
        grid = np.linspace(-9, 9, 2001)[None]
        for _ in range(9):
            scores = given | unflattened(grid.reshape(-1, 1), [draw])
            at = self.constants.given(given | {draw: drawn(draw, self.constants, scores)})
            sides = at.flat(self.switches, grid.size).reshape(*grid.shape, -1)
            rows, columns = np.nonzero((np.diff(sides, axis=1) != 0).any(axis=-1))
            if not 0 < len(rows) <= _MOST_BREAKS:
                return np.empty(0)
            grid = np.linspace(grid[rows, columns], grid[rows, columns + 1], 33, axis=1)
        return grid[:, 16]


def _is_work(node: Node) -> bool:
    return not (node.is_constant or is_a(node, View) or node.op is ew.TAME)


def _has_fixed_density(draw: Node[Draw]) -> bool:
    """Whether its values are independent, each from a continuous law with a known scalar."""
    law = draw.op.law
    is_scalar_law = isinstance(law, ContinuousLaw) and not law.parameter_axes
    return is_scalar_law and all(parameter.is_constant for parameter in draw.args)


def _panels(breaks: Array) -> list[Rule]:
    # The coarse rule also stops short, so that a tail which does not die shows as an error.
    fine, coarse = np.linspace(-16, 16, 129), np.linspace(-12, 12, 65)
    return [rules.panels(np.union1d(edges, breaks), 12) for edges in (fine, coarse)]


def _short_panels() -> list[Rule]:
    """With fewer points than `_panels`, to be one factor of a product."""
    fine, coarse = np.linspace(-10, 10, 41), np.linspace(-9, 9, 31)
    return [rules.panels(edges, 8) for edges in (fine, coarse)]
