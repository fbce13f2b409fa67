"""Solve for the zero of the mean gradient, or check the one that the spec gives."""

import numpy as np

from ruppert.errors import SpecError
from ruppert.language.evaluate import Array
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.mean_field import MeanField
from ruppert_workers.theory.sampler import QUASI_RANDOM

ACCURACY = 1e-10
_ROUNDED = 1e-7
"""What may be left of the mean gradient because the optimum was written to eight digits."""
_NEWTON_STEPS, _NEWTON_STARTS = 60, 4
_MAGNITUDES = np.union1d(np.geomspace(1e-6, 1e15, 64), np.linspace(0, 8, 129) ** 2 / 2)
_SCAN = np.union1d(-_MAGNITUDES, _MAGNITUDES) + 0.0


def format_vector(value: Array) -> str:
    return np.array2string(value.squeeze(), precision=6, threshold=12, separator=", ")


def check(field: MeanField, theta: Array) -> None:
    nudges = np.random.default_rng(0).choice([-1, 1], size=(4, field.size))
    nearby = theta + np.vstack([0 * theta, nudges, -nudges]) * 1e-9 * (1 + abs(theta))
    value, error = field(nearby)
    # The nudges allow for a mean gradient that jumps across zero, or that is very steep.
    slack = _ROUNDED + 8 * error[0] + 2 * np.ptp(value, axis=0)
    slack = np.minimum(slack, 8 * error[0] + 100 * np.ptp(value, axis=0) + 1e-300)
    if (abs(value[0]) > slack).any() or not np.isfinite(value[0]).all():
        raise SpecError(
            "optimum",
            f"the mean gradient there is {format_vector(value[0])}, not zero. Correct it, leave it "
            "out to have it solved for, or write `optimum: none`.",
        )


def solve(field: MeanField) -> Array:
    if field.integral.kind == QUASI_RANDOM:
        raise Unavailable(f"the mean gradient cannot be integrated to {ACCURACY:g}")
    return _bracket(field) if field.size == 1 else _newton(field)


def _no_minimum(field: MeanField, cause: str) -> SpecError:
    what = "the loss has no minimum" if field.problem.loss else "there is no stable optimum"
    return SpecError(
        field.problem.place, f"{what}: {cause}. Check the signs, or write `optimum: none`."
    )


def _signs(field: MeanField, thetas: Array) -> Array:
    """Zero where the sign is in doubt."""
    value, error = (part[:, 0] for part in field(thetas))
    return np.where((abs(value) > error) | np.isinf(value), np.sign(value), 0)


def _bracket(field: MeanField) -> Array:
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
    low, high = grid[changes[0]], grid[changes[0] + 1]
    candidates = np.union1d(np.linspace(low, high, 17), _SCAN[(low < _SCAN) & (high > _SCAN)])
    for _ in range(16):
        value = field(candidates).value[:, 0]
        above = int(np.argmax(value >= 0))
        root = candidates[above]
        if value[above] == 0:
            break
        candidates = np.linspace(candidates[max(above - 1, 0)], root, 17)
    margin = ACCURACY * max(1, abs(root))
    # A zero that only rounding keeps from the origin is the origin, on every machine.
    root = 0.0 if abs(root) < 1e-14 and not _signs(field, np.zeros(1))[0] else root
    around = field(np.array([root - margin, root + margin, root + 1e4 * margin]))
    below, just_above, further = around.value[:, 0]
    if not (below < -around.error[0, 0] and just_above > around.error[1, 0]):
        raise Unavailable(f"the mean gradient is too flat near {root:.6g} to place its zero")
    if just_above > 100 * further:
        raise _no_minimum(field, f"the mean gradient changes sign only at a pole, {root:.6g}")
    return np.array([root])


def _newton(field: MeanField) -> Array:
    if field.is_affine:
        root, slope = _descend(field, np.zeros(field.size))
        if np.linalg.eigvals(slope).real.min() <= 0:
            raise _no_minimum(field, "the mean gradient's only zero is a maximum or a saddle")
        return root
    # Convexity cannot be proved, so Newton's method must agree with itself from several starts.
    starts = np.random.default_rng(0).normal(size=(_NEWTON_STARTS // 2, field.size))
    root, slope = _descend(field, np.zeros(field.size))
    scale = (1 + abs(root).max()) / np.sqrt(field.size)
    for start in root + scale * np.vstack([starts, -starts]):
        if not np.allclose(_descend(field, start)[0], root, rtol=1e-7, atol=1e-7):
            raise Unavailable("the mean gradient has several zeros")
    if np.linalg.eigvals(slope).real.min() <= 0:
        raise Unavailable("the only zero found of the mean gradient is a maximum or a saddle")
    return root


def _descend(field: MeanField, theta: Array) -> tuple[Array, Array]:
    """A zero of the mean gradient and the Jacobian there, by damped Newton steps."""
    slope = None
    for _ in range(_NEWTON_STEPS):
        (value,), (error,) = field(theta)
        if slope is None or not field.is_affine:
            slope = field.jacobian(theta).value
            if not np.isfinite(slope).all() or np.linalg.cond(slope) > 1e14:
                raise Unavailable("the mean gradient's Jacobian is singular")
            inverse = np.linalg.inv(slope)
        move, tolerance = inverse @ value, ACCURACY * max(1, abs(theta).max())
        if (abs(move) + abs(inverse) @ error).max() < tolerance:
            return theta - move, slope
        for share in 0.5 ** np.arange(30):
            if np.linalg.norm(field(theta - share * move).value) < np.linalg.norm(value):
                break
        else:
            break
        theta = theta - share * move
    raise Unavailable(f"no zero of the mean gradient was found to within {ACCURACY:g}")
