"""Near-minimax polynomials, derived from Taylor series in exact arithmetic."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import factorial

from ruppert_workers.compiler.lanes import Lanes, fma

_TAYLOR_TERMS = 15


def _economised(taylor: Sequence[Fraction], low: str, high: str, terms: int) -> tuple[float, ...]:
    """Cut a series down to `terms` by subtracting Chebyshev polynomials on [low, high]."""
    centre, radius = (Fraction(high) + Fraction(low)) / 2, (Fraction(high) - Fraction(low)) / 2
    chebyshev, zero = [[Fraction(1)], [-centre / radius, 1 / radius]], Fraction(0)
    while len(chebyshev) < len(taylor):
        before, last = chebyshev[-2:]
        columns = zip([zero, *last], [*last, zero], [*before, zero, zero], strict=True)
        chebyshev.append([2 * (up - centre * same) / radius - old for up, same, old in columns])
    series = list(taylor)
    while len(series) > terms:
        top = chebyshev[len(series) - 1]
        series = [a - series[-1] / top[-1] * b for a, b in zip(series[:-1], top, strict=False)]
    return tuple(map(float, series))


@functools.cache
def _tanh(k: int) -> Fraction:
    """The coefficient of x^(2k + 1), from tanh' = 1 - tanh^2."""
    products = sum(_tanh(i) * _tanh(k - 1 - i) for i in range(k))
    return -products / Fraction(2 * k + 1) if k else Fraction(1)


# Each has its k-th Taylor coefficient, the interval of its argument, and the terms to keep.
_SERIES: dict[str, tuple[Callable[[int], Fraction], str, str, int]] = {
    # (e^r - 1 - r) / r^2, for |r| <= log(2) / 2
    "exp": (lambda k: Fraction(1, factorial(k + 2)), "-0.347", "0.347", 11),
    # In s^2, for |s| <= 3 - sqrt(8): 2 atanh(s) / s; that from its second term; from its third
    "atanh": (lambda k: Fraction(2, 2 * k + 1), "0", "0.02944", 8),
    "log": (lambda k: Fraction(2, 2 * k + 3), "0", "0.02944", 7),
    "log_tail": (lambda k: Fraction(2, 2 * k + 5), "0", "0.02944", 8),
    # In r^2, for |r| <= pi / 2: (sin(r) - r) / r^3
    "sin": (lambda k: Fraction((-1) ** (k + 1), factorial(2 * k + 3)), "0", "2.468", 8),
    # In x^2, for |x| <= 1/4: (tanh(x) - x) / x^3
    "tanh": (lambda k: _tanh(k + 1), "0", "0.0625", 7),
}


@functools.cache
def coefficients(name: str) -> tuple[float, ...]:
    taylor, low, high, terms = _SERIES[name]
    return _economised([taylor(k) for k in range(_TAYLOR_TERMS)], low, high, terms)


def polynomial(name: str, x: Lanes) -> Lanes:
    *rest, highest = coefficients(name)
    value = x.like(highest)
    for coefficient in reversed(rest):
        value = fma(value, x, coefficient)
    return value
