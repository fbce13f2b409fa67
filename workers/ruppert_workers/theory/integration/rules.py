"""Integration rules: weighted points for independent variables."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.draws import ContinuousLaw
from ruppert_workers.theory.unavailable import Unavailable

SCRAMBLES = 16
_LARGEST_WEIGHT = 1e6
"""Weights sum to one, so larger ones cancel, and take the rule's digits with them."""


class Rule(NamedTuple):
    points: Array
    """With axes (point, variable)."""
    weights: Array


class Marginal(NamedTuple):
    """The law of one scalar variable."""

    law: ContinuousLaw
    parameter: float = 0.0

    def __str__(self) -> str:
        if self.law.parameter_axes is None:
            return self.law.name
        return f"{self.law.name}({self.parameter:g})"

    def moment(self, order: int) -> float:
        if order >= self.law.tail_index(self.parameter):
            lack = {1: "no mean", 2: "infinite variance"}.get(order, f"no moment of order {order}")
            raise Unavailable(f"{self} noise has {lack}")
        return self.law.moment(order, self.parameter)

    def is_certain(self) -> bool:
        ends = self.law.at_score(np.array([-8.0, 8.0]), np.array([self.parameter]))
        return bool(np.ptp(np.asarray(ends)) == 0)


class _Line(NamedTuple):
    """A rule for one variable. The mean has whatever weight the other nodes leave."""

    mean: float
    nodes: Array
    weights: Array


def exact(variables: Sequence[Marginal], degree: int, afford: Callable[[int], None]) -> Rule:
    """Exact for polynomials of this degree, with a number of points polynomial in the variables.

    Let D_i put line i's weights on its nodes, and minus their sum on its mean. The full product
    rule is the product of all (1 + D_i). Measured from the means, a monomial has mean zero unless
    each of its variables appears at least twice. So terms with over degree / 2 factors D_i add
    nothing, and are left out.

    `afford` is told the number of points first, and may refuse.
    """
    distinct = {marginal: _line(marginal, degree) for marginal in dict.fromkeys(variables)}
    lines = [distinct[marginal] for marginal in variables]
    most_moved = min(degree // 2, len(lines))
    most_nodes = max((len(line.nodes) for line in lines), default=1)
    afford(math.comb(len(lines), most_moved) * most_nodes**most_moved)

    centre = np.array([line.mean for line in lines], dtype=float)
    at_mean = np.array([-line.weights.sum() for line in lines])
    points, weights = [], []
    for size in range(most_moved + 1):
        for moved in itertools.combinations(range(len(lines)), size):
            share = 1.0  # What the variables that stay at their means contribute.
            if size < most_moved:
                share = _symmetric_sums(np.delete(at_mean, moved), most_moved - size)
            choices = [zip(lines[i].nodes, lines[i].weights, strict=True) for i in moved]
            for picks in itertools.product(*choices):
                point = centre.copy()
                point[list(moved)] = [node for node, _ in picks]
                points.append(point)
                weights.append(share * math.prod(weight for _, weight in picks))
    return Rule(np.array(points), np.array(weights, dtype=float))


def _symmetric_sums(values: Array, order: int) -> float:
    """The sum of all products of at most `order` of the values."""
    sums = np.eye(1, order + 1)[0]
    for value in values:
        sums[1:] += value * sums[:-1]
    return float(sums.sum())


def _line(marginal: Marginal, degree: int) -> _Line:
    """Nodes at 1, -1, 2, -2, ... spacings from the mean, weighted to match `degree` moments."""
    too_hard = Unavailable(f"the moments of {marginal} noise are beyond float64's precision")
    try:
        moments = [marginal.moment(order) for order in range(degree + 1)]
        if not all(map(math.isfinite, moments)):
            raise too_hard
        mean = moments[1] if degree else 0.0
        if degree < 2:
            return _Line(mean, np.empty(0), np.empty(0))
        variance = moments[2] - mean**2
        if variance <= 0:
            if not marginal.is_certain():
                raise too_hard
            return _Line(mean, np.empty(0), np.empty(0))
        spacing = math.sqrt(3 * variance)
        orders = range(1, degree + 1)
        targets = [_central_moment(moments, order) / spacing**order for order in orders]
    except OverflowError:
        raise too_hard from None
    steps = np.array([(k // 2 + 1) * (-1) ** k for k in range(degree)], dtype=float)
    weights = np.linalg.solve([steps**order for order in orders], targets)
    if not (np.abs(weights) <= _LARGEST_WEIGHT).all():
        raise too_hard
    needed = np.abs(weights) > 1e-15
    return _Line(mean, mean + spacing * steps[needed], weights[needed])


def _central_moment(moments: Sequence[float], order: int) -> float:
    mean = moments[1]
    return sum(math.comb(order, j) * moments[j] * (-mean) ** (order - j) for j in range(order + 1))


def panels(edges: Array, order: int) -> Rule:
    """Gauss-Legendre panels between the edges, for one standard normal score."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    middle = (edges[1:] + edges[:-1])[:, None] / 2
    half_width = np.diff(edges)[:, None] / 2
    scores = (middle + half_width * nodes).ravel()
    return Rule(scores[:, None], (half_width * weights).ravel() * normal_density(scores))


def normal_density(scores: Array) -> Array:
    return np.asarray(np.exp(-(scores**2) / 2) / math.sqrt(2 * math.pi))


def product(first: Rule, second: Rule) -> Rule:
    rows, columns = np.indices((len(first.weights), len(second.weights))).reshape(2, -1)
    points = np.hstack([first.points[rows], second.points[columns]])
    return Rule(points, first.weights[rows] * second.weights[columns])


def scrambled(count: int, points: int) -> list[Rule]:
    """Independently scrambled Sobol points as normal scores. Their spread gives the error."""
    from scipy import special  # Slow to import, like scipy.stats.
    from scipy.stats import qmc

    nets = (qmc.Sobol(count, rng=seed).random(points) for seed in range(SCRAMBLES))
    return [Rule(special.ndtri(net + 2.0**-31), np.full(points, 1 / points)) for net in nets]
