"""Expectations over one step's samples, at many values of theta, each with a bound on its error."""

import functools

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.evaluate import Evaluator, Values
from ruppert.ir.node import Node, Source, walk
from ruppert_workers.theory.integration.population import Population
from ruppert_workers.theory.integration.sampler import CHUNK_VALUES, Estimate, Sampler

_ROUNDING = 4 * np.finfo(float).eps


class Integral:
    """E[f], or E[f f'] with `second=True`, for a function f of variables and the samples."""

    def __init__(
        self, f: Node, constants: Evaluator, origin: Population | None, *, second: bool = False
    ) -> None:
        self.f, self.constants, self.second = f, constants, second
        self.sampler = Sampler([f], constants, origin, power=2 if second else 1)
        self.kind = self.sampler.kind
        self.cost = self.sampler.operations * self.sampler.points

    def __call__(self, variables: Values) -> Estimate:
        """The expectation at each of the variables' values along the first axis."""
        count = len(next(iter(variables.values())))
        self.sampler.afford(count * self.sampler.points)
        arguments = Population(variables, np.ones(count))
        if not self.sampler.switches:
            return self._estimate(arguments)
        # The breaks move with the variables, so each value needs a rule of its own.
        singles = [self._estimate(arguments[k : k + 1]) for k in range(count)]
        return Estimate(
            np.concatenate([single.value for single in singles]),
            np.concatenate([single.error for single in singles]),
        )

    def _estimate(self, arguments: Population) -> Estimate:
        sums = self.sampler.expect(functools.partial(self._sums, arguments), arguments.values)
        value, magnitude = sums.value
        return Estimate(value, sums.error[0] + _ROUNDING * magnitude)

    def _sums(self, arguments: Population, samples: Population) -> Array:
        """The weighted sum, and that of the absolute values, for each argument."""
        at_once = max(1, CHUNK_VALUES // (len(samples) * self.sampler.widest))
        shared = self.constants.given(samples.values)
        if at_once == 1:
            for node in walk([self.f], stop=lambda node: not node.reads(Source.VARIABLE)):
                if not node.reads(Source.VARIABLE):
                    shared(node)  # Once for all arguments.
        sums, magnitudes = [], []
        for first in range(0, len(arguments), at_once):
            part = arguments[first : first + at_once]
            if at_once == 1:
                at = shared.given(part.values)
            else:
                at = self.constants.given(part.times(samples).values)
            f = at.flat([self.f], len(part) * len(samples)).reshape(len(part), len(samples), -1)
            sums.append(self._weighted(f, samples.weights))
            magnitudes.append(self._weighted(abs(f), abs(samples.weights)))
        return np.array([np.concatenate(sums), np.concatenate(magnitudes)])

    def _weighted(self, f: Array, weights: Array) -> Array:
        """`f` has axes (argument, sample, element)."""
        return (f.swapaxes(1, 2) * weights) @ f if self.second else weights @ f
