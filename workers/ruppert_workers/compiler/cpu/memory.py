"""What the code for expressions and for statements share: arrays in memory, and their frame."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

from ruppert.ir.node import Node
from ruppert.ir.structural import Check
from ruppert_workers.compiler.lanes import F64, I32, I64, Address, Code, Lanes, fma, select

Index: TypeAlias = tuple[Lanes, ...]
"""A subscript is an integer if all lanes share it. Otherwise it is a whole float, since few CPUs
can multiply vectors of long integers."""


@dataclass(frozen=True)
class Rows:
    """Elements in memory, each a row of `width` lanes. Constants have width 1."""

    address: Address
    width: int

    def read(self, position: Lanes) -> Lanes:
        if position.width == 1:
            return (self.address + position * self.width).load(self.width)
        return self.address.gather(self._words(position))

    def write(self, position: Lanes, value: Lanes, mask: Lanes | None = None) -> None:
        """With a mask, the other lanes keep what they have."""
        value = value.widen(self.width)
        if position.width > 1:
            self.address.scatter(self._words(position), value, mask)
            return
        if mask is not None:
            value = select(mask, value, self.read(position))
        (self.address + position * self.width).store(value)

    def _words(self, position: Lanes) -> Lanes:
        if self.width > 1:
            position = fma(position, self.width, as_real(position.code.lane_numbers(self.width)))
        return position.cast("fptosi", I32)


class Frame(Protocol):
    """What an emitter needs from the function around it."""

    code: Code
    width: int

    def length(self, value: int) -> Lanes:
        """A size, passed as data so that the code is the same for every size."""

    def leaf(self, node: Node) -> Rows | Lanes: ...

    def scratch(self, rows: int) -> Rows: ...

    def fail(self, check: Node[Check]) -> None: ...


def as_whole(value: Lanes) -> Lanes:
    return value.cast("fptosi", I64)


def as_real(value: Lanes) -> Lanes:
    return value if value.is_float else value.cast("sitofp", F64)
