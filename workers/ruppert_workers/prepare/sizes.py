"""Refuse a result that would be too large, or figures that could not be drawn."""

import math
from collections.abc import Sequence

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.lowering.study import Model
from ruppert.model.cells import Point
from ruppert.model.records import TWIN, Output, RecordLayout
from ruppert.model.variables import VariableAxes, variables_of
from ruppert.spec.model import Spec
from ruppert_workers.statistics.extent import LARGEST_COVARIANCE, compared_pairs


def layout_of(model: Model, methods: Sequence[str], points: Sequence[Point]) -> RecordLayout:
    records = (record for name in methods for record in model.methods[name].records)
    outputs = (Output(record.method, record.name, record.value.shape) for record in records)
    return RecordLayout(tuple(points), tuple(outputs))


def bytes_a_replication(spec: Spec, variables: dict[str, VariableAxes]) -> int:
    """In the merged draws, where every cell is as long as the longest."""
    values = sum(variable.size for variable in variables.values())
    return 8 * math.prod(spec.grid.shape) * len(spec.horizons) * values


def check_sizes(spec: Spec, models: list[Model]) -> None:
    variables = variables_of(layout_of(model, list(spec.methods), model.points) for model in models)
    each = bytes_a_replication(spec, variables)
    fewer = "Use fewer horizons, cells or records."
    limits.enforce("horizons", "values a replication", each / 8, limits.REPLICATION_DRAWS, fewer)
    total, widest = each * spec.replications, max(v.size for v in variables.values())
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
    size = variables["last"].size
    covariances = size * (size - 1) / 2 if size <= LARGEST_COVARIANCE else 0
    pairs = len(compared_pairs(len(spec.methods))) / len(spec.methods)
    # Three moments of every value; then the main variable's law, and its comparisons.
    of_main = size * (8 + 5 * pairs) + covariances
    rows = 3 * each / 8 + math.prod(spec.grid.shape) * len(spec.horizons) * of_main
    limits.enforce("horizons", "summary rows", rows, limits.SUMMARY_ROWS, fewer)
    axes = {axis for variable in variables.values() for axis in variable.names}
    if taken := axes & {*variables, *spec.sweep}:
        raise SpecError(min(taken), "is the name of a record's axis. Choose another.")
    lengths = {name: (v.lengths or [math.inf])[0] for name, v in variables.items() if name != TWIN}
    for name, figure in (spec.figures or {}).items():
        figure.check(f"figures.{name}.", spec.sweep, spec.intervals, lengths)
