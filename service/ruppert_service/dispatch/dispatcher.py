"""Hand slices to workers in turn, record what they finish, and recover from what goes wrong.

Each worker thread gets one slice at a time, so a new job or a cancellation waits one slice at
most. Everything here runs on the dispatcher's own event loop, except where a method says so.
"""

import asyncio
import contextlib
import logging
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import distributed

from ruppert.errors import RuppertError
from ruppert.status import State
from ruppert_service.dispatch import cluster
from ruppert_service.dispatch.cluster import ClusterOptions, Member, Roster
from ruppert_service.dispatch.progress import GUILTY, SUSPECT, ActiveJob
from ruppert_service.queue import Queue
from ruppert_service.scheduling.plan import TASKS_A_SECOND, Analysis
from ruppert_service.storage import Storage
from ruppert_workers.compiler.version import KERNEL_VERSION
from ruppert_workers.store import DamagedObject
from ruppert_workers.tasks.analyse import Analyse
from ruppert_workers.tasks.simulate import Simulate
from ruppert_workers.tasks.slices import Slice, Task, run_task

log = logging.getLogger("ruppert")
_POLL_SECONDS = 0.5
_SWEEP_SECONDS = 20
_MOST_REPAIRS = 50


def _unless_abandoned(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Giving up on a lost worker's result leaves a task of dask's behind, which is no fault."""
    if not isinstance(context.get("exception"), distributed.client.AllExit):
        loop.default_exception_handler(context)


class Dispatcher:
    def __init__(
        self,
        queue: Queue,
        storage: Storage,
        options: ClusterOptions,
        finish: Callable[[ActiveJob], bool],
    ) -> None:
        """`finish` writes a job's result, or says that it needs another round."""
        self.jobs: OrderedDict[str, ActiveJob] = OrderedDict()
        self.roster = Roster(storage.store.url, self._fill)
        self.outage: str | None = None
        self.counts: Counter[str] = Counter()
        self.ended = threading.Condition()
        """Notified when a job ends."""
        self._queue, self._storage, self._options, self._finish = queue, storage, options, finish
        self._client: distributed.Client | None = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(_unless_abandoned)
        self._finishers = ThreadPoolExecutor(2, "ruppert-merge")
        self._chores: set[asyncio.Future[Any]] = set()
        self._sweep_due = True
        self._main = self._loop.create_task(self._run())
        self._thread = threading.Thread(target=self._live, name="ruppert-dispatcher", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """From another thread."""
        self._loop.call_soon_threadsafe(self._main.cancel)
        self._thread.join()

    def add(self, job_id: str) -> None:
        """From any thread."""
        plan, crashes = self._queue.plan(job_id), self._queue.job(job_id).crashes
        job = ActiveJob(job_id, plan, self._queue.slices(job_id), crashes)
        self._on_loop(self._adopt, job)

    def end(self, job_id: str, state: State) -> None:
        """From any thread."""

        def end() -> None:
            if job := self.jobs.get(job_id):
                self._end(job, state)

        self._on_loop(end)

    def _on_loop(self, function: Callable[..., None], *args: Any) -> None:
        async def call() -> None:
            function(*args)

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def _live(self) -> None:
        with (
            asyncio.Runner(loop_factory=lambda: self._loop),
            contextlib.suppress(asyncio.CancelledError),
        ):
            self._loop.run_until_complete(self._main)
        self._finishers.shutdown()

    async def _run(self) -> None:
        sweeping = asyncio.create_task(self._sweep())
        try:
            while True:
                try:
                    await self._stay_connected()
                except Exception as error:
                    where, cause = self._options.scheduler, error.__cause__ or error
                    outage = (
                        f"cannot reach the scheduler {where or 'inside the service'}: {cause!r}"
                    )
                    for job in list(self.jobs.values()) if where is None else []:
                        self._fail(job, outage)
                    if outage != self.outage:
                        log.warning("%s", outage)
                    self.outage = outage
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            sweeping.cancel()
            for job in self.jobs.values():
                self._set_crashes(job, 0)

    async def _stay_connected(self) -> None:
        async with cluster.connect(self._options) as self._client:
            try:
                while True:
                    await self.roster.refresh(self._client)
                    self.outage = None
                    self._fill()
                    await asyncio.sleep(_POLL_SECONDS)
            finally:
                self._client = None
                for address in list(self.roster.members):
                    self.roster.drop(address)

    async def _sweep(self) -> None:
        while True:
            if self._sweep_due:
                self._sweep_due = False
                await asyncio.to_thread(self._storage.sweep)
            await asyncio.sleep(_SWEEP_SECONDS)

    def _adopt(self, job: ActiveJob) -> None:
        self.jobs[job.id] = job
        self.jobs.move_to_end(job.id, last=False)
        if job.plan.kernel_version != KERNEL_VERSION and not job.is_complete:
            self._fail(
                job, "it was started by a version of Ruppert with other bits. Submit it again."
            )
        elif job.crashes >= GUILTY:
            self._fail(job, f"the service died {job.crashes} times in a row while running it.")
        self._fill()

    def _fill(self) -> None:
        """Give every free thread a slice, taking the jobs in turn."""
        for job in list(self.jobs.values()):
            if job.is_complete and not job.is_waiting:
                self._spawn(job, self._merge(job))
        members = [member for member in self.roster.admitted if member.free > 0]
        idle = 0
        while self._client and members and idle < len(self.jobs):
            job = next(iter(self.jobs.values()))
            self.jobs.move_to_end(job.id)
            if (work := job.take()) is None:
                idle += 1
                continue
            idle, member = 0, max(members, key=lambda member: member.free / member.threads)
            member.is_reserved = job.deaths[work] >= SUSPECT
            member.running.add(self._spawn(job, self._advance(self._client, job, work, member)))
            if member.free <= 0:
                members.remove(member)

    def _spawn(self, job: ActiveJob, chore: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        job.tasks.add(task := self._loop.create_task(chore))
        return task

    async def _advance(
        self, client: distributed.Client, job: ActiveJob, work: int, member: Member
    ) -> None:
        me, is_alone = asyncio.current_task(), job.deaths[work] >= SUSPECT
        try:
            with self._storage.writer() as tag:
                while is_alone and len(member.running) > 1:
                    await asyncio.sleep(_POLL_SECONDS / 10)
                if not job.has_started:
                    job.has_started = True
                    # On embedded threads, a task that kills its worker kills the service.
                    self._set_crashes(job, job.crashes + (self._options.scheduler is None))
                task = self._task(job, work, tag)
                key = f"slice-{job.id}-{work}-{tag}"
                future = client.submit(run_task, task, key=key, workers=[member.address])
                try:
                    outcome = await future
                finally:
                    future.release()
                self._commit(job, work, outcome)
        except (
            asyncio.CancelledError,
            distributed.KilledWorker,
            distributed.CancelledError,
        ) as loss:
            self._sweep_due = True
            if member.is_lost or isinstance(loss, distributed.KilledWorker):
                self._count_death(job, work)
            elif not isinstance(loss, asyncio.CancelledError):
                await asyncio.sleep(_POLL_SECONDS)  # The scheduler has gone; let that be noticed.
        except Exception as error:
            await self._recover(job, error)
        finally:
            job.release(work)
            job.tasks.discard(me)
            member.running.discard(me)
            member.is_reserved &= not is_alone
            self._loop.call_soon(self._fill)

    def _task(self, job: ActiveJob, number: int, tag: str) -> Task:
        """The next slice of a piece of work."""
        work, reached = job.plan.work[number], job.reached(number)
        batch, horizons = job.plan.batches[work.batch], job.plan.horizons(work.batch)
        seconds = max(self._options.slice_seconds, self.roster.threads / TASKS_A_SECOND)
        shared = (self._storage.store.url, tag, batch.name, seconds)
        if isinstance(work, Analysis):
            return Analyse(*shared, batch.layout.points, horizons, done=reached)
        return Simulate(
            *shared,
            replications=work.replications,
            checkpoint=job.slices[number][-1].checkpoint if reached else None,
            horizons=[horizon for horizon in horizons if horizon > reached],
            seconds_a_step=job.plan.seconds_a_step(work),
        )

    def _commit(self, job: ActiveJob, work: int, outcome: Slice | Exception) -> None:
        if isinstance(outcome, Exception):
            raise outcome
        if self.jobs.get(job.id) is not job:
            self._discard(outcome.names)
            return
        self._change(job, work, outcome, job.superseded(work))
        if job.pause:
            log.info("job %s resumes", job.id)
            self._queue.replenish()
        job.pause, job.repairs = None, 0
        job.deaths.pop(work, None)
        self._set_crashes(job, int(self._options.scheduler is None))
        self.counts["slices"] += 1

    def _change(self, job: ActiveJob, work: int, added: Slice | None, dropped: list[Slice]) -> None:
        self._discard(self._queue.commit(job.id, work, added, dropped))
        job.replace(work, added, dropped)

    def _discard(self, names: list[str]) -> None:
        if names:
            self._chores.add(chore := self._loop.run_in_executor(None, self._storage.remove, names))
            chore.add_done_callback(self._chores.discard)

    def _set_crashes(self, job: ActiveJob, count: int) -> None:
        if count != job.crashes:
            with contextlib.suppress(OSError):
                self._queue.set_crashes(job.id, count)
                job.crashes = count

    def _count_death(self, job: ActiveJob, work: int) -> None:
        job.deaths[work] += 1
        self.counts["lost_slices"] += 1
        if job.deaths[work] >= GUILTY:
            self._fail(
                job,
                f"{GUILTY} workers in a row died while running one of its blocks, the last "
                f"{GUILTY - SUSPECT} with nothing else to do. Check their memory limits and logs.",
            )

    async def _merge(self, job: ActiveJob) -> None:
        job.is_finishing = True
        try:
            if await self._loop.run_in_executor(self._finishers, self._finish, job):
                self._end(job, "done")
            else:
                job.next_round()
        except Exception as error:
            await self._recover(job, error)
        finally:
            job.is_finishing = False
            job.tasks.discard(asyncio.current_task())
            self._loop.call_soon(self._fill)

    async def _recover(self, job: ActiveJob, error: Exception) -> None:
        """Recompute what is damaged, wait out what may clear, and fail the job for the rest."""
        self._sweep_due = True
        if self.jobs.get(job.id) is not job:
            return
        try:
            if not isinstance(error, DamagedObject):
                raise error
            await self._repair(job, error.name)
        except (OSError, MemoryError) as obstacle:
            reason = f"{type(obstacle).__name__}: {obstacle}. The job resumes when this clears."
            if not job.pause:
                log.warning("job %s is paused: %s", job.id, reason)
            job.hold(reason)
        except RuppertError as fault:
            self._fail(job, str(fault))
        except Exception as bug:
            log.exception("job %s met an unexpected error", job.id)
            self._fail(job, f"unexpected {bug!r:.500}")

    async def _repair(self, job: ActiveJob, name: str) -> None:
        log.warning("job %s: %s is missing or damaged, and will be recomputed", job.id, name)
        self.counts["repairs"] += 1
        job.repairs += 1
        if spoiled := job.spoiled_by(name):
            self._change(job, spoiled[0], None, spoiled[1])
            if job.is_finishing:
                job.release(spoiled[0])
        else:
            await asyncio.to_thread(self._storage.restore, job.id, job.plan, name)
        if job.repairs > _MOST_REPAIRS:
            raise OSError("the store keeps losing what is written to it")

    def _fail(self, job: ActiveJob, reason: str) -> None:
        try:
            self._end(job, "failed", reason)
        except OSError as obstacle:
            job.hold(str(obstacle))

    def _end(self, job: ActiveJob, state: State, error: str | None = None) -> None:
        if self.jobs.get(job.id) is job:
            self._queue.end(job.id, state, 1 if state == "done" else job.progress, error)
            del self.jobs[job.id]
            log.info("job %s is %s%s", job.id, state, f": {error}" if error else "")
            with self.ended:
                self.ended.notify_all()
