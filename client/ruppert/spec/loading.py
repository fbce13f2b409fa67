"""From what a user has (a file, a preset's name, a dict) to a validated spec with its arrays."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ruppert import limits
from ruppert.aliases import Array
from ruppert.errors import SpecError, suggest
from ruppert.spec import inputs
from ruppert.spec.model import Spec
from ruppert.spec.text import parse_yaml, plain

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Spec

PRESETS = Path(__file__).parent.parent / "presets"
_USUAL_FIGURES = ("histograms", "convergence", "sweep", "coverage")


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load(source: Source, /, **overrides: Any) -> Spec:
    """Read a spec. Each override is a key of the spec, a parameter's name, or `bins`."""
    arrays: dict[str, Array] = {}
    folder = Path()
    if isinstance(source, Spec):
        data, arrays = source.to_data(), dict(source.arrays)
    elif isinstance(source, Mapping):
        data = dict(source)
    else:
        path = _locate(os.fspath(source))
        data, folder = _read(path), path.parent
    bins = overrides.pop("bins", None)
    for key, value in overrides.items():
        _override(data, key, value)
    spec = Spec.from_data(plain(_extract_arrays(data, arrays)))
    for field, reference in spec.files().items():
        if reference.file not in arrays:
            array = inputs.read_array(
                field, folder / Path(reference.file).expanduser(), reference.key
            )
            reference.file, reference.key = inputs.stored_name(array), None
            arrays[reference.file] = array
    if bins is not None:
        spec = _with_bins(spec, bins)
    spec.arrays.update({file.file: arrays[file.file] for file in spec.files().values()})
    return spec


def figures_of(spec: Spec) -> dict[str, dict[str, Any]]:
    """The figures that a spec asks for, or those that suit it."""
    if spec.figures is not None:
        return {
            name: figure.model_dump(exclude_defaults=True) for name, figure in spec.figures.items()
        }
    return {kind: {"kind": kind} for kind in suitable_kinds(spec) if kind in _USUAL_FIGURES}


def suitable_kinds(spec: Spec) -> list[str]:
    has_course = len(spec.horizons) > 1
    kinds = {
        "histograms": True,
        "convergence": has_course,
        "sweep": any(len(values) > 1 for values in spec.sweep.values()),
        "coverage": bool(spec.intervals),
        "qq": True,
        "rate": has_course,
        "paths": has_course,
    }
    return [kind for kind, suits in kinds.items() if suits]


def _with_bins(spec: Spec, bins: Any) -> Spec:
    figures = figures_of(spec)
    for figure in figures.values():
        if figure["kind"] == "histograms":
            figure["bins"] = bins
    return Spec.from_data(plain(spec.to_data() | {"figures": figures}))


def _locate(name: str) -> Path:
    if (path := Path(name).expanduser()).is_file():
        return path
    if name in preset_names():
        return PRESETS / f"{name}.yaml"
    raise SpecError(
        "spec", f"{name!r} is neither a file nor a preset. {suggest(name, preset_names())}"
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        raise SpecError("spec", f"cannot read {path}: {error.strerror}.") from None
    data = parse_yaml(content, path.name)
    if not isinstance(data, dict):
        raise SpecError(path.name, "holds no `key: value` lines. `ruppert init` writes a starter.")
    return {"name": path.stem} | data if path.stem[:1].isalnum() else data


def _override(data: dict[str, Any], key: str, value: Any) -> None:
    for section in ("sweep", "parameters"):
        if isinstance(data.get(section), Mapping) and key in data[section]:
            if section == "sweep" and isinstance(value, str):
                value = value.split(",")
            data[section] = {**data[section], key: value}
            return
    if key == "precision" and not isinstance(value, Mapping | None):
        value = {"mcse": value}
    if key not in Spec.model_fields:
        named = [name for s in ("sweep", "parameters") for name in data.get(s) or {}]
        raise SpecError(key, f"the spec has no such parameter. {suggest(key, map(str, named))}")
    data[key] = value


def _extract_arrays(
    data: dict[str, Any], arrays: dict[str, Array], prefix: str = ""
) -> dict[str, Any]:
    """Treat NumPy arrays among parameters and samples as files."""

    def extract(field: str, value: Any) -> Any:
        if not (hasattr(value, "__array__") and np.ndim(value)):
            return value
        array = inputs.as_array(field, value).copy()
        arrays[name := inputs.stored_name(array)] = array
        return {"file": name}

    data = dict(data)
    for key in ("parameters", "samples"):
        if isinstance(section := data.get(key), Mapping):
            data[key] = {name: extract(f"{prefix}{key}.{name}", v) for name, v in section.items()}
    if not prefix and isinstance(methods := data.get("methods"), Mapping):
        data["methods"] = {
            name: _extract_arrays(method, arrays, f"methods.{name}.")
            if isinstance(method, dict)
            else method
            for name, method in methods.items()
        }
    return data
