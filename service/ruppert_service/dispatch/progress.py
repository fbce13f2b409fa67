"""A running job's blocks: which are ready, which are in flight, and how far all have come."""

import heapq
import time
from collections import Counter, defaultdict, deque
from typing import Any

from ruppert_service.planning.plan import Plan
from ruppert_workers.tasks import Slice

SUSPECT, GUILTY = 2, 5
"""Deaths in a row under one block, after which it runs alone, and after which its job fails."""
_RATE_SECONDS = 30
_RETRY_SECONDS = 1.0


class ActiveJob:
    def __init__(
        self, id: str, plan: Plan, slices: defaultdict[int, list[Slice]], crashes: int
    ) -> None:
        self.id, self.plan, self.slices = id, plan, slices
        self.tasks: set[Any] = set()
        self.is_finishing = self.has_started = False
        self.pause: str | None = None
        self.retry_at = 0.0
        self.repairs = 0
        """Since the last progress."""
        self.crashes = crashes
        self.deaths: Counter[int] = Counter()
        self.replications = plan.rounds[0]
        """The total once this round is over."""
        self._ready: list[tuple[int, int]] = []
        self._done = sum(self._seconds(block) for block in list(slices))
        self._history: deque[tuple[float, float]] = deque()
        for block in range(len(plan.blocks)):
            self.release(block)
        if self._ready and crashes:
            self.deaths[self._ready[0][1]] = crashes

    def step(self, block: int) -> int:
        return self.slices[block][-1].stop if self.slices.get(block) else 0

    def _seconds(self, block: int) -> float:
        return self.plan.seconds_a_step(self.plan.blocks[block]) * self.step(block)

    def release(self, block: int) -> None:
        """Make a block ready, unless it is complete. Early replications go first, so that a
        partial summary has some."""
        own = self.plan.blocks[block]
        if self.step(block) < self.plan.length(own) and own.first < self.replications:
            heapq.heappush(self._ready, (own.first, block))

    def next_round(self) -> None:
        before, rounds = self.replications, self.plan.rounds
        self.replications = rounds[rounds.index(before) + 1]
        for number, block in enumerate(self.plan.blocks):
            if block.first >= before:
                self.release(number)

    @property
    def is_complete(self) -> bool:
        return not (self._ready or self.tasks)

    @property
    def is_waiting(self) -> bool:
        """A paused job tries one task at a time, now and then."""
        return bool(self.pause) and (bool(self.tasks) or time.monotonic() < self.retry_at)

    def take(self) -> int | None:
        if not self._ready or self.is_waiting:
            return None
        if not self._history:
            self._history.append((time.monotonic(), self._done))
        for suspect in (block for block, count in self.deaths.items() if count >= SUSPECT):
            if self.tasks:
                return None
            self._ready = [entry for entry in self._ready if entry[1] != suspect]
            heapq.heapify(self._ready)
            return suspect
        return heapq.heappop(self._ready)[1]

    def hold(self, reason: str) -> None:
        self.pause, self.retry_at = reason, time.monotonic() + _RETRY_SECONDS
        self._history.clear()

    def superseded(self, block: int) -> list[Slice]:
        """What a new slice makes unnecessary. Those with draws stay, and so does the latest
        checkpoint, in case the new one is damaged."""
        return [old for old in self.slices[block][-2:-1] if old.records is None]

    def replace(self, block: int, added: Slice | None, dropped: list[Slice]) -> None:
        self._done -= self._seconds(block)
        self.slices[block] = [s for s in (*self.slices[block], added) if s and s not in dropped]
        self._done += self._seconds(block)
        self._history.append((now := time.monotonic(), self._done))
        while len(self._history) > 2 and self._history[1][0] < now - _RATE_SECONDS:
            self._history.popleft()

    def spoiled_by(self, name: str) -> tuple[int, list[Slice]] | None:
        """The block that holds a damaged object, and its slices from that one on."""
        for block, slices in self.slices.items():
            for k, one in enumerate(slices):
                if name in (one.checkpoint, one.records):
                    return block, slices[k:]
        return None

    @property
    def progress(self) -> float:
        return min(max(self._done / self.plan.seconds, 0), 1)

    @property
    def seconds_left(self) -> float | None:
        history = list(self._history)
        if len(history) < 2 or history[-1][1] <= history[0][1]:
            return None
        (began, before), (ended, after) = history[0], history[-1]
        left = (self.plan.seconds - after) * (ended - began) / (after - before)
        return max(left - (time.monotonic() - ended), 0)
