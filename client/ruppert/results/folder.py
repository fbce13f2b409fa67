"""A result folder's manifest says which files are Ruppert's, and whether they are whole."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruppert.errors import DamagedError, OutputError
from ruppert.model.plain import to_json
from ruppert.model.theory import Theory
from ruppert.results import files
from ruppert.spec.growth import difference
from ruppert.spec.loading import figures_of
from ruppert.spec.model import Spec
from ruppert.spec.text import to_yaml

FORMAT = 1
MANIFEST = "manifest.json"
FIGURE_FORMATS = ("png", "pdf")
REPLAY, LATEX = "replay.npz", "latex"
_DATA = ("spec.yaml", "theory.json", "summary.csv", "summary.json", "draws.zarr", REPLAY)
_LATEX_FILES = ("numbers", "moments", "records", "comparisons", "intervals")
_REMEDY = "Choose another output folder, or pass --overwrite (overwrite=True in Python)."


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = dict(json.loads(text := (folder / MANIFEST).read_text()))
        if (version := manifest["ruppert_format"]) > FORMAT:
            raise DamagedError(
                f"{folder / MANIFEST} has format {version}, and this Ruppert reads {FORMAT}. "
                "Upgrade it."
            )
        del manifest["checksum"]
        if text != _sealed(manifest):
            raise ValueError
    except (FileNotFoundError, NotADirectoryError):
        raise DamagedError(f"{folder} is not a result folder: it has no {MANIFEST}.") from None
    except (ValueError, TypeError, KeyError):
        raise DamagedError(f"{folder / MANIFEST} is damaged, or is not Ruppert's.") from None
    return manifest


def write_manifest(
    folder: Path, spec: Spec, hashes: dict[str, Any], provenance: dict[str, Any] | None = None
) -> None:
    """Only a finished result has a provenance."""
    manifest = {
        "ruppert_format": FORMAT,
        "complete": provenance is not None,
        "provenance": provenance,
        "spec": spec.to_data(),
        "files": hashes,
    }
    files.replace_text(folder / MANIFEST, _sealed(manifest))


def _sealed(manifest: dict[str, Any]) -> str:
    checksum = hashlib.sha256(json.dumps(manifest).encode()).hexdigest()
    return json.dumps(manifest | {"checksum": checksum}, indent=1) + "\n"


def hash_tree(folder: Path) -> dict[str, str]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): files.sha256(path) for path in paths}


def is_data(name: str) -> bool:
    """Figures, LaTeX and the npz file can be made again from these."""
    return name.partition("/")[0] in (*_DATA, "inputs")


def verify(folder: Path, *, everything: bool = False) -> dict[str, Any]:
    """The manifest of a finished result whose data, or whose every file, is whole."""
    manifest = read_manifest(folder)
    if not manifest["complete"]:
        raise DamagedError(f"{folder} holds an unfinished run. Run the same command to resume it.")
    for name, expected in manifest["files"].items():
        path = files.inside(folder, name)
        if (everything or is_data(name)) and not (
            path.is_file() and files.sha256(path) == expected
        ):
            fault = "has changed since it was written" if path.exists() else "is missing"
            raise DamagedError(f"{path} {fault}. Fetch the job or run the study again.")
    return manifest


def require_writable(folder: Path, spec: Spec, *, overwrite: bool) -> None:
    """Refuse if saving `spec`'s result would destroy another study's, or a file of the user's."""
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"output: {folder} is a file. Name a folder.")
    if overwrite:
        return
    owned: dict[str, str | None] = {}
    if (folder / MANIFEST).exists():
        try:
            manifest = read_manifest(folder)
        except DamagedError as error:
            raise OutputError(f"output: {error} {_REMEDY}") from None
        if field := difference(Spec.from_data(manifest["spec"]), spec):
            raise OutputError(f"output: {folder} holds a study with other `{field}`. {_REMEDY}")
        owned = manifest["files"]
    drawn = [f"{name}.{suffix}" for name in figures_of(spec) for suffix in FIGURE_FORMATS]
    planned = [
        folder / name
        for name in (
            *_DATA,
            *drawn,
            *(f"{LATEX}/{name}.tex" for name in _LATEX_FILES),
            *filter(None, [spec.npz]),
        )
    ]
    for path in (path for top in planned for path in (top, *top.rglob("*")) if path.is_file()):
        name = path.relative_to(folder).as_posix()
        if name not in owned or owned[name] not in (None, files.sha256(path)):
            what = "has changed since Ruppert wrote it" if name in owned else "is not Ruppert's"
            raise OutputError(f"output: {path} {what}, and would be replaced. {_REMEDY}")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise OutputError(f"output: cannot write to {folder}: {error.strerror or error}.") from None


def begin(folder: Path, spec: Spec, theory: Theory) -> None:
    """Save the spec and its theory ahead of the simulation. A finished result there stays valid."""
    earlier = _earlier(folder)
    if not earlier.get("complete"):
        names = [*earlier.get("files", {}), "spec.yaml", "theory.json"]
        write_manifest(folder, spec, dict.fromkeys(names))
        write_inputs(folder, spec, theory)


def write_inputs(folder: Path, spec: Spec, theory: Theory) -> None:
    files.replace_text(folder / "spec.yaml", to_yaml(spec.to_data()))
    files.replace_text(folder / "theory.json", to_json(theory.to_data()))


def publish(staged: Path, folder: Path, spec: Spec, provenance: dict[str, Any]) -> None:
    """Move a staged result into place. Until the last step, the folder is marked unfinished."""
    hashes, earlier = hash_tree(staged), _earlier(folder).get("files", {})
    files.flush_tree(staged)
    write_manifest(folder, spec, dict.fromkeys([*earlier, *hashes]))
    for name in earlier.keys() - hashes.keys():
        path = files.inside(folder, name)
        if path.is_file() and earlier[name] in (None, files.sha256(path)):
            path.unlink()
    for name in hashes:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)
    for path in sorted((folder / "draws.zarr").rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    write_manifest(folder, spec, hashes, provenance)


def add_files(folder: Path, contents: dict[str, bytes], *, overwrite: bool) -> None:
    """Write files, replacing only Ruppert's own. A result folder's manifest takes them in."""
    manifest = _earlier(folder)
    owned = manifest.get("files", {})
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    for name in contents:
        path = folder / name
        if overwrite or not path.exists():
            continue
        if files.sha256(path) not in (owned.get(name), hashes[name]):
            raise OutputError(f"output: {path} would be replaced. {_REMEDY}")
    with writing(folder):
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        if manifest:
            files.replace_text(folder / MANIFEST, _sealed(manifest | {"files": owned | hashes}))


def _earlier(folder: Path) -> dict[str, Any]:
    try:
        return read_manifest(folder)
    except DamagedError:
        return {}
