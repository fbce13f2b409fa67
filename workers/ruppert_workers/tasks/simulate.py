"""The task that advances a block of replications for a slice of time."""

import functools
import threading
import time
from dataclasses import dataclass

import numpy as np

from ruppert.aliases import Array
from ruppert.spec.inputs import digest_in
from ruppert_workers.simulation import Checkpoint, Kernel, Simulation, width_for
from ruppert_workers.store import open_store
from ruppert_workers.tasks.slices import Slice, Task, load_batch

_compiling = threading.Lock()


@dataclass(frozen=True)
class Simulate(Task):
    replications: range
    checkpoint: str | None
    horizons: list[int]
    """Those still to come. The block ends at the last."""
    seconds_a_step: float
    """A forecast, for the size of the first stride."""

    def run(self) -> Slice:
        return _simulate(self)


def samples_name(file: str) -> str:
    return f"samples-{digest_in(file)}"


def _simulate(task: Simulate) -> Slice:
    store = open_store(task.store)
    with _compiling:
        kernel = _kernel(task.store, task.batch, width_for(len(task.replications)))
    checkpoint = None
    if task.checkpoint:
        words, attributes = store.get(task.checkpoint)
        checkpoint = Checkpoint(attributes["step"], words)

    def supplied(file: str, replications: slice, steps: slice) -> Array:
        return store.get_samples(samples_name(file), replications, steps)

    simulation = Simulation(kernel, task.replications, supplied, checkpoint)
    start, records = simulation.step, []
    began, pace, left = time.perf_counter(), 4 * task.seconds_a_step, task.seconds
    while simulation.step < task.horizons[-1] and left > task.seconds / 10:
        stop = min(task.horizons[-1], simulation.step + max(1, int(left / pace)))
        records.append(simulation.advance(stop, task.horizons))
        spent = time.perf_counter() - began
        pace, left = spent / (simulation.step - start), task.seconds - spent

    label = task.new_label()
    origin = {
        "seed": str(kernel.batch.seed),
        "first_replication": task.replications.start,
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
    return Kernel(load_batch(store, name), width)
