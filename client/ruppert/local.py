"""Run a study on this machine, through the same queue, tasks and store as a service."""

import importlib.metadata
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from ruppert.errors import RuppertError
from ruppert.model.theory import Theory
from ruppert.results import files, folder
from ruppert.results.result import Result
from ruppert.spec.loading import Source, load
from ruppert.spec.model import Spec
from ruppert.status import JobStatus, wait

WORKSPACE = ".ruppert"


class Engine(Protocol):
    """The embedded service. It is found through an entry point, as it builds on this package."""

    theory: Theory

    def __init__(self, spec: Spec) -> None:
        """Check the study and work out its theory. Nothing is written."""

    def explain(self) -> dict[str, Any]: ...

    def replay(self, result: Result, seconds: float) -> str:
        """Recompute some of this study's draws. Raises `DamagedError` if their bits differ."""

    def start(self, data: Path, workers: int | None) -> None:
        """Queue the study, carrying on from whatever `data` holds of it."""

    def poll(self) -> JobStatus: ...

    def result_folder(self) -> Path: ...

    def close(self, *, delivered: bool) -> None: ...


def engine_for(spec: Spec) -> Engine:
    entry = next(iter(importlib.metadata.entry_points(group="ruppert.engine")), None)
    if entry is None:
        raise RuppertError("Ruppert is not installed. Run `pip install .` in its checkout.")
    engine: Engine = entry.load()(spec)
    return engine


def run(
    spec: Source,
    /,
    *,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Result:
    """Run a study, and return its result.

    `spec` is a file, a preset's name, a dict or a `Spec`; other keywords replace its keys or
    parameters. With `output`, the result is saved there, an interrupted run resumes, and a
    larger spec computes only what is new.
    """
    return execute(load(spec, **overrides), output, workers, overwrite, progress)


def execute(
    spec: Spec,
    output: str | os.PathLike[str] | None,
    workers: int | None,
    overwrite: bool,
    progress: bool,
    announce: Callable[[Theory], None] = lambda theory: None,
) -> Result:
    if workers is not None and workers < 1:
        raise RuppertError(f"workers: got {workers}, but needs 1 or more.")
    engine = engine_for(spec)
    scratch = files.Scratch()
    home = Path(scratch.path if output is None else output).expanduser().resolve()
    folder.require_writable(home, spec, overwrite=overwrite)
    delivered = False
    try:
        with folder.writing(home):
            engine.start(home / WORKSPACE, workers)
            folder.begin(home, spec, engine.theory)
        announce(engine.theory)
        Result.warm_up(figures=output is not None)
        wait(engine.poll, progress=progress)
        if output is None:
            return Result(engine.result_folder(), keep=scratch)
        # Only the user's files that appeared during the run can stand in the way now.
        saved = Result(engine.result_folder()).save(home, overwrite=overwrite)
        delivered = True
        return Result(saved)
    finally:
        engine.close(delivered=delivered)
