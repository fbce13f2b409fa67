"""The mean gradient, its Jacobian H, and the covariance S of the gradient's noise."""

import functools

import numpy as np

from ruppert.language import arrays, derivative
from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import GraphError, make
from ruppert.lowering.problem import Problem
from ruppert_workers.theory import structure
from ruppert_workers.theory.expectation import Estimate, Integral
from ruppert_workers.theory.laws import Unavailable


class MeanField:
    """Takes and gives theta as a flat vector, whatever its shape in the spec."""

    def __init__(self, problem: Problem, constants: Evaluator) -> None:
        if problem.gradient is None:
            raise Unavailable("the spec has no loss or gradient")
        self.problem, self.constants, self.gradient = problem, constants, problem.gradient
        self.size = problem.theta.size
        self.integral = Integral(problem, constants, self.gradient)
        self.is_affine = structure.degree(self.gradient, lambda node: node is problem.theta) <= 1
        self._direction = make("variable", shape=problem.theta.shape, attr="direction")

    def _shaped(self, thetas: Array) -> Array:
        return thetas.reshape(-1, *self.problem.theta.shape)

    def __call__(self, thetas: Array) -> Estimate:
        return self.integral(self._shaped(thetas))

    def covariance(self, theta: Array) -> Estimate:
        """At a point where the mean gradient is zero."""
        square = Integral(self.problem, self.constants, self.gradient, second=True)
        return Estimate(*(part[0] for part in square(self._shaped(theta))))

    def jacobian(self, theta: Array) -> Estimate:
        if structure.jumps_in_theta(self.gradient):
            return self._differenced(theta)
        thetas = self._shaped(np.tile(theta, (self.size, 1)))
        return self._rows(thetas, {self._direction: self._shaped(np.eye(self.size))})

    @functools.cached_property
    def _rows(self) -> Integral:
        try:
            along = arrays.reduce("sum", self.gradient * self._direction)
            row = derivative.gradient(along, self.problem.theta)
        except GraphError:
            raise Unavailable("the gradient is too long to differentiate") from None
        return Integral(self.problem, self.constants, row)

    def _differenced(self, theta: Array) -> Estimate:
        """A gradient that jumps has a slope in the mean that no single sample shows."""
        if self.integral.kind == "quasi-Monte Carlo":
            raise Unavailable("the gradient jumps, and its mean is too rough to differentiate")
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
