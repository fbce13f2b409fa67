"""Commands that read a result folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ruppert.cli import flags, tables
from ruppert.errors import RuppertError

Folder = Annotated[Path, Argument(metavar="DIR", help="A result folder, or an unpacked bundle.")]
_SUFFIXES = ("png", "pdf", "svg")


def plot(
    folder: Folder,
    names: Annotated[
        list[str] | None,
        Argument(metavar="[FIGURE]...", help="Names or kinds. The spec's by default."),
    ] = None,
    output: Annotated[Path | None, Option(help="Where to write. DIR by default.")] = None,
    format: Annotated[str, Option(metavar="png,pdf,svg", help="File types.")] = "png,pdf",
    quantity: Annotated[str | None, Option(metavar="NAME,...", help="What to draw.")] = None,
    measure: Annotated[str | None, Option(metavar="NAME,...", help="Such as mean.")] = None,
    coordinate: Annotated[str | None, Option(metavar="K", help="Counting from 0.")] = None,
    bins: flags.Bins = None,
    width: Annotated[str | None, Option(metavar="column|page", help="3.4 or 6.8 inches.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files of your own.")] = False,
) -> None:
    """Draw figures from a result, with no service and no simulation."""
    from ruppert import figures
    from ruppert.results import folder as folders
    from ruppert.results.result import Result

    suffixes = flags.listed("format", format)
    for suffix in suffixes:
        if suffix not in _SUFFIXES:
            raise RuppertError(f"--format: there is no {suffix!r}. Choose from: png, pdf, svg.")
    options = {
        "quantity": quantity and flags.listed("quantity", quantity),
        "measure": measure and flags.listed("measure", measure),
        "coordinate": coordinate,
        "bins": bins,
        "width": width,
    }
    result, contents = Result(folder), dict[str, bytes]()
    for name in names or result.figures:
        figure = result.figure(name, **{key: value for key, value in options.items() if value})
        contents |= {f"{name}.{suffix}": figures.render(figure, suffix) for suffix in suffixes}
    output = output or folder
    folders.add_files(output, contents, overwrite=overwrite)
    for name in contents:
        tables.say(f"Wrote {output / name}")


def verify(
    folder: Folder,
    seconds: Annotated[float, Option(min=0, help="Roughly how long to recompute for.")] = 10,
) -> None:
    """Check every file's hash, then recompute some replications and compare their bits."""
    from ruppert.local import engine_for
    from ruppert.results import folder as folders
    from ruppert.results.result import Result

    count = len(folders.verify(folder, everything=True)["files"])
    tables.say(f"All {count:,} files match their hashes.")
    result = Result(folder)
    tables.say(engine_for(result.spec).replay(result, seconds))
