"""What all tasks share: each does a slice of some longer work, and leaves it in the store."""

import functools
import threading
import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass

from ruppert.errors import RuppertError
from ruppert_workers.batch import Batch
from ruppert_workers.store import open_store

_loading = threading.Lock()


@dataclass(frozen=True)
class Slice:
    """Progress over units `start` + 1 to `stop` of some work, as names in the store."""

    start: int
    stop: int
    checkpoint: str | None
    """What the next slice carries on from, if it needs anything."""
    output: str | None
    """What the result is made from, if this slice gave any."""

    @property
    def names(self) -> list[str]:
        return [name for name in (self.checkpoint, self.output) if name]


@dataclass(frozen=True)
class Task(ABC):
    store: str
    tag: str
    """Starts the name of everything that this attempt writes."""
    batch: str
    seconds: float

    @abstractmethod
    def run(self) -> Slice:
        """Safe to run twice: no bit depends on where a slice ends, and each run has new names."""

    def new_label(self) -> str:
        return f"{self.tag}-{uuid.uuid4().hex[:8]}"


def run_task(task: Task) -> Slice | Exception:
    """A failure that the service expects is returned, since dask would log it as a crash."""
    try:
        return task.run()
    except (RuppertError, OSError) as error:
        return error.with_traceback(None)


def load_batch(store: str, name: str) -> Batch:
    with _loading:
        return _cached_batch(store, name)


@functools.lru_cache(maxsize=32)
def _cached_batch(store: str, name: str) -> Batch:
    numbers, description = open_store(store).get(name)
    return Batch.restore(description, numbers)
