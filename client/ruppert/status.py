"""A job's status, and waiting for it to end."""

from collections.abc import Callable
from datetime import datetime, timedelta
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


def wait(poll: Callable[[], JobStatus], *, progress: bool) -> JobStatus:
    """Call `poll`, which may block for a moment, until the job is done."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[outlook]}", markup=False),
    )
    is_live = console.is_terminal or console.is_jupyter
    reported: object = (0, None)
    with Progress(
        *columns,
        console=console,
        disable=not (progress and is_live),
        transient=True,
        auto_refresh=False,
    ) as bar:
        task = bar.add_task("", total=1, outlook="")
        while (status := poll()).state not in ENDED:
            bar.update(
                task, description=status.name, completed=status.progress, outlook=status.outlook
            )
            bar.refresh()
            # A log file gets a line for each quarter, and for each change of circumstance.
            news = (int(status.progress * 4), status.message)
            if progress and not is_live and news != reported and status.progress < 1:
                reported = news
                console.out(
                    f"{status.name}: {status.progress:.0%}  {status.outlook}", highlight=False
                )
    if status.state != "done":
        raise JobError(
            f"job {status.id} failed: {status.error}"
            if status.error
            else f"job {status.id} was cancelled."
        )
    return status
