"""What the queue stores about a job: its spec, its batches and its blocks."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from ruppert.language.graph import Shape
from ruppert.lowering.study import Point
from ruppert.spec.model import Spec

FIRST_ROUND = 256
TASKS_A_SECOND = 200
"""Blocks and slices grow on a large cluster, so that the service stays below this rate."""


class Output(NamedTuple):
    method: str
    name: str
    shape: Shape


@dataclass(frozen=True)
class BatchPlan:
    name: str
    """In the block store."""
    methods: list[str]
    points: list[Point]
    horizon: int | None
    """For methods that mention T, the one horizon that this batch runs to."""
    outputs: list[Output]
    """What each point records, in the order of a slice's rows."""
    state_words: int
    nanoseconds: float
    """A forecast for one step of one replication."""
    outlines: int

    @property
    def record_words(self) -> int:
        return len(self.points) * sum(math.prod(output.shape) for output in self.outputs)


class Block(NamedTuple):
    """Some replications of a batch or, if there are none, the batch's finite-horizon theory."""

    batch: int
    first: int
    size: int

    @property
    def replications(self) -> range:
        return range(self.first, self.first + self.size)


@dataclass(frozen=True)
class Plan:
    spec: Spec
    kernel_version: int
    batches: list[BatchPlan]
    blocks: list[Block]

    def horizons(self, batch: int) -> list[int]:
        only = self.batches[batch].horizon
        return self.spec.horizons if only is None else [only]

    def length(self, block: Block) -> int:
        """In steps or, for theory, in cells."""
        batch = self.batches[block.batch]
        return self.horizons(block.batch)[-1] if block.size else batch.outlines * len(batch.points)

    @functools.cached_property
    def rounds(self) -> list[int]:
        """The totals of replications at which the job may stop."""
        total, doublings = self.spec.replications, range(30 if self.spec.precision else 0)
        return [*(n for k in doublings if (n := FIRST_ROUND << k) < total), total]

    @functools.cached_property
    def bytes_a_replication(self) -> int:
        return 8 * sum(b.record_words * len(self.horizons(k)) for k, b in enumerate(self.batches))

    def seconds_a_step(self, block: Block) -> float:
        return self.batches[block.batch].nanoseconds * 1e-9 * max(block.size, 32 * bool(block.size))

    @functools.cached_property
    def seconds(self) -> float:
        """Forecast kernel time on one core."""
        return sum(self.seconds_a_step(b) * self.horizons(b.batch)[-1] for b in self.blocks)

    def to_data(self) -> dict[str, Any]:
        return {
            "spec": self.spec.to_data(),
            "kernel_version": self.kernel_version,
            "batches": [vars(batch) for batch in self.batches],
            "blocks": self.blocks,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Plan":
        batches = [
            BatchPlan(
                **batch | {"outputs": [Output(m, n, tuple(s)) for m, n, s in batch["outputs"]]}
            )
            for batch in data["batches"]
        ]
        blocks = [Block(*block) for block in data["blocks"]]
        return cls(Spec.from_data(data["spec"]), data["kernel_version"], batches, blocks)
