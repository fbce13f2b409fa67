"""Files that must survive a crash."""

import hashlib
import os
import shutil
import tempfile
import weakref
from pathlib import Path

from ruppert.errors import DamagedError


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def inside(folder: Path, name: str) -> Path:
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise DamagedError(f"the manifest names {name!r}, which is outside its folder.")
    return path


def flush(path: Path) -> None:
    if os.name == "posix":  # Windows can sync neither a folder nor a file opened for reading.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def flush_tree(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder, folder.parent):
        flush(path)


def replace_text(path: Path, text: str) -> None:
    """Readers see the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    flush(partial)
    partial.replace(path)


class Scratch:
    """A temporary folder that lasts as long as something refers to this."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="ruppert-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
