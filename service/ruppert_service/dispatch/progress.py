"""A running job's work: what is ready, what is in flight, and how far it all has come."""

import heapq
import time
from collections import Counter, defaultdict, deque
from typing import Any

from ruppert_service.scheduling.plan import Block, Plan, Work
from ruppert_workers.tasks.slices import Slice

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
        self._done = sum(self._seconds(number) for number in list(slices))
        self._history: deque[tuple[float, float]] = deque()
        for number in range(len(plan.work)):
            self.release(number)
        if self._ready and crashes:
            self.deaths[self._ready[0][1]] = crashes

    def reached(self, number: int) -> int:
        return self.slices[number][-1].stop if self.slices.get(number) else 0

    def _seconds(self, number: int) -> float:
        """Of the forecast, which counts only blocks."""
        work = self.plan.work[number]
        if not isinstance(work, Block):
            return 0
        return self.plan.seconds_a_step(work) * self.reached(number)

    def release(self, number: int) -> None:
        """Make a piece of work ready, unless it is complete. Early replications go first, so that
        a partial summary has some."""
        work = self.plan.work[number]
        first = _first_replication(work)
        if self.reached(number) < self.plan.length(work) and first < self.replications:
            heapq.heappush(self._ready, (first, number))

    def next_round(self) -> None:
        before, rounds = self.replications, self.plan.rounds
        self.replications = rounds[rounds.index(before) + 1]
        for number, block in self.plan.blocks():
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
        if suspects := [number for number, count in self.deaths.items() if count >= SUSPECT]:
            suspect = suspects[0]
            if self.tasks:
                return None
            self._ready = [entry for entry in self._ready if entry[1] != suspect]
            heapq.heapify(self._ready)
            return suspect
        return heapq.heappop(self._ready)[1]

    def hold(self, reason: str) -> None:
        self.pause, self.retry_at = reason, time.monotonic() + _RETRY_SECONDS
        self._history.clear()

    def superseded(self, number: int) -> list[Slice]:
        """What a new slice makes unnecessary. Those with output stay, and so does the latest
        checkpoint, in case the new one is damaged."""
        return [old for old in self.slices[number][-2:-1] if old.output is None]

    def replace(self, number: int, added: Slice | None, dropped: list[Slice]) -> None:
        self._done -= self._seconds(number)
        self.slices[number] = [s for s in (*self.slices[number], added) if s and s not in dropped]
        self._done += self._seconds(number)
        self._history.append((now := time.monotonic(), self._done))
        while len(self._history) > 2 and self._history[1][0] < now - _RATE_SECONDS:
            self._history.popleft()

    def spoiled_by(self, name: str) -> tuple[int, list[Slice]] | None:
        """The work that holds a damaged object, and its slices from that one on."""
        for number, slices in self.slices.items():
            for k, one in enumerate(slices):
                if name in one.names:
                    return number, slices[k:]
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


def _first_replication(work: Work) -> int:
    """The first that needs it."""
    return work.first if isinstance(work, Block) else 0
