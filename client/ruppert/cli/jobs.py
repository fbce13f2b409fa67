"""Commands that talk to a service."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ruppert.cli import flags, tables
from ruppert.cli.studies import default_output

if TYPE_CHECKING:
    from ruppert.remote import Client, Job
    from ruppert.status import JobStatus

Id = Annotated[str, Argument(help="The job, as `submit` or `jobs` printed it.")]
Then = Annotated[Path | None, Option(help="Wait for the job, and save its result in this folder.")]


def _client(url: str | None) -> "Client":
    from ruppert.remote import Client

    return Client(url)


def submit(
    spec: flags.Study,
    url: flags.Url = None,
    output: Then = None,
    reps: flags.Reps = None,
    horizons: flags.Horizons = None,
    seed: flags.Seed = None,
    bins: flags.Bins = None,
    stream: flags.Stream = None,
    precision: flags.Precision = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Queue a study, and print its job's id."""
    from ruppert.results.folder import require_writable

    study = flags.study(
        spec, reps, horizons, seed=seed, bins=bins, stream=stream, precision=precision
    )
    if output:
        require_writable(output, study, overwrite=overwrite)
    _follow(_client(url).submit(study), output, overwrite)


def extend(
    id: Annotated[
        list[str],
        Argument(metavar="ID [--SWEPT VALUES]...", help="The job, and values to add to its sweep."),
    ],
    url: flags.Url = None,
    output: Then = None,
    reps: Annotated[str | None, Option(metavar="N", help="The new total of replications.")] = None,
    horizons: Annotated[str | None, Option(metavar="T,T,...", help="Horizons to add.")] = None,
    methods: Annotated[
        str | None, Option(metavar="YAML", help="Methods to add: '{fast: {gain: 8/t}}'.")
    ] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Queue a larger version of a job, which computes only what is new."""
    from ruppert.spec.text import parse_yaml

    job, swept = flags.split(id, "job")
    more: dict[str, Any] = {
        "replications": reps,
        "horizons": horizons and flags.listed("horizons", horizons),
        "methods": methods and parse_yaml(methods, "--methods"),
        "sweep": {name: flags.listed(name, values) for name, values in swept.items()},
    }
    _follow(_client(url).job(job).extend(**{k: v for k, v in more.items() if v}), output, overwrite)


def _follow(job: "Job", output: Path | None, overwrite: bool) -> None:
    from ruppert.model.theory import Theory

    tables.say(job.id)
    if output:
        tables.show_theory(Theory.from_data(job.theory()))
        _save(job, output, overwrite)
    else:
        print(f"Queued. Next: ruppert status {job.id}, or ruppert fetch {job.id}", file=sys.stderr)


def _save(job: "Job", output: Path, overwrite: bool) -> None:
    result = job.result()
    result.save(output, overwrite=overwrite)
    tables.show_result(result.spec, result)
    tables.say(f"Saved in {output}")


def _show(statuses: "list[JobStatus]") -> None:
    headers = ["id", "name", "state", "progress", "submitted", ""]
    rows = [
        [
            s.id,
            s.name,
            s.state,
            f"{s.progress:.0%}",
            f"{s.created.astimezone():%Y-%m-%d %H:%M}",
            s.outlook.partition("\n")[0],
        ]
        for s in statuses
    ]
    tables.show(headers, rows, [header not in ("progress", "submitted") for header in headers])


def jobs(url: flags.Url = None) -> None:
    """List the service's jobs, newest first."""
    _show(_client(url).jobs())


def status(id: Id, url: flags.Url = None) -> None:
    """Show a job's progress, and its summary so far."""
    from ruppert.model.summary import Summary
    from ruppert.model.theory import Theory

    job = _client(url).job(id)
    now = job.status()
    _show([now])
    if now.error:
        tables.say(now.error)
        return
    summary = Summary.from_frame(job.summary())
    if not summary.table.empty:
        tables.show_summary(job.spec(), summary, Theory.from_data(job.theory()))


def fetch(
    id: Id,
    url: flags.Url = None,
    output: Annotated[
        Path | None, Option(help="The result folder. results/NAME by default.")
    ] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Wait for a job, and save its result."""
    job = _client(url).job(id)
    _save(job, output or default_output(job.status().name), overwrite)


def cancel(id: Id, url: flags.Url = None) -> None:
    """Stop a job. `extend` can carry on from what it has computed."""
    _show([_client(url).job(id).cancel()])


def delete(id: Id, url: flags.Url = None) -> None:
    """Remove a job and its result from the service."""
    _client(url).job(id).delete()
    tables.say(f"Deleted {id}")
