"""How one method's state moves: by SGD, by SGD on tracked samples, or by its own assignments."""

import dataclasses
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from ruppert.errors import SpecError
from ruppert.language import arrays
from ruppert.language.graph import Node, Shape, broadcast, make, substitute
from ruppert.language.separate import with_tracked
from ruppert.language.syntax import parse_assignment
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem
from ruppert.lowering.recursion import Update
from ruppert.lowering.scope import Scope, at
from ruppert.spec.model import Method


@dataclass(frozen=True)
class Dynamics:
    updates: dict[str, Update]
    """By the name that records know the state by. `theta` is always there."""
    estimate: Node | None = None
    """The step's gradient estimate, in the problem's variable and the state after the step."""
    options: dict[str, Node] = dataclasses.field(default_factory=dict)
    """A built-in's."""

    def renamed(self, field: str, shared: Container[Update] = ()) -> "Dynamics":
        """The same moves, on state of their own. Only the `shared` updates are computed once."""
        states = {
            u.state: u.state
            if u in shared and name != "theta"
            else state(field, name, u.state.shape)
            for name, u in self.updates.items()
        }
        return Dynamics(
            {
                name: Update(states[u.state], u.start, substitute(u.next, states))
                for name, u in self.updates.items()
            }
        )


def state(field: str, name: str, shape: Shape) -> Node:
    return make("state", shape=shape, attr=f"{field}.{name}")


def descent(field: str, problem: Problem, start: Node, step: Node, gain: Node | None) -> Dynamics:
    if problem.gradient is None:
        raise SpecError(field, "needs a gradient. Add a `loss` or `gradient`, or an `update`.")
    tracked: dict[Node, Update] = {}

    def track(phi: Node) -> Node:
        assert gain is not None
        if phi not in tracked:
            mean = state(field, f"mean_{len(tracked) + 1}", phi.shape)
            tracked[phi] = Update(mean, arrays.full(phi.shape, 0), (1 - gain) * mean + gain * phi)
        return tracked[phi].state

    with at(f"{field}.gain"):
        estimate = problem.gradient if gain is None else with_tracked(problem.gradient, track)
    theta = state(field, "theta", start.shape)
    now = {problem.theta: theta} | {update.state: update.next for update in tracked.values()}
    with at(field):
        moved = Update(theta, start, theta - step * substitute(estimate, now))
    means = {f"mean {k + 1}": update for k, update in enumerate(tracked.values())}
    return Dynamics({"theta": moved, **means}, estimate)


def assignments(
    field: str, method: Method, options: dict[str, Any], start: Node, fixed: Scope, scope: Scope
) -> Dynamics:
    """Run the update on symbols. `fixed` sees the parameters, and `scope` all that a step sees."""
    starts = {"theta": start}
    for name, written in method.state.items():
        if name != "theta":
            key = f"{field}.state.{name}"
            claim("state", key, name, () if method.use else scope.names)
            starts[name] = fixed.seeing(starts).drawing(key, at_start=True).read(key, written)
    options = {name: scope.read(f"{field}.{name}", value) for name, value in options.items()}
    scope = scope.seeing(options)
    while True:
        states = {name: state(field, name, value.shape) for name, value in starts.items()}
        values, widened = _run(field, method, states, scope)
        if widened is None:
            return Dynamics(
                {n: Update(states[n], starts[n], values[n]) for n in states}, None, options
            )
        starts[widened] = broadcast(starts[widened], values[widened].shape)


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
