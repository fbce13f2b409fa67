"""What intervals share: a view of the kept iterates, and the step from a covariance to a region."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ruppert.aliases import Shape
from ruppert.ir import arrays
from ruppert.ir.arrays import broadcast, listed, where
from ruppert.ir.elementwise import MAXIMUM, SQRT
from ruppert.ir.leaves import CriticalValue, State, as_node, number
from ruppert.ir.node import Node, Operand, make
from ruppert.ir.program import Update
from ruppert.lowering.dynamics import Dynamics
from ruppert.lowering.problem import Problem
from ruppert.lowering.reading import Reader
from ruppert.spec.intervals import Interval
from ruppert.spec.model import Spec

_WORST_CONDITION = 1e11
_ROUNDING = 1e-14
NAN = number(0) / 0


class Region(NamedTuple):
    """Measured from the optimum. NaN stands for a singular estimate."""

    lower: Node
    upper: Node
    joint: Node | None = None
    """The optimum's Wald statistic over its critical value."""


@dataclass
class Path:
    """One interval's view of one method. Iterates are errors, in the chosen coordinates."""

    spec: Spec
    field: str
    method: str
    interval: Interval
    reader: Reader
    dynamics_for: Callable[[Problem], Dynamics]

    def __post_init__(self) -> None:
        self.updates: list[Update] = []
        self.occasional: dict[Node, list[Update]] = {}
        """By the condition under which they happen."""
        self.owner = self.reader.owner.part("interval", self.field)
        self.total = self.chosen(self.reader.total_error.state)
        """The sum of the kept iterates: before this step in an update, and after it in a record."""
        self.next_total = self.chosen(self.reader.total_error.next)
        self.kept = self.reader.kept
        self.mean = self.total / self.kept
        self.size = self.total.size
        self.is_joint = self.interval.is_joint(self.size)

    def chosen(self, values: Node, start: int = 0) -> Node:
        """The interval's coordinates of an array whose axes from `start` on are theta's."""
        flat, coordinates = arrays.flatten(values, start), self.interval.coordinates
        return arrays.take(flat, listed(coordinates), start) if coordinates else flat

    def state(self, name: str, shape: Shape) -> Node[State]:
        return self.owner.state("running", name, shape)

    def move(
        self, state: Node[State], value: Node, start: Operand = 0, when: Node | None = None
    ) -> None:
        updates = self.updates if when is None else self.occasional.setdefault(when, [])
        start, value = broadcast(as_node(start), state.shape), broadcast(value, state.shape)
        updates.append(Update(state, start, value))

    def product(self, a: Node, b: Node) -> Node:
        """Along the last axis: the outer product if there is an ellipsoid, or else its diagonal."""
        if not self.is_joint:
            return a * b
        return arrays.insert_axis(a, a.ndim) * arrays.insert_axis(b, b.ndim - 1)

    def region(self, covariance: Node, law: str = "normal") -> Region:
        """From the covariance of the scaled average, or from its diagonal."""
        variance = arrays.diagonal(covariance) if covariance.ndim == 2 else covariance
        reach = SQRT(make(CriticalValue(law, 1)) * variance / self.kept)
        reach = where(reach > _ROUNDING * abs(self.mean), reach, NAN)
        joint = None
        if self.is_joint:
            wald = arrays.matmul(arrays.matmul(self.mean, inverse(covariance)), self.mean)
            joint = wald * self.kept / make(CriticalValue(law, self.size))
            joint = joint + 0 * arrays.sum(reach)  # It is NaN if any coordinate is singular.
        return Region(self.mean - reach, self.mean + reach, joint)

    def records(self, region: Region) -> list[Node]:
        """The ends along all of theta's coordinates, with NaN for those that are not chosen."""
        optimum, coordinates = self.reader.problem.optimum, self.interval.coordinates
        assert optimum is not None
        ends = [self.chosen(optimum) + end for end in region[:2]]
        if coordinates:
            places = {coordinate: k for k, coordinate in enumerate(coordinates)}
            place = listed([places.get(k, -1) for k in range(optimum.size)])
            ends = [where(place < 0, NAN, arrays.take(end, place)) for end in ends]
        if not optimum.shape:
            ends = [arrays.sum(end) for end in ends]
        return ends if region.joint is None else [*ends, region.joint]


class Scatter:
    """The running sum of (y - x m)(y - x m)', for a vector m that is known only at the end.

    It keeps the least-squares slope of y on x and the residuals' sum, so nothing large cancels.
    """

    def __init__(self, path: Path, runs: Shape) -> None:
        self.path = path
        self.slope = path.state("slope", (*runs, path.size))
        self.residuals = path.state("residuals", path.product(self.slope, self.slope).shape)

    def after(self, x: Node, y: Node, weight: Node) -> tuple[Node, Node]:
        """The slope and the residuals with one more pair. `weight` is the sum of earlier x^2."""
        share = 1 / MAXIMUM(weight + x * x, 1)
        residual = y - across(x, y) * self.slope
        slope = self.slope + across(x * share, y) * residual
        kept = across(weight * share, y) * residual
        return slope, self.residuals + self.path.product(kept, residual)

    def about_mean(self, slope: Node, residuals: Node, weight: Node) -> Node:
        gap = slope - self.path.mean
        return residuals + self.path.product(across(weight, gap) * gap, gap)


def across(values: Node, like: Node) -> Node:
    """One value for each run, against an array whose first axis is the runs."""
    return arrays.along(values, 0, like.shape) if values.shape else values


def inverse(matrix: Node) -> Node:
    """NaN for a singular matrix, by a condition number that ignores the coordinates' units."""
    inverted = arrays.solve(matrix, arrays.identity(matrix.shape[0]))
    condition = arrays.sum(abs(inverted * arrays.transpose(matrix)))
    return where(condition < _WORST_CONDITION, inverted, NAN)
