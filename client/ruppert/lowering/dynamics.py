"""How one method's state moves: by SGD, by SGD on tracked samples, or by its own assignments."""

from collections.abc import Container
from dataclasses import dataclass

from ruppert.aliases import Shape
from ruppert.errors import SpecError
from ruppert.frontend.scope import Scope, at
from ruppert.frontend.syntax import parse_assignment
from ruppert.ir import arrays
from ruppert.ir.leaves import State
from ruppert.ir.node import Lifetime, Node, make, substitute
from ruppert.ir.program import Update
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem
from ruppert.lowering.tracking import with_tracked
from ruppert.spec.model import Method


@dataclass(frozen=True)
class Owner:
    """A method, or a part of one such as its twin, which has state of its own."""

    field: str
    """To blame in the spec."""
    path: tuple[str, ...]

    @classmethod
    def of_method(cls, name: str) -> "Owner":
        return cls(f"methods.{name}", ("method", name))

    def part(self, *names: str) -> "Owner":
        return Owner(self.field, (*self.path, *names))

    def state(self, role: str, name: str, shape: Shape) -> Node[State]:
        """Only the role `state` has names that a user chooses."""
        return make(State((*self.path, role, name), shape))


@dataclass(frozen=True)
class Dynamics:
    named: dict[str, Update]
    """The state that records can read, by name. `theta` comes first."""
    tracked: tuple[Update, ...] = ()
    """A gain's running means."""
    estimate: Node | None = None
    """The step's gradient estimate, in the problem's variable and the state after the step."""

    @property
    def updates(self) -> tuple[Update, ...]:
        return (*self.named.values(), *self.tracked)

    def copied(self, owner: Owner, shared: Container[Update] = ()) -> "Dynamics":
        """The same recursion on the owner's state. Only the `shared` updates are computed once."""
        states: dict[Node, Node[State]] = {}
        for update in self.updates:
            *_, role, name = update.state.op.path
            is_shared = update in shared and update is not self.named["theta"]
            own = owner.state(role, name, update.state.shape)
            states[update.state] = update.state if is_shared else own

        def copy(update: Update) -> Update:
            return Update(states[update.state], update.start, substitute(update.next, states))

        named = {name: copy(update) for name, update in self.named.items()}
        return Dynamics(named, tuple(map(copy, self.tracked)))


def descent(owner: Owner, problem: Problem, start: Node, step: Node, gain: Node | None) -> Dynamics:
    if problem.gradient is None:
        problem_text = "needs a gradient. Add a `loss` or `gradient`, or an `update`."
        raise SpecError(owner.field, problem_text)
    tracked: dict[Node, Update] = {}

    def track(phi: Node) -> Node:
        assert gain is not None
        if phi not in tracked:
            mean = owner.state("mean", str(len(tracked) + 1), phi.shape)
            tracked[phi] = Update(mean, arrays.full(phi.shape, 0), (1 - gain) * mean + gain * phi)
        return tracked[phi].state

    with at(f"{owner.field}.gain"):
        estimate = problem.gradient if gain is None else with_tracked(problem.gradient, track)
    theta = owner.state("state", "theta", start.shape)
    now: dict[Node, Node] = {update.state: update.next for update in tracked.values()}
    with at(owner.field):
        moved = theta - step * substitute(estimate, now | {problem.theta: theta})
    return Dynamics({"theta": Update(theta, start, moved)}, tuple(tracked.values()), estimate)


def assignments(owner: Owner, method: Method, start: Node, fixed: Scope, scope: Scope) -> Dynamics:
    """Run the update on symbols. `fixed` sees the parameters, and `scope` all that a step sees."""
    starts = {"theta": start}
    for name, written in method.state.items():
        if name != "theta":
            key = f"{owner.field}.state.{name}"
            claim("state", key, name, () if method.use else scope.names)
            drawing = fixed.seeing(starts).drawing(key, Lifetime.REPLICATION)
            starts[name] = drawing.read(key, written)
    while True:
        states = {name: owner.state("state", name, value.shape) for name, value in starts.items()}
        values, widened = _run(owner.field, method, dict(states), scope)
        if widened is None:
            return Dynamics({n: Update(states[n], starts[n], values[n]) for n in states})
        starts[widened] = arrays.broadcast(starts[widened], values[widened].shape)


def _run(
    field: str, method: Method, states: dict[str, Node], scope: Scope
) -> tuple[dict[str, Node], str | None]:
    """The values after the update, or the name of a scalar start that has to fill an array."""
    values = dict(states)
    for k, line in enumerate(method.update or []):
        key = f"{field}.use" if method.use else f"{field}.update[{k}]"
        target, written = parse_assignment(key, line)
        seen = scope.seeing(values)
        value, name = seen.translate(written), target.text
        if target.kind == "index":
            name, whole = target.children[0].text, seen.translate(target.children[0])
            with at(target.place):
                value = arrays.assign(whole, seen.subscripts(target), value, target.place)
        if name not in values and name in scope.names and not method.use:
            raise SpecError(
                target.place, f"{name} is not state, and cannot change. Use a new name."
            )
        values[name] = value
        if name in states and value.shape != states[name].shape:
            if name != "theta" and not states[name].shape:
                return values, name
            raise SpecError(
                written.place,
                f"has shape {value.shape}, but {name} has shape {states[name].shape}. Match them.",
            )
    if values["theta"] is states["theta"]:
        raise SpecError(f"{field}.update", "never changes theta. Add an assignment to it.")
    return values, None
