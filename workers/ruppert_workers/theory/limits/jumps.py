"""The slope that a jump gives to the mean gradient, though no single sample shows it.

Let the gradient g jump where w(theta, z) = 0, and let z be one normal score among the samples'.
Moving theta moves that place, z*, by -w_theta / w_z, and so moves probability from one side to the
other. The mean gradient's Jacobian gains

    E[ (g(z* - 0) - g(z* + 0)) phi(z*) (-w_theta / w_z)' ],

where phi is the normal density, and the expectation is over the other scores.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert.ir import elementwise as ew
from ruppert.ir import structure
from ruppert.ir.draws import Draw
from ruppert.ir.evaluate import Evaluator, unflattened
from ruppert.ir.node import Node, Source, find
from ruppert_workers.theory.integration import rules
from ruppert_workers.theory.integration.population import drawn
from ruppert_workers.theory.integration.sampler import Estimate
from ruppert_workers.theory.unavailable import Unavailable

_POINTS, _PROBES, _MOST_BOUNDARIES = 512, 64, 100
_GRID = np.linspace(-6.3, 6.7, 9)
"""Scores between which to look for a jump. It is lopsided, so that none falls on a round number."""
_PLACE_TOLERANCE = 1e-11
_SIDES = 1e-8
"""How far to either side of a jump the gradient is read."""
_NUDGE = 1e-6
"""For differences of w."""
_TOO_ROUGH = "the gradient jumps, and its mean is too rough to differentiate"

_Shift: TypeAlias = Array | float


@dataclass(frozen=True)
class _Neighbourhood:
    """Evaluates functions of the samples' normal scores, at or near one value of theta."""

    theta: Node
    value: Array
    draws: Sequence[Node[Draw]]
    constants: Evaluator

    def __call__(self, roots: Sequence[Node], scores: Array, shift: _Shift = 0) -> Array:
        values = unflattened(scores, self.draws)
        values |= unflattened((self.value + shift)[None], [self.theta])
        for draw in self.draws:
            values[draw] = drawn(draw, self.constants, values)
        return self.constants.given(values).flat(roots, len(scores))


class _Boundary(NamedTuple):
    """One element of a node that changes sign where the gradient jumps."""

    node: Node
    element: int
    axis: int
    """The score along which it is crossed."""

    def w(self, near: _Neighbourhood, scores: Array, shift: _Shift = 0) -> Array:
        return near([self.node], scores, shift)[:, self.element]


class _Crossings(NamedTuple):
    rows: NDArray[np.intp]
    """The point of the rule that each comes from. A point may have none, or several."""
    scores: Array
    """That point, moved along one axis on to the boundary."""


def jump_slope(gradient: Node, theta: Node, value: Array, constants: Evaluator) -> Estimate:
    """What the jumps add to the mean gradient's Jacobian at `value`, by quasi-Monte Carlo.

    The samples must be independent, and each jump must be where one function changes sign.
    """
    nodes = _boundary_nodes(gradient)
    near = _Neighbourhood(theta, value, find([gradient], Draw), constants)
    dimension = sum(draw.size for draw in near.draws)
    scores = np.vstack([rule.points for rule in rules.scrambled(dimension, _POINTS)])
    slopes = np.zeros((rules.SCRAMBLES, theta.size, theta.size))
    for boundary in _distinct_boundaries(nodes, near, scores[:_PROBES]):
        slopes += _slopes(gradient, boundary, near, scores)
    return Estimate.of_scrambles(slopes)


def _boundary_nodes(gradient: Node) -> list[Node]:
    if gradient.reads(Source.STATE):
        raise Unavailable(_TOO_ROUGH)
    nodes = []
    for jump in structure.jumps(gradient):
        node = structure.boundary(jump)
        if node is None:
            raise Unavailable(_TOO_ROUGH)
        if jump.op not in (ew.EQUAL, ew.NOT_EQUAL):  # These are the same on both sides.
            nodes.append(node)
    if not 0 < sum(node.size for node in nodes) <= _MOST_BOUNDARIES:
        raise Unavailable("the gradient jumps in too many places to differentiate its mean")
    return nodes


def _distinct_boundaries(nodes: list[Node], near: _Neighbourhood, probes: Array) -> list[_Boundary]:
    """Each with the axis along which it is most reliably steep, since w_z is a divisor."""
    at_probes = near(nodes, probes)
    nudges = _NUDGE * np.eye(probes.shape[1])
    steepness = np.array([abs(near(nodes, probes + nudge) - at_probes) for nudge in nudges])
    axes = np.quantile(steepness, 0.1, axis=1).argmax(axis=0)
    elements = [(node, element) for node in nodes for element in range(node.size)]
    boundaries: list[_Boundary] = []
    seen: list[Array] = []
    for (node, element), axis, distances in zip(elements, axes, abs(at_probes).T, strict=True):
        # One boundary may be written twice, as in (r < 0) and (r >= 0).
        if not any(np.allclose(distances, other) for other in seen):
            seen.append(distances)
            boundaries.append(_Boundary(node, element, int(axis)))
    return boundaries


def _slopes(gradient: Node, boundary: _Boundary, near: _Neighbourhood, scores: Array) -> Array:
    """The formula above for one boundary, with axes (scramble, gradient, theta)."""
    slopes = np.zeros((rules.SCRAMBLES, gradient.size, gradient.size))
    along = np.eye(scores.shape[1])[boundary.axis]
    w = functools.partial(boundary.w, near)
    rows, places = _crossings(w, scores, along)
    if not len(rows):
        return slopes
    drop = near([gradient], places - _SIDES * along) - near([gradient], places + _SIDES * along)
    by_score = w(places + _NUDGE * along) - w(places - _NUDGE * along)
    shifts = _NUDGE * np.eye(gradient.size)
    by_theta = np.array([w(places, shift) - w(places, -shift) for shift in shifts])
    density = rules.normal_density(places[:, boundary.axis])
    flow = (-by_theta * density / by_score).T / _POINTS
    for scramble in range(rules.SCRAMBLES):
        own = rows // _POINTS == scramble
        slopes[scramble] = drop[own].T @ flow[own]
    return slopes


def _crossings(w: Callable[[Array], Array], scores: Array, along: Array) -> _Crossings:
    """Where w starts or stops being positive, on the line through each point along one axis."""
    from scipy.optimize import elementwise  # Slow to import, and few studies need it.

    feet = scores * (1 - along)
    is_positive = np.array([w(feet + z * along) > 0 for z in _GRID])
    intervals, rows = np.nonzero(is_positive[1:] != is_positive[:-1])
    if not len(rows):
        return _Crossings(rows, feet[rows])

    def on_lines(z: Array, row: Array) -> Array:
        values = w(feet[row.astype(np.intp)] + z[:, None] * along)
        # Zero counts as negative, or else any point where maximum(r, 0) is flat would be a root.
        return np.where(values > 0, values, np.fmin(values, -np.finfo(float).tiny))

    roots = elementwise.find_root(
        on_lines,
        (_GRID[intervals], _GRID[intervals + 1]),
        args=(rows,),
        tolerances={"xatol": _PLACE_TOLERANCE, "fatol": 0},
    )
    if not np.all(roots.success):
        raise Unavailable(_TOO_ROUGH)
    return _Crossings(rows, feet[rows] + roots.x[:, None] * along)
