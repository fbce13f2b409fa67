"""Split a study into batches of cells and blocks of replications, reusing an earlier job's."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.lowering.study import Point, lower
from ruppert.spec.growth import difference
from ruppert_service.planning.plan import TASKS_A_SECOND, BatchPlan, Block, Output, Plan
from ruppert_service.planning.preparation import Prepared, point_key
from ruppert_workers.batch import KERNEL_VERSION, Batch
from ruppert_workers.compiler.layout import Layout
from ruppert_workers.cost import nanoseconds_a_step

_POINTS_A_BATCH, _WORDS_A_BATCH = 32, 4096
_BLOCK_BYTES = 32 * 2**20
_SHORTEST_BLOCK, _LONGEST_BLOCK = 0.05, 1.5  # Seconds.
_LANES = (32, 16)

Keep = Callable[[Batch], str]
"""Stores a batch, and gives its name."""


def can_continue(earlier: Plan, prepared: Prepared) -> bool:
    """Whether every block of the earlier job is also the start of a block of this one."""
    old, new = earlier.spec, prepared.spec
    if earlier.kernel_version != KERNEL_VERSION or difference(old, new):
        return False
    if new.stream == "numpy":
        # The replications and the order of the draws decide who gets which numbers.
        old.arrays.update(new.arrays)
        before, after = (
            (spec.replications, [draw.attr for draw in lower(spec).models[0].notes.draws])
            for spec in (old, new)
        )
        if before != after:
            return False
    if old.horizons != new.horizons and any(i.use == "batch_means" for i in new.intervals.values()):
        return False  # The batches' edges were laid out for the old horizons.
    is_later = new.horizons[: len(old.horizons)] == old.horizons
    return is_later or all(batch.horizon for batch in earlier.batches)


def make_plan(prepared: Prepared, keep: Keep, cores: int, earlier: Plan | None = None) -> Plan:
    spec = prepared.spec
    batches, blocks = (list(earlier.batches), list(earlier.blocks)) if earlier else ([], [])
    inherited, done = len(batches), earlier.spec.replications if earlier else 0
    for methods, points, horizon in _missing(prepared, batches):
        batch = prepared.batch(methods, points, horizon)
        layout = Layout(batch.recursion, batch.points, 8)
        outputs = [Output(r.method, r.name, r.value.shape) for r in batch.recursion.records]
        pace = nanoseconds_a_step(layout, keyed=spec.stream == "keyed")
        words = layout.states.total(batch.points)
        blocks.append(Block(len(batches), 0, 0))
        outlines = len(batch.outlines)
        batches.append(
            BatchPlan(keep(batch), methods, points, horizon, outputs, words, pace, outlines)
        )
    draft = Plan(spec, KERNEL_VERSION, batches, [])
    for low, high in itertools.pairwise([0, *draft.rounds]):
        wanted = [range(max(low, done * (k < inherited)), high) for k in range(len(batches))]
        blocks += _blocks(draft, wanted, cores)
        limits.enforce("replications", "blocks", len(blocks), limits.BLOCKS, "Split the study.")
    return Plan(spec, KERNEL_VERSION, batches, blocks)


def _blocks(draft: Plan, wanted: list[range], cores: int) -> Iterator[Block]:
    seconds = [
        len(new) * draft.horizons(k)[-1] * batch.nanoseconds * 1e-9
        + 1e-8 * len(new) * batch.record_words
        for k, (batch, new) in enumerate(zip(draft.batches, wanted, strict=True))
    ]
    total = sum(seconds)
    for k, new in enumerate(wanted):
        if new:
            edges = _edges(draft, k, len(new), seconds[k], total, max(cores, 2))
            yield from (Block(k, new.start + a, b - a) for a, b in itertools.pairwise(edges))


def _missing(
    prepared: Prepared, have: list[BatchPlan]
) -> Iterator[tuple[list[str], list[Point], int | None]]:
    covered = {(m, point_key(p), b.horizon) for b in have for m in b.methods for p in b.points}
    count = 0
    for model in prepared.models:
        groups: defaultdict[Any, list[Point]] = defaultdict(list)
        timed = {name: method.per_horizon for name, method in model.methods.items()}
        for horizon in [None, *prepared.spec.horizons] if any(timed.values()) else [None]:
            due = [name for name, is_timed in timed.items() if is_timed == bool(horizon)]
            for point in model.points:
                if names := tuple(n for n in due if (n, point_key(point), horizon) not in covered):
                    groups[names, horizon].append(point)
        for (names, horizon), points in groups.items():
            words = sum(update.state.size for update in model.recursion(names).updates)
            pieces = math.ceil(len(points) / max(1, min(_POINTS_A_BATCH, _WORDS_A_BATCH // words)))
            count += pieces
            remedy = "Each horizon is a run of its own when a method mentions T. Use fewer."
            limits.enforce("horizons", "separate runs", count, limits.CELLS, remedy)
            for k in range(pieces):
                yield (
                    list(names),
                    points[k * len(points) // pieces : (k + 1) * len(points) // pieces],
                    horizon,
                )


def _edges(
    draft: Plan, batch: int, count: int, seconds: float, total: float, cores: int
) -> list[int]:
    """Blocks that are long enough to be worth a task, and many enough to keep all cores busy."""
    bytes_each = draft.bytes_a_replication + 8 * draft.batches[batch].state_words
    if draft.spec.stream == "numpy":
        if count * bytes_each > 32 * _BLOCK_BYTES:
            raise SpecError(
                "stream",
                f"`numpy` runs as one block, which needs {count * bytes_each:,} bytes; "
                f"the limit is {32 * _BLOCK_BYTES:,}. Use the default stream.",
            )
        return [0, count]
    longest = max(_LONGEST_BLOCK, cores / TASKS_A_SECOND)
    target = min(max(total / (4 * cores), _SHORTEST_BLOCK), longest)
    pieces = min(max(round(seconds / target), 1), limits.BLOCKS // (4 * len(draft.batches)))
    pieces = max(pieces, math.ceil(count * bytes_each / _BLOCK_BYTES))
    if pieces > cores:
        pieces = math.ceil(pieces / cores) * cores
    # Wide vectors are cheapest for each replication, but not if they leave cores idle.
    share = count / math.ceil(cores * seconds / total)
    lanes = next((n for n in _LANES if n <= share and n * bytes_each <= 4 * _BLOCK_BYTES), 8)
    units = math.ceil(count / lanes)
    pieces = min(pieces, units)
    return [min(k * units // pieces * lanes, count) for k in range(pieces + 1)]
