"""Which moments a method's records have, when some noise is heavy-tailed.

A record that grows as the p-th power of noise with tail index a has moments of order below a / p.
The power is measured, by running a few steps with one huge draw, so clipping counts in any form.
"""

import math

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.draws import Draw, FiniteLaw
from ruppert.ir.evaluate import Evaluator, Values
from ruppert.ir.leaves import HORIZON, TIME, Input, Optimum, Parameter, State, Supplied
from ruppert.ir.node import Node, Source, find, is_a, rewrite, walk
from ruppert.ir.program import Update
from ruppert.ir.structural import Check
from ruppert.lowering.method import LoweredMethod
from ruppert_workers.theory.integration.population import drawn, parameter_of

_STEPS, _FIRST_STEP = 3, 1000
_HUGE = np.array([1e20, 1e30, -1e20, -1e30])
_DECADES = 10
"""Between the two huge values of each sign."""
_PATHS = _STEPS * len(_HUGE)


def tail_indices(method: LoweredMethod, constants: Evaluator) -> dict[str, float]:
    """For each record that lacks some moment, the order from which they are infinite."""
    updates = [*method.updates, *method.samples.with_history()]
    states = {update.state for update in updates}
    indices: dict[str, float] = {}
    for draw in find((node for u in updates for node in (u.start, u.next)), Draw):
        index = _tail_index(draw, constants)
        if index == math.inf:
            continue
        records = {r.name: r.value for r in method.records if _is_known(r.value, states)}
        after = _run(updates, records, constants, draw, method.burn_in.value)
        for name, values in after.items():
            power = _growth(values)
            if power > 0:
                indices[name] = min(index / power, indices.get(name, math.inf))
    return indices


def _tail_index(draw: Node[Draw], constants: Evaluator) -> float:
    """The least among its values. Infinity if the law's parameter is not constant."""
    law = draw.op.law
    if isinstance(law, FiniteLaw) or not all(parameter.is_constant for parameter in draw.args):
        return math.inf
    return float(min(map(law.tail_index, np.unique(parameter_of(draw, constants)).tolist())))


def _is_known(value: Node, states: set[Node[State]]) -> bool:
    """Whether it needs no other state than this, and no other theory than the optimum."""
    inputs = [node.op for node in walk([value]) if isinstance(node.op, Input)]
    has_inputs = all(isinstance(op, Parameter | Optimum) for op in inputs)
    return has_inputs and states.issuperset(find([value], State))


def _growth(values: Array) -> float:
    """The highest power of the huge draw that a record's paths show, to one decimal."""
    smaller, larger = np.maximum(abs(values).max(axis=1), 1).reshape(-1, 2).T
    with np.errstate(all="ignore"):
        powers = np.log10(larger / smaller) / _DECADES
    return round(float(np.nan_to_num(powers, nan=np.inf, posinf=np.inf).max()), 1)


def _run(
    updates: list[Update], records: dict[str, Node], constants: Evaluator, huge: Node, burn_in: Node
) -> dict[str, Array]:
    """The records on one path for each step at which the draw may be huge, and each huge value."""
    roots = [*(u.start for u in updates), *(u.next for u in updates), *records.values()]
    # A huge value may fail a check that no real draw would.
    unchecked = rewrite(roots, lambda node: node.args[0] if is_a(node, Check) else node)
    samples = [node for node in walk(unchecked.values()) if isinstance(node.op, Draw | Supplied)]
    rng = np.random.default_rng(0)
    constants = constants.given({HORIZON: np.array([1e6])})
    first = _FIRST_STEP + float(constants.single(burn_in))

    def with_samples(state: Values, t: float, huge_step: int) -> Values:
        values = state | {TIME: np.array([t])}
        for sample in samples:
            if not state and sample.reads(Source.STATE):
                continue
            values[sample] = rng.normal(size=(1, *sample.shape))
            if is_a(sample, Draw):
                values[sample] = drawn(sample, constants, values)
            if sample is unchecked[huge]:
                values[sample] = _with_huge_values(values[sample], huge_step)
        return values

    values = with_samples({}, first - 1, huge_step=0)
    at = constants.given(values)
    state: Values = {u.state: at(unchecked[u.start]) for u in updates}
    for step in range(_STEPS):
        values = with_samples(state, first + step, huge_step=step)
        at = constants.given(values)
        state = {u.state: at(unchecked[u.next]) for u in updates}
    at = constants.given(values | state)
    return {name: at.flat([unchecked[value]], _PATHS) for name, value in records.items()}


def _with_huge_values(draw: Array, step: int) -> Array:
    """One value of a draw on every path, but with a huge first element on this step's paths."""
    paths = np.tile(draw.ravel(), (_PATHS, 1))
    paths[step * len(_HUGE) : (step + 1) * len(_HUGE), 0] = _HUGE
    return paths.reshape(_PATHS, *draw.shape[1:])
