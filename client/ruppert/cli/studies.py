"""Commands that work on this machine."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.filesize import decimal
from typer import Argument, Exit, Option

from ruppert.cli import flags, tables
from ruppert.errors import OutputError

if TYPE_CHECKING:
    from ruppert.results.result import Result
    from ruppert.spec.model import Spec


def run(
    spec: flags.Study,
    output: Annotated[
        Path | None, Option(help="The result folder. results/NAME by default.")
    ] = None,
    workers: flags.Workers = None,
    reps: flags.Reps = None,
    horizons: flags.Horizons = None,
    seed: flags.Seed = None,
    bins: flags.Bins = None,
    stream: flags.Stream = None,
    precision: flags.Precision = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Run a study. The same command resumes it, and a larger spec extends it."""
    study = flags.study(
        spec, reps, horizons, seed=seed, bins=bins, stream=stream, precision=precision
    )
    output = output or default_output(study.name)
    result = run_aloud(study, output, workers, overwrite)
    tables.show_result(study, result)
    tables.say(f"Saved in {output}")


def default_output(name: str) -> Path:
    return Path("results", re.sub(r"[^\w.-]+", "-", name))


def run_aloud(spec: "Spec", output: Path, workers: int | None, overwrite: bool) -> "Result":
    from ruppert.local import execute

    try:
        return execute(spec, output, workers, overwrite, progress=True, announce=tables.show_theory)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to resume.", file=sys.stderr)
        raise Exit(130) from None


def explain(
    spec: flags.Study,
    reps: flags.Reps = None,
    horizons: flags.Horizons = None,
    stream: flags.Stream = None,
    precision: flags.Precision = None,
) -> None:
    """Show a study's lowered recursion, its theory and its estimated cost."""
    from ruppert.local import engine_for
    from ruppert.model.theory import Theory

    account = engine_for(
        flags.study(spec, reps, horizons, stream=stream, precision=precision)
    ).explain()
    tables.say(f"{account['name']}\n\n{account['recursion']}\n")
    tables.show_theory(Theory.from_data(account["theory"]))
    seconds, disk = account["cost"]["core_seconds"], account["cost"]["disk_bytes"]
    units = ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "s"))
    length, unit = next((pair for pair in units if seconds >= 2 * pair[0]), units[-1])
    time = f"{float(f'{seconds / length:.2g}'):,g} {unit}"
    tables.say(
        f"Roughly {time} of one core, shared among the workers, and {decimal(disk)} of disk."
    )


def init(path: Annotated[Path, Argument(help="The file to write.")] = Path("study.yaml")) -> None:
    """Write a commented starter spec, and the JSON Schema that gives editors completion."""
    if path.exists():
        raise OutputError(f"{path} exists already. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(Path(__file__).with_name("starter.yaml").read_bytes())
    if not (beside := path.with_name("ruppert.schema.json")).exists():
        beside.write_text(_schema())
    tables.say(f"Wrote {path}. Try: ruppert explain {path}, then ruppert run {path}")


def schema() -> None:
    """Print the spec's JSON Schema."""
    tables.say(_schema())


def _schema() -> str:
    from ruppert.spec.model import Spec

    return json.dumps(Spec.model_json_schema(), indent=1)
