"""Numbers as text, to the digits that their errors support."""

import math
from typing import Any


def number(value: Any, digits: int = 4) -> str:
    return "" if value is None or math.isnan(value := float(value)) else f"{value:.{digits}g}"


def _is_uncertain(value: float, error: float) -> bool:
    """An error below this is rounding, as for the mean of equal numbers."""
    return 1e-9 * abs(value) < error < math.inf


def rounded(value: float, error: float) -> str:
    """To the place of the error's second digit."""
    if not _is_uncertain(value, error):
        return number(value, 6 if error >= 0 else 4)
    last = int(f"{error:.1e}".partition("e")[2]) - 1
    if -8 <= last <= 0:
        return f"{value:z.{-last}f}"
    first = math.floor(math.log10(abs(value) or error))
    return f"{value:.{min(max(first - last, 0), 15)}e}"


def with_error(estimate: float, error: float) -> str:
    if not _is_uncertain(estimate, error):
        return rounded(estimate, error)
    return f"{rounded(estimate, error)} ± {rounded(error, error)}"
