"""The mean gradient, its Jacobian H, and the covariance S of the gradient's noise."""

import functools
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.ir import arrays, derivative, structure
from ruppert.ir.evaluate import Evaluator, Values
from ruppert.ir.leaves import variable
from ruppert.ir.node import GraphError
from ruppert.lowering.problem import Problem
from ruppert_workers.theory.integration import chains
from ruppert_workers.theory.integration.expectation import Integral
from ruppert_workers.theory.integration.sampler import Estimate, Integration
from ruppert_workers.theory.limits.jumps import jump_slope
from ruppert_workers.theory.unavailable import Unavailable

_STEPS = 10.0 ** np.arange(-1, -7, -1)
"""Those tried for differences."""


class NoiseCovariance(NamedTuple):
    estimate: Estimate
    integration: Integration


class MeanField:
    """Takes and gives theta as a flat vector, whatever its shape in the spec."""

    def __init__(self, problem: Problem, constants: Evaluator) -> None:
        if problem.gradient is None:
            raise Unavailable("the spec has no loss or gradient")
        self.problem, self.constants = problem, constants
        self.size = problem.theta.size
        used = chains.upstream(list(problem.samples.chains.values()), [problem.gradient])
        self.chain = chains.law_of(used, constants) if used else None
        self._written = problem.gradient
        self._stationary = problem.gradient
        """The gradient, once an autoregression's state is a draw from its stationary law."""
        self._origin = None
        if isinstance(self.chain, chains.FiniteChain):
            self._origin = self.chain.stationary
        elif isinstance(self.chain, chains.LinearChain):
            self._stationary = self.chain.at_stationarity(problem.gradient, constants)
        self.integral = Integral(self._stationary, constants, self._origin)
        self.is_affine = structure.is_affine([self._stationary], [problem.theta])
        self._row = variable("row of the Jacobian", problem.theta.shape)

    def _at(self, thetas: Array) -> Values:
        return {self.problem.theta: thetas.reshape(-1, *self.problem.theta.shape)}

    def __call__(self, thetas: Array) -> Estimate:
        """The mean gradient at one theta or many, with axes (theta, coordinate)."""
        return self.integral(self._at(thetas))

    def covariance(self, theta: Array) -> NoiseCovariance:
        """At a point where the mean gradient is zero. For Markov samples, the long-run one."""
        constants = self.constants.given(self._at(theta))
        if self.chain:
            long_run = self.chain.long_run_covariance(self._written, constants)
            return NoiseCovariance(long_run, self.integral.kind)
        square = Integral(self._stationary, constants, None, second=True)
        value, error = square(self._at(theta))
        return NoiseCovariance(Estimate(value[0], error[0]), square.kind)

    def jacobian(self, theta: Array) -> Estimate:
        """A gradient that jumps has a slope in the mean that no single sample shows."""
        if not structure.jumps(self._stationary):
            return self._mean_jacobian(theta)
        if self.integral.kind is not Integration.QUASI_RANDOM:
            return self._differenced(theta)
        smooth = self._mean_jacobian(theta)
        sudden = jump_slope(self._stationary, self.problem.theta, theta, self.constants)
        return Estimate(smooth.value + sudden.value, smooth.error + sudden.error)

    def _mean_jacobian(self, theta: Array) -> Estimate:
        """The mean of each sample's own Jacobian."""
        integral = self._row_integral
        if integral.kind is Integration.QUASI_RANDOM:  # At one theta there may be a better rule.
            integral = Integral(integral.f, self.constants.given(self._at(theta)), self._origin)
        rows = np.eye(self.size).reshape(-1, *self._row.shape)
        return integral(self._at(np.tile(theta, (self.size, 1))) | {self._row: rows})

    @functools.cached_property
    def _row_integral(self) -> Integral:
        try:
            along = arrays.sum(self._stationary * self._row)
            row = derivative.strict_gradient(along, self.problem.theta)
        except GraphError:
            raise Unavailable("the gradient is too long to differentiate") from None
        return Integral(row, self.constants, self._origin)

    def _differenced(self, theta: Array) -> Estimate:
        """Differences of the mean gradient, at the step whose relative error is least.

        Newton's method reads these, so `scipy.differentiate` would move a solved optimum's bits.
        """
        best: Estimate | None = None
        best_scale = 0.0
        for step in _STEPS:
            estimate, scale = self._extrapolated(theta, step)
            if best is None or estimate.error.max() * best_scale < best.error.max() * scale:
                best, best_scale = estimate, abs(estimate.value).max()
        assert best is not None
        return best

    def _extrapolated(self, theta: Array, step: float) -> tuple[Estimate, float]:
        """Richardson's (4 D(h) - D(2h)) / 3 for central differences D, and the size of D(h).

        The error is |D(h) - D(2h)|, and what the integrals' own errors may add.
        """
        offsets = np.multiply.outer([1, -1, 2, -2], step * np.eye(self.size))
        means = self(theta + offsets)
        ahead, behind, far_ahead, far_behind = means.value.reshape(4, self.size, -1)
        near = (ahead - behind) / (2 * step)
        far = (far_ahead - far_behind) / (4 * step)
        error = abs(near - far) + means.error.reshape(4, self.size, -1).sum(0) / step
        return Estimate(((4 * near - far) / 3).T, error.T), abs(near).max()
