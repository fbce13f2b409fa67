"""Lower one method: its dynamics, its running sums and what it records."""

from dataclasses import dataclass, replace
from typing import Any

from ruppert.errors import Place, SpecError
from ruppert.language import arrays
from ruppert.language.graph import HORIZON, TIME, Node, apply, broadcast, make, number, substitute
from ruppert.language.syntax import Syntax
from ruppert.lowering import dynamics, templates
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem
from ruppert.lowering.recursion import Record, Update
from ruppert.lowering.samples import Samples, lower_samples
from ruppert.lowering.scope import Scope, at, place_of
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
    updates: tuple[Update, ...]
    records: tuple[Record, ...]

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
    if method.update is not None:
        moves = dynamics.assignments(field, method, options, start, fixed, scope)
    else:
        assert step is not None
        moves = dynamics.descent(field, problem, start, step.value, gain.value if gain else None)

    reader = _Reader(field, problem, moves, samples, scope, burn_in.value, spec.average)
    with at(field):
        values = reader.standard()
    for section, records in (("record", spec.record), (f"{field}.record", method.record)):
        for key, written in records.items():
            claim("record", f"{section}.{key}", key, {*values, *spec.sweep})
            values[key] = reader.read(f"{section}.{key}", written)
    kind = method.use or ("update" if method.update else "gain" if gain else "sgd")
    updates = (*moves.updates.values(), *reader.sums.values())
    recorded = tuple(Record(name, key, value) for key, value in values.items())
    return LoweredMethod(kind, step, gain, burn_in, samples, updates, recorded)


def _start(field: str, written: Any, problem: Problem) -> Node:
    if written is None:
        return problem.start
    key = f"{field}.start"
    with at(place_of(key, written)):
        start = problem.scope.drawing(key, at_start=True).read(key, written)
        return broadcast(start, problem.theta.shape)


@dataclass
class _Reader:
    """Builds the values that are read at a horizon, and the running sums that they need."""

    field: str
    problem: Problem
    moves: dynamics.Dynamics
    samples: Samples
    scope: Scope
    burn_in: Node
    timing: str

    def __post_init__(self) -> None:
        self.sums: dict[Node, Update] = {}
        self.states = {name: update.state for name, update in self.moves.updates.items()}
        self.kept = TIME - self.burn_in

    def standard(self) -> dict[str, Node]:
        theta, optimum = self.states["theta"], self.problem.optimum
        values = {"average": self._average(theta), "last": theta}
        if optimum is not None:
            values["scaled_average"] = self._sum(theta - optimum) / apply("sqrt", self.kept)
            if self.moves.estimate is not None:
                error = substitute(self.moves.estimate, {self.problem.theta: optimum})
                values["gradient_error"] = error = self.samples.after_step(error)
                values["scaled_gradient_error"] = apply("sqrt", TIME) * error
        # Sums never come back from infinity, so they remember a path that did.
        watched = [*self.states.values(), *(update.state for update in self.sums.values())]
        zero_if_finite = sum((arrays.reduce("sum", s - s) for s in watched), number(0))
        return values | {"diverged": apply("not_equal", zero_if_finite, 0)}

    def read(self, field: str, written: Any) -> Node:
        def average(_: Scope, argument: Syntax) -> Node:
            return self._average(self.scope.seeing(self.states).translate(argument))

        scope = self.scope.seeing(self.states | {"n": self.kept}, average=average)
        with at(place_of(field, written)):
            return substitute(self.samples.after_step(scope.read(field, written)), {HORIZON: TIME})

    def _average(self, term: Node) -> Node:
        optimum = self.problem.optimum
        if term is self.states["theta"] and optimum is not None:
            # Summing the error keeps its digits when the optimum is far from zero.
            return optimum + self._sum(term - optimum) / self.kept
        return self._sum(term) / self.kept

    def _sum(self, term: Node) -> Node:
        if term not in self.sums:
            added = term
            if self.timing == "post":
                added = substitute(term, {u.state: u.next for u in self.moves.updates.values()})
            if self.burn_in.literal != 0:
                added = arrays.where(self.burn_in < TIME, added, 0)
            total = dynamics.state(self.field, f"sum_{len(self.sums) + 1}", term.shape)
            self.sums[term] = Update(total, arrays.full(term.shape, 0), total + added)
        return self.sums[term].state
