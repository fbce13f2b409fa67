"""Expectations over one step's samples, each with a bound on its error.

Polynomials in the noise and finite laws are exact. One or two other variables get quadrature,
and more get quasi-Monte Carlo.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ruppert.language import arrays
from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import Node, find, walk
from ruppert.lowering.problem import Problem
from ruppert_workers.theory import laws, rules, structure
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.population import Population, is_enumerable, outcomes, stationary

_MOST_OPERATIONS = 3e9
_MOST_OUTCOMES = 2**22
_HIGHEST_DEGREE = 8
_CHUNK_VALUES = 2**18
_ROUNDING = 4 * np.finfo(float).eps


class Estimate(NamedTuple):
    value: Array
    error: Array


class Integral:
    """E[f], or E[f f'] with `second=True`, for a function f of theta and the samples."""

    def __init__(
        self, problem: Problem, constants: Evaluator, f: Node, *, second: bool = False
    ) -> None:
        if "supplied" in f.sources:
            raise Unavailable("supplied samples have no known law")
        if "time" in f.sources:
            raise Unavailable("the gradient or its samples change with t")
        self.theta, self.constants, self.f, self.second = problem.theta, constants, f, second
        for node in walk([f], stop=lambda node: node.is_constant):
            if node.is_constant:
                constants(node)
        chains = list(problem.samples.chains.values())
        self.chain = stationary(chains, constants) if "state" in f.sources else Population.certain()
        self.draws = find([f], "draw")
        self.enumerated, branches = set[Node](), len(self.chain)
        for draw in filter(is_enumerable, self.draws):
            if branches * outcomes(draw) <= _MOST_OUTCOMES:
                self.enumerated.add(draw)
                branches *= outcomes(draw)
        self.sampled = [draw for draw in self.draws if draw not in self.enumerated]
        self.count = sum(draw.size for draw in self.sampled)
        varying = [node for node in walk([f]) if not node.is_constant and node.op != "view"]
        self.operations = branches * sum(node.size for node in varying)
        self.widest = max((n.size for n in varying if n.op != "multiply"), default=1)
        self.switches = structure.switches(f) if self.count == 1 and branches == 1 else []
        self.kind, self.rules = self._choose_rules(is_branching=branches > 1)

    def _choose_rules(self, *, is_branching: bool) -> tuple[str, list[rules.Rule]]:
        plain = all(
            d.attr.law not in laws.DISCRETE and all(a.is_constant for a in d.args)
            for d in self.sampled
        )
        degree = structure.degree(self.f, self.sampled.__contains__) * (1 + self.second)
        if plain and degree <= _HIGHEST_DEGREE:
            variables = [(d.attr.law, float(s)) for d in self.sampled for s in self._shapes(d)]
            return "exact", [rules.exact(variables, int(degree), self.afford)]
        is_smooth = not structure.switches(self.f)
        if plain and self.count == 1 and (is_smooth or not is_branching):
            return "quadrature", self._panels(np.empty(0))
        if plain and self.count == 2 and is_smooth and not is_branching:
            edges = [np.linspace(-10, 10, 41), np.linspace(-9, 9, 31)]
            return "quadrature", [rules.square(rules.panels(edge, 8)) for edge in edges]
        points = 2 ** int(np.clip(math.log2(2e7 / rules.SCRAMBLES / self.operations), 6, 13))
        self.afford(rules.SCRAMBLES * points * (math.inf if self.count > 20_000 else 1))
        return "quasi-Monte Carlo", rules.scrambled(self.count, points)

    def _shapes(self, draw: Node) -> Array:
        shape = self.constants.single(draw.args[0]) if draw.args else 0.0
        return np.broadcast_to(shape, draw.shape).ravel()

    @property
    def cost(self) -> int:
        return self.operations * sum(len(weights) for _, weights in self.rules)

    def afford(self, points: float) -> None:
        if points * self.operations > _MOST_OPERATIONS or points * self.count > 2**25:
            raise Unavailable("the integrals over the samples are too large")

    def __call__(self, thetas: Array, others: dict[Node, Array] | None = None) -> Estimate:
        """The expectation at each theta along the first axis, and at each of the others' values."""
        self.afford(len(thetas) * self.cost / max(self.operations, 1))
        given = {self.theta: thetas} | (others or {})
        if not self.switches or self.kind != "quadrature":
            return self._estimate(self.rules, given)
        singles = [{node: v[k : k + 1] for node, v in given.items()} for k in range(len(thetas))]
        each = [self._estimate(self._panels(self._breaks(single)), single) for single in singles]
        return Estimate(*map(np.concatenate, zip(*each, strict=True)))

    def _estimate(self, chosen: list[rules.Rule], given: dict[Node, Array]) -> Estimate:
        with np.errstate(all="ignore"):
            values, sizes = np.array([self._sum(rule, given) for rule in chosen]).swapaxes(0, 1)
            if self.kind == "quasi-Monte Carlo":
                return Estimate(values.mean(0), values.std(0, ddof=1) / math.sqrt(len(values)))
            return Estimate(values[0], abs(values[0] - values[-1]) + _ROUNDING * sizes[0])

    def _sum(self, rule: rules.Rule, given: dict[Node, Array]) -> tuple[Array, Array]:
        """The weighted sum, and that of the absolute values."""
        count, size = len(given[self.theta]), self.f.size
        total = np.zeros((2, count, size, size) if self.second else (2, count, size))
        for population in self._populations(rule):
            at_once = max(1, _CHUNK_VALUES // (len(population) * self.widest))
            shared = self.constants.given(population.values)
            for node in walk([self.f], stop=lambda node: "variable" not in node.sources):
                if "variable" not in node.sources and at_once == 1:
                    shared(node)
            for first in range(0, count, at_once):
                part = {node: value[first : first + at_once] for node, value in given.items()}
                rows = len(part[self.theta])
                if at_once == 1:
                    f = shared.given(part)(self.f)
                else:
                    f = self.constants.given(
                        Population(part, np.ones(rows)).times(population).values
                    )(self.f)
                f = np.broadcast_to(f.reshape(-1, size), (rows * len(population), size))
                f = f.reshape(rows, len(population), size)
                for sums, x, w in zip(
                    total, (f, abs(f)), (population.weights, abs(population.weights)), strict=True
                ):
                    sums[first : first + rows] += (
                        (x.swapaxes(1, 2) * w) @ x if self.second else w @ x
                    )
        return total[0], total[1]

    def _populations(self, rule: rules.Rule) -> Iterator[Population]:
        points, weights = rule
        chunk = max(1, _CHUNK_VALUES * 8 // max(self.operations, 1))
        for first in range(0, len(weights), chunk):
            part = self._split(points[first : first + chunk])
            population = self.chain.times(Population(part, weights[first : first + chunk]))
            for draw in self.draws:
                if draw in self.enumerated:
                    population = population.branched(draw, self.constants)
                elif self.kind != "exact":
                    population.values[draw] = self._drawn(draw, population.values)
            most = max(1, _CHUNK_VALUES * 4 // self.widest)
            for start in range(0, len(population), most):
                rows = slice(start, start + most)
                yield Population(
                    {n: v[rows] for n, v in population.values.items()}, population.weights[rows]
                )

    def _split(self, points: Array) -> dict[Node, Array]:
        parts = np.split(points, np.cumsum([draw.size for draw in self.sampled], dtype=int), axis=1)
        return {d: part.reshape(-1, *d.shape) for d, part in zip(self.sampled, parts, strict=False)}

    def _drawn(self, draw: Node, values: dict[Node, Array]) -> Array:
        """A draw's values, where `values` still holds its normal scores."""
        at = self.constants.given(values)
        arguments = []
        for arg in draw.args:
            while arg.ndim < draw.ndim + (draw.attr.law == "categorical"):
                arg = arrays.insert_axis(arg, 0)
            arguments.append(at(arg))
        return np.asarray(laws.at_score(draw.attr.law, values[draw], *arguments))

    def _panels(self, breaks: Array) -> list[rules.Rule]:
        # The coarse rule also stops short, so that a tail which does not die shows as an error.
        edges = [np.linspace(-16, 16, 129), np.linspace(-12, 12, 65)]
        return [rules.panels(np.union1d(edge, breaks), 12) for edge in edges]

    def _breaks(self, given: dict[Node, Array]) -> Array:
        """The scores at which the integrand jumps or has a kink."""
        (draw,) = self.sampled
        grid = np.linspace(-9, 9, 2001)[None]
        for _ in range(9):
            values = self._split(grid.reshape(-1, 1))
            at = self.constants.given(given | {draw: self._drawn(draw, values)})
            sides = np.concatenate([at(s).reshape(*grid.shape, -1) for s in self.switches], axis=-1)
            rows, columns = np.nonzero((np.diff(sides, axis=1) != 0).any(axis=-1))
            if not 0 < len(rows) <= 500:
                return np.empty(0)
            grid = np.linspace(grid[rows, columns], grid[rows, columns + 1], 33, axis=1)
        return grid[:, 16]
