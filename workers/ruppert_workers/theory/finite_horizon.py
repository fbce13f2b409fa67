"""The exact mean and covariance of a method's linearised recursion, at every horizon.

With z' = G z, the second moments move as E[z z'] -> E[G z z' G'], in each state of a finite chain.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ruppert.language import structure
from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import Node, find, walk
from ruppert.lowering.linear import NEAR, TWIN
from ruppert.lowering.recursion import Recursion, Update
from ruppert_workers.theory.chains import MODE, NEITHER, FiniteChain, upstream
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.linearisation import Expansion
from ruppert_workers.theory.moments import Operator
from ruppert_workers.theory.population import Population
from ruppert_workers.theory.sampler import Sampler, drawn

BUDGET = 2e9
"""Multiply-adds for one cell. Later horizons get no value."""
_MOST_STATES, _MOST_ENTRIES, _MOST_EVALUATIONS = 130, 2**22, 2e9
_PROBES = np.array([2.0, 3, 10, 100, 1e4, 1e6])
_NEWTON_STEPS = 12
_TOO_LARGE = "the linearised recursion is too large for the budget"


@dataclass(frozen=True)
class Moments:
    """Of the records side by side, at the horizons within the budget."""

    mean: Array
    covariance: Array
    relative_error: float
    """Of the integrals over the samples."""


@dataclass(frozen=True)
class _System:
    operator: Operator
    start: Array
    centre: Array
    relative_error: float


class FiniteHorizon:
    """One outline. Threads may share it, and what repeats is worked out once."""

    def __init__(self, outline: Recursion) -> None:
        self.moves, self.chains = outline.stages
        self.chains = tuple(upstream(self.chains, [update.next for update in self.moves]))
        self.records = [record for record in outline.records if record.name != NEAR]
        self._near = [record.value for record in outline.records if record.name == NEAR]
        self._expansions: dict[tuple[Update, ...], tuple[Expansion, Expansion]] = {}
        self._last: tuple[list[bytes], _System] | None = None

    def __call__(self, constants: Evaluator, horizons: Sequence[int]) -> Moments:
        if sum(update.state.size for update in self.moves) > _MOST_STATES:
            raise Unavailable(_TOO_LARGE)
        chain, linear = self._split_chains(constants)
        updates = (*self.moves, *linear)
        if updates not in self._expansions:
            states = [update.state for update in updates]
            self._expansions[updates] = (
                Expansion([update.next for update in updates], states),
                Expansion([record.value for record in self.records], states),
            )
        step, reading = self._expansions[updates]
        # A sweep over a step size or a gain changes only the schedules.
        inputs = [*step.roots, *self._near, *(u.start for u in (*updates, *chain.chains))]
        key = [
            constants(c).tobytes()
            for c in find(inputs + [c.next for c in chain.chains], "constant")
        ]
        if (last := self._last) is None or last[0] != key or step.frozen:
            last = self._last = key, self._system(step, updates, chain, constants)
        system = last[1]
        cost = len(system.operator.coefficients)
        if not (horizons := [horizon for horizon in horizons if horizon * cost <= BUDGET]):
            raise Unavailable(
                f"every horizon is beyond the budget of {BUDGET:.0e} operations a cell"
            )
        runs = system.operator.run(system.start, lambda t: step.weights(constants, t), horizons)
        rows, columns = np.triu_indices(step.size + 1)
        second = np.empty((len(horizons), step.size + 1, step.size + 1))
        for matrix, packed in zip(second, runs, strict=True):
            matrix[rows, columns] = matrix[columns, rows] = packed.reshape(chain.count, -1).sum(0)
        at = constants.given(reading.at(system.centre))
        (terms,) = reading.matrices(at, Population.certain())
        maps = np.tensordot(reading.weights(constants, np.array(horizons, dtype=float)), terms, 1)
        mean = second[:, :, -1:] / second[:, -1:, -1:]
        spread = (second / second[:, -1:, -1:] - mean * mean.swapaxes(1, 2))[:, :-1, :-1]
        covariance = maps[..., :-1] @ spread @ maps[..., :-1].swapaxes(1, 2)
        return Moments((maps @ mean)[..., 0], covariance, system.relative_error)

    def _split_chains(self, constants: Evaluator) -> tuple[FiniteChain, list[Update]]:
        """The chains with few states, and the rest, which must be linear."""
        finite: list[Update] = []
        for own in self.chains:
            with contextlib.suppress(Unavailable):
                if own not in finite:
                    needed = upstream(self.chains, [own.state])
                    finite += [c for c in FiniteChain(needed, constants).chains if c not in finite]
        return FiniteChain(finite, constants), [c for c in self.chains if c not in finite]

    def _system(
        self, step: Expansion, updates: Sequence[Update], chain: FiniteChain, constants: Evaluator
    ) -> _System:
        if any(structure.jumps(output) for output in step.outputs):
            raise Unavailable("the update jumps, so no single step has a Jacobian")
        if any("variable" in draw.sources for draw in find(step.outputs, "draw")):
            raise Unavailable(NEITHER)
        if not set(step.variables[len(self.moves) :]).isdisjoint(walk(step.slopes)):
            raise Unavailable("Markov samples that take many values enter the update nonlinearly")
        moves = [c.next for c in chain.chains]
        pinned = constants.given({step.variables[0]: constants(self._near[0])})
        sampler = Sampler([*step.roots, *moves], pinned, chain.origins, power=2)
        patience = 5 if self.records[0].name == TWIN else 1  # The user has asked for a twin.
        if sampler.points * sampler.operations * step.height > patience * _MOST_EVALUATIONS:
            raise Unavailable(_TOO_LARGE)
        near = constants.flat(self._near)[0]
        centre, drift, used = _fixed_point(
            step, sampler, chain, np.pad(near, (0, step.size - len(near))), self.moves[0].state.size
        )
        _require_separable(step, chain, constants, centre)
        if used.sum() ** 2 * np.count_nonzero(chain.transition) > _MOST_ENTRIES:
            raise Unavailable(_TOO_LARGE)
        operator, error = _operator(step, sampler, chain, centre, drift, used)
        return _System(operator, _start(updates, chain, constants, centre), centre, error)


def _fixed_point(
    step: Expansion, sampler: Sampler, chain: FiniteChain, centre: Array, pinned: int
) -> tuple[Array, Array, NDArray[np.bool_]]:
    """By Newton's method, with theta held at the optimum. Also gives what to take from G's last
    column so that the point is fixed exactly, and which entries of G are ever non-zero."""
    weights = step.weights(sampler.constants, _PROBES)
    weights = weights[np.isfinite(weights).all(axis=1)]
    for _ in range(_NEWTON_STEPS):
        at = sampler.constants.given(step.at(centre))

        def sums(points: Population, at: Evaluator = at, centre: Array = centre) -> Array:
            matrices = step.matrices(at, points)
            matrices[:, 0, :, -1] -= centre
            w = points.weights * chain.weights[points.values[MODE].astype(int)]
            pairs = ((w, matrices), (abs(w), abs(matrices)), (abs(points.weights), matrices != 0))
            return np.array([np.tensordot(a, b, 1) for a, b in pairs])

        (mean, size, used), (error, _, _) = sampler.expect(sums, step.at(centre), 3 * step.height)
        if not np.isfinite(mean).all():
            raise Unavailable("the update's Jacobian at the optimum is not finite")
        drift = mean[..., -1].copy()
        slack = (
            8 * error[..., -1] + 1e-6 * size[..., -1] + 1e-12 * size[..., :-1] @ (1 + abs(centre))
        )
        is_fixed = (abs(residual := weights @ drift) <= abs(weights) @ slack).all()
        slope = np.tensordot(weights, mean[..., :-1], 1) - np.eye(step.size)
        move = np.linalg.lstsq(slope.reshape(-1, step.size)[:, pinned:], residual.ravel(), 1e-12)[0]
        if is_fixed:
            break
        if not abs(move).max(initial=0) > 1e-12 * (1 + abs(centre).max()):
            break
        centre = centre - np.pad(move, (pinned, 0))
    else:
        raise Unavailable("the update has no fixed point at the optimum")
    if not is_fixed:
        # An affine recursion's moments are exact about any centre.
        if not structure.is_affine_in_state(step.outputs, step.variables):
            raise Unavailable("the update has no fixed point at the optimum")
        drift[:] = 0
    drift[0] += centre
    return centre, drift, used > 0


def _require_separable(
    step: Expansion, chain: FiniteChain, constants: Evaluator, centre: Array
) -> None:
    rng = np.random.default_rng(0)
    point = step.at(centre) | {leaf: value[-1:] for leaf, value in chain.origins.values.items()}
    for draw in find(step.frozen, "draw"):
        point[draw] = rng.normal(scale=3, size=(256, *draw.shape))
        point[draw] = drawn(draw, constants, point)
    if node := step.entangled(constants, point):
        raise Unavailable(f"t and the samples meet inside `{node.op}`, and cannot be taken apart")


def _packed(i: NDArray[np.int64], j: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """The place of (i, j) in the upper triangle of a symmetric matrix, row by row."""
    low, high = np.minimum(i, j), np.maximum(i, j)
    return np.asarray(low * size - low * (low + 1) // 2 + high)


def _operator(
    step: Expansion,
    sampler: Sampler,
    chain: FiniteChain,
    centre: Array,
    drift: Array,
    used: NDArray[np.bool_],
) -> tuple[Operator, float]:
    at, moves = sampler.constants.given(step.at(centre)), [c.next for c in chain.chains]
    jumps = np.flatnonzero(chain.transition)

    def products(points: Population) -> Array:
        matrices = step.matrices(at, points)
        matrices[..., -1] -= drift
        entries = np.column_stack([matrices[:, used], np.ones(len(points))])
        targets = chain.number(at.given(points.values), moves, len(points))
        taken = np.searchsorted(jumps, points.values[MODE] * chain.count + targets)
        total = np.zeros((len(jumps), entries.shape[1], entries.shape[1]))
        for jump in np.unique(taken):
            own = entries[taken == jump]
            total[jump] = (own.T * points.weights[taken == jump]) @ own
        return total

    gram, error = sampler.expect(products, step.at(centre), step.height)
    if not np.isfinite(gram).all():
        raise Unavailable("the noise at the optimum has no finite variance")
    scale = np.sqrt(abs(np.einsum("jii->ji", gram)))
    scale = scale[:, :, None] * scale[:, None, :]
    with np.errstate(all="ignore"):
        relative = float(np.nan_to_num(error / scale, posinf=0).max())
    if relative > 0.05:
        raise Unavailable("the noise variance at the optimum is infinite, or cannot be computed")
    side = step.size + 1
    schedule, row, column = np.column_stack([np.nonzero(used), [0, step.size, step.size]])
    jump, p, q = np.nonzero((abs(gram) > 1e-14 * scale) & (row[:, None] <= row))
    origin, target = np.divmod(jumps[jump], chain.count)
    length = side * (side + 1) // 2
    indices = [
        target * length + _packed(row[p], row[q], side),
        origin * length + _packed(column[p], column[q], side),
        np.minimum(schedule[p], schedule[q]),
        np.maximum(schedule[p], schedule[q]),
    ]
    return Operator.of(chain.count * length, np.array(indices), gram[jump, p, q]), relative


def _start(
    updates: Sequence[Update], chain: FiniteChain, constants: Evaluator, centre: Array
) -> Array:
    starts: list[Node] = [update.start for update in updates]
    modes = [c.start for c in chain.chains]
    rows, columns = np.triu_indices(len(centre) + 1)

    def products(points: Population) -> Array:
        at, count = constants.given(points.values), len(points)
        z = np.column_stack([at.flat(starts, count) - centre, np.ones(count)])
        mode, total = chain.number(at, modes, count), np.zeros((chain.count, len(rows)))
        for k in np.unique(mode):
            total[k] = ((z.T * np.where(mode == k, points.weights, 0)) @ z)[rows, columns]
        return total

    return Sampler([*starts, *modes], constants, power=2).expect(products).value.ravel()
