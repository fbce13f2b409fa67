"""The service's use of the block store and of uploaded inputs: what is kept, and for how long."""

import contextlib
import logging
import secrets
import time
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from ruppert.errors import JobError, SpecError
from ruppert.results import files
from ruppert.spec import inputs
from ruppert.spec.model import Spec
from ruppert_service.queue import Queue
from ruppert_service.scheduling.plan import Plan
from ruppert_workers.batch import Batch
from ruppert_workers.prepare.study import Prepared
from ruppert_workers.store import Store, digest
from ruppert_workers.tasks.simulate import samples_name

log = logging.getLogger("ruppert")
_UPLOAD_GRACE = 3600
"""Seconds for which an uploaded array waits for a job that names it."""


class Storage:
    def __init__(self, data: Path, url: str | None, queue: Queue) -> None:
        # Services that share a bucket must not sweep away each other's objects.
        root = url.rstrip("/") if url and "://" in url else Path(url or data / "blocks").resolve()
        self.store = Store(f"{root}/{queue.service_id}")
        self.data, self._queue = data, queue
        self._tags: list[str] = []
        (data / "inputs").mkdir(exist_ok=True)

    @contextlib.contextmanager
    def writer(self, tag: str | None = None) -> Iterator[str]:
        """A tag for new objects, which no sweep touches until the queue has recorded them."""
        self._tags.append(tag := tag or secrets.token_hex(6))
        try:
            yield tag
        finally:
            self._tags.remove(tag)

    def attach_arrays(self, spec: Spec) -> Spec:
        """Give a spec its uploaded arrays. The service opens no other path."""
        for field, reference in spec.files().items():
            if not inputs.digest_in(reference.file) or reference.key is not None:
                raise SpecError(
                    field,
                    "the service opens no files. Use the client, or upload an npy file with "
                    "PUT /inputs/{sha256} and write {file: inputs/<sha256>.npy}.",
                )
            if not (path := self.data / reference.file).exists():
                raise SpecError(
                    field, "this array is not uploaded. Use PUT /inputs/{sha256} first."
                )
            spec.arrays[reference.file] = inputs.read_array(field, path, None)
        return spec

    def keep_arrays(self, spec: Spec) -> None:
        for name, array in spec.arrays.items():
            self.keep_upload(name, [inputs.to_npy(array)])

    def keep_upload(self, name: str, parts: Iterable[bytes]) -> None:
        partial = self.data / "inputs" / f"{secrets.token_hex(8)}.npy"
        try:
            with partial.open("wb") as file:
                file.writelines(parts)
            if files.sha256(partial) != inputs.digest_in(name):
                raise SpecError("sha256", "does not match the body. Send the file's own SHA-256.")
            inputs.read_array("body", partial, None)
            files.flush(partial)
            partial.replace(self.data / name)
        finally:
            partial.unlink(missing_ok=True)

    def keep_batch(self, tag: str, batch: Batch) -> str:
        return self.store.put(tag, batch.numbers(), batch.description())

    def keep_samples(self, spec: Spec) -> list[str]:
        """Put supplied samples where workers can read them."""
        supplied = {
            f.file for field, f in spec.files().items() if not field.startswith("parameters.")
        }
        missing = {samples_name(file): file for file in supplied}
        present = set(self._queue.names_in_use()) if missing else set()
        for name in missing.keys() - present:
            self.store.put_samples(name, spec.arrays[missing[name]])
        return list(missing)

    def restore(self, job: str, plan: Plan, name: str) -> None:
        """Write a damaged batch or sample array again, from the job's spec."""
        spec = self.attach_arrays(plan.spec)
        for file in spec.arrays:
            if samples_name(file) == name:
                self.store.put_samples(name, spec.arrays[file])
        for stored in plan.batches:
            if stored.name == name:
                prepared = Prepared(spec)
                prepared.adopt_optima(self._queue.theory(job))
                batch = prepared.batch(stored.layout.methods, stored.layout.points, stored.horizon)
                if not name.endswith(digest(batch.numbers(), batch.description())):
                    raise JobError(
                        "its constants are damaged in the store, and this machine computes "
                        "different ones. Submit the study again."
                    )
                self.keep_batch(name.partition("-")[0], batch)

    def remove(self, names: Iterable[str]) -> None:
        with contextlib.suppress(OSError):  # The next sweep tries again.
            for name in names:
                self.store.remove(name)

    def sweep(self, released: Container[str] = (), since: float = 0) -> None:
        """Remove what no job needs: deleted jobs' blocks, and the leavings of killed workers.

        Uploads get their grace, unless they are `released` and were not uploaded again `since`.
        """
        try:
            # In this order, an object is never seen after its writer and before its record.
            names, tags, needed = self.store.names(), set(self._tags), self._queue.names_in_use()
        except OSError as error:
            log.warning("cannot sweep the store: %s", error)
            return
        self.remove(n for n in names if n not in needed and n.partition("-")[0] not in tags)
        for path in (self.data / "inputs").iterdir():
            with contextlib.suppress(FileNotFoundError):
                name = f"inputs/{path.name}"
                oldest = since if name in released else time.time() - _UPLOAD_GRACE
                if name not in needed and path.stat().st_mtime < oldest:
                    path.unlink()
