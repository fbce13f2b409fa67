"""The mean gradient, its Jacobian H, and the covariance S of the gradient's noise."""

import functools

import numpy as np

from ruppert.language import arrays, derivative, structure
from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import GraphError, make
from ruppert.lowering.problem import Problem
from ruppert_workers.theory import chains
from ruppert_workers.theory.expectation import Integral
from ruppert_workers.theory.jumps import jump_slope
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.sampler import QUASI_RANDOM, Estimate


class MeanField:
    """Takes and gives theta as a flat vector, whatever its shape in the spec."""

    def __init__(self, problem: Problem, constants: Evaluator) -> None:
        if problem.gradient is None:
            raise Unavailable("the spec has no loss or gradient")
        self.problem, self.constants, self.gradient = problem, constants, problem.gradient
        self.size = problem.theta.size
        self.chain: chains.FiniteChain | chains.LinearChain | None = None
        self._origin = None
        if used := chains.upstream(list(problem.samples.chains.values()), [self.gradient]):
            self.chain = chains.law_of(used, constants)
            if isinstance(self.chain, chains.FiniteChain):
                self._origin = self.chain.stationary
            else:
                self.gradient = self.chain.at_stationarity(self.gradient, constants)
        self.integral = Integral(self.gradient, constants, self._origin)
        self.integration = self.integral.kind
        """How the latest covariance was integrated."""
        self.is_affine = structure.degree(self.gradient, lambda node: node is problem.theta) <= 1
        self._direction = make("variable", shape=problem.theta.shape, attr="direction")

    def _shaped(self, thetas: Array) -> Array:
        return thetas.reshape(-1, *self.problem.theta.shape)

    def __call__(self, thetas: Array) -> Estimate:
        return self.integral({self.problem.theta: self._shaped(thetas)})

    def covariance(self, theta: Array) -> Estimate:
        """At a point where the mean gradient is zero. For Markov samples, the long-run one."""
        point = {self.problem.theta: self._shaped(theta)}
        if self.chain:
            assert self.problem.gradient is not None
            return self.chain.long_run_covariance(
                self.problem.gradient, self.constants.given(point)
            )
        square = Integral(self.gradient, self.constants.given(point), None, second=True)
        self.integration = square.kind
        return Estimate(*(part[0] for part in square(point)))

    def jacobian(self, theta: Array) -> Estimate:
        has_jumps = bool(structure.jumps(self.gradient))
        if has_jumps and self.integral.kind != QUASI_RANDOM:
            return self._differenced(theta)
        thetas, rows = (
            self._shaped(v) for v in (np.tile(theta, (self.size, 1)), np.eye(self.size))
        )
        integral = self._rows
        if integral.kind == QUASI_RANDOM:  # At one theta there may be a better rule.
            known = self.constants.given({self.problem.theta: self._shaped(theta)})
            integral = Integral(integral.f, known, self._origin)
        smooth = integral({self.problem.theta: thetas, self._direction: rows})
        if not has_jumps:
            return smooth
        sudden = jump_slope(self.gradient, self.problem.theta, theta, self.constants)
        return Estimate(smooth.value + sudden.value, smooth.error + sudden.error)

    @functools.cached_property
    def _rows(self) -> Integral:
        try:
            along = arrays.reduce("sum", self.gradient * self._direction)
            row = derivative.gradient(along, self.problem.theta)
        except GraphError:
            raise Unavailable("the gradient is too long to differentiate") from None
        return Integral(row, self.constants, self._origin)

    def _differenced(self, theta: Array) -> Estimate:
        """A gradient that jumps has a slope in the mean that no single sample shows."""
        best = None
        for step in 10.0 ** np.arange(-1, -7, -1):
            offsets = np.multiply.outer([1, -1, 2, -2], step * np.eye(self.size))
            value, error = (part.reshape(4, self.size, -1) for part in self(theta + offsets))
            near, far = (value[0] - value[1]) / (2 * step), (value[2] - value[3]) / (4 * step)
            doubt = abs(near - far) + error.sum(0) / step
            if (
                best is None
                or doubt.max() * abs(best.value).max() < best.error.max() * abs(near).max()
            ):
                best = Estimate(((4 * near - far) / 3).T, doubt.T)
        assert best is not None
        return best
