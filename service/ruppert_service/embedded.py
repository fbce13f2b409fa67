"""The service inside `ruppert run`: one study, on threads, with no socket open."""

import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruppert.spec.model import Spec
from ruppert.status import JobStatus
from ruppert_service.scheduling.explanation import draft_plan, explain
from ruppert_service.scheduling.reuse import can_continue
from ruppert_workers.prepare.study import Prepared

if TYPE_CHECKING:
    from ruppert.results.result import Result
    from ruppert_service.service import Service


class EmbeddedService:
    def __init__(self, spec: Spec) -> None:
        self._prepared = Prepared(spec)
        self.theory = self._prepared.theory
        self._draft = draft_plan(self._prepared)
        self._service: Service | None = None
        self._job = ""

    def explain(self) -> dict[str, Any]:
        return explain(self._prepared, self._draft)

    def replay(self, result: "Result", seconds: float) -> str:
        from ruppert_workers.replay import replay

        return replay(self._prepared, result, seconds)

    def start(self, data: Path, workers: int | None) -> None:
        from dask.system import CPU_COUNT

        from ruppert_service.dispatch.cluster import ClusterOptions
        from ruppert_service.service import Service

        # After dask, which sets its own levels as it is imported.
        logging.getLogger("distributed").setLevel(logging.ERROR)
        self._service = service = Service(data, ClusterOptions(threads=workers or CPU_COUNT))
        earlier = (row.id for row in service.queue.jobs())
        parent = next(
            (j for j in earlier if can_continue(service.queue.plan(j), self._prepared)), None
        )
        service.storage.keep_arrays(self._prepared.spec)
        self._job = service.enqueue(self._prepared, None, parent)

    def poll(self) -> JobStatus:
        assert self._service
        self._service.await_end(self._job, 0.2)
        return self._service.status(self._job)

    def result_folder(self) -> Path:
        assert self._service
        return self._service.result_folder(self._job)

    def close(self, *, delivered: bool) -> None:
        """The job's blocks stay, for a larger spec to build on. What is superseded goes."""
        if service := self._service:
            try:
                if delivered:
                    shutil.rmtree(service.home(self._job))
                    for row in service.queue.jobs()[1:]:
                        service.delete(row.id)
            finally:
                service.close()
