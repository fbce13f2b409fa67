"""Which moments a method's records have, when some noise is heavy-tailed.

A record that grows as the p-th power of noise with tail index a has moments of order below a / p.
The power is measured, by running a few steps with one huge draw, so clipping counts in any form.
"""

import math

import numpy as np

from ruppert.language.evaluate import Array, Evaluator, unflattened
from ruppert.language.graph import HORIZON, TIME, Node, find, rewrite
from ruppert.lowering.method import LoweredMethod
from ruppert.lowering.recursion import Update
from ruppert_workers.theory.laws import HEAVY_TAILED
from ruppert_workers.theory.sampler import drawn

_STEPS, _FIRST_STEP = 3, 1000
_HUGE = np.array([1e20, 1e30, -1e20, -1e30])


def tail_indices(method: LoweredMethod, constants: Evaluator) -> dict[str, float]:
    """For each record that lacks some moment, the order from which they are infinite."""
    updates = [*method.updates, *method.samples.with_history()]
    draws = find((node for u in updates for node in (u.start, u.next)), "draw")
    heavy = [d for d in draws if d.attr.law in HEAVY_TAILED and d.args[0].is_constant]
    if not heavy:
        return {}
    states = {update.state for update in updates}
    records = {
        record.name: record.value
        for record in method.records
        if states.issuperset(find([record.value], "state"))
        and all(isinstance(leaf.attr, str) for leaf in find([record.value], "parameter"))
    }
    indices: dict[str, float] = {}
    for draw in heavy:
        index = float(constants(draw.args[0]).min())
        after = _run(updates, records, constants, draw, method.burn_in.value)
        for name, values in after.items():
            sizes = abs(values).max(axis=1).reshape(-1, 2)
            with np.errstate(all="ignore"):
                powers = np.log10(np.maximum(sizes[:, 1], 1) / np.maximum(sizes[:, 0], 1)) / 10
            power = round(float(np.nan_to_num(powers, nan=np.inf, posinf=np.inf).max()), 1)
            if power > 0:
                indices[name] = min(index / power, indices.get(name, math.inf))
    return indices


def _run(
    updates: list[Update], records: dict[str, Node], constants: Evaluator, huge: Node, burn_in: Node
) -> dict[str, Array]:
    """One path for each step at which the draw may be huge, and for each huge value."""
    roots = [*(u.start for u in updates), *(u.next for u in updates), *records.values()]
    # Without the checks, which a huge value may fail though no real draw would.
    plain = rewrite(roots, lambda node: node.args[0] if node.op == "check" else node)
    leaves = find(plain.values(), "draw", "supplied")
    rng, rows = np.random.default_rng(0), _STEPS * len(_HUGE)
    constants = constants.given({HORIZON: np.array([1e6])})
    first = _FIRST_STEP + float(constants.single(burn_in))
    state: dict[Node, Array] = {}
    for step in range(-1, _STEPS):
        values = state | {TIME: np.array([first + step])}
        for leaf in (n for n in leaves if state or "state" not in n.sources):
            values[leaf] = rng.normal(size=(1, *leaf.shape))
            if leaf.op == "draw":
                values[leaf] = drawn(leaf, constants, values)
            if leaf is plain[huge]:
                flat = np.tile(values[leaf].ravel(), (rows, 1))
                flat[max(step, 0) * len(_HUGE) :][: len(_HUGE), 0] = _HUGE
                values |= unflattened(flat, [leaf])
        at = constants.given(values)
        state = {u.state: at(plain[u.next if state else u.start]) for u in updates}
    at = constants.given(values | state)
    return {name: at.flat([plain[value]], rows) for name, value in records.items()}
