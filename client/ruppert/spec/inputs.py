"""Arrays that a spec brings along: read from npy, npz or CSV, and named by their content."""

import hashlib
import io
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ruppert import limits
from ruppert.aliases import Array
from ruppert.errors import SpecError, suggest
from ruppert.spec.tables import read_table

_STORED = re.compile(r"inputs/([0-9a-f]{64})\.npy")


def read_array(field: str, path: Path, key: str | list[str] | None) -> Array:
    try:
        limits.enforce(field, "bytes", path.stat().st_size, limits.INPUT_BYTES, "Use less data.")
        if path.suffix.lower() in (".csv", ".tsv", ".txt"):
            return read_table(field, path, key)
        if path.suffix.lower() not in (".npy", ".npz"):
            raise SpecError(field, f"cannot read {path.name}. Save it as npy, npz or CSV.")
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            if key is not None:
                raise SpecError(field, f"{path.name} holds one array. Leave `key` out.")
            return as_array(field, content)
        with content:
            key = content.files[0] if key is None and len(content.files) == 1 else key
            if key not in content.files:
                raise SpecError(
                    field,
                    f"`key` must name an array in {path.name}. {suggest(str(key or ''), content)}",
                )
            size = content.zip.getinfo(f"{key}.npy").file_size
            limits.enforce(field, "bytes", size, limits.INPUT_BYTES, "Use less data.")
            return as_array(field, content[key])
    except OSError as error:
        advice = "Paths are relative to the spec file."
        raise SpecError(field, f"cannot read {path}: {error.strerror}. {advice}") from None
    except (ValueError, EOFError, KeyError, MemoryError, zipfile.BadZipFile):
        raise SpecError(
            field,
            f"{path.name} is damaged or holds pickled objects, which are never loaded. "
            "Save plain numbers with numpy.save.",
        ) from None


def as_array(field: str, values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or not array.size or np.ma.is_masked(values):
        raise SpecError(field, f"holds {array.size} values of {array.dtype}. Give real numbers.")
    limits.enforce(field, "values", array.size, limits.ARRAY_VALUES - 32, "Use less data.")
    limits.enforce(field, "axes", array.ndim, limits.AXES, "Reshape it.")
    array = np.asarray(array, dtype="<f8", order="C")
    if not (finite := np.isfinite(array)).all():
        at = tuple(map(int, np.unravel_index(finite.argmin(), array.shape)))
        raise SpecError(field, f"the value at {at} is {array[at]}. Remove or fill it.")
    return array


def to_npy(array: Array) -> bytes:
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    return content.getvalue()


def stored_name(array: Array) -> str:
    """Where the array lives in a result folder, and what a resolved spec calls it."""
    return f"inputs/{hashlib.sha256(to_npy(array)).hexdigest()}.npy"


def digest_in(name: str) -> str | None:
    match = _STORED.fullmatch(name)
    return match[1] if match else None
