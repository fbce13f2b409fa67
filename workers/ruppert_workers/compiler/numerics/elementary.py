"""Exponentials, logarithms and powers: within 4 ulp, with NumPy's special values.

The system's libm cannot be vectorised and differs between machines. These use only operations
that IEEE 754 defines exactly. Results depend on them, so a change needs a new `KERNEL_VERSION`.
"""

import math

from ruppert_workers.compiler.lanes import Lanes, Like, fma, intrinsic, piecewise, select
from ruppert_workers.compiler.numerics.series import polynomial

ROUNDER = 1.5 * 2**52
"""Adding this rounds to a whole number, which then sits in the low bits of the sum."""
_LOG_2, _LOG_2_LOW = 0.6931471805599453, 2.3190468138462996e-17
_TWO_THIRDS_LOW = 3.700743415417188e-17
_BITS_OF_1, _BITS_OF_ROOT_HALF, _BITS_OF_2_52 = 1023 << 52, 0x3FE6A09E667F3BCD, 1075 << 52
_SMALLEST_NORMAL = 2.0**-1022


def at_most(x: Lanes, bound: Like) -> Lanes:
    """NaN stays NaN, here and in `at_least`."""
    return select(x > bound, bound, x)


def at_least(x: Lanes, bound: Like) -> Lanes:
    return select(x < bound, bound, x)


def with_sign(magnitude: Lanes, source: Lanes) -> Lanes:
    return intrinsic("copysign", magnitude, source)


def _reduce_exp(x: Lanes, low: Lanes | None = None) -> tuple[Lanes, Lanes]:
    """p and k with exp(x + low) = (1 + p) 2^k. k comes with `ROUNDER` added."""
    rounded = fma(x, 1 / _LOG_2, ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -_LOG_2, x)
    r = fma(k, -_LOG_2_LOW, r) if low is None else r + fma(k, -_LOG_2_LOW, low)
    return fma(r * r, polynomial("exp", r), r), rounded


def _two_to(rounded: Lanes) -> Lanes:
    return ((rounded.bits() << 52) + _BITS_OF_1).from_bits()


def _scaled(p: Lanes, rounded: Lanes) -> Lanes:
    """(1 + p) 2^k in two factors, which overflows and underflows where the true value does."""
    half = fma(rounded - ROUNDER, 0.5, ROUNDER)
    first = _two_to(half)
    return fma(p, first, first) * _two_to(rounded - (half - ROUNDER))


def _in_exp_range(x: Lanes) -> Lanes:
    return at_most(at_least(x, -750), 712)


def exp(x: Lanes) -> Lanes:
    return _scaled(*_reduce_exp(_in_exp_range(x)))


def _half_exp(x: Lanes) -> Lanes:
    p, rounded = _reduce_exp(at_most(x, 712))
    return _scaled(p, rounded - 1)


def _moderate_expm1(x: Lanes) -> Lanes:
    p, rounded = _reduce_exp(x)
    scale = _two_to(rounded)
    return fma(p, scale, scale - 1)


def expm1(x: Lanes) -> Lanes:
    value = piecewise(x < 700, lambda: _moderate_expm1(at_least(x, -40)), lambda: exp(x))
    return with_sign(value, x)


def tanh(x: Lanes) -> Lanes:
    square = x * x

    def small() -> Lanes:
        return x * fma(square, polynomial("tanh", square), 1)

    def large() -> Lanes:
        grown = _moderate_expm1(at_most(abs(x + x), 40))
        return with_sign(grown / (grown + 2), x)

    return piecewise(square < 0.0625, small, large)


def cosh(x: Lanes) -> Lanes:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def sinh(x: Lanes) -> Lanes:
    def moderate() -> Lanes:
        grown = _moderate_expm1(abs(x))
        return 0.5 * (grown + grown / (grown + 1))

    return with_sign(piecewise(abs(x) < 40, moderate, lambda: _half_exp(abs(x))), x)


def sigmoid(x: Lanes) -> Lanes:
    small = exp(-abs(x))
    return select(x < 0, small, 1) / (1 + small)


def softplus(x: Lanes) -> Lanes:
    return at_least(x, 0) + log1p(exp(-abs(x)))


def _nearest_power_of_two(x: Lanes) -> tuple[Lanes, Lanes]:
    """2^k and k, where sqrt(1/2) <= x / 2^k < sqrt(2), for a positive normal x."""
    power = (x.bits() + (_BITS_OF_1 - _BITS_OF_ROOT_HALF)) & (0x7FF << 52)
    return power.from_bits(), ((power >> 52) | _BITS_OF_2_52).from_bits() - (2.0**52 + 1023)


def _split(x: Lanes) -> tuple[Lanes, Lanes]:
    """x / 2^k and k, for a positive normal x."""
    power, k = _nearest_power_of_two(x)
    return (x.bits() - power.bits() + _BITS_OF_1).from_bits(), k


def _split_any(x: Lanes) -> tuple[Lanes, Lanes]:
    subnormal = x < _SMALLEST_NORMAL
    m, k = _split(select(subnormal, x * 2.0**54, x))
    return m, select(subnormal, k - 54, k)


def _log_of_parts(m: Lanes, k: Lanes) -> Lanes:
    s = (m - 1) / (m + 1)
    square = s * s
    return fma(k, _LOG_2, fma(s * square, polynomial("log", square), s + s))


def minus_log(u: Lanes) -> Lanes:
    """-log(u) for uniform noise, which needs no care for special values."""
    power, k = _nearest_power_of_two(u)
    s = (power - u) / (power + u)
    return fma(s, polynomial("atanh", s * s), k * -_LOG_2)


def _with_log_limits(x: Lanes, value: Lanes) -> Lanes:
    return select(x > 0, select(x < math.inf, value, x), select(x.equals(0), -math.inf, math.nan))


def log(x: Lanes) -> Lanes:
    return _with_log_limits(x, _log_of_parts(*_split_any(x)))


def log1p(x: Lanes) -> Lanes:
    total = 1 + x
    lost = x - (total - 1)
    value = _log_of_parts(*_split(total)) + lost / total
    return select(total.equals(1), x, _with_log_limits(total, value))


def _exact_sum(large: Lanes, small: Lanes) -> tuple[Lanes, Lanes]:
    total = large + small
    return total, small - (total - large)


def _exact_product(a: Lanes, b: Like) -> tuple[Lanes, Lanes]:
    product = a * b
    return product, fma(a, b, -product)


def _long_log(x: Lanes) -> tuple[Lanes, Lanes]:
    """log(x) to about 64 bits, as a float and its remainder."""
    m, k = _split_any(x)
    below = m + 1
    s = (m - 1) / below
    s_low = (fma(-s, below, m - 1) - s * (m - (below - 1))) / below
    square, square_low = _exact_product(s, s)
    cube, cube_low = _exact_product(square, s)
    cube_low = fma(square_low, s, cube_low)
    third, third_low = _exact_product(cube, 2 / 3)
    tail = fma(square, polynomial("log_tail", square), _TWO_THIRDS_LOW)
    rest = fma(cube, tail, fma(cube_low, 2 / 3, third_low)) + 2 * s_low / (1 - square)
    fraction, fraction_low = _exact_sum(s + s, third)
    whole, whole_low = _exact_product(k, _LOG_2)
    total, total_low = _exact_sum(whole, fraction)
    return _exact_sum(total, total_low + fma(k, _LOG_2_LOW, whole_low) + fraction_low + rest)


def power(x: Lanes, y: Lanes) -> Lanes:
    size = abs(x)
    logarithm, logarithm_low = _long_log(size)
    exponent, low = _exact_product(_with_log_limits(size, logarithm), y)
    low = select(abs(exponent) < 750, fma(logarithm_low, y, low), 0)
    value = select(size.equals(1), 1, _scaled(*_reduce_exp(_in_exp_range(exponent), low)))
    whole = intrinsic("floor", y).equals(y)
    odd = whole & intrinsic("floor", 0.5 * y).differs(0.5 * y)
    value = select((x < 0) & (size < math.inf) & ~whole, math.nan, value)
    return select(y.equals(0), 1, select(odd, with_sign(value, x), value))
