"""Confidence intervals, each a template of state and records beside a method's own."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ruppert import limits
from ruppert.errors import SpecError, suggest
from ruppert.frontend.scope import at
from ruppert.ir.node import Node
from ruppert.ir.program import Update
from ruppert.lowering.dynamics import Dynamics
from ruppert.lowering.intervals.batch_means import batch_means
from ruppert.lowering.intervals.bootstrap import bootstrap
from ruppert.lowering.intervals.path import Path
from ruppert.lowering.intervals.random_scaling import random_scaling
from ruppert.lowering.intervals.sandwich import oracle, plug_in
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem
from ruppert.lowering.reading import Reader
from ruppert.lowering.stages import Stage
from ruppert.spec.intervals import records_of
from ruppert.spec.model import Spec

_KINDS = {f.__name__: f for f in (oracle, plug_in, random_scaling, batch_means, bootstrap)}


@dataclass
class IntervalParts:
    """What a method's intervals add to its program."""

    updates: list[Update] = field(default_factory=list)
    occasional: list[Stage] = field(default_factory=list)
    """Stages that go before the method's own, and that change nothing at most steps."""
    records: dict[str, Node] = field(default_factory=dict)


def lower_intervals(
    spec: Spec,
    method: str,
    reader: Reader,
    dynamics_for: Callable[[Problem], Dynamics],
    taken: Collection[str],
) -> IntervalParts:
    added, size = IntervalParts(), reader.problem.theta.size
    for name, interval in spec.intervals.items():
        key = f"intervals.{name}"
        if unknown := [other for other in interval.methods or [] if other not in spec.methods]:
            problem = f"there is no method {unknown[0]!r:.60}. {suggest(unknown[0], spec.methods)}"
            raise SpecError(f"{key}.methods", problem)
        for record in (name, *records_of(name)):
            claim("record", key, record, {*taken, *spec.sweep, *added.records})
        if reader.problem.optimum is None:
            raise SpecError(key, "has nothing to cover with `optimum: none`. Give the optimum.")
        if interval.coordinates and interval.coordinates[-1] >= size:
            problem = f"theta has no coordinate {interval.coordinates[-1]}. Use 0 to {size - 1}."
            raise SpecError(f"{key}.coordinates", problem)
        if not interval.applies_to(method):
            continue
        with at(key):
            path = Path(spec, key, method, interval, reader, dynamics_for)
            if path.is_joint:
                remedy = "List fewer `coordinates`, or write `joint: false`."
                limits.enforce(key, "joint coordinates", path.size, limits.JOINT_DIMENSION, remedy)
            region = _KINDS[interval.use](path)
            added.records |= dict(zip(records_of(name), path.records(region), strict=False))
        added.updates += path.updates
        added.occasional += [
            Stage(tuple(updates), when) for when, updates in path.occasional.items()
        ]
    return added
