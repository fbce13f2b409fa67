"""The `ruppert` command."""

import gc
import importlib.metadata
import os
import sys

import typer

from ruppert.cli import folders, jobs, reproduce, studies
from ruppert.cli.flags import TAKES_PARAMETERS
from ruppert.errors import RuppertError
from ruppert.version import __version__


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ruppert {__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Show the version."
    ),
) -> None:
    """Monte Carlo studies of stochastic approximation."""


def build() -> typer.Typer:
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    panels = {
        "On this machine": [
            studies.run,
            reproduce.reproduce,
            studies.explain,
            folders.plot,
            folders.verify,
            studies.init,
            studies.schema,
        ],
        "On a service": [
            jobs.submit,
            jobs.jobs,
            jobs.status,
            jobs.fetch,
            jobs.extend,
            jobs.cancel,
            jobs.delete,
        ],
        "Running a service": [
            e.load() for e in importlib.metadata.entry_points(group="ruppert.commands")
        ],
    }
    for panel, commands in panels.items():
        for command in commands:
            takes_parameters = command in (studies.run, studies.explain, jobs.submit, jobs.extend)
            settings = TAKES_PARAMETERS if takes_parameters else None
            app.command(rich_help_panel=panel, context_settings=settings)(command)
    return app


def main() -> None:
    # Most objects here are imported modules, which the default threshold scans again and again.
    gc.set_threshold(1_000_000)
    # The workers are the parallelism. BLAS threads would only spin on the cores that they need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build()(prog_name="ruppert")
    except (RuppertError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()
