"""Integration rules: weighted points for independent variables."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ruppert.language.evaluate import Array
from ruppert_workers.theory.laws import moment

Rule = tuple[Array, Array]
"""Points with axes (point, variable), and their weights."""
SCRAMBLES = 16


def exact(laws: Sequence[tuple[str, float]], degree: int, afford: Callable[[int], None]) -> Rule:
    """Exact for polynomials of this degree, with a number of points polynomial in the variables.

    Measured from the means, a monomial has mean zero unless each of its variables appears at
    least twice. So only degree / 2 variables need leave their means at once.
    """
    lines = {law: _line(*law, degree) for law in set(laws)}
    centre = np.array([lines[law][0] for law in laws], dtype=float)
    count, order = len(laws), min(degree // 2, len(laws))
    afford(
        math.comb(count, order) * max((len(line[1]) for line in lines.values()), default=1) ** order
    )
    # The rule is the product of (1 + D_i), cut off after `order` factors. D_i puts the line's
    # weights on its nodes, and minus their sum on the mean.
    at_mean = np.array([-lines[law][2].sum() for law in laws])
    points, weights = [], []
    for size in range(order + 1):
        for moved in itertools.combinations(range(count), size):
            share = _symmetric_sums(np.delete(at_mean, moved), order - size) if size < order else 1
            for picks in itertools.product(*(zip(*lines[laws[i]][1:], strict=True) for i in moved)):
                point = centre.copy()
                point[list(moved)] = [node for node, _ in picks]
                points.append(point)
                weights.append(share * math.prod(weight for _, weight in picks))
    return np.array(points), np.array(weights, dtype=float)


def _symmetric_sums(values: Array, order: int) -> float:
    """The sum of all products of at most `order` of the values."""
    sums = np.eye(1, order + 1)[0]
    for value in values:
        sums[1:] += value * sums[:-1]
    return float(sums.sum())


def _line(law: str, shape: float, degree: int) -> tuple[float, Array, Array]:
    """One variable's mean, and the other nodes and weights that match its moments."""
    moments = [moment(law, k, shape) for k in range(degree + 1)]
    mean = moments[1] if degree else 0.0
    if degree < 2:
        return mean, np.empty(0), np.empty(0)
    spacing = math.sqrt(3 * (moments[2] - mean**2))
    steps = np.array([(k // 2 + 1) * (-1) ** k for k in range(degree)], dtype=float)
    powers = range(1, degree + 1)
    central = [
        sum(math.comb(k, j) * moments[j] * (-mean) ** (k - j) for j in range(k + 1)) / spacing**k
        for k in powers
    ]
    weights = np.linalg.solve([steps**k for k in powers], central)
    needed = np.abs(weights) > 1e-15
    return mean, mean + spacing * steps[needed], weights[needed]


def panels(edges: Array, order: int) -> Rule:
    """Gauss-Legendre panels between the edges, for one standard normal score."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    middle, half = (edges[1:] + edges[:-1])[:, None] / 2, np.diff(edges)[:, None] / 2
    scores = (middle + half * nodes).ravel()
    density = np.exp(-(scores**2) / 2) / math.sqrt(2 * math.pi)
    return scores[:, None], (half * weights).ravel() * density


def product(first: Rule, second: Rule) -> Rule:
    rows, columns = np.indices((len(first[1]), len(second[1]))).reshape(2, -1)
    return np.hstack([first[0][rows], second[0][columns]]), first[1][rows] * second[1][columns]


def scrambled(count: int, points: int) -> list[Rule]:
    """Independently scrambled Sobol points as normal scores. Their spread gives the error."""
    from scipy import special  # Slow to import, like scipy.stats.
    from scipy.stats import qmc

    nets = (qmc.Sobol(count, rng=seed).random(points) for seed in range(SCRAMBLES))
    return [(special.ndtri(net + 2.0**-31), np.full(points, 1 / points)) for net in nets]
