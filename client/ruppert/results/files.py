"""Files that must survive a crash, and JSON that any parser reads."""

import hashlib
import json
import math
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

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


def json_ready(value: Any) -> Any:
    """Arrays become lists, NaN becomes null, and infinities become "inf" and "-inf"."""
    if isinstance(value, dict):
        return {key: json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return json_ready(value.tolist()) if hasattr(value, "tolist") else value


def to_json(document: Any) -> str:
    """One line for each key of the document, and for each item of its lists."""

    def entry(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n  " + ",\n  ".join(map(dump, value)) + "\n ]"
        return dump(value)

    dump = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode
    return "{\n" + ",\n".join(f" {dump(k)}: {entry(v)}" for k, v in document.items()) + "\n}\n"


class Scratch:
    """A temporary folder that lasts as long as something refers to this."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="ruppert-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
