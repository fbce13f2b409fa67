"""Critical values of Wald statistics."""

import functools
import math

import numpy as np

from ruppert.aliases import Array

_NORMALS = 2**23
_ANGLES = 400


@functools.lru_cache(maxsize=256)
def critical_value(law: str, coordinates: int, level: float) -> float:
    """Chi-square's, or the one that random scaling needs. For one coordinate, a square."""
    from scipy import optimize, special  # Slow to import, and only intervals need them.

    least = float(special.chdtri(coordinates, 1 - level))
    if law == "normal":
        return least
    scales = _scales(coordinates) if coordinates > 1 else None

    def excess(value: float) -> float:
        tail = _one_tail(value) if scales is None else special.chdtrc(coordinates, value * scales)
        return float(np.mean(tail)) - (1 - level)

    value = float(optimize.brentq(excess, least, 1e9))
    return value if scales is None else float(f"{value:.4g}")


def _one_tail(value: float) -> Array:
    """Terms whose mean is P(t^2 > value), from the Laplace transform of a squared bridge."""
    x = math.sqrt(value) / np.sin((np.arange(_ANGLES) + 0.5) * (math.pi / 2 / _ANGLES))
    return np.asarray(np.sqrt(2 * x * np.exp(-x) / -np.expm1(-2 * x)))


@functools.cache
def _scales(coordinates: int) -> Array:
    """Draws of 1 / (M^-1)_jj, where M is the integral of B B' for a Brownian bridge B.

    The statistic is a chi-square over this, and independent of it. M is the bridge's
    Karhunen-Loeve series, with its mean in the place of the far terms.
    """
    terms = 6 * coordinates + 30
    roots = 1 / (math.pi * np.arange(1, terms + 1))
    shape = (_NORMALS // (terms * coordinates), coordinates, terms)
    series = np.random.default_rng(0).standard_normal(shape) * roots
    matrices = series @ series.swapaxes(1, 2) + (1 / 6 - roots @ roots) * np.eye(coordinates)
    return np.asarray(1 / np.einsum("kii->ki", np.linalg.inv(matrices)).ravel())
