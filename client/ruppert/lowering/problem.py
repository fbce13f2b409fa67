"""What all of a study's methods share: samples, the gradient, the start and the optimum."""

from dataclasses import dataclass
from typing import Any

from ruppert import limits
from ruppert.errors import Place, SpecError
from ruppert.frontend.scope import Scope, Special, at, place_of
from ruppert.frontend.syntax import Syntax
from ruppert.ir import derivative
from ruppert.ir.arrays import broadcast
from ruppert.ir.leaves import TIME, Optimum, variable
from ruppert.ir.node import GraphError, Lifetime, Node, Source, make, substitute
from ruppert.lowering.samples import Samples, lower_samples
from ruppert.spec.model import Spec


@dataclass(frozen=True)
class Problem:
    scope: Scope
    """Sees the parameters."""
    samples: Samples
    start: Node
    theta: Node
    """The `Variable` that the loss and the gradient are written in."""
    loss: Node | None
    gradient: Node | None
    place: Place
    """Where the loss or gradient is written."""
    optimum: Node | None
    """An `Optimum` leaf, whose value is settled before the run."""
    given_optimum: Node | None

    def calls(self) -> dict[str, Special]:
        """`grad(v)` and `loss(v)`, as far as the spec defines them."""

        def at_argument(function: Node) -> Special:
            def call(scope: Scope, argument: Syntax) -> Node:
                value = scope.translate(argument)
                if value.shape != self.theta.shape:
                    raise GraphError(
                        f"the argument has shape {value.shape}, but theta has shape "
                        f"{self.theta.shape}. Match them."
                    )
                return substitute(function, {self.theta: value})

            return call

        functions = {"grad": self.gradient, "loss": self.loss}
        return {name: at_argument(node) for name, node in functions.items() if node is not None}


def lower_problem(spec: Spec, scope: Scope) -> Problem:
    samples = lower_samples(spec, "samples", spec.samples, scope, Samples())
    field, written = _start(spec)
    start = scope.drawing(field, Lifetime.REPLICATION).read(field, written)
    limits.enforce(field, "coordinates", start.size, limits.DIMENSION, "Use a smaller theta.")
    theta = variable("theta", start.shape)
    seen = samples.visible_in(scope).seeing({"theta": theta, "t": TIME})
    loss = gradient = None
    place = place_of("gradient", spec.gradient)
    if spec.loss is not None and spec.gradient is not None:
        raise SpecError("gradient", "the spec has a `loss` too. Keep one of them.")
    if spec.loss is not None:
        place, loss = place_of("loss", spec.loss), seen.read("loss", spec.loss)
        if loss.shape:
            raise SpecError(place, f"has shape {loss.shape}, but a loss is a scalar. Use sum().")
        if not loss.reads(Source.VARIABLE):
            raise SpecError(place, "does not depend on theta, so it has no minimum. Add theta.")
        with at(place):
            gradient = derivative.gradient(loss, theta)
    elif spec.gradient is not None:
        gradient = seen.read("gradient", spec.gradient)
        if gradient.shape != theta.shape:
            raise SpecError(
                place,
                f"has shape {gradient.shape}, but theta has shape {theta.shape}, "
                f"from `{field}`. Match them.",
            )
    optimum = given = None
    if spec.optimum != "none":
        optimum = make(Optimum(theta.shape))
        if spec.optimum is not None:
            with at(place_of("optimum", spec.optimum)):
                given = broadcast(scope.read("optimum", spec.optimum), theta.shape)
        elif gradient is None:
            raise SpecError(
                "optimum",
                "is missing, and there is no `loss` or `gradient` to solve. "
                "Give one of these, or write `optimum: none`.",
            )
    return Problem(scope, samples, start, theta, loss, gradient, place, optimum, given)


def _start(spec: Spec) -> tuple[str, Any]:
    """The study's start or, if every method has its own, the first of those."""
    if spec.start is not None:
        return "start", spec.start
    starts = [method.state.get("theta", method.start) for method in spec.methods.values()]
    if None in starts:
        raise SpecError("start", "is missing. Give the first iterate, such as 0 or zeros(d).")
    return f"methods.{next(iter(spec.methods))}.start", starts[0]
