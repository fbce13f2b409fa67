"""A job's result folder on the service, and its summary before it has one."""

import platform
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruppert.results import files, folder
from ruppert.version import __version__
from ruppert_service.merge import Merger
from ruppert_service.plan import Plan
from ruppert_service.storage import Storage
from ruppert_service.summary import summarise
from ruppert_workers.tasks import Slice

Slices = Mapping[int, Sequence[Slice]]


def write_result(
    target: Path, plan: Plan, slices: Slices, theory: dict[str, Any], storage: Storage
) -> None:
    """The folder appears whole or not at all."""
    staged = target.with_name("staging")
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    try:
        merger = Merger(plan, slices, storage.store)
        summary = summarise(merger, merger.write(staged / "draws.zarr"), theory)
        summary.to_csv(staged / "summary.csv", index=False, lineterminator="\n")
        document = _document(plan, summary, plan.spec.replications, complete=True)
        (staged / "summary.json").write_text(files.to_json(document), encoding="utf-8")
        folder.write_inputs(staged, plan.spec, theory)
        for reference in plan.spec.files().values():
            (staged / "inputs").mkdir(exist_ok=True)
            shutil.copyfile(storage.data / reference.file, staged / reference.file)
        folder.write_manifest(staged, plan.spec, folder.hash_tree(staged), complete=True)
        files.flush_tree(staged)
        shutil.rmtree(target, ignore_errors=True)
        staged.rename(target)
        files.flush(target.parent)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def partial_summary(
    plan: Plan, slices: Slices, theory: dict[str, Any], storage: Storage
) -> dict[str, Any]:
    """Over the first replications, as far as they have come, and as many as fit in one window."""
    merger = Merger(plan, slices, storage.store)
    count, horizons = merger.completed()
    if not count:
        return _document(plan, pd.DataFrame(), 0, complete=False)
    draws = merger.dataset(range(min(count, max(merger.window, 2))), horizons)
    return _document(plan, summarise(merger, draws, theory), count, complete=False)


def _document(
    plan: Plan, summary: pd.DataFrame, completed: int, *, complete: bool
) -> dict[str, Any]:
    plain = summary.astype(object).where(summary.notna(), None)
    columns = {name: files.json_ready(column.tolist()) for name, column in plain.items()}
    return {
        "format": folder.FORMAT,
        "complete": complete,
        "completed": completed,
        "requested": plan.spec.replications,
        "spec": plan.spec.to_data(),
        "provenance": {
            "ruppert": __version__,
            "kernel_version": plan.kernel_version,
            "stream": plan.spec.stream,
            "python": platform.python_version(),
            "numpy": np.__version__,
        },
        "rows": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
    }
