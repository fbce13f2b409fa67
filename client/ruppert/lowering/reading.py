"""What is read from a method's path at a horizon, and the running sums that this needs."""

from dataclasses import dataclass
from typing import Any

from ruppert.language import arrays
from ruppert.language.graph import HORIZON, TIME, Node, apply, number, substitute
from ruppert.language.syntax import Syntax
from ruppert.lowering import dynamics
from ruppert.lowering.problem import Problem
from ruppert.lowering.recursion import Update
from ruppert.lowering.samples import Samples
from ruppert.lowering.scope import Scope, at, place_of


@dataclass
class Reader:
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
        """The number of this step's iterate among those that are averaged."""

    @property
    def updates(self) -> tuple[Update, ...]:
        return (*self.moves.updates.values(), *self.sums.values())

    @property
    def total_error(self) -> Update:
        """Summing the error keeps its digits when the optimum is far from zero."""
        assert self.problem.optimum is not None
        return self._sum(self.states["theta"] - self.problem.optimum)

    @property
    def scaled_average(self) -> Node:
        return self.total_error.state / apply("sqrt", self.kept)

    @property
    def gradient_error(self) -> Node | None:
        """In the state after the step."""
        if self.moves.estimate is None or self.problem.optimum is None:
            return None
        return substitute(self.moves.estimate, {self.problem.theta: self.problem.optimum})

    def standard(self) -> dict[str, Node]:
        theta = self.states["theta"]
        values = {"average": self._average(theta), "last": theta}
        if self.problem.optimum is not None:
            values["scaled_average"] = self.scaled_average
        if (error := self.gradient_error) is not None:
            values |= gradient_records(self.samples.after_step(error))
        # Sums never come back from infinity, so they remember a path that did.
        watched = [update.state for update in self.updates]
        zero_if_finite = sum((arrays.reduce("sum", s - s) for s in watched), number(0))
        return values | {"diverged": apply("not_equal", zero_if_finite, 0)}

    def read(self, field: str, written: Any) -> Node:
        def average(_: Scope, argument: Syntax) -> Node:
            return self._average(self.scope.seeing(self.states).translate(argument))

        scope = self.scope.seeing(self.states | {"n": self.kept}, average=average)
        with at(place_of(field, written)):
            return substitute(self.samples.after_step(scope.read(field, written)), {HORIZON: TIME})

    def moved(self, node: Node) -> Node:
        """The value once this step's update is done."""
        return substitute(node, {u.state: u.next for u in self.moves.updates.values()})

    def once_kept(self, term: Node) -> Node:
        """Zero during the burn-in."""
        return term if self.burn_in.literal == 0 else arrays.where(self.burn_in < TIME, term, 0)

    def _average(self, term: Node) -> Node:
        if term is self.states["theta"] and self.problem.optimum is not None:
            return self.problem.optimum + self.total_error.state / self.kept
        return self._sum(term).state / self.kept

    def _sum(self, term: Node) -> Update:
        if term not in self.sums:
            added = self.once_kept(self.moved(term) if self.timing == "post" else term)
            total = dynamics.state(self.field, f"sum_{len(self.sums) + 1}", term.shape)
            self.sums[term] = Update(total, arrays.full(term.shape, 0), total + added)
        return self.sums[term]


def gradient_records(error: Node) -> dict[str, Node]:
    return {"gradient_error": error, "scaled_gradient_error": apply("sqrt", TIME) * error}
