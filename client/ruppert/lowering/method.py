"""Lower one method: its dynamics, its running sums and what it records."""

from dataclasses import dataclass, replace
from typing import Any

from ruppert.errors import Place, SpecError
from ruppert.language.graph import HORIZON, TIME, Node, broadcast, make, number
from ruppert.lowering import dynamics, linear, templates
from ruppert.lowering.intervals import lower_intervals
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem
from ruppert.lowering.reading import Reader
from ruppert.lowering.recursion import Record, Recursion, Update
from ruppert.lowering.samples import Samples, lower_samples
from ruppert.lowering.scope import Scope, at, place_of
from ruppert.spec.intervals import records_of
from ruppert.spec.model import Spec


@dataclass(frozen=True)
class Setting:
    """A step size, gain or burn-in, with where it is written."""

    value: Node
    place: Place


@dataclass(frozen=True)
class LoweredMethod:
    kind: str
    """`sgd`, `gain`, `update` or the name of a built-in."""
    step: Setting | None
    gain: Setting | None
    burn_in: Setting
    samples: Samples
    options: dict[str, Node]
    updates: tuple[Update, ...]
    """The method's own state and sums."""
    stages: tuple[tuple[Update, ...], ...]
    """Those, with its intervals' and its twin's."""
    records: tuple[Record, ...]
    outlines: tuple[Recursion, ...]
    """What the finite-horizon theory reads: the method, and then its twin, where there are such."""

    @property
    def per_horizon(self) -> bool:
        """Whether the path depends on T, so that each horizon is a run of its own."""
        return any("horizon" in update.next.sources for update in self.updates)


def lower_method(spec: Spec, name: str, problem: Problem) -> LoweredMethod:
    field, method, options = f"methods.{name}", spec.methods[name], dict[str, Any]()
    if method.use is not None:
        method, options = templates.expand(field, method, problem.theta.shape)
    fixed = problem.scope

    def setting(key: str, scope: Scope) -> Setting | None:
        own = getattr(method, key)
        where, written = (key, getattr(spec, key, None)) if own is None else (f"{field}.{key}", own)
        if written is None:
            return None
        read = scope.read if key == "step" else scope.scalar
        return Setting(read(where, written), place_of(where, written))

    timed = fixed.seeing({"t": TIME, "T": HORIZON})
    step, gain = setting("step", timed), setting("gain", timed)
    burn_in = setting("burn_in", fixed.seeing({"T": HORIZON})) or Setting(number(0), Place(field))
    if burn_in.value.literal != 0:
        burn_in = replace(burn_in, value=make("count", [burn_in.value]))
    if step and step.value.shape not in ((), problem.theta.shape):
        shapes = f"has shape {step.value.shape}, but theta has shape {problem.theta.shape}"
        raise SpecError(step.place, f"{shapes}. Give a scalar, or one step for each coordinate.")

    samples = lower_samples(spec, f"{field}.samples", method.samples, fixed, problem.samples)
    known = {"step": step.value if step else None, "optimum": problem.optimum}
    scope = samples.visible_in(timed).seeing(
        {k: v for k, v in known.items() if v}, **problem.calls()
    )
    start = _start(field, method.state.get("theta", method.start), problem)
    if step is None and (method.update is None or method.use):
        raise SpecError("step", "is missing. Give the step size, such as 0.5 * t^-0.65.")

    def under(variant: Problem) -> dynamics.Dynamics:
        """The method's moves, for this problem or for one with another gradient."""
        if method.update is not None:
            seen = scope.seeing({}, **variant.calls())
            return dynamics.assignments(field, method, options, start, fixed, seen)
        assert step is not None
        return dynamics.descent(field, variant, start, step.value, gain.value if gain else None)

    moves = under(problem)
    reader = Reader(field, problem, moves, samples, scope, burn_in.value, spec.average)
    with at(field):
        values = reader.standard()
    for section, records in (("record", spec.record), (f"{field}.record", method.record)):
        for key, written in records.items():
            claim("record", f"{section}.{key}", key, {*values, *spec.sweep})
            values[key] = reader.read(f"{section}.{key}", written)
    with at(field):
        outlines = [] if problem.optimum is None else [linear.outline(name, reader, values)]
        twin = linear.twin_of(reader, under) if spec.has_twins else None
    added = lower_intervals(spec, name, reader, under, values.keys())
    values |= added.records
    stages = [*added.occasional, (*reader.updates, *added.updates)]
    if twin:
        values[linear.TWIN] = twin.scaled_average
        outlines.append(linear.outline(name, twin, {linear.TWIN: twin.scaled_average}))
        stages[-1] = tuple(dict.fromkeys(stages[-1] + twin.updates))
    kind = method.use or ("update" if method.update else "gain" if gain else "sgd")
    if kind == "update" and step and problem.gradient is not None:
        plain = dynamics.descent(field, problem, start, step.value, None)
        kind = "sgd" if plain.updates == moves.updates else kind
    return LoweredMethod(
        kind,
        step,
        gain,
        burn_in,
        samples,
        moves.options,
        reader.updates,
        tuple(stages),
        tuple(Record(name, key, value) for key, value in values.items()),
        tuple(outlines),
    )


def auxiliary_records(spec: Spec) -> list[str]:
    """The twin's and the intervals', which feed other measures and are not shown themselves."""
    return [linear.TWIN, *(record for name in spec.intervals for record in records_of(name))]


def _start(field: str, written: Any, problem: Problem) -> Node:
    if written is None:
        return problem.start
    key = f"{field}.start"
    with at(place_of(key, written)):
        start = problem.scope.drawing(key, at_start=True).read(key, written)
        return broadcast(start, problem.theta.shape)
