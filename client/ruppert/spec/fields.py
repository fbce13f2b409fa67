"""The types of a spec's values, each with its own plain complaint."""

import math
import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator, WithJsonSchema


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _number(value: Any) -> float:
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().lstrip("-").isdigit() else float(value)
        except ValueError:
            raise ValueError(f"{value[:40]!r} is not a number. Write one such as 0.5.") from None
    if not _is_number(value) or not abs(value) < 1e308:
        raise ValueError(f"{value!r:.40} is not a finite number. Write one such as 0.5.")
    return value if abs(value) <= 2**53 else float(value)


def whole_number(low: int, high: int) -> Any:
    def validate(value: Any) -> int:
        try:
            exact = Decimal(value if _is_number(value) or isinstance(value, str) else "")
        except InvalidOperation:
            exact = Decimal("nan")
        if not exact.is_finite() or not low <= exact <= high or exact != int(exact):
            raise ValueError(
                f"got {value!r:.40}, but needs a whole number from {low} to the limit, {high:,}. "
                "Write it like 5000, 50_000 or 1e6."
            )
        return int(exact)

    return BeforeValidator(validate)


def between(low: float, high: float, example: str) -> AfterValidator:
    def validate(value: float) -> float:
        if not low < value < high:
            below = f" and below {high:g}" if high < math.inf else ""
            raise ValueError(f"got {value:g}, but must be above {low:g}{below}, such as {example}.")
        return value

    return AfterValidator(validate)


def _expression(value: Any) -> Any:
    if isinstance(value, list):
        return [_expression(item) for item in value]
    if isinstance(value, dict):
        raise ValueError(
            "needs a number or an expression. YAML read `{ }` or `: ` as a mapping; "
            "put the expression in quotes."
        )
    if value is None:
        raise ValueError("is empty. Give a number or an expression.")
    if _is_number(value) and isinstance(value, float) and math.isnan(value):
        raise ValueError("is NaN. Give a finite number or an expression.")
    return value if isinstance(value, str) else _number(value)


def _matching(pattern: str, advice: str) -> AfterValidator:
    def validate(value: str) -> str:
        if not (re.fullmatch(pattern, value) and value.isprintable()):
            raise ValueError(f"{value[:40]!r} cannot be used as a name. {advice}")
        return value

    return AfterValidator(validate)


Number = Annotated[Any, PlainValidator(_number), WithJsonSchema({"type": "number"})]
Expression = Annotated[
    Any, PlainValidator(_expression), WithJsonSchema({"type": ["string", "number", "array"]})
]
Identifier = Annotated[
    str,
    _matching(r"[^\W\d_]\w{0,63}", "Start with a letter, and use up to 64 letters, digits or _."),
]
# No leading = + - or @, which a spreadsheet would run as a formula.
Title = Annotated[
    str, _matching(r"\w.{0,99}", "Start with a letter or digit, and use up to 100 characters.")
]
FileName = Annotated[
    str, _matching(r"(?a)\w[\w.-]{0,99}", "Use ASCII letters, digits, _, - and ., and no folder.")
]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


ONE_OR_MORE = BeforeValidator(_as_list)
