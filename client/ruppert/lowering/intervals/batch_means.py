"""Batch means, with equal or growing batches, apart or overlapping.

Arrays have a first axis of runs: one for each horizon if the size depends on n, or else one.
"""

import math
from collections.abc import Callable

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.frontend.scope import place_of
from ruppert.ir import arrays
from ruppert.ir.arrays import listed, where
from ruppert.ir.elementwise import MAXIMUM
from ruppert.ir.leaves import HORIZON, TIME, State, number, variable
from ruppert.ir.node import Node, Source, make
from ruppert.ir.precomputed import Count
from ruppert.lowering.intervals.path import Path, Region, Scatter, across

Edges = Callable[[Node], Node]
"""Where each run's next batch starts, once so many batches have closed."""


def batch_means(path: Path) -> Region:
    edges = _equal(path) if path.interval.size is not None else _growing(path)
    first = edges(arrays.full((1,), 0))
    runs = first.shape
    opened, closed, due, weight = (
        path.state(n, runs) for n in ("opened", "closed", "due", "weight")
    )
    mark, scatter = path.state("mark", (*runs, path.size)), Scatter(path, runs)
    begins = arrays.equal(due, path.kept)
    moves: dict[Node[State], Node] = {
        opened: where(begins, path.kept, opened),
        closed: closed + begins,
        due: where(begins, edges(closed + 1), due),
        mark: where(across(begins, mark), path.total, mark),
    }
    when = None
    divisor: Node
    if path.interval.overlapping:
        # Each iterate ends a batch, which reaches back to the latest start.
        length = MAXIMUM(path.kept - moves[opened] + 1, 0)
        batch, lengths = path.next_total - moves[mark], path.state("lengths", runs)
        moves[lengths] = lengths + length
        total, divisor = scatter.about_mean(scatter.slope, scatter.residuals, weight), lengths
    else:
        length = begins * (path.kept - opened)
        batch = where(across(begins, mark), path.total - mark, 0)
        soonest = path.state("soonest", ())
        when = arrays.equal(soonest, path.kept)
        path.move(soonest, _least(moves[due]), _least(first), when)
        left = path.kept - opened + 1
        with_open = scatter.after(left, path.total - mark, weight)
        total, divisor = scatter.about_mean(*with_open, weight + left * left), path.kept
    moves[scatter.slope], moves[scatter.residuals] = scatter.after(length, batch, weight)
    moves[weight] = weight + length * length
    starts = {opened: number(1), due: first}
    for state in moves:
        path.move(state, moves[state], starts.get(state, 0), when)
    run = arrays.sum(listed(path.spec.horizons) < TIME) if runs != (1,) else number(0)
    return path.region(arrays.take(total / across(divisor, total), run))


def _least(values: Node) -> Node:
    return -arrays.max(-values)


def _count(path: Path, key: str, name: str, values: Node) -> Node:
    """The option, rounded down, at each of the values."""
    field, written = f"{path.field}.{key}", getattr(path.interval, key)
    scope = path.reader.problem.scope
    scope.seeing({name: variable(name)}).scalar(field, written)
    value = scope.seeing({name: values}).read(field, written)
    return make(Count(), value)


def _checked(path: Path, key: str, value: Node, wrong: Node, problem: str) -> Node:
    place = place_of(f"{path.field}.{key}", getattr(path.interval, key))
    value = arrays.checked(value, wrong, place, problem)
    if not value.reads(Source.HORIZON):
        path.reader.problem.scope.context.constants[value] = place
    return value


def _equal(path: Path) -> Edges:
    is_own_run = any(update.next.reads(Source.HORIZON) for update in path.reader.updates)
    horizons = HORIZON if is_own_run else listed(path.spec.horizons)
    size = _count(path, "size", "n", horizons - path.reader.burn_in)
    problem = "is below 1 at some horizon. Write maximum(1, ...), or use later horizons."
    size = _checked(path, "size", size, size < 1, problem)
    return lambda closed: (closed + 1) * size + 1


def _growing(path: Path) -> Edges:
    context, count = path.reader.problem.scope.context, 2
    field = f"{path.field}.starts"
    while not context.value_of(_count(path, "starts", "k", number(count))) > path.spec.horizons[-1]:
        if count >= limits.BATCH_STARTS:
            raise SpecError(
                place_of(field, path.interval.starts),
                f"needs over {limits.BATCH_STARTS:,} batches to pass the last horizon, which is "
                "the limit. Let the starts grow faster, or give a `size`.",
            )
        count = min(math.ceil(1.5 * count), limits.BATCH_STARTS)
    table = _count(path, "starts", "k", arrays.arange(count, 1))
    table = table if table.shape else arrays.insert_axis(table, 0, count)
    later, earlier = (arrays.take(table, arrays.arange(count - 1, k)) for k in (1, 0))
    problem = "does not increase with k. Each batch must start after the one before."
    table = _checked(path, "starts", table, later <= earlier, problem)
    return lambda closed: arrays.take(table, arrays.sum(table <= 1) + closed)
