"""The dask task: advance a block of replications, or a batch's theory, for a slice of time."""

import functools
import threading
import time
import uuid
from dataclasses import dataclass

import numpy as np

from ruppert.errors import RuppertError
from ruppert.language.evaluate import Array
from ruppert.spec.inputs import digest_in
from ruppert_workers.batch import Batch
from ruppert_workers.simulation import Checkpoint, Kernel, Simulation, width_for
from ruppert_workers.store import open_store
from ruppert_workers.theory import cells

_loading = threading.Lock()


@dataclass(frozen=True)
class SliceOrder:
    store: str
    tag: str
    """Starts the name of everything that this attempt writes."""
    batch: str
    replications: range
    """Empty for the batch's theory."""
    done: int
    checkpoint: str | None
    horizons: list[int]
    """Those still to come. The block ends at the last."""
    seconds: float
    seconds_a_step: float
    """A forecast, for the size of the first stride."""


@dataclass(frozen=True)
class Slice:
    """A block's progress over steps `start` + 1 to `stop`, as names in the store.

    For a block of theory, the steps are cells.
    """

    start: int
    stop: int
    checkpoint: str
    records: str | None


def samples_name(file: str) -> str:
    return f"samples-{digest_in(file)}"


def run_slice(order: SliceOrder) -> Slice | Exception:
    """Safe to run twice: no bit depends on where a slice ends, and each run writes its own names.

    A failure that the service expects is returned, since dask would log it as a crash.
    """
    try:
        return _simulate(order) if order.replications else _analyse(order)
    except (RuppertError, OSError) as error:
        return error.with_traceback(None)


def _analyse(order: SliceOrder) -> Slice:
    with _loading:
        batch = _batch(order.store, order.batch)
    found = cells.compute(batch, order.horizons, order.done, order.seconds)
    name = open_store(order.store).put(_label(order), *cells.pack(found))
    return Slice(order.done, order.done + len(found), name, name)


def _label(order: SliceOrder) -> str:
    return f"{order.tag}-{uuid.uuid4().hex[:8]}"


def _simulate(order: SliceOrder) -> Slice:
    store = open_store(order.store)
    with _loading:
        kernel = _kernel(order.store, order.batch, width_for(len(order.replications)))
    checkpoint = None
    if order.checkpoint:
        words, attributes = store.get(order.checkpoint)
        checkpoint = Checkpoint(attributes["step"], words)

    def supplied(file: str, replications: slice, steps: slice) -> Array:
        return store.get_samples(samples_name(file), replications, steps)

    simulation = Simulation(kernel, order.replications, supplied, checkpoint)
    start, records = simulation.step, []
    began, pace, left = time.perf_counter(), 4 * order.seconds_a_step, order.seconds
    while simulation.step < order.horizons[-1] and left > order.seconds / 10:
        stop = min(order.horizons[-1], simulation.step + max(1, int(left / pace)))
        records.append(simulation.advance(stop, order.horizons))
        spent = time.perf_counter() - began
        pace, left = spent / (simulation.step - start), order.seconds - spent

    label = _label(order)
    origin = {
        "seed": str(kernel.batch.seed),
        "first_replication": order.replications.start,
        "step": simulation.step,
    }
    draws = np.concatenate(records)
    return Slice(
        start,
        simulation.step,
        store.put(label, simulation.checkpoint().words, origin),
        store.put(label, draws, origin) if len(draws) else None,
    )


@functools.lru_cache(maxsize=32)
def _kernel(store: str, name: str, width: int) -> Kernel:
    return Kernel(_batch(store, name), width)


@functools.lru_cache(maxsize=32)
def _batch(store: str, name: str) -> Batch:
    numbers, description = open_store(store).get(name)
    return Batch.restore(description, numbers)


def store_fault(url: str) -> str | None:
    """Why this worker cannot use the store, if it cannot."""
    try:
        open_store(url).require()
    except (OSError, RuppertError) as error:
        return f"cannot reach the store ({error}). Share that folder, or use --store s3://..."
    return None
