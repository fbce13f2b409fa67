"""Solve for the zero of the mean gradient, or check the one that the spec gives.

Draws depend on a solved optimum, so a change to the arithmetic here changes their bits.
"""

from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.errors import SpecError
from ruppert_workers.theory.integration.sampler import Integration
from ruppert_workers.theory.limits.mean_field import MeanField
from ruppert_workers.theory.unavailable import Unavailable

ACCURACY = 1e-10
_ROUNDED = 1e-7
"""What may be left of the mean gradient because the optimum was written to eight digits."""
_NEWTON_STEPS, _NEWTON_STARTS, _HALVINGS = 60, 4, 30
_NEARBY = 0.01
_A_JUMP, _PAST_A_KINK, _PROBES = 1e-4, 1e-6, 50
_MAGNITUDES = np.union1d(np.geomspace(1e-6, 1e15, 64), np.linspace(0, 8, 129) ** 2 / 2)
_SCAN = np.union1d(-_MAGNITUDES, _MAGNITUDES) + 0.0  # Adding zero turns -0 into 0.


class _Iterate(NamedTuple):
    theta: Array
    jacobian: Array

    @property
    def is_stable(self) -> bool:
        return bool(np.linalg.eigvals(self.jacobian).real.min() > 0)


def format_vector(value: Array) -> str:
    return np.array2string(value.squeeze(), precision=6, threshold=12, separator=", ")


@np.errstate(all="ignore")  # The gradient may be infinite nearby.
def check(field: MeanField, theta: Array) -> None:
    """Refuses a given optimum at which the mean gradient is clearly not zero."""
    rng = np.random.default_rng(0)
    nudges = rng.choice([-1.0, 1.0], size=(4, field.size))
    nudges *= rng.uniform(0.99, 1, size=nudges.shape)  # So that they do not tie inside a maximum.
    offsets = np.vstack([np.zeros(field.size), nudges, -nudges]) * 1e-9 * (1 + abs(theta))
    nearby = field(theta + offsets)
    value, error = nearby.value[0], nearby.error[0]
    # The nudges allow for a mean gradient that jumps across zero, or that is very steep.
    spread = np.ptp(nearby.value, axis=0)
    slack = np.minimum(_ROUNDED + 8 * error + 2 * spread, 8 * error + 100 * spread + 1e-300)
    remedy = "Correct it, leave it out to have it solved for, or write `optimum: none`."
    if (abs(value) > slack).any() or not np.isfinite(value).all():
        problem = f"the mean gradient there is {format_vector(value)}, not zero."
        raise SpecError("optimum", f"{problem} {remedy}")
    if field.problem.loss is not None and spread.max() > _A_JUMP:
        direction = _way_down(field, theta, value, np.linalg.norm(_ROUNDED + 8 * error))
        if direction is not None:
            problem = f"the mean loss has a kink there, but falls along {format_vector(direction)}."
            raise SpecError("optimum", f"{problem} {remedy}")


def _way_down(field: MeanField, theta: Array, slope: Array, doubt: np.floating) -> Array | None:
    """A direction in which the mean loss falls from a kink, if one is found.

    A kink is a minimum only if zero lies among the gradients around it. Each probe, just downhill
    of the shortest mix of gradients so far, either still falls or gives a shorter mix.
    """
    for _ in range(_PROBES):
        length = np.linalg.norm(slope)
        if not doubt < length < np.inf:
            break
        direction = -slope / length
        (probed,) = field(theta + _PAST_A_KINK * (1 + abs(theta).max()) * direction).value
        if probed @ direction < -max(doubt, length / 10):
            return np.asarray(direction + 0.0)
        change = probed - slope
        share = np.clip(-(slope @ change) / (change @ change), 0, 1)
        slope = slope + share * change
    return None


def solve(field: MeanField) -> Array:
    """The mean gradient's one stable zero, to within `ACCURACY`."""
    if field.integral.kind is Integration.QUASI_RANDOM:
        raise Unavailable(f"the mean gradient cannot be integrated to {ACCURACY:g}")
    return _solve_scalar(field) if field.size == 1 else _newton(field)


def _no_minimum(field: MeanField, cause: str) -> SpecError:
    what = "the loss has no minimum" if field.problem.loss else "there is no stable optimum"
    return SpecError(
        field.problem.place, f"{what}: {cause}. Check the signs, or write `optimum: none`."
    )


def _signs(field: MeanField, thetas: Array) -> Array:
    """Zero where the sign is in doubt."""
    means = field(thetas)
    value, error = means.value[:, 0], means.error[:, 0]
    return np.where((abs(value) > error) | np.isinf(value), np.sign(value), 0)


def _solve_scalar(field: MeanField) -> Array:
    root = _narrow(field, *_bracket(field))
    margin = ACCURACY * max(1, abs(root))
    # A zero that only rounding keeps from the origin is the origin, on every machine.
    if abs(root) < 1e-14 and _signs(field, np.zeros(1))[0] == 0:
        root = 0.0
    around = field(np.array([root - margin, root + margin, root + 1e4 * margin]))
    below, just_above, further = around.value[:, 0]
    if not (below < -around.error[0, 0] and just_above > around.error[1, 0]):
        raise Unavailable(f"the mean gradient is too flat near {root:.6g} to place its zero")
    if just_above > 100 * further:
        raise _no_minimum(field, f"the mean gradient changes sign only at a pole, {root:.6g}")
    return np.array([root])


def _bracket(field: MeanField) -> tuple[float, float]:
    """The ends of the one interval of the scan over which the mean gradient turns positive."""
    signs = _signs(field, _SCAN)
    grid, signs = _SCAN[signs != 0], signs[signs != 0]
    (changes,) = np.nonzero(np.diff(signs))
    if not len(signs):
        raise Unavailable("the mean gradient is zero or undefined everywhere")
    if len(changes) > 1:
        near = format_vector(np.round((grid[changes] + grid[changes + 1]) / 2, 1))
        raise Unavailable(f"the mean gradient has several zeros, near {near}")
    if not len(changes):
        raise _no_minimum(field, "the mean gradient never changes sign")
    if signs[0] > 0:
        raise _no_minimum(field, "the mean gradient's only zero is a maximum")
    return grid[changes[0]], grid[changes[0] + 1]


def _narrow(field: MeanField, low: float, high: float) -> float:
    """The first point at which the mean gradient is not negative, by cutting into sixteenths.

    `brentq` stops at a neighbouring float for some problems, which would change their draws.
    """
    candidates = np.union1d(np.linspace(low, high, 17), _SCAN[(low < _SCAN) & (high > _SCAN)])
    for _ in range(16):
        value = field(candidates).value[:, 0]
        above = int(np.argmax(value >= 0))
        root = float(candidates[above])
        if value[above] == 0:
            break
        candidates = np.linspace(candidates[max(above - 1, 0)], root, 17)
    return root


def _newton(field: MeanField) -> Array:
    root = _descend(field, _first_iterate(field))
    if field.is_affine:
        if not root.is_stable:
            raise _no_minimum(field, "the mean gradient's only zero is a maximum or a saddle")
        return root.theta
    # Convexity cannot be proved, so Newton's method must agree with itself from several starts.
    offsets = np.random.default_rng(0).normal(size=(_NEWTON_STARTS // 2, field.size))
    scale = (1 + abs(root.theta).max()) / np.sqrt(field.size)
    for start in root.theta + scale * np.vstack([offsets, -offsets]):
        other = _descend(field, _iterate(field, start))
        if not np.allclose(other.theta, root.theta, rtol=1e-7, atol=1e-7):
            raise Unavailable("the mean gradient has several zeros")
    if not root.is_stable:
        raise Unavailable("the only zero found of the mean gradient is a maximum or a saddle")
    return root.theta


def _iterate(field: MeanField, theta: Array) -> _Iterate:
    return _Iterate(theta, field.jacobian(theta).value)


def _first_iterate(field: MeanField) -> _Iterate:
    """The origin or, if that has no Jacobian, as the tip of a norm has none, a point downhill."""
    origin = _iterate(field, np.zeros(field.size))
    if np.isfinite(origin.jacobian).all():
        return origin
    (mean,) = field(origin.theta).value
    return _iterate(field, np.where(mean > 0, -_NEARBY, _NEARBY))


def _descend(field: MeanField, start: _Iterate) -> _Iterate:
    """A zero of the mean gradient, by Newton steps that are halved until they lessen its norm."""
    theta, jacobian = start
    inverse = _inverse(jacobian)
    for step in range(_NEWTON_STEPS):
        if step > 0 and not field.is_affine:
            jacobian = field.jacobian(theta).value
            inverse = _inverse(jacobian)
        (value,), (error,) = field(theta)
        move = inverse @ value
        if (abs(move) + abs(inverse) @ error).max() < ACCURACY * max(1, abs(theta).max()):
            return _Iterate(theta - move, jacobian)
        better = _damped(field, theta, move, float(np.linalg.norm(value)))
        if better is None:
            break
        theta = better
    raise Unavailable(f"no zero of the mean gradient was found to within {ACCURACY:g}")


def _inverse(jacobian: Array) -> Array:
    if not np.isfinite(jacobian).all() or np.linalg.cond(jacobian) > 1e14:
        raise Unavailable("the mean gradient's Jacobian is singular")
    return np.asarray(np.linalg.inv(jacobian), dtype=float)


def _damped(field: MeanField, theta: Array, move: Array, norm: float) -> Array | None:
    for halvings in range(_HALVINGS):
        candidate = theta - 0.5**halvings * move
        if np.linalg.norm(field(candidate).value) < norm:
            return candidate
    return None
