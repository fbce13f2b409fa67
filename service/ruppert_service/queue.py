"""The job queue, in SQLite. With the block store it is the whole truth; dask holds nothing."""

import contextlib
import json
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ruppert.errors import RuppertError, ServiceError
from ruppert.model.theory import Theory
from ruppert.status import State
from ruppert_service.queue_migration import from_format_1
from ruppert_service.scheduling.plan import Plan
from ruppert_workers.tasks.slices import Slice

FORMAT = 2
_RESERVE_BYTES = 2**20
_SLICES = [
    """CREATE TABLE slices (
        job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, work INTEGER NOT NULL,
        start INTEGER NOT NULL, stop INTEGER NOT NULL, checkpoint TEXT, output TEXT,
        PRIMARY KEY (job, work, stop)
    )""",
    "CREATE INDEX slices_by_checkpoint ON slices (checkpoint)",
]
_SCHEMA = f"""
CREATE TABLE service (id TEXT NOT NULL);
INSERT INTO service VALUES (lower(hex(randomblob(8))));
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, replications INTEGER NOT NULL, state TEXT NOT NULL,
    progress REAL NOT NULL DEFAULT 0, error TEXT, created REAL NOT NULL, finished REAL,
    crashes INTEGER NOT NULL DEFAULT 0, idempotency_key TEXT UNIQUE, request_hash TEXT
);
CREATE TABLE plans (
    job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, plan TEXT NOT NULL, theory TEXT NOT NULL
);
CREATE TABLE needs (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, name TEXT NOT NULL, PRIMARY KEY (job, name)
);
{"; ".join(_SLICES)};
PRAGMA user_version = {FORMAT};
"""


class JobRow(NamedTuple):
    id: str
    name: str
    replications: int
    state: State
    progress: float
    error: str | None
    created: float
    finished: float | None
    crashes: int
    """How often the service has died while running this job, with no progress in between."""


class Request(NamedTuple):
    """What makes a repeated submission the same one."""

    key: str
    hash: str


_SELECT_JOBS = f"SELECT {', '.join(JobRow._fields)} FROM jobs"


class Queue:
    """Safe to share between threads. A full or failing disk raises `OSError`."""

    def __init__(self, folder: Path) -> None:
        self._lock, self._reserve = threading.RLock(), folder / "reserve"
        path = folder / "queue.sqlite"
        try:
            # One connection for life: on a full disk a new one could not even read.
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL; "
                "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 100; "
                "PRAGMA journal_size_limit = 1000000; PRAGMA foreign_keys = ON;"
            )
            if (version := self._all("PRAGMA user_version")[0][0]) == 0:
                self._db.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
            elif version == 1:
                from_format_1(self._db, _SLICES)
        except sqlite3.DatabaseError as error:
            raise RuppertError(f"cannot open the job queue {path}: {error}.") from None
        if version > FORMAT:
            raise RuppertError(
                f"{path} has format {version}, and this Ruppert reads {FORMAT}. Upgrade it."
            )
        self.service_id: str = self._all("SELECT id FROM service")[0][0]
        self.replenish()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def replenish(self) -> None:
        """Hold back some disk, so that jobs can still be cancelled and deleted when it is full."""
        with contextlib.suppress(OSError):
            if not self._reserve.exists() or self._reserve.stat().st_size < _RESERVE_BYTES:
                self._reserve.write_bytes(bytes(_RESERVE_BYTES))

    def release_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def _all(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    @contextlib.contextmanager
    def _writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """What is not durable survives the service's crash, but perhaps not the machine's."""
        try:
            with self._lock:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                with self._db:
                    yield self._db
        except sqlite3.OperationalError as error:
            raise OSError(f"the job queue cannot be written: {error}") from None

    def add(
        self,
        job: str,
        plan: Plan,
        theory: Theory,
        needs: Iterable[str],
        request: Request | None,
        parent: str | None,
    ) -> None:
        """Queue a job. With a parent, it starts from that job's slices."""
        with self._writing() as db:
            db.execute(
                "INSERT INTO jobs (id, name, replications, state, created, idempotency_key, "
                "request_hash) VALUES (?, ?, ?, 'queued', ?, ?, ?)",
                (
                    job,
                    plan.spec.name,
                    plan.spec.replications,
                    time.time(),
                    *(request or (None, None)),
                ),
            )
            _store_plan(db, job, plan, theory, needs)
            db.execute(
                "INSERT INTO slices SELECT ?, work, start, stop, checkpoint, output "
                "FROM slices WHERE job = ?",
                (job, parent),
            )
            # The parent's theory is for its own horizons.
            analyses = [(job, number) for number, _ in plan.analyses()]
            db.executemany("DELETE FROM slices WHERE job = ? AND work = ?", analyses)

    def replan(
        self, job: str, plan: Plan, theory: Theory, needs: Iterable[str], *, keeps_slices: bool
    ) -> None:
        with self._writing() as db:
            for table in ["plans", "needs"] if keeps_slices else ["plans", "needs", "slices"]:
                db.execute(f"DELETE FROM {table} WHERE job = ?", (job,))
            _store_plan(db, job, plan, theory, needs)

    def repeated(self, request: Request | None) -> str | None:
        query = "SELECT id, request_hash FROM jobs WHERE idempotency_key = ?"
        for job, request_hash in self._all(query, request and request.key):
            if request and request.hash != request_hash:
                raise ServiceError(
                    "Idempotency-Key: it was used for another request. Use a new one."
                )
            return str(job)
        return None

    def job(self, job: str) -> JobRow:
        for row in self._all(f"{_SELECT_JOBS} WHERE id = ?", job):
            return JobRow(*row)
        raise _no_such(job)

    def jobs(self) -> list[JobRow]:
        return [JobRow(*row) for row in self._all(f"{_SELECT_JOBS} ORDER BY rowid DESC")]

    def plan(self, job: str) -> Plan:
        return Plan.from_data(self._document("plan", job))

    def theory(self, job: str) -> Theory:
        return Theory.from_data(self._document("theory", job))

    def _document(self, column: str, job: str) -> dict[str, Any]:
        for (text,) in self._all(f"SELECT {column} FROM plans WHERE job = ?", job):
            return dict(json.loads(text))
        raise _no_such(job)

    def end(self, job: str, state: State, progress: float, error: str | None = None) -> None:
        """A job that has already ended stays as it is."""
        with self._writing() as db:
            db.execute(
                "UPDATE jobs SET state = ?, progress = ?, error = ?, finished = ? "
                "WHERE id = ? AND finished IS NULL",
                (state, progress, error, time.time(), job),
            )

    def reopen(self, job: str) -> None:
        with self._writing() as db:
            db.execute("UPDATE jobs SET state = 'running', finished = NULL WHERE id = ?", (job,))

    def set_crashes(self, job: str, count: int) -> None:
        with self._writing(durable=False) as db:
            db.execute("UPDATE jobs SET crashes = ? WHERE id = ?", (count, job))

    def delete(self, job: str) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM jobs WHERE id = ?", (job,))

    def slices(self, job: str) -> defaultdict[int, list[Slice]]:
        found = defaultdict(list)
        query = (
            "SELECT work, start, stop, checkpoint, output FROM slices WHERE job = ? ORDER BY 1, 3"
        )
        for work, *fields in self._all(query, job):
            found[work].append(Slice(*fields))
        return found

    def commit(self, job: str, work: int, added: Slice | None, dropped: list[Slice]) -> list[str]:
        """Change some work's slices. Gives the names in the store that nothing needs any more."""
        with self._writing(durable=False) as db:
            if added:
                values = (job, work, added.start, added.stop, added.checkpoint, added.output)
                db.execute("INSERT INTO slices VALUES (?, ?, ?, ?, ?, ?)", values)
                db.execute(
                    "UPDATE jobs SET state = 'running' WHERE id = ? AND state = 'queued'", (job,)
                )
            db.executemany(
                "DELETE FROM slices WHERE job = ? AND work = ? AND stop = ?",
                [(job, work, old.stop) for old in dropped],
            )
            # An extension shares its parent's slices, but only those that have a checkpoint.
            shared = "SELECT 1 FROM slices WHERE checkpoint = ?"
            unused = [old for old in dropped if not self._all(shared, old.checkpoint)]
            return [name for old in unused for name in old.names]

    def names_in_use(self) -> set[str]:
        query = (
            "SELECT name FROM needs UNION SELECT checkpoint FROM slices "
            "UNION SELECT output FROM slices"
        )
        return {name for (name,) in self._all(query)}


def _store_plan(
    db: sqlite3.Connection, job: str, plan: Plan, theory: Theory, needs: Iterable[str]
) -> None:
    documents = (json.dumps(plan.to_data()), json.dumps(theory.to_data()))
    db.execute("INSERT INTO plans VALUES (?, ?, ?)", (job, *documents))
    db.executemany("INSERT INTO needs VALUES (?, ?)", [(job, name) for name in set(needs)])


def _no_such(job: str) -> ServiceError:
    return ServiceError(f"there is no job {job[:40]!r}. `ruppert jobs` lists them.", 404)
