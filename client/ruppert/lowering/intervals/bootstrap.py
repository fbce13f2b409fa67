"""The online multiplier bootstrap, by Fang, Xu and Yang (2018)."""

import math
from dataclasses import replace

from ruppert.errors import SpecError
from ruppert.ir import arrays
from ruppert.ir.batching import batched
from ruppert.ir.distributions import EXPONENTIAL
from ruppert.ir.draws import Call, Draw
from ruppert.ir.leaves import Supplied, number
from ruppert.ir.node import Lifetime, Node, make, walk
from ruppert.ir.structural import Sample
from ruppert.lowering.intervals.path import NAN, Path, Region


def bootstrap(path: Path) -> Region:
    """Each copy runs the method with its gradient times an exponential weight of its own."""
    problem, copies = path.reader.problem, path.interval.copies
    weight = make(Sample("weight"), make(Supplied("weight", ())))  # One copy's, until batched.
    weighted = replace(
        problem,
        gradient=problem.gradient and weight * problem.gradient,
        loss=problem.loss and weight * problem.loss,
    )
    dynamics = path.dynamics_for(weighted).copied(path.owner)
    copy = replace(path.reader, owner=path.owner, dynamics=dynamics)
    total, updates = copy.total_error, copy.updates
    if weight not in walk(update.next for update in updates):
        raise SpecError(
            path.field,
            f"the bootstrap weights the gradient, and {path.method} never calls grad() or loss(). "
            "Use random_scaling or batch_means, or list other `methods`.",
        )
    weights = make(Draw(EXPONENTIAL, Call(path.field, 0, Lifetime.STEP), (copies,)))
    problem.scope.context.draws.append(weights)
    stacks = {u.state: make(replace(u.state.op, shape=(copies, *u.state.shape))) for u in updates}
    moved = batched([update.next for update in updates], {**stacks, weight: weights})
    for update, value in zip(updates, moved, strict=True):
        path.move(stacks[update.state], value, update.start)
    means = path.chosen(stacks[total.state], 1) / path.kept
    if path.interval.form == "standard_error":
        centred = means - arrays.sum(means, 0) / copies
        spread = arrays.sum(path.product(centred, centred), 0)
        return path.region(spread * path.kept / (copies - 1))
    tail = (1 - path.spec.level) / 2
    lower, upper = (_quantile(arrays.transpose(means), p) for p in (tail, 1 - tail))
    return Region(*(arrays.where(lower < upper, end, NAN) for end in (lower, upper)))


def _quantile(values: Node, level: float) -> Node:
    """Along the last axis, between order statistics as NumPy's default. Ranks need no branch."""
    share, rank = math.modf(level * (values.shape[-1] - 1))
    below = arrays.sum(arrays.insert_axis(values, 1) < arrays.insert_axis(values, 2), -1)
    low, high = (
        arrays.max(arrays.where(below <= k, values, number(-math.inf)), -1)
        for k in (rank, rank + 1)
    )
    return low + share * (high - low)
