"""Pieces of printed maths, which know when they need brackets."""

from collections.abc import Iterable
from typing import NamedTuple

# How tightly each form binds.
SLICE, COMPARISON, SUM, PRODUCT, UNARY, POWER, ATOM = range(7)


class Text(NamedTuple):
    text: str
    level: int = ATOM

    def within(self, level: int) -> str:
        """The text as an operand of something that binds this tightly."""
        return self.text if self.level >= level else f"({self.text})"


def call(name: str, arguments: Iterable[Text]) -> Text:
    return Text(f"{name}({', '.join(argument.text for argument in arguments)})")


def infix(left: Text, symbol: str, right: Text, level: int) -> Text:
    if level == POWER:
        return Text(f"{left.within(ATOM)}{symbol}{right.within(UNARY)}", level)
    # Comparisons do not chain, and the other operators group to the left.
    left_level = level + 1 if level == COMPARISON else level
    return Text(f"{left.within(left_level)} {symbol} {right.within(level + 1)}", level)
