"""A job's status, and waiting for it to end."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from html import escape
from typing import Literal

from pydantic import BaseModel, ConfigDict
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from ruppert.errors import JobError

State = Literal["queued", "running", "paused", "done", "failed", "cancelled"]
ENDED = ("done", "failed", "cancelled")


class JobStatus(BaseModel):
    model_config = ConfigDict(defer_build=True, use_attribute_docstrings=True)

    id: str
    name: str
    state: State
    progress: float
    """From 0 to 1."""
    seconds_left: float | None = None
    message: str | None = None
    """Why the job is waiting or paused."""
    error: str | None = None
    replications: int
    workers: int
    """How many are attached to the service."""
    created: datetime
    finished: datetime | None = None

    @property
    def outlook(self) -> str:
        if self.seconds_left is None or self.message:
            return self.error or self.message or ""
        return f"{timedelta(seconds=round(self.seconds_left))} left"

    def _repr_html_(self) -> str:
        bar = f'<progress value="{self.progress:.3f}"></progress> {self.progress:.0%}'
        about = f"<code>{escape(self.id)}</code> {self.state}, {self.replications:,} replications"
        return f"<p><b>{escape(self.name)}</b> {about} {bar} {escape(self.outlook)}</p>"


Show = Callable[[JobStatus], object]


@contextmanager
def _in_terminal(console: Console) -> Iterator[Show]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[outlook]}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=1, outlook="")
        yield lambda s: bar.update(
            task, description=s.name, completed=s.progress, outlook=s.outlook, refresh=True
        )


@contextmanager
def _in_notebook(_: Console) -> Iterator[Show]:
    """Rich's own bar would need ipywidgets."""
    display = importlib.import_module("IPython.display")
    handle = display.display(display.HTML("<progress></progress>"), display_id=True)
    try:
        yield handle.update
    finally:
        handle.update(display.HTML(""))


@contextmanager
def _in_log(console: Console) -> Iterator[Show]:
    """A line for each quarter, and for each change of circumstance."""
    reported: object = (0, None)

    def show(status: JobStatus) -> None:
        nonlocal reported
        news = (int(status.progress * 4), status.message)
        if news != reported and status.progress < 1:
            reported = news
            console.out(f"{status.name}: {status.progress:.0%}  {status.outlook}", highlight=False)

    yield show


def wait(poll: Callable[[], JobStatus], *, progress: bool) -> JobStatus:
    """Call `poll`, which may block for a moment, until the job is done."""
    console = Console(stderr=True)
    display = (
        _in_notebook if console.is_jupyter else _in_terminal if console.is_terminal else _in_log
    )
    with display(console) if progress else nullcontext(lambda _: None) as show:
        while (status := poll()).state not in ENDED:
            show(status)
    if status.state != "done":
        raise JobError(
            f"job {status.id} failed: {status.error}"
            if status.error
            else f"job {status.id} was cancelled."
        )
    return status
