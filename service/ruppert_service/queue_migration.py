"""Bring the queue of release 0.1.0 up to format 2. It happens in one transaction, or not at all."""

import json
import sqlite3
from typing import Any


def from_format_1(db: sqlite3.Connection, slices_schema: list[str]) -> None:
    """Format 1 wrote a batch's theory as a block with no replications. Those slices are dropped,
    since they are quick to compute again."""
    with db:
        db.execute("BEGIN")
        db.execute("DROP INDEX slices_by_checkpoint")
        db.execute("ALTER TABLE slices RENAME TO old_slices")
        for statement in slices_schema:
            db.execute(statement)
        db.execute("INSERT INTO slices SELECT * FROM old_slices")
        db.execute("DROP TABLE old_slices")
        for (job,) in db.execute("SELECT job FROM plans").fetchall():
            (text,) = db.execute("SELECT plan FROM plans WHERE job = ?", (job,)).fetchone()
            plan = _plan(json.loads(text))
            db.execute("UPDATE plans SET plan = ? WHERE job = ?", (json.dumps(plan), job))
            analyses = [(job, k) for k, work in enumerate(plan["work"]) if work[0] == "analysis"]
            db.executemany("DELETE FROM slices WHERE job = ? AND work = ?", analyses)
        db.execute("PRAGMA user_version = 2")


def _plan(old: dict[str, Any]) -> dict[str, Any]:
    work = [
        ["block", batch, first, size] if size else ["analysis", batch]
        for batch, first, size in old["blocks"]
    ]
    kept = {key: old[key] for key in ("spec", "kernel_version", "batches")}
    return kept | {"release": "0.1.0", "work": work}
