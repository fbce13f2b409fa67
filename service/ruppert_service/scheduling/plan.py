"""What the queue stores about a job: its spec, its batches and its work."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ruppert.model.cells import Point
from ruppert.model.records import Output, RecordLayout
from ruppert.spec.model import Spec

FIRST_ROUND = 256
TASKS_A_SECOND = 200
"""Blocks and slices grow on a large cluster, so that the service stays below this rate."""


@dataclass(frozen=True)
class BatchPlan:
    name: str
    """In the block store."""
    layout: RecordLayout
    horizon: int | None
    """For methods that mention T, the one horizon that this batch runs to."""
    state_words: int
    nanoseconds: float
    """A forecast for one step of one replication."""
    outlines: int

    def to_data(self) -> dict[str, Any]:
        data = {key: value for key, value in vars(self).items() if key != "layout"}
        return data | {
            "points": list(map(dict, self.layout.points)),
            "outputs": self.layout.outputs,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "BatchPlan":
        outputs = (Output(method, name, tuple(shape)) for method, name, shape in data["outputs"])
        layout = RecordLayout(tuple(map(Point, data["points"])), tuple(outputs))
        rest = (data[key] for key in ("horizon", "state_words", "nanoseconds", "outlines"))
        return cls(data["name"], layout, *rest)


@dataclass(frozen=True)
class Block:
    """Some replications of a batch. Its progress is in steps."""

    batch: int
    first: int
    size: int

    @property
    def replications(self) -> range:
        return range(self.first, self.first + self.size)


@dataclass(frozen=True)
class Analysis:
    """A batch's finite-horizon theory. Its progress is in outlines at points."""

    batch: int


Work: TypeAlias = Block | Analysis
_KINDS_OF_WORK: dict[str, type[Work]] = {"block": Block, "analysis": Analysis}


@dataclass(frozen=True)
class Plan:
    spec: Spec
    release: str
    """The version of Ruppert that made the batches, or that last found them right."""
    kernel_version: int
    batches: list[BatchPlan]
    work: list[Work]
    """The queue knows each piece by its number here, which an extension keeps."""

    def blocks(self) -> Iterator[tuple[int, Block]]:
        return ((k, work) for k, work in enumerate(self.work) if isinstance(work, Block))

    def analyses(self) -> Iterator[tuple[int, Analysis]]:
        return ((k, work) for k, work in enumerate(self.work) if isinstance(work, Analysis))

    def horizons(self, batch: int) -> list[int]:
        only = self.batches[batch].horizon
        return self.spec.horizons if only is None else [only]

    def length(self, work: Work) -> int:
        """The progress at which the work is complete."""
        if isinstance(work, Block):
            return self.horizons(work.batch)[-1]
        batch = self.batches[work.batch]
        return batch.outlines * len(batch.layout.points)

    @functools.cached_property
    def rounds(self) -> list[int]:
        """The totals of replications at which the job may stop."""
        total, doublings = self.spec.replications, range(30 if self.spec.precision else 0)
        return [*(n for k in doublings if (n := FIRST_ROUND << k) < total), total]

    @functools.cached_property
    def bytes_a_replication(self) -> int:
        return 8 * sum(b.layout.rows * len(self.horizons(k)) for k, b in enumerate(self.batches))

    def seconds_a_step(self, block: Block) -> float:
        """A narrow block takes as long as a full vector."""
        return self.batches[block.batch].nanoseconds * 1e-9 * max(block.size, 32)

    @functools.cached_property
    def seconds(self) -> float:
        """Forecast kernel time on one core."""
        return sum(self.seconds_a_step(block) * self.length(block) for _, block in self.blocks())

    def to_data(self) -> dict[str, Any]:
        kinds = {kind: name for name, kind in _KINDS_OF_WORK.items()}
        return {
            "spec": self.spec.to_data(),
            "release": self.release,
            "kernel_version": self.kernel_version,
            "batches": [batch.to_data() for batch in self.batches],
            "work": [[kinds[type(work)], *vars(work).values()] for work in self.work],
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Plan":
        return cls(
            Spec.from_data(data["spec"]),
            data["release"],
            data["kernel_version"],
            [BatchPlan.from_data(batch) for batch in data["batches"]],
            [_KINDS_OF_WORK[kind](*fields) for kind, *fields in data["work"]],
        )
