"""The service, apart from HTTP: jobs go in, and result folders come out."""

import contextlib
import functools
import logging
import secrets
import shutil
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock

from ruppert import limits
from ruppert.errors import DamagedError, RuppertError, ServiceError, SpecError
from ruppert.model.summary import Summary
from ruppert.results import folder
from ruppert.spec.growth import extended
from ruppert.spec.model import Spec
from ruppert.status import ENDED, JobStatus
from ruppert.version import __version__
from ruppert_service.dispatch.cluster import ClusterOptions
from ruppert_service.dispatch.dispatcher import Dispatcher
from ruppert_service.dispatch.progress import ActiveJob
from ruppert_service.queue import JobRow, Queue, Request
from ruppert_service.scheduling.blocks import make_plan
from ruppert_service.scheduling.plan import Plan
from ruppert_service.scheduling.reuse import can_continue, is_still_right
from ruppert_service.storage import Storage
from ruppert_workers.prepare.study import Prepared
from ruppert_workers.store import DamagedObject

log = logging.getLogger("ruppert")


class Service:
    """Its methods may be called from any thread."""

    def __init__(self, data: Path, options: ClusterOptions, store: str | None = None) -> None:
        data.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = filelock.FileLock(data / "lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise RuppertError(
                f"{data} is in use by another Ruppert process. Stop it, or use another folder."
            ) from None
        self.data, self.options, self.queue = data, options, Queue(data)
        self.storage = Storage(data, store, self.queue)
        self.dispatcher = Dispatcher(self.queue, self.storage, options, self._finish)
        self._changing = threading.RLock()
        """Held while jobs come or go, so that no parent is deleted under its extension."""
        try:
            self.storage.store.create()
        except OSError as error:
            log.warning("cannot reach the store yet: %s", error)
        self.dispatcher.start()

    def resume(self) -> None:
        """Carry on with the jobs that were unfinished when the service last stopped."""
        rows = self.queue.jobs()
        for home in set((self.data / "jobs").glob("*")) - {self.home(row.id) for row in rows}:
            shutil.rmtree(home, ignore_errors=True)
        for row in rows:
            if row.state not in ENDED:
                log.info("job %s carries on", row.id)
                self._bring_up_to_date(row.id)
                self.dispatcher.add(row.id)

    def _bring_up_to_date(self, job: str) -> None:
        """A job of another release starts again if this one would compute other draws."""
        old = self.queue.plan(job)
        if old.release == __version__:
            return
        try:
            prepared = Prepared(self.storage.attach_arrays(old.spec))
            earlier = self._inherit(job, prepared)
            if earlier is None:
                log.warning(
                    "job %s starts again: its kernel has changed since %s", job, old.release
                )
            with self._planned(prepared, earlier) as (plan, needs):
                needs += self.storage.keep_samples(prepared.spec)
                self.queue.replan(job, plan, prepared.theory, needs, keeps_slices=bool(earlier))
        except SpecError as refusal:
            log.warning("job %s runs as Ruppert %s planned it: %s", job, old.release, refusal)
        except OSError as error:
            raise RuppertError(
                f"the store is needed to take over job {job} from Ruppert {old.release}, and it "
                f"cannot be used: {error}. Try again once it can."
            ) from None

    def close(self) -> None:
        self.dispatcher.stop()
        self.queue.close()
        self._lock.release()

    def home(self, job: str) -> Path:
        return self.data / "jobs" / job

    def submit(self, spec: Spec, request: Request | None = None, parent: str | None = None) -> str:
        if job := self.queue.repeated(request):
            return job
        self._require_room()
        return self.enqueue(Prepared(self.storage.attach_arrays(spec)), request, parent)

    def extend(self, job: str, more: Any, request: Request | None = None) -> str:
        return self.submit(extended(self.queue.plan(job).spec, more), request, parent=job)

    def enqueue(self, prepared: Prepared, request: Request | None, parent: str | None) -> str:
        """Queue a study. It starts from the parent's blocks if they are a part of it."""
        earlier = self._inherit(parent, prepared) if parent else None
        with self._planned(prepared, earlier) as (plan, needs), self._changing:
            if job := self.queue.repeated(request):
                return job
            self._require_room()
            needs += self.storage.keep_samples(prepared.spec)
            # Looking the parent up again fails if it has been deleted meanwhile.
            parent = self.queue.job(parent).id if parent and earlier else None
            job = secrets.token_hex(6)
            self.queue.add(job, plan, prepared.theory, needs, request, parent)
            blocks = len(list(plan.blocks()))
            log.info("job %s is queued: %s, %d blocks", job, plan.spec.name, blocks)
            self.dispatcher.add(job)
        return job

    def _inherit(self, job: str, prepared: Prepared) -> Plan | None:
        """The job's plan, if the study can start from its blocks. It then takes its optima too."""
        earlier, store = self.queue.plan(job), self.storage.store
        if not (can_continue(earlier, prepared) and is_still_right(earlier, prepared, store)):
            return None
        prepared.adopt_optima(self.queue.theory(job))
        return earlier

    @contextlib.contextmanager
    def _planned(
        self, prepared: Prepared, earlier: Plan | None
    ) -> Iterator[tuple[Plan, list[str]]]:
        """A plan, and the names that it needs. No sweep removes them while this is open."""
        cores = self.dispatcher.roster.threads or self.options.threads
        with self.storage.writer() as tag, self.storage.writer("samples"):
            self.storage.store.create()
            keep = functools.partial(self.storage.keep_batch, tag)
            plan = make_plan(prepared, keep, cores, earlier)
            yield plan, [*prepared.spec.arrays, *(batch.name for batch in plan.batches)]

    def _require_room(self) -> None:
        if (count := len(self.dispatcher.jobs) + 1) > limits.QUEUED_JOBS:
            raise ServiceError(
                f"this would make {count:,} unfinished jobs; the limit is {limits.QUEUED_JOBS:,}. "
                "Wait for some, or cancel them.",
                429,
            )

    def status(self, job: str) -> JobStatus:
        return self._status(self.dispatcher.jobs.get(job), self.queue.job(job))

    def statuses(self) -> list[JobStatus]:
        return [self._status(self.dispatcher.jobs.get(row.id), row) for row in self.queue.jobs()]

    def _status(self, active: ActiveJob | None, row: JobRow) -> JobStatus:
        roster = self.dispatcher.roster
        fields: dict[str, Any] = row._asdict() | {"workers": len(roster.admitted)}
        for key in ("created", "finished"):
            fields[key] = fields[key] and datetime.fromtimestamp(fields[key], UTC)
        if active and row.state not in ENDED:
            fields |= {"progress": active.progress, "seconds_left": active.seconds_left}
            if active.pause:
                fields |= {"state": "paused", "message": active.pause}
            elif active.is_finishing:
                fields |= {"state": "running", "message": "merging and summarising"}
            elif not fields["workers"] and (self.options.scheduler or roster.refusals()):
                none = "; ".join(["no workers are attached", *roster.refusals()[:3]])
                fields |= {"message": self.dispatcher.outage or none, "seconds_left": None}
            elif active.has_started:
                fields["state"] = "running"
        return JobStatus(**fields)

    def await_end(self, job: str, seconds: float) -> None:
        with self.dispatcher.ended:
            self.dispatcher.ended.wait_for(lambda: job not in self.dispatcher.jobs, seconds)

    def cancel(self, job: str) -> None:
        with self._changing, self._using_reserve():
            self.dispatcher.end(self.queue.job(job).id, "cancelled")

    def delete(self, job: str) -> None:
        with self._changing, self._using_reserve():
            created, files = self.queue.job(job).created, self.queue.plan(job).spec.files()
            self.dispatcher.end(job, "cancelled")
            self.queue.delete(job)
            shutil.rmtree(self.home(job), ignore_errors=True)
            self.storage.sweep({reference.file for reference in files.values()}, created)
        log.info("job %s is deleted", job)

    @contextlib.contextmanager
    def _using_reserve(self) -> Iterator[None]:
        if shutil.disk_usage(self.data).free < 2**20:
            self.queue.release_reserve()
        yield
        self.queue.replenish()

    def result_folder(self, job: str, *, verify: bool = False) -> Path:
        """With `verify`, a damaged result is made again from the job's blocks."""
        row = self.queue.job(job)
        rebuilding = ServiceError(
            f"the result of job {job} was damaged, and is being rebuilt.", 503
        )
        if row.progress == 1 and row.state not in ENDED:  # Only an ended job's progress is stored.
            raise rebuilding
        if (state := self._status(self.dispatcher.jobs.get(job), row).state) != "done":
            raise ServiceError(f"job {job} is {state}, so it has no result. Only done jobs do.")
        path = self.home(job) / "result"
        try:
            if verify:
                folder.verify(path)
        except DamagedError as damage:
            with self._changing:
                if self.queue.job(job).state == "done":
                    log.warning("job %s: %s It is being rebuilt.", job, damage)
                    self._bring_up_to_date(job)
                    self.queue.reopen(job)
                    self.dispatcher.add(job)
            raise rebuilding from None
        return path

    def partial_summary(self, job: str) -> Summary:
        # xarray is slow to import, and the kernel can go first.
        from ruppert_service.publishing import writing

        plan, theory = self.queue.plan(job), self.queue.theory(job)
        try:
            return writing.partial_summary(plan, self.queue.slices(job), theory, self.storage)
        except DamagedObject:
            raise ServiceError(
                "a block is damaged. It is recomputed before the job ends."
            ) from None

    def _finish(self, job: ActiveJob) -> bool:
        from ruppert_service.publishing import writing

        target = self.home(job.id) / "result"
        try:
            return writing.write_result(target, job, self.queue.theory(job.id), self.storage)
        finally:
            if job.id not in self.dispatcher.jobs:  # It was cancelled or deleted meanwhile.
                shutil.rmtree(target.parent, ignore_errors=True)
