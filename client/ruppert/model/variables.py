"""The variables of a study's draws, and the axes that each has."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ruppert import limits
from ruppert.aliases import Shape
from ruppert.errors import SpecError
from ruppert.model.records import RecordLayout


@dataclass(frozen=True)
class VariableAxes:
    """The axes that follow `replication`, long enough for every cell."""

    names: tuple[str, ...]
    lengths: Shape

    @property
    def size(self) -> int:
        return math.prod(self.lengths)

    def fitted(self, shape: Shape) -> Shape:
        """One cell's shape along these axes. A theta with several axes is flattened."""
        return (math.prod(shape),) if self.names == ("coordinate",) else shape


def variables_of(layouts: Iterable[RecordLayout]) -> dict[str, VariableAxes]:
    with_theta: defaultdict[str, set[tuple[Shape, Shape]]] = defaultdict(set)
    for layout in layouts:
        for method in layout.methods:
            shapes = layout.shapes(method)
            for name, shape in shapes.items():
                with_theta[name].add((shape, shapes["last"]))
    return {name: _axes(name, pairs) for name, pairs in with_theta.items()}


def _axes(name: str, pairs: set[tuple[Shape, Shape]]) -> VariableAxes:
    """Each pair is the variable's shape and theta's, in some cell."""
    longest = max(math.prod(theta) for _, theta in pairs)
    if all(shape == theta != () for shape, theta in pairs):
        return VariableAxes(("coordinate",), (longest,))
    if all(shape == theta * 2 and len(theta) == 1 for shape, theta in pairs):
        return VariableAxes(("coordinate", "coordinate_2"), (longest, longest))
    shapes = sorted({shape for shape, _ in pairs}, key=len)
    if len(shapes[0]) != len(shapes[-1]):
        problem = f"has shapes {shapes[0]} and {shapes[-1]} in different methods. Name them apart."
        raise SpecError(f"record.{name}", problem)
    limits.enforce(f"record.{name}", "axes", len(shapes[0]), 2, "Record its parts by name.")
    lengths = tuple(map(max, zip(*shapes, strict=True)))
    return VariableAxes(tuple(f"{name}_axis_{k}" for k in range(len(lengths))), lengths)
