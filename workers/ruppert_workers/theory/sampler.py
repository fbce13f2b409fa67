"""Weighted points for one step's samples, suited to the functions that are to be integrated.

Polynomials in the noise and finite laws are exact. One or two other variables, or one direction
among many normals, get quadrature. The rest get quasi-Monte Carlo.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ruppert.language import arrays, structure
from ruppert.language.evaluate import Array, Evaluator, unflattened
from ruppert.language.graph import Node, find, walk
from ruppert_workers.theory import laws, rules
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.population import Population, is_enumerable, outcomes
from ruppert_workers.theory.ridges import ridge

CHUNK_VALUES = 2**18
QUASI_RANDOM = "quasi-Monte Carlo"
_MOST_OPERATIONS = 6e9
_MOST_OUTCOMES = 2**22
_HIGHEST_DEGREE = 8
_WIDEST_RIDGE = 200


class Estimate(NamedTuple):
    value: Array
    error: Array


class Sampler:
    def __init__(
        self,
        roots: Sequence[Node],
        constants: Evaluator,
        origin: Population | None = None,
        *,
        power: int = 1,
    ) -> None:
        """For products of up to `power` of the roots. `origin` gives the Markov state."""
        if any("supplied" in root.sources for root in roots):
            raise Unavailable("supplied samples have no known law")
        if any("time" in root.sources for root in roots):
            raise Unavailable("the gradient or its samples change with t")
        self.roots, self.constants = roots, constants
        self.origin = origin or Population.certain()
        for node in walk(roots, stop=lambda node: node.is_constant):
            if node.is_constant:
                constants(node)
        self.draws = find(roots, "draw")
        self.enumerated, branches = set[Node](), len(self.origin)
        for draw in filter(is_enumerable, self.draws):
            if branches * outcomes(draw) <= _MOST_OUTCOMES:
                self.enumerated.add(draw)
                branches *= outcomes(draw)
        self.sampled = [draw for draw in self.draws if draw not in self.enumerated]
        self.count = sum(draw.size for draw in self.sampled)
        varying = [node for node in walk(roots) if not node.is_constant and node.op != "view"]
        self.operations = max(branches * sum(node.size for node in varying), 1)
        self.widest = max((n.size for n in varying if n.op != "multiply"), default=1)
        switches = [switch for root in roots for switch in structure.switches(root)]
        self.kind, self.rules = self._choose_rules(power, not switches, branches > 1)
        self.switches = switches if self.kind == "quadrature" else []

    def _choose_rules(
        self, power: int, is_smooth: bool, is_branching: bool
    ) -> tuple[str, list[rules.Rule]]:
        plain = all(
            d.attr.law not in laws.DISCRETE and all(a.is_constant for a in d.args)
            for d in self.sampled
        )
        degree = power * max(structure.degree(r, self.sampled.__contains__) for r in self.roots)
        if plain and degree <= _HIGHEST_DEGREE:
            variables = [(d.attr.law, float(s)) for d in self.sampled for s in self._shapes(d)]
            return "exact", [rules.exact(variables, int(degree), self.afford)]
        if plain and self.count == 1 and (is_smooth or not is_branching):
            return "quadrature", _panels(np.empty(0))
        lines = [
            rules.panels(np.linspace(-end, end, count), 8) for end, count in ((10, 41), (9, 31))
        ]
        if plain and self.count == 2 and is_smooth and not is_branching:
            return "quadrature", [rules.product(line, line) for line in lines]
        if is_smooth and all(draw.attr.law == "normal" for draw in self.sampled):
            with contextlib.suppress(Unavailable):
                return "quadrature", self._along_ridge(lines, power)
        points = 2 ** int(np.clip(math.log2(2e7 / rules.SCRAMBLES / self.operations), 6, 13))
        self.afford(rules.SCRAMBLES * points * (math.inf if self.count > 20_000 else 1))
        return QUASI_RANDOM, rules.scrambled(self.count, points)

    def _along_ridge(self, lines: list[rules.Rule], power: int) -> list[rules.Rule]:
        found = (
            ridge(self.roots, self.sampled, self.constants) if self.count <= _WIDEST_RIDGE else None
        )
        if found is None or power * found[1] > _HIGHEST_DEGREE:
            raise Unavailable("the function bends in several directions")
        across = rules.exact(
            [("normal", 0)] * (self.count - 1),
            int(power * found[1]),
            lambda points: self.afford(points * sum(len(weights) for _, weights in lines)),
        )
        rotated = (rules.product(line, across) for line in lines)
        return [(points @ found[0], weights) for points, weights in rotated]

    def _shapes(self, draw: Node) -> Array:
        shape = self.constants.single(draw.args[0]) if draw.args else 0.0
        return np.broadcast_to(shape, draw.shape).ravel()

    @property
    def points(self) -> int:
        return sum(len(weights) for _, weights in self.rules)

    def afford(self, points: float) -> None:
        if points * self.operations > _MOST_OPERATIONS or points * self.count > 2**25:
            raise Unavailable("the integrals over the samples are too large")

    def expect(
        self,
        weighted_sum: Callable[[Population], Array],
        given: dict[Node, Array] | None = None,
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
            if self.kind == QUASI_RANDOM:
                return Estimate(values.mean(0), values.std(0, ddof=1) / math.sqrt(len(values)))
            return Estimate(values[0], abs(values[0] - values[-1]))

    def _populations(self, rule: rules.Rule, width: int) -> Iterator[Population]:
        points, weights = rule
        chunk = max(1, CHUNK_VALUES * 8 // self.operations)
        most = max(1, CHUNK_VALUES * 4 // (self.widest * width))
        for first in range(0, len(weights), chunk):
            part = unflattened(points[first : first + chunk], self.sampled)
            population = self.origin.times(Population(part, weights[first : first + chunk]))
            for draw in self.draws:
                if draw in self.enumerated:
                    population = population.branched(draw, self.constants)
                elif self.kind != "exact":
                    population.values[draw] = drawn(draw, self.constants, population.values)
            for start in range(0, len(population), most):
                rows = slice(start, start + most)
                yield Population(
                    {n: v[rows] for n, v in population.values.items()}, population.weights[rows]
                )

    def _breaks(self, given: dict[Node, Array]) -> Array:
        """The scores at which a root jumps or has a kink."""
        (draw,) = self.sampled
        grid, given = np.linspace(-9, 9, 2001)[None], given | self.origin.values
        for _ in range(9):
            scores = given | unflattened(grid.reshape(-1, 1), [draw])
            at = self.constants.given(given | {draw: drawn(draw, self.constants, scores)})
            sides = at.flat(self.switches, grid.size).reshape(*grid.shape, -1)
            rows, columns = np.nonzero((np.diff(sides, axis=1) != 0).any(axis=-1))
            if not 0 < len(rows) <= 500:
                return np.empty(0)
            grid = np.linspace(grid[rows, columns], grid[rows, columns + 1], 33, axis=1)
        return grid[:, 16]


def drawn(draw: Node, constants: Evaluator, values: dict[Node, Array]) -> Array:
    """A draw's values, where `values` still holds its normal scores."""
    at, arguments = constants.given(values), []
    for arg in draw.args:
        while arg.ndim < draw.ndim + (draw.attr.law == "categorical"):
            arg = arrays.insert_axis(arg, 0)
        arguments.append(at(arg))
    return np.asarray(laws.at_score(draw.attr.law, values[draw], *arguments))


def _panels(breaks: Array) -> list[rules.Rule]:
    # The coarse rule also stops short, so that a tail which does not die shows as an error.
    edges = [np.linspace(-16, 16, 129), np.linspace(-12, 12, 65)]
    return [rules.panels(np.union1d(edge, breaks), 12) for edge in edges]
