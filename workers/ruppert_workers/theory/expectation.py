"""Expectations over one step's samples, at many values of theta, each with a bound on its error."""

import functools

import numpy as np

from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import Node, walk
from ruppert_workers.theory.population import Population
from ruppert_workers.theory.sampler import CHUNK_VALUES, Estimate, Sampler

_ROUNDING = 4 * np.finfo(float).eps


class Integral:
    """E[f], or E[f f'] with `second=True`, for a function f of variables and the samples."""

    def __init__(
        self, f: Node, constants: Evaluator, origin: Population | None, *, second: bool = False
    ) -> None:
        self.f, self.constants, self.second = f, constants, second
        self.sampler = Sampler([f], constants, origin, power=1 + second)
        self.kind, self.cost = self.sampler.kind, self.sampler.operations * self.sampler.points

    def __call__(self, variables: dict[Node, Array]) -> Estimate:
        """The expectation at each of the variables' values along the first axis."""
        count = len(next(iter(variables.values())))
        self.sampler.afford(count * self.sampler.points)
        if not self.sampler.switches:
            return self._estimate(variables)
        singles = ({node: v[k : k + 1] for node, v in variables.items()} for k in range(count))
        return Estimate(*map(np.concatenate, zip(*map(self._estimate, singles), strict=True)))

    def _estimate(self, variables: dict[Node, Array]) -> Estimate:
        sums = self.sampler.expect(functools.partial(self._sums, variables), variables)
        return Estimate(sums.value[0], sums.error[0] + _ROUNDING * sums.value[1])

    def _sums(self, variables: dict[Node, Array], population: Population) -> Array:
        """The weighted sum, and that of the absolute values."""
        count, size = len(next(iter(variables.values()))), self.f.size
        total = np.zeros((2, count, size, size) if self.second else (2, count, size))
        at_once = max(1, CHUNK_VALUES // (len(population) * self.sampler.widest))
        shared = self.constants.given(population.values)
        for node in walk([self.f], stop=lambda node: "variable" not in node.sources):
            if "variable" not in node.sources and at_once == 1:
                shared(node)
        for first in range(0, count, at_once):
            part = {node: value[first : first + at_once] for node, value in variables.items()}
            rows = min(at_once, count - first)
            if at_once == 1:
                at = shared.given(part)
            else:
                at = self.constants.given(Population(part, np.ones(rows)).times(population).values)
            f = at.flat([self.f], rows * len(population)).reshape(rows, len(population), size)
            weights = population.weights
            for sums, x, w in zip(total, (f, abs(f)), (weights, abs(weights)), strict=True):
                sums[first : first + rows] = (x.swapaxes(1, 2) * w) @ x if self.second else w @ x
        return total
