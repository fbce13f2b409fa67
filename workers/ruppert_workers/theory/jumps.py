"""The slope that a jump gives to the mean gradient, though no single sample shows it.

If the gradient jumps where w(theta, z) = 0, and z is one normal score, then moving theta moves
that place by -w_theta / w_z. The jump times the density there is integrated over the other scores.
"""

import numpy as np

from ruppert.language import structure
from ruppert.language.evaluate import Array, Evaluator, unflattened
from ruppert.language.graph import Node, find
from ruppert_workers.theory import rules
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.sampler import Estimate, drawn

_POINTS, _MOST_SWITCHES = 512, 100
_GRID, _HALVINGS = np.linspace(-6.3, 6.7, 9), 36
_NUDGE = 1e-6
_SIDES = 1e-8


def jump_slope(gradient: Node, theta: Node, value: Array, constants: Evaluator) -> Estimate:
    found = structure.jumps(gradient)
    if "state" in gradient.sources or any(n.op in ("floor", "ceil", "argmax") for n in found):
        raise Unavailable("the gradient jumps, and its mean is too rough to differentiate")
    switches = [
        node.args[0] if node.op == "sign" else node.args[0] - node.args[1]
        for node in found
        if node.op not in ("equal", "not_equal")
    ]
    draws = find([gradient], "draw")
    count = sum(draw.size for draw in draws)

    def at(roots: list[Node], scores: Array, shift: Array | float = 0) -> Array:
        values = unflattened(scores, draws) | unflattened((value + shift)[None], [theta])
        for draw in draws:
            values[draw] = drawn(draw, constants, values)
        return constants.given(values).flat(roots, len(scores))

    if not 0 < sum(switch.size for switch in switches) <= _MOST_SWITCHES:
        raise Unavailable("the gradient jumps in too many places to differentiate its mean")
    scores = np.vstack([points for points, _ in rules.scrambled(count, _POINTS)])
    probe, seen = scores[:64], list[Array]()
    base = at(switches, probe)
    slopes = np.array([abs(at(switches, probe + _NUDGE * e) - base) for e in np.eye(count)])
    total = np.zeros((rules.SCRAMBLES, theta.size, theta.size))
    for k, column in enumerate(np.quantile(slopes, 0.1, axis=1).argmax(axis=0)):
        # One boundary may be written twice, as in (r < 0) and (r >= 0).
        if any(np.allclose(abs(base[:, k]), other) for other in seen):
            continue
        seen.append(abs(base[:, k]))

        def w(points: Array, shift: Array | float = 0, k: int = k) -> Array:
            return at(switches, points, shift)[:, k]

        along = np.eye(count)[column]
        flat = scores * (1 - along)
        sides = np.array([w(flat + z * along) > 0 for z in _GRID])
        cells, rows = np.nonzero(sides[1:] != sides[:-1])
        if not len(rows):
            continue
        roots, reach = flat[rows] + _GRID[cells, None] * along, _GRID[1] - _GRID[0]
        for _ in range(_HALVINGS):
            reach /= 2
            is_before = (w(roots + reach * along) > 0) == sides[cells, rows]
            roots += np.outer(is_before, reach * along)
        drop = at([gradient], roots - _SIDES * along) - at([gradient], roots + _SIDES * along)
        by_score = w(roots + _NUDGE * along) - w(roots - _NUDGE * along)
        by_theta = np.array([w(roots, e) - w(roots, -e) for e in _NUDGE * np.eye(theta.size)])
        density = np.exp(-(roots[:, column] ** 2) / 2) / np.sqrt(2 * np.pi)
        moves = (-by_theta * density / by_score).T / _POINTS
        for scramble, sums in enumerate(total):
            own = rows // _POINTS == scramble
            sums += drop[own].T @ moves[own]
    return Estimate(total.mean(0), total.std(0, ddof=1) / np.sqrt(len(total)))
