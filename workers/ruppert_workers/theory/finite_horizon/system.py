"""From an outline to its records' moments: linearise, advance E[z z'], and read the records."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.errors import SpecError
from ruppert.ir import structure
from ruppert.ir.draws import Draw
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.leaves import Constant
from ruppert.ir.node import GraphError, Source, find, walk
from ruppert.ir.program import Outline, Record, Update
from ruppert_workers.theory.finite_horizon import second_moments
from ruppert_workers.theory.finite_horizon.fixed_point import find_fixed_point
from ruppert_workers.theory.finite_horizon.linearisation import Expansion
from ruppert_workers.theory.finite_horizon.schedules import Separation
from ruppert_workers.theory.finite_horizon.sparse import Operator
from ruppert_workers.theory.integration.chains import NEITHER, FiniteChain, upstream
from ruppert_workers.theory.integration.population import Population
from ruppert_workers.theory.integration.sampler import Sampler
from ruppert_workers.theory.unavailable import Unavailable, abstaining_on

BUDGET = 2e9
"""Multiply-adds for one cell. Later horizons get no value."""
_MOST_STATES, _MOST_ENTRIES, _MOST_EVALUATIONS = 130, 2**22, 2e9
_TWIN_PATIENCE = 5
"""A twin may take so many times the evaluations, since the user has asked for it."""
_TOO_LARGE = "the linearised recursion is too large for the budget"


@dataclass(frozen=True)
class Moments:
    """Of the records side by side, at the horizons within the budget."""

    records: tuple[Record, ...]
    horizons: tuple[int, ...]
    mean: Array
    covariance: Array
    relative_error: float
    """Of the integrals over the samples."""


class _Recursion(NamedTuple):
    """The method's state, followed by the Markov samples that take too many values to list."""

    updates: tuple[Update, ...]
    step: Expansion
    records: tuple[Record, ...]
    reading: Expansion
    """Of the records."""


@dataclass(frozen=True)
class _System:
    constants: list[bytes]
    """Those that it was built from. The schedules' are not among them."""
    operator: Operator
    start: Array
    centre: Array
    relative_error: float


class FiniteHorizon:
    """One outline. Threads may share it, and what repeats is worked out once."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.chains = upstream(outline.chains, [update.next for update in outline.moves])
        self._recursions: dict[tuple[Update, ...], _Recursion] = {}
        self._latest: _System | None = None

    def __call__(self, constants: Evaluator, horizons: Sequence[int]) -> Moments:
        if sum(update.state.size for update in self.outline.moves) > _MOST_STATES:
            raise Unavailable(_TOO_LARGE)
        # One of the spec's checks may fail at a point of a rule, though it does on no path.
        with abstaining_on(SpecError):
            chain, linear_chains = self._split_chains(constants)
            recursion = self._recursion((*self.outline.moves, *linear_chains))
            system = self._system(recursion, chain, constants)
            return _moments(recursion, system, constants, horizons)

    def _split_chains(self, constants: Evaluator) -> tuple[FiniteChain, list[Update]]:
        """The chains with few states, and the rest, which must be linear."""
        finite: list[Update] = []
        for own in self.chains:
            if own in finite:
                continue
            with contextlib.suppress(Unavailable):
                together = FiniteChain(upstream(self.chains, [own.state]), constants)
                finite += [chain for chain in together.chains if chain not in finite]
        return FiniteChain(finite, constants), [c for c in self.chains if c not in finite]

    def _recursion(self, updates: tuple[Update, ...]) -> _Recursion:
        if updates not in self._recursions:
            states = [update.state for update in updates]
            step = Expansion([update.next for update in updates], states)
            records = tuple(filter(_is_separable, self.outline.records))
            reading = Expansion([record.value for record in records], states)
            self._recursions[updates] = _Recursion(updates, step, records, reading)
        return self._recursions[updates]

    def _system(self, recursion: _Recursion, chain: FiniteChain, constants: Evaluator) -> _System:
        """The latest one if it can be, since a sweep over a step size changes only schedules."""
        starts = [update.start for update in recursion.updates]
        inputs = [*recursion.step.roots, *self.outline.guesses, *starts]
        leaves = find([*inputs, *chain.starts, *chain.moves], Constant)
        values = [constants(leaf).tobytes() for leaf in leaves]
        system = self._latest
        if system is None or system.constants != values or recursion.step.frozen:
            system = self._latest = self._build(recursion, chain, constants, values)
        return system

    def _build(
        self, recursion: _Recursion, chain: FiniteChain, constants: Evaluator, values: list[bytes]
    ) -> _System:
        step = recursion.step
        self._require_jacobian(step)
        sampler = self._sampler(step, chain, constants)
        guess = constants.flat(self.outline.guesses)[0]
        guess = np.pad(guess, (0, step.size - len(guess)))  # The linear chains start from zero.
        fixed = find_fixed_point(step, sampler, chain, guess)
        step.require_separable(constants, step.at(fixed.centre) | chain.origins[-1:].values)
        if fixed.is_used.sum() ** 2 * np.count_nonzero(chain.transition) > _MOST_ENTRIES:
            raise Unavailable(_TOO_LARGE)
        operator, relative_error = second_moments.moment_map(step, sampler, chain, fixed)
        starts = [update.start for update in recursion.updates]
        start = second_moments.starting_moments(starts, chain, constants, fixed.centre)
        return _System(values, operator, start, fixed.centre, relative_error)

    def _require_jacobian(self, step: Expansion) -> None:
        if any(structure.jumps(output) for output in step.outputs):
            raise Unavailable("the update jumps, so no single step has a Jacobian")
        if any(draw.reads(Source.VARIABLE) for draw in find(step.outputs, Draw)):
            raise Unavailable(NEITHER)
        linear_chains = set(step.variables[len(self.outline.moves) :])
        if not linear_chains.isdisjoint(walk(step.slopes)):
            raise Unavailable("Markov samples that take many values enter the update nonlinearly")

    def _sampler(self, step: Expansion, chain: FiniteChain, constants: Evaluator) -> Sampler:
        theta, optimum = step.variables[0], self.outline.guesses[0]
        at_optimum = constants.given({theta: constants(optimum)})
        sampler = Sampler([*step.roots, *chain.moves], at_optimum, chain.origins, power=2)
        allowed = _MOST_EVALUATIONS * (_TWIN_PATIENCE if self.outline.is_twin else 1)
        if sampler.points * sampler.operations * step.height > allowed:
            raise Unavailable(_TOO_LARGE)
        return sampler


def _is_separable(record: Record) -> bool:
    """One such as theta * t^[0.5, 1] is no sum of scalar schedules, and gets no value."""
    separation = Separation()
    with abstaining_on(GraphError):
        separation.terms(record.value)
    return not separation.frozen


def _moments(
    recursion: _Recursion, system: _System, constants: Evaluator, horizons: Sequence[int]
) -> Moments:
    """The records are R(t) z, so their mean is R E[z], and their covariance is R Cov(z) R'."""
    step, reading = recursion.step, recursion.reading
    cost = len(system.operator.coefficients)
    affordable = tuple(horizon for horizon in horizons if horizon * cost <= BUDGET)
    if not affordable:
        raise Unavailable(f"every horizon is beyond the budget of {BUDGET:.0e} operations a cell")
    runs = system.operator.run(system.start, lambda t: step.weights(constants, t), affordable)
    second = np.array([second_moments.total_moments(packed, step.size + 1) for packed in runs])
    second = second / second[:, -1:, -1:]  # The corner is 1, but for rounding in the weights.
    mean = second[:, :, -1:]
    spread = (second - mean * mean.swapaxes(1, 2))[:, :-1, :-1]

    (terms,) = reading.matrices(constants.given(reading.at(system.centre)), Population.certain())
    maps = np.tensordot(reading.weights(constants, np.array(affordable, dtype=float)), terms, 1)
    slopes = maps[..., :-1]
    covariance = slopes @ spread @ slopes.swapaxes(1, 2)
    means = (maps @ mean)[..., 0]
    return Moments(recursion.records, affordable, means, covariance, system.relative_error)
