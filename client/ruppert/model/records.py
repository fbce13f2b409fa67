"""What a batch records, and how a kernel packs it. Nothing else takes those rows apart."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array, Shape
from ruppert.model.cells import Cell, Point

# No name in a spec starts with an underscore, so these cannot collide with a user's.
TWIN = "_twin"
"""The twin's scaled average. The summary reads it, but it is not saved with the draws."""
LOST = "_lost"
"""Not zero if theta stopped being finite during the burn-in, which no average would show."""

DIVERGED = "diverged"
DIVERGE_ABOVE = 1e150
"""The default. The square of a larger value may overflow."""
STANDARD = ("average", "last", "scaled_average", "gradient_error", "scaled_gradient_error")
"""The variables that every method records where it can, ahead of the user's."""


class Output(NamedTuple):
    method: str
    name: str
    shape: Shape


@dataclass(frozen=True)
class RecordLayout:
    """A kernel's rows are each point's in turn, and within a point each output's elements."""

    points: tuple[Point, ...]
    outputs: tuple[Output, ...]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(output.method for output in self.outputs))

    @property
    def rows(self) -> int:
        return len(self.points) * sum(math.prod(output.shape) for output in self.outputs)

    def cells(self) -> list[Cell]:
        return [Cell(method, point) for point in self.points for method in self.methods]

    def shapes(self, method: str) -> dict[str, Shape]:
        """Of the variables that `unpack` gives for each of a method's cells, in the same order."""
        recorded = {output.name: output.shape for output in self.outputs if output.method == method}
        standard = {name: shape for name, shape in recorded.items() if name in STANDARD}
        shapes = standard | {DIVERGED: ()} | recorded
        shapes.pop(LOST, None)
        return shapes

    def unpack(
        self, packed: Array, diverge_above: float
    ) -> Iterator[tuple[Cell, dict[str, Array]]]:
        """Each cell's variables, from an array with axes (horizon, row, replication).

        A variable has axes (horizon, replication), and then its own. `diverged` is 0 or 1.
        """
        shapes = {method: self.shapes(method) for method in self.methods}
        start = 0
        for point in self.points:
            found: dict[str, dict[str, Array]] = {method: {} for method in shapes}
            for method, name, shape in self.outputs:
                stop = start + math.prod(shape)
                values = packed[:, start:stop].swapaxes(1, 2)
                found[method][name] = values.reshape(*values.shape[:2], *shape)
                start = stop
            for method, records in found.items():
                records[DIVERGED] = _has_diverged(records, diverge_above)
                yield Cell(method, point), {name: records[name] for name in shapes[method]}


def _has_diverged(records: Mapping[str, Array], bound: float) -> Array:
    """The one rule: theta has ever stopped being finite, or it or its average is too large now.

    A sum never comes back from infinity, so the average remembers every step after the burn-in.
    """
    is_sound = np.ones(records["last"].shape[:2], dtype=bool)
    for values in (records["last"], records["average"]):
        is_sound &= (abs(values) <= bound).all(axis=tuple(range(2, values.ndim)))
    if LOST in records:
        is_sound &= records[LOST] == 0
    return (~is_sound).astype(float)
