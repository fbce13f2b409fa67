"""A job's result folder on the service, and its summary before it has one."""

import platform
import shutil
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
import pandas as pd
import xarray
import zarr

from ruppert.results import files, folder
from ruppert.version import __version__
from ruppert_service.dispatch.progress import ActiveJob
from ruppert_service.planning.plan import Plan
from ruppert_service.results.merge import Merger, Slices
from ruppert_service.results.replay import write_replay
from ruppert_service.storage import Storage
from ruppert_service.summary import summarise

_NO_OPTIMUM = {"reason": "the spec has `optimum: none`"}
_NO_TWIN = {"reason": "the update is not linear even for a linear gradient, so it has no twin"}


def write_result(target: Path, job: ActiveJob, theory: dict[str, Any], storage: Storage) -> bool:
    """The folder appears whole or not at all. False if `precision` wants another round."""
    plan, staged = job.plan, target.with_name("staging")
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    try:
        merger = Merger(plan, job.slices, storage.store, job.replications)
        draws = merger.gather(staged / "draws.zarr")
        summary, cells = summarise(merger, draws, theory)
        document = _document(plan, summary, job.replications, complete=True)
        if target_error := plan.spec.precision and plan.spec.precision.mcse:
            document["precision"] = precision = _precision(summary, target_error)
            if precision["outcome"] == "ceiling" and job.replications < plan.spec.replications:
                return False
        merger.seal(staged / "draws.zarr", draws)
        summary.to_csv(staged / "summary.csv", index=False, lineterminator="\n")
        (staged / "summary.json").write_text(files.to_json(document), encoding="utf-8")
        for cell in cells:
            cell.theory["finite_horizon"] = cell.notes(of_twin=False) or _NO_OPTIMUM
            if plan.spec.has_twins:
                absent = _NO_TWIN if cell.moments else _NO_OPTIMUM
                cell.theory["control_variate"] = cell.notes(of_twin=True) or absent
        folder.write_inputs(staged, plan.spec, theory)
        for reference in plan.spec.files().values():
            (staged / "inputs").mkdir(exist_ok=True)
            shutil.copyfile(storage.data / reference.file, staged / reference.file)
        write_replay(staged, plan, storage.store)
        folder.write_manifest(staged, plan.spec, folder.hash_tree(staged), document["provenance"])
        files.flush_tree(staged)
        shutil.rmtree(target, ignore_errors=True)
        staged.rename(target)
        files.flush(target.parent)
        return True
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _precision(summary: pd.DataFrame, target: float) -> dict[str, Any]:
    """Each variance counts with the better of its two errors. More replications cannot mend a
    cell that has diverged, so it holds nothing up."""
    rows = summary[
        (summary["quantity"] == "scaled_average")
        & summary["measure"].isin(["variance", "controlled_variance"])
        & (summary["horizon"] == summary["horizon"].max())
    ]
    keys = list(summary.columns[: list(summary.columns).index("coordinate") + 1])
    errors = rows[rows["diverged"] == 0].groupby(keys, dropna=False)["mcse"].min()
    if not (errors <= target).all():
        outcome = "ceiling"
    else:
        outcome = "diverged" if rows["diverged"].any() else "met"
    worst = files.json_ready(float(errors.max(skipna=False)))
    return {"target": target, "largest_mcse": worst, "outcome": outcome}


def partial_summary(
    plan: Plan, slices: Slices, theory: dict[str, Any], storage: Storage
) -> dict[str, Any]:
    """Over the first replications, as far as they have come, and as many as fit in one window."""
    merger = Merger(plan, slices, storage.store, plan.spec.replications)
    count, horizons = merger.completed()
    if not count:
        return _document(plan, pd.DataFrame(), 0, complete=False)
    merger.replications = min(count, max(merger.window, 2))
    summary, _ = summarise(merger, merger.dataset(range(merger.replications), horizons), theory)
    return _document(plan, summary, count, complete=False)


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
            **{library.__name__: library.__version__ for library in (np, llvmlite, xarray, zarr)},
        },
        "rows": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
    }
