"""Flags that several commands share, and `--<any-parameter> VALUE`."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ruppert.errors import RuppertError

if TYPE_CHECKING:
    from ruppert.spec.model import Spec

TAKES_PARAMETERS = {"ignore_unknown_options": True}

Study = Annotated[
    list[str],
    Argument(
        metavar="SPEC [--PARAMETER VALUE]...",
        help="A spec file or a preset (pr-histograms, ...), and new values for its parameters.",
    ),
]
Reps = Annotated[str | None, Option(metavar="N", help="Replications.")]
Horizons = Annotated[str | None, Option(metavar="T,T,...", help="The steps at which to record.")]
Seed = Annotated[str | None, Option(metavar="N", help="The random seed.")]
Bins = Annotated[str | None, Option(metavar="N", help="Bins in histograms.")]
Stream = Annotated[str | None, Option(metavar="keyed|numpy", help="The random stream.")]
Precision = Annotated[
    str | None, Option(metavar="MCSE", help="Stop once every variance has this standard error.")
]
Workers = Annotated[int | None, Option(min=1, help="Threads to compute on. All cores by default.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another study's result.")]
Url = Annotated[str | None, Option(help="The service. Or set RUPPERT_URL.")]


def split(words: list[str], what: str) -> tuple[str, dict[str, str]]:
    """The one plain argument among the words, and the flags that typer does not know."""
    plain, flags, rest = [], {}, iter(words)
    for word in rest:
        if not word.startswith("--"):
            plain.append(word)
            continue
        name, is_joined, value = word[2:].partition("=")
        value = value if is_joined else next(rest, "")
        if not value or value.startswith("--"):
            raise RuppertError(f"--{name} is not a switch, and has no value. Write --{name} VALUE.")
        flags[name.replace("-", "_")] = value
    if len(plain) != 1:
        found = ", ".join(map(repr, plain)) or "none"
        raise RuppertError(f"give one {what}; found {found}. Lists take commas and no spaces.")
    return plain[0], flags


def listed(flag: str, text: str) -> list[str]:
    items = [item.strip() for item in text.strip("[] ").split(",")]
    if any(re.fullmatch(r"0[0-9]+", item) for item in items):
        raise RuppertError(f"--{flag}: commas separate values here. Write thousands as 10_000.")
    return items


def study(
    words: list[str], reps: str | None, horizons: str | None, **options: str | None
) -> "Spec":
    from ruppert.spec.loading import load
    from ruppert.spec.text import parse_yaml

    source, flags = split(words, "spec")
    overrides: dict[str, Any] = {
        name: parse_yaml(text, f"--{name}") for name, text in flags.items()
    }
    overrides |= options | {"replications": reps or overrides.get("replications")}
    overrides["horizons"] = horizons and listed("horizons", horizons)
    return load(source, **{name: value for name, value in overrides.items() if value is not None})
