"""Distributions, each a shift and scale of one standard `draw`."""

from dataclasses import dataclass
from typing import NamedTuple

from ruppert.errors import Place
from ruppert.language import arrays
from ruppert.language.graph import (
    GraphError,
    Node,
    Shape,
    apply,
    broadcast,
    common_shape,
    find,
    make,
    number,
)

_ZERO, _ONE = number(0), number(1)
_SUM_TOLERANCE = 1e-8


class Draw(NamedTuple):
    """The `attr` of a draw: its law, and the call that owns its random stream."""

    law: str
    owner: str
    position: int
    at_start: bool


@dataclass(frozen=True)
class Distributions:
    """The distributions that may be called at one place in a spec. Its methods are their names."""

    owner: str
    position: int
    at_start: bool
    place: Place

    def _draw(self, law: str, shape: Shape, *arguments: Node) -> Node:
        return make("draw", arguments, shape, Draw(law, self.owner, self.position, self.at_start))

    def own_draw(self, value: Node) -> Node:
        """The draw behind the value that one of these distributions returned."""
        site = (self.owner, self.position, self.at_start)
        return next(draw for draw in find([value], "draw") if draw.attr[1:] == site)

    def _unless(self, wrong: Node, value: Node, problem: str) -> Node:
        return arrays.checked(value, wrong, self.place, problem)

    def _spread(self, name: str, value: Node) -> Node:
        if value.literal is not None and value.literal >= 0:
            return value
        return self._unless(value < 0, value, f"{name} is negative. It must be 0 or more.")

    def _shaped(self, law: str, name: str, value: Node, size: Shape | None) -> Node:
        shape = _shape(size, value)
        value = self._unless(value <= 0, value, f"{name} is not positive. It must be above 0.")
        return self._draw(law, shape, broadcast(value, shape) if value.shape else value)

    def normal(self, mean: Node = _ZERO, sd: Node = _ONE, size: Shape | None = None) -> Node:
        return mean + self._spread("sd", sd) * self._draw("normal", _shape(size, mean, sd))

    def multivariate_normal(self, mean: Node, cov: Node, size: Shape | None = None) -> Node:
        if cov.ndim != 2 or cov.shape[0] != cov.shape[1] or mean.shape not in ((), cov.shape[:1]):
            raise GraphError(
                f"shapes {mean.shape} and {cov.shape} do not match. "
                "The mean has length d, and the covariance is d by d."
            )
        if not cov.is_constant:
            raise GraphError("the covariance must be constant. Scale a standard draw instead.")
        factor = make("factor", [cov], cov.shape)
        problem = "the covariance is not symmetric positive semidefinite. Check its entries."
        factor = self._unless(apply("not_equal", factor, factor), factor, problem)
        standard = self._draw("normal", (*(size or ()), cov.shape[0]))
        terms = factor * arrays.insert_axis(standard, standard.ndim - 1)
        return mean + arrays.reduce("sum", terms, -1)

    def uniform(self, low: Node = _ZERO, high: Node = _ONE, size: Shape | None = None) -> Node:
        width = self._spread("high - low", high - low)
        return low + width * self._draw("uniform", _shape(size, low, high))

    def exponential(self, scale: Node = _ONE, size: Shape | None = None) -> Node:
        return self._spread("scale", scale) * self._draw("exponential", _shape(size, scale))

    def laplace(self, mean: Node = _ZERO, scale: Node = _ONE, size: Shape | None = None) -> Node:
        return mean + self._spread("scale", scale) * self._draw(
            "laplace", _shape(size, mean, scale)
        )

    def student_t(self, df: Node, size: Shape | None = None) -> Node:
        return self._shaped("student_t", "df", df, size)

    def pareto(self, shape: Node, size: Shape | None = None) -> Node:
        return self._shaped("pareto", "shape", shape, size)

    def bernoulli(self, p: Node, size: Shape | None = None) -> Node:
        shape = _shape(size, p)
        p = self._unless((p < 0) + (p > 1), p, "p is not a probability. It must be from 0 to 1.")
        return self._draw("bernoulli", shape, broadcast(p, shape) if p.shape else p)

    def rademacher(self, size: Shape | None = None) -> Node:
        return 2 * self._draw("bernoulli", size or (), number(0.5)) - 1

    def categorical(self, p: Node, size: Shape | None = None) -> Node:
        if not p.shape:
            raise GraphError("categorical takes a vector of probabilities, such as ones(k) / k.")
        shape = p.shape[:-1] if size is None else size
        if common_shape(shape, p.shape[:-1]) != shape:
            raise GraphError(f"probabilities of shape {p.shape} do not fit size {shape}.")
        return self._draw("categorical", shape, self._probabilities(p))

    def _probabilities(self, p: Node) -> Node:
        # Checking the whole of a table, not the row in use, happens once and before the run.
        if is_row(p):
            return arrays.take(self._probabilities(p.args[0]), p.args[1])
        wrong = apply("abs", arrays.reduce("sum", p, -1) - 1) > _SUM_TOLERANCE
        problem = "the probabilities do not sum to one. Divide them by their sum."
        p = self._unless(arrays.reduce("max", wrong), p, problem)
        return self._unless(p < 0, p, "a probability is negative. Each must be 0 or more.")


NAMES = frozenset(name for name in vars(Distributions) if not name.startswith(("_", "own_")))


def is_row(p: Node) -> bool:
    """Whether `p` picks whole probability vectors out of a table."""
    return p.op == "take" and p.args[0].ndim > 1


def _shape(size: Shape | None, *arguments: Node) -> Shape:
    shape = common_shape(*(argument.shape for argument in arguments))
    if size is not None and common_shape(shape, size) != size:
        raise GraphError(f"arguments of shape {shape} do not fit size {size}.")
    return shape if size is None else size
