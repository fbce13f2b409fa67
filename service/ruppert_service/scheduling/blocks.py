"""Split a study into batches of cells and blocks of replications, reusing an earlier job's."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.lowering.study import Model
from ruppert.model.cells import Cell, Point
from ruppert.version import __version__
from ruppert_service.scheduling.plan import TASKS_A_SECOND, Analysis, BatchPlan, Block, Plan
from ruppert_workers.batch import Batch
from ruppert_workers.compiler.cpu.cost import nanoseconds_a_step
from ruppert_workers.compiler.cpu.layout import Layout
from ruppert_workers.compiler.version import KERNEL_VERSION
from ruppert_workers.prepare.study import Prepared

_POINTS_A_BATCH, _WORDS_A_BATCH = 32, 4096
_BLOCK_BYTES = 32 * 2**20
_SHORTEST_BLOCK, _LONGEST_BLOCK = 0.05, 1.5  # Seconds.
_WIDE_VECTORS, _NARROWEST_VECTOR = (32, 16), 8
_SECONDS_A_RECORDED_VALUE = 1e-8

Keep = Callable[[Batch], str]
"""Stores a batch, and gives its name."""


class _Cells(NamedTuple):
    """Those of one batch."""

    methods: tuple[str, ...]
    points: list[Point]
    horizon: int | None


def make_plan(prepared: Prepared, keep: Keep, cores: int, earlier: Plan | None = None) -> Plan:
    spec = prepared.spec
    batches, work = (list(earlier.batches), list(earlier.work)) if earlier else ([], [])
    # For each batch, the replications that are planned already.
    planned = [earlier.spec.replications] * len(batches) if earlier else []
    for cells in _missing(prepared, batches):
        work.append(Analysis(len(batches)))
        batches.append(_batch_plan(prepared, cells, keep))
        planned.append(0)
    plan = Plan(spec, __version__, KERNEL_VERSION, batches, work)
    for low, high in itertools.pairwise([0, *plan.rounds]):
        work += _blocks(plan, [range(max(low, done), high) for done in planned], max(cores, 2))
        limits.enforce("replications", "blocks", len(work), limits.BLOCKS, "Split the study.")
    return plan


def _batch_plan(prepared: Prepared, cells: _Cells, keep: Keep) -> BatchPlan:
    batch = prepared.batch(*cells)
    memory = Layout(batch.program, batch.points, _NARROWEST_VECTOR)
    return BatchPlan(
        name=keep(batch),
        layout=prepared.layout(cells.methods, cells.points),
        horizon=cells.horizon,
        state_words=memory.states.total(batch.points),
        nanoseconds=nanoseconds_a_step(memory, keyed=prepared.spec.stream == "keyed"),
        outlines=len(batch.outlines),
    )


def _missing(prepared: Prepared, have: list[BatchPlan]) -> list[_Cells]:
    """The batches that would cover the rest of the study."""
    covered = {(cell, batch.horizon) for batch in have for cell in batch.layout.cells()}
    found: list[_Cells] = []
    for model in prepared.models:
        for methods, points, horizon in _uncovered(model, prepared.spec.horizons, covered):
            words = sum(state.size for state in model.program(methods).states)
            most_points = max(1, min(_POINTS_A_BATCH, _WORDS_A_BATCH // words))
            edges = _even_edges(len(points), math.ceil(len(points) / most_points))
            found += [_Cells(methods, points[a:b], horizon) for a, b in itertools.pairwise(edges)]
            remedy = "Each horizon is a run of its own when a method mentions T. Use fewer."
            limits.enforce("horizons", "separate runs", len(found), limits.CELLS, remedy)
    return found


def _uncovered(
    model: Model, horizons: list[int], covered: set[tuple[Cell, int | None]]
) -> Iterator[_Cells]:
    """The model's cells that are not covered, grouped so that points share their methods."""
    timed = [name for name, method in model.methods.items() if method.per_horizon]
    runs: dict[int | None, list[str]] = {None: [n for n in model.methods if n not in timed]}
    if timed:
        runs.update(dict.fromkeys(horizons, timed))
    for horizon, methods in runs.items():
        groups: defaultdict[tuple[str, ...], list[Point]] = defaultdict(list)
        for point in model.points:
            if due := tuple(n for n in methods if (Cell(n, point), horizon) not in covered):
                groups[due].append(point)
        for due, points in groups.items():
            yield _Cells(due, points, horizon)


def _blocks(plan: Plan, wanted: list[range], cores: int) -> Iterator[Block]:
    """Blocks for these replications of each batch."""
    seconds = [len(own) * _seconds_a_replication(plan, k) for k, own in enumerate(wanted)]
    total = sum(seconds)
    for k, replications in enumerate(wanted):
        if not replications:
            continue
        count = len(replications)
        bytes_each = plan.bytes_a_replication + 8 * plan.batches[k].state_words
        if plan.spec.stream == "numpy":
            _require_one_block_fits(count * bytes_each)
            yield Block(k, replications.start, count)
            continue
        pieces = _block_count(plan, seconds[k], total, count * bytes_each, cores)
        lanes = _vector_width(count / math.ceil(cores * seconds[k] / total), bytes_each)
        vectors = math.ceil(count / lanes)
        edges = [min(edge * lanes, count) for edge in _even_edges(vectors, min(pieces, vectors))]
        for start, stop in itertools.pairwise(edges):
            yield Block(k, replications.start + start, stop - start)


def _seconds_a_replication(plan: Plan, number: int) -> float:
    batch = plan.batches[number]
    stepping = plan.horizons(number)[-1] * batch.nanoseconds * 1e-9
    return stepping + _SECONDS_A_RECORDED_VALUE * batch.layout.rows


def _block_count(plan: Plan, seconds: float, job_seconds: float, size: int, cores: int) -> int:
    """For one batch: blocks long enough to be worth a task, and many enough to fill the cores."""
    longest = max(_LONGEST_BLOCK, cores / TASKS_A_SECOND)
    four_a_core = job_seconds / (4 * cores)
    block_seconds = min(max(four_a_core, _SHORTEST_BLOCK), longest)
    most = limits.BLOCKS // (4 * len(plan.batches))
    for_time = min(max(round(seconds / block_seconds), 1), most)
    count = max(for_time, math.ceil(size / _BLOCK_BYTES))
    # With a multiple of the cores, none is idle while the last blocks finish.
    return math.ceil(count / cores) * cores if count > cores else count


def _vector_width(replications_a_core: float, bytes_each: int) -> int:
    """Wide vectors are cheapest for each replication, but not if they leave cores idle."""
    for lanes in _WIDE_VECTORS:
        if lanes <= replications_a_core and lanes * bytes_each <= 4 * _BLOCK_BYTES:
            return lanes
    return _NARROWEST_VECTOR


def _even_edges(count: int, pieces: int) -> list[int]:
    return [k * count // pieces for k in range(pieces + 1)]


def _require_one_block_fits(size: int) -> None:
    if size > 32 * _BLOCK_BYTES:
        raise SpecError(
            "stream",
            f"`numpy` runs as one block, which needs {size:,} bytes; "
            f"the limit is {32 * _BLOCK_BYTES:,}. Use the default stream.",
        )
