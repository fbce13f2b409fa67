"""Near-minimax polynomials, derived from Taylor series in exact arithmetic."""

import functools
from collections.abc import Sequence
from fractions import Fraction
from math import factorial

from ruppert_workers.compiler.lanes import Lanes, fma

_TAYLOR_TERMS = 16


def _economised(taylor: Sequence[Fraction], low: str, high: str, terms: int) -> tuple[float, ...]:
    """Cut a series down to `terms` by subtracting Chebyshev polynomials on [low, high]."""
    centre, radius = (Fraction(high) + Fraction(low)) / 2, (Fraction(high) - Fraction(low)) / 2
    chebyshev = [[Fraction(1)], [-centre / radius, 1 / radius]]
    while len(chebyshev) < len(taylor):
        before, last = chebyshev[-2:]
        columns = zip([0, *last], [*last, 0], [*before, 0, 0], strict=True)
        chebyshev.append([2 * (up - centre * same) / radius - old for up, same, old in columns])
    series = list(taylor)
    while len(series) > terms:
        top = chebyshev[len(series) - 1]
        series = [a - series[-1] / top[-1] * b for a, b in zip(series[:-1], top, strict=False)]
    return tuple(map(float, series))


def _tanh_taylor() -> list[Fraction]:
    """The coefficients of x, x^3, ..., from tanh' = 1 - tanh^2."""
    odd = [Fraction(1)]
    for k in range(1, _TAYLOR_TERMS):
        odd.append(-sum(odd[i] * odd[k - 1 - i] for i in range(k)) / Fraction(2 * k + 1))
    return odd


@functools.cache
def coefficients(name: str) -> tuple[float, ...]:
    ks = range(1, _TAYLOR_TERMS)
    match name:
        case "exp":  # (e^r - 1 - r) / r^2 for |r| <= log(2) / 2
            return _economised([Fraction(1, factorial(k + 1)) for k in ks], "-0.347", "0.347", 11)
        case "log":  # (2 atanh(s) - 2 s) / s^3 in s^2, for |s| <= 3 - sqrt(8)
            return _economised([Fraction(2, 2 * k + 1) for k in ks], "0", "0.02944", 7)
        case "log_tail":  # the same series from its second term, and more closely
            return _economised([Fraction(2, 2 * k + 3) for k in ks], "0", "0.02944", 8)
        case "sin":  # (sin(r) - r) / r^3 in r^2, for |r| <= pi / 4
            return _economised([Fraction((-1) ** k, factorial(2 * k + 1)) for k in ks], "0", "0.62", 6)
        case "cos":  # (cos(r) - 1) / r^2 in r^2
            return _economised([Fraction((-1) ** k, factorial(2 * k)) for k in ks], "0", "0.62", 7)
    # (tanh(x) - x) / x^3 in x^2, for |x| <= 1/4
    return _economised(_tanh_taylor()[1:], "0", "0.0625", 7)


def polynomial(name: str, x: Lanes) -> Lanes:
    *rest, highest = coefficients(name)
    value = x.like(highest)
    for coefficient in reversed(rest):
        value = fma(value, x, coefficient)
    return value
