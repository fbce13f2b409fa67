"""Lower one method: its dynamics, its running sums and what it records."""

from dataclasses import dataclass

from ruppert.errors import Place, SpecError
from ruppert.frontend.scope import Scope, at, place_of
from ruppert.ir.arrays import broadcast
from ruppert.ir.leaves import HORIZON, TIME, number
from ruppert.ir.node import Lifetime, Node, Source, make
from ruppert.ir.precomputed import Count
from ruppert.ir.program import Outline, Program, Record, Update
from ruppert.lowering import dynamics, linear, templates
from ruppert.lowering.dynamics import Dynamics, Owner
from ruppert.lowering.intervals import lower_intervals
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem
from ruppert.lowering.reading import Reader
from ruppert.lowering.samples import Samples, lower_samples
from ruppert.lowering.stages import Stage, program_of
from ruppert.model.records import LOST, TWIN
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
    """A built-in's."""
    updates: tuple[Update, ...]
    """The method's own state and sums."""
    program: Program
    """Those, with its intervals and its twin. It reads the Markov samples without moving them."""
    outlines: tuple[Outline, ...]
    """What the finite-horizon theory reads: the method, and then its twin, where there are such."""

    @property
    def records(self) -> tuple[Record, ...]:
        return self.program.records

    @property
    def per_horizon(self) -> bool:
        """Whether the path depends on T, so that each horizon is a run of its own."""
        return any(update.next.reads(Source.HORIZON) for update in self.updates)


def lower_method(spec: Spec, name: str, problem: Problem) -> LoweredMethod:
    written = _WrittenMethod(spec, name, problem)
    owner, burn_in = written.owner, written.burn_in.value
    own = written.dynamics_for(problem)
    reader = Reader(owner, problem, own, written.samples, written.scope, burn_in, spec.average)
    values = _recorded_values(spec, name, reader)

    outlines, twin = [], None
    with at(owner.field):
        if problem.optimum is not None:
            outlines.append(linear.outline(name, reader, values, is_twin=False))
        if spec.has_twins:
            twin = linear.twin_of(reader, written.dynamics_for)

    intervals = lower_intervals(spec, name, reader, written.dynamics_for, values.keys())
    values |= intervals.records
    updates = [*reader.updates, *intervals.updates]
    if twin:
        values[TWIN] = twin.scaled_average
        outlines.append(linear.outline(name, twin, {TWIN: values[TWIN]}, is_twin=True))
        updates += [update for update in twin.updates if update not in updates]

    stages = [*intervals.occasional, Stage(tuple(updates))]
    if burn_in.literal != 0:
        watch = reader.burn_in_watch()
        stages.append(Stage((watch,), when=burn_in >= TIME))
        values[LOST] = watch.state
    return LoweredMethod(
        kind=written.kind(own),
        step=written.step,
        gain=written.gain,
        burn_in=written.burn_in,
        samples=written.samples,
        options=written.options,
        updates=reader.updates,
        program=program_of(stages, (Record(name, key, value) for key, value in values.items())),
        outlines=tuple(outlines),
    )


def auxiliary_records(spec: Spec) -> list[str]:
    """Those that feed other measures, and are not shown themselves."""
    return [TWIN, LOST, *(record for name in spec.intervals for record in records_of(name))]


def _recorded_values(spec: Spec, name: str, reader: Reader) -> dict[str, Node]:
    field = reader.owner.field
    with at(field):
        values = reader.standard()
    sections = {"record": spec.record, f"{field}.record": spec.methods[name].record}
    for section, records in sections.items():
        for key, written in records.items():
            claim("record", f"{section}.{key}", key, {*values, *spec.sweep})
            values[key] = reader.read(f"{section}.{key}", written)
    return values


class _WrittenMethod:
    """A method's entry in the spec, with each of its expressions read."""

    def __init__(self, spec: Spec, name: str, problem: Problem) -> None:
        self._spec, self._problem, self.owner = spec, problem, Owner.of_method(name)
        field = self.owner.field
        expansion = templates.expand(field, spec.methods[name], problem.theta.shape)
        self._method = expansion.method

        timed = problem.scope.seeing({"t": TIME, "T": HORIZON})
        self.step, self.gain = self._step(timed), self._setting("gain", timed)
        self.burn_in = self._burn_in()
        section, fixed = f"{field}.samples", problem.scope
        self.samples = lower_samples(
            spec, section, self._method.samples, fixed, problem.samples, expansion.samples
        )
        # A template's samples see no names, so theirs cannot be taken.
        nameless = Scope(fixed.context, {})
        self._private = lower_samples(spec, section, expansion.samples, nameless, Samples()).values

        names = dict(self._private)
        if self.step:
            names["step"] = self.step.value
        if problem.optimum is not None:
            names["optimum"] = problem.optimum
        self.scope = self.samples.visible_in(timed.seeing(names).seeing(timed.names))
        self.scope = self.scope.seeing({}, **problem.calls())
        """What options and records see. There a user's name wins over a template's."""
        self.start = self._start()
        self._written_options = expansion.options
        self.options = self._options(self.scope)

    def dynamics_for(self, problem: Problem) -> Dynamics:
        """For the study's problem, or for one with another gradient."""
        if self._method.update is None:
            return self._descent(problem)
        scope = self.scope.seeing({}, **problem.calls())
        scope = scope.seeing(self._private | self._options(scope))
        return dynamics.assignments(self.owner, self._method, self.start, problem.scope, scope)

    def kind(self, own: Dynamics) -> str:
        if self._method.use:
            return self._method.use
        if self._method.update is None:
            return "gain" if self.gain else "sgd"
        could_be_sgd = self.step is not None and self._problem.gradient is not None
        is_sgd = could_be_sgd and self._descent(self._problem).updates == own.updates
        return "sgd" if is_sgd else "update"

    def _descent(self, problem: Problem) -> Dynamics:
        assert self.step is not None
        gain = self.gain.value if self.gain else None
        return dynamics.descent(self.owner, problem, self.start, self.step.value, gain)

    def _options(self, scope: Scope) -> dict[str, Node]:
        written = self._written_options.items()
        return {name: scope.read(f"{self.owner.field}.{name}", text) for name, text in written}

    def _setting(self, key: str, scope: Scope) -> Setting | None:
        """The method's own, or else the study's. Only a step may be an array."""
        field, written = f"{self.owner.field}.{key}", getattr(self._method, key)
        if written is None:
            field, written = key, getattr(self._spec, key, None)
        if written is None:
            return None
        read = scope.read if key == "step" else scope.scalar
        return Setting(read(field, written), place_of(field, written))

    def _step(self, scope: Scope) -> Setting | None:
        step, shape = self._setting("step", scope), self._problem.theta.shape
        if step is None and (self._method.update is None or self._method.use):
            raise SpecError("step", "is missing. Give the step size, such as 0.5 * t^-0.65.")
        if step and step.value.shape not in ((), shape):
            shapes = f"has shape {step.value.shape}, but theta has shape {shape}"
            raise SpecError(
                step.place, f"{shapes}. Give a scalar, or one step for each coordinate."
            )
        return step

    def _burn_in(self) -> Setting:
        burn_in = self._setting("burn_in", self._problem.scope.seeing({"T": HORIZON}))
        if burn_in is None:
            return Setting(number(0), Place(self.owner.field))
        if burn_in.value.literal == 0:
            return burn_in
        return Setting(make(Count(), burn_in.value), burn_in.place)

    def _start(self) -> Node:
        written = self._method.state.get("theta", self._method.start)
        if written is None:
            return self._problem.start
        key = f"{self.owner.field}.start"
        with at(place_of(key, written)):
            start = self._problem.scope.drawing(key, Lifetime.REPLICATION).read(key, written)
            return broadcast(start, self._problem.theta.shape)
