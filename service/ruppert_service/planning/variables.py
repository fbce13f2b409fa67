"""The variables of a study's draws: their axes, and the limits on their size."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.language.graph import Shape
from ruppert.lowering.linear import TWIN
from ruppert.lowering.study import Model
from ruppert.spec.model import Spec
from ruppert_service.planning.plan import Output

LARGEST_COVARIANCE = 100
_MOST_METHODS_IN_PAIRS = 6


@dataclass(frozen=True)
class Variable:
    """The axes that follow `replication`, long enough for every cell."""

    axes: tuple[str, ...]
    lengths: Shape

    def fitted(self, shape: Shape) -> Shape:
        """One cell's shape along these axes. A theta with several axes is flattened."""
        return (math.prod(shape),) if self.axes == ("coordinate",) else shape


def variables_of(groups: Iterable[Sequence[Output]]) -> dict[str, Variable]:
    """Each group is some methods' outputs for one shape of theta."""
    shapes: defaultdict[str, set[tuple[Shape, Shape]]] = defaultdict(set)
    for outputs in groups:
        theta = next(output.shape for output in outputs if output.name == "last")
        for output in outputs:
            shapes[output.name].add((output.shape, theta))
    return {name: _variable(name, pairs) for name, pairs in shapes.items()}


def _variable(name: str, pairs: set[tuple[Shape, Shape]]) -> Variable:
    longest = max(math.prod(theta) for _, theta in pairs)
    if all(shape == theta != () for shape, theta in pairs):
        return Variable(("coordinate",), (longest,))
    if all(shape == theta * 2 and len(theta) == 1 for shape, theta in pairs):
        return Variable(("coordinate", "coordinate_2"), (longest, longest))
    shapes = sorted({shape for shape, _ in pairs}, key=len)
    if len(shapes[0]) != len(shapes[-1]):
        problem = f"has shapes {shapes[0]} and {shapes[-1]} in different methods. Name them apart."
        raise SpecError(f"record.{name}", problem)
    limits.enforce(f"record.{name}", "axes", len(shapes[0]), 2, "Record its parts by name.")
    lengths = tuple(map(max, zip(*shapes, strict=True)))
    return Variable(tuple(f"{name}_axis_{k}" for k in range(len(lengths))), lengths)


def compared_pairs(methods: int) -> list[tuple[int, int]]:
    """Each method against every earlier one or, if there are many, against the first."""
    is_few = methods <= _MOST_METHODS_IN_PAIRS
    return [(k, j) for k in range(1, methods) for j in range(k if is_few else 1)]


def bytes_a_replication(spec: Spec, variables: dict[str, Variable]) -> int:
    """In the merged draws, where every cell is as long as the longest."""
    cells = len(spec.methods) * math.prod(map(len, spec.sweep.values()))
    return 8 * cells * len(spec.horizons) * sum(math.prod(v.lengths) for v in variables.values())


def check_study(spec: Spec, models: list[Model]) -> None:
    """Refuse a result that would be too large, or figures that could not be drawn."""
    variables = variables_of(
        [Output(r.method, r.name, r.value.shape) for m in model.methods.values() for r in m.records]
        for model in models
    )
    each = bytes_a_replication(spec, variables)
    fewer = "Use fewer horizons, cells or records."
    limits.enforce("horizons", "values a replication", each / 8, limits.REPLICATION_DRAWS, fewer)
    total, widest = each * spec.replications, max(math.prod(v.lengths) for v in variables.values())
    limits.enforce(
        "replications", "bytes of draws", total, limits.RESULT_BYTES, f"Use fewer. Or: {fewer}"
    )
    limits.enforce(
        "replications",
        "values in one cell",
        widest * spec.replications,
        limits.CELL_DRAWS,
        "Use fewer.",
    )
    size = math.prod(variables["last"].lengths)
    cells = each / 8 / sum(math.prod(v.lengths) for v in variables.values())
    pairs = len(compared_pairs(len(spec.methods))) / len(spec.methods)
    rows = 3 * each / 8 + cells * (
        size * (8 + 5 * pairs) + (size <= LARGEST_COVARIANCE) * size * (size - 1) / 2
    )
    limits.enforce("horizons", "summary rows", rows, limits.SUMMARY_ROWS, fewer)
    axes = {axis for variable in variables.values() for axis in variable.axes}
    for name in axes & {*variables, *spec.sweep}:
        raise SpecError(name, "is the name of a record's axis. Choose another.")
    lengths = {name: (v.lengths or [math.inf])[0] for name, v in variables.items() if name != TWIN}
    for name, figure in (spec.figures or {}).items():
        figure.check(f"figures.{name}.", spec.sweep, spec.intervals, lengths)
