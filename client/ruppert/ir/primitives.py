"""Every primitive, by its kind. The rules are with the definitions."""

import inspect
from collections.abc import Iterator

from ruppert.ir import distributions, draws, leaves, precomputed, structural
from ruppert.ir.elementwise import ELEMENTWISE, Elementwise
from ruppert.ir.node import Primitive

__all__ = ["ELEMENTWISE", "WITH_ATTRIBUTES", "distributions"]  # Importing that fills `LAWS`.


def _classes() -> Iterator[type[Primitive]]:
    for module in (leaves, structural, precomputed, draws):
        for _, member in inspect.getmembers(module, inspect.isclass):
            if issubclass(member, Primitive) and member is not Elementwise:
                yield member


WITH_ATTRIBUTES: dict[str, type[Primitive]] = {
    member.kind: member for member in _classes() if "kind" in vars(member)
}
"""The primitives that are not elementwise. Each is a class, whose fields are its attributes."""
