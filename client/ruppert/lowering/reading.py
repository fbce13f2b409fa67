"""What is read from a method's path at a horizon, and the running sums that this needs."""

from dataclasses import dataclass
from typing import Any

from ruppert.frontend.scope import Scope, at, place_of
from ruppert.frontend.syntax import Syntax
from ruppert.ir import arrays
from ruppert.ir.elementwise import SQRT
from ruppert.ir.leaves import HORIZON, TIME, number
from ruppert.ir.node import Node, substitute
from ruppert.ir.program import Update
from ruppert.lowering.dynamics import Dynamics, Owner
from ruppert.lowering.problem import Problem
from ruppert.lowering.samples import Samples


@dataclass
class Reader:
    owner: Owner
    problem: Problem
    dynamics: Dynamics
    samples: Samples
    scope: Scope
    burn_in: Node
    timing: str

    def __post_init__(self) -> None:
        self.sums: dict[Node, Update] = {}
        self.theta = self.dynamics.named["theta"].state
        self.kept = TIME - self.burn_in
        """The number of this step's iterate among those that are averaged."""

    @property
    def updates(self) -> tuple[Update, ...]:
        return (*self.dynamics.updates, *self.sums.values())

    @property
    def total_error(self) -> Update:
        """Summing the error keeps its digits when the optimum is far from zero."""
        assert self.problem.optimum is not None
        return self._sum(self.theta - self.problem.optimum)

    @property
    def scaled_average(self) -> Node:
        return self.total_error.state / SQRT(self.kept)

    @property
    def gradient_error(self) -> Node | None:
        """In the state after the step."""
        if self.dynamics.estimate is None or self.problem.optimum is None:
            return None
        return substitute(self.dynamics.estimate, {self.problem.theta: self.problem.optimum})

    def standard(self) -> dict[str, Node]:
        values: dict[str, Node] = {"average": self._average(self.theta), "last": self.theta}
        if self.problem.optimum is not None:
            values["scaled_average"] = self.scaled_average
        if (error := self.gradient_error) is not None:
            values |= gradient_records(self.samples.after_step(error))
        return values

    def read(self, field: str, written: Any) -> Node:
        # A built-in's state may have the name of a user's parameter or sample, which then wins.
        named = self.dynamics.named
        scope = self.scope.seeing({n: named[n].state for n in named if n not in self.scope.names})

        def average(_: Scope, argument: Syntax) -> Node:
            return self._average(scope.translate(argument))

        with at(place_of(field, written)):
            value = scope.seeing({"n": self.kept}, average=average).read(field, written)
            # T is t when a record is read. The burn-in stays a constant, as its rounding needs.
            at_horizon = {HORIZON: TIME, self.burn_in: self.burn_in}
            return substitute(self.samples.after_step(value), at_horizon)

    def burn_in_watch(self) -> Update:
        """For the steps that no average covers: zero for as long as theta stays finite."""
        lost = self.owner.state("watch", "lost", ())
        return Update(lost, number(0), lost + arrays.sum(self.theta - self.theta))

    def moved(self, node: Node) -> Node:
        """The value once this step's update is done."""
        return substitute(node, {u.state: u.next for u in self.dynamics.updates})

    def once_kept(self, term: Node) -> Node:
        """Zero during the burn-in."""
        return term if self.burn_in.literal == 0 else arrays.where(self.burn_in < TIME, term, 0)

    def _average(self, term: Node) -> Node:
        if term is self.theta and self.problem.optimum is not None:
            return self.problem.optimum + self.total_error.state / self.kept
        return self._sum(term).state / self.kept

    def _sum(self, term: Node) -> Update:
        if term not in self.sums:
            added = self.once_kept(self.moved(term) if self.timing == "post" else term)
            total = self.owner.state("sum", str(len(self.sums) + 1), term.shape)
            self.sums[term] = Update(total, arrays.full(term.shape, 0), total + added)
        return self.sums[term]


def gradient_records(error: Node) -> dict[str, Node]:
    return {"gradient_error": error, "scaled_gradient_error": SQRT(TIME) * error}
