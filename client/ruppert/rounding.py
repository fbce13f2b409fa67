"""Numbers as text, to the digits that their errors support."""

import math
from typing import Any


def number(value: Any, digits: int = 4) -> str:
    return "" if value is None or math.isnan(value := float(value)) else f"{value:.{digits}g}"


def rounded(value: float, error: float) -> str:
    """To the place of the error's second digit."""
    if not (0 < error < math.inf and math.isfinite(value)):
        return number(value)
    last = int(f"{error:.1e}".partition("e")[2]) - 1
    if -8 <= last <= 0:
        return f"{value:z.{-last}f}"
    first = math.floor(math.log10(abs(value) or error))
    return f"{value:.{min(max(first - last, 0), 15)}e}"


def with_error(estimate: float, error: float) -> str:
    if not (0 < error < math.inf and math.isfinite(estimate)):
        return number(estimate)
    return f"{rounded(estimate, error)} ± {rounded(error, error)}"


def beside(value: float, error: float) -> str:
    """An exact value, to the digits of an estimate that it is compared with."""
    return number(value, 6) if error < 1e-8 * abs(value) else rounded(value, error)
