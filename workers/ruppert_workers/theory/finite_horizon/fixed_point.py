"""The point about which a recursion is linearised.

For an update x' = sum_a s_a(t) f_a(x, samples), it is the x with E[x'] = x at every t, under the
chain's stationary law. Theta is held at the optimum, and the method's other state is solved for.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert.ir import structure
from ruppert_workers.theory.finite_horizon.linearisation import Expansion
from ruppert_workers.theory.integration.chains import FiniteChain, origin_numbers
from ruppert_workers.theory.integration.population import Population
from ruppert_workers.theory.integration.sampler import Sampler
from ruppert_workers.theory.unavailable import Unavailable

_TIMES = np.array([2.0, 3, 10, 100, 1e4, 1e6])
"""These stand for every t."""
_NEWTON_STEPS = 12
_NO_FIXED_POINT = "the update has no fixed point at the optimum"
_NOT_FINITE = "the update's Jacobian at the optimum is not finite"


@dataclass(frozen=True)
class FixedPoint:
    centre: Array
    offset: Array
    """What to take from the last column of each G_a, so that G acts on the error from `centre`."""
    is_used: NDArray[np.bool_]
    """Which entries of each G_a are ever other than zero."""


@dataclass(frozen=True)
class _MeanStep:
    """The mean update at one centre. Each array has a first axis of schedules."""

    jacobian: Array
    drift: Array
    """The mean of x' - x."""
    slack: Array
    """The drift that the errors of the integrals, of the optimum and of rounding can explain."""
    is_used: NDArray[np.bool_]


def find_fixed_point(
    step: Expansion, sampler: Sampler, chain: FiniteChain, guess: Array
) -> FixedPoint:
    """By Newton's method on the drift at several times at once, as a least-squares problem."""
    weights = step.weights(sampler.constants, _TIMES)
    weights = weights[np.isfinite(weights).all(axis=1)]
    centre = guess
    for _ in range(_NEWTON_STEPS):
        mean = _mean_step(step, sampler, chain, centre)
        residual = weights @ mean.drift
        if (abs(residual) <= abs(weights) @ mean.slack).all():
            # What is left of the drift is error. Taking it out fixes the point exactly.
            return _about(centre, mean.drift, mean.is_used)
        move = _newton_move(step, np.tensordot(weights, mean.jacobian, 1), residual)
        if not abs(move).max() > 1e-12 * (1 + abs(centre).max()):
            if not structure.is_affine(step.outputs, step.variables):
                raise Unavailable(_NO_FIXED_POINT)
            # An affine recursion's moments are exact about any centre, so its drift stays in.
            return _about(centre, np.zeros_like(mean.drift), mean.is_used)
        centre = centre - move
    raise Unavailable(_NO_FIXED_POINT)


def _about(centre: Array, false_drift: Array, is_used: NDArray[np.bool_]) -> FixedPoint:
    offset = false_drift.copy()
    offset[0] += centre  # The first schedule is the steady one.
    return FixedPoint(centre, offset, is_used)


def _mean_step(step: Expansion, sampler: Sampler, chain: FiniteChain, centre: Array) -> _MeanStep:
    at = sampler.constants.given(step.at(centre))

    def sums(points: Population) -> Array:
        matrices = step.matrices(at, points)
        matrices[:, 0, :, -1] -= centre
        weights = points.weights * chain.weights[origin_numbers(points)]
        total = np.tensordot(weights, matrices, 1)
        magnitude = np.tensordot(abs(weights), abs(matrices), 1)
        # Without the stationary weights, since a state that the chain leaves for good counts too.
        usage = np.tensordot(abs(points.weights), matrices != 0, 1)
        return np.array([total, magnitude, usage])

    integrals = sampler.expect(sums, step.at(centre), width=3 * step.height)
    mean, magnitude, usage = integrals.value
    if not np.isfinite(mean).all():
        raise Unavailable(_NOT_FINITE)
    drift_error = integrals.error[0][..., -1]
    rounding = 1e-12 * magnitude[..., :-1] @ (1 + abs(centre))
    return _MeanStep(
        jacobian=mean[..., :-1],
        drift=mean[..., -1].copy(),
        slack=8 * drift_error + 1e-6 * magnitude[..., -1] + rounding,
        is_used=usage > 0,
    )


def _newton_move(step: Expansion, jacobians: Array, residual: Array) -> Array:
    """The m that best solves (J(t) - I) m = residual(t) at all the times, and leaves theta."""
    slopes = (jacobians - np.eye(step.size)).reshape(-1, step.size)
    if not (np.isfinite(slopes).all() and np.isfinite(residual).all()):
        raise Unavailable(_NOT_FINITE)
    held = step.variables[0].size
    move = np.zeros(step.size)
    move[held:] = np.linalg.lstsq(slopes[:, held:], residual.ravel(), 1e-12)[0]
    return move
