"""A job's result folder on the service, and its summary before it has one."""

import platform
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
import pandas as pd
import xarray
import zarr

from ruppert.model.moments import CellMoments
from ruppert.model.summary import Summary
from ruppert.model.theory import Outcome, Theory
from ruppert.results import files, folder, summary_files
from ruppert.version import __version__
from ruppert_service.dispatch.progress import ActiveJob
from ruppert_service.publishing.merge import Merger, Slices, completed, window_of
from ruppert_service.scheduling.plan import Plan
from ruppert_service.storage import Storage
from ruppert_workers.replay import write_replay
from ruppert_workers.statistics.cells import moments_by_cell, outcome_of
from ruppert_workers.statistics.precision import precision_reached
from ruppert_workers.statistics.reading import DrawReader
from ruppert_workers.statistics.summarise import summarise

_NO_OPTIMUM = Outcome("the spec has `optimum: none`")
_NO_TWIN = Outcome("the update is not linear even for a linear gradient, so it has no twin")


def write_result(target: Path, job: ActiveJob, theory: Theory, storage: Storage) -> bool:
    """The folder appears whole or not at all. False if `precision` wants another round."""
    plan, spec, staged = job.plan, job.plan.spec, target.with_name("staging")
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    try:
        merger = Merger(plan, job.slices, storage.store, job.replications)
        draws, moments = merger.gather(staged / "draws.zarr"), merger.moments()
        table = _table(merger, draws, theory, moments)
        precision = None
        if spec.precision:
            precision = precision_reached(table, spec.grid, spec.precision.mcse)
            if precision.outcome == "ceiling" and job.replications < spec.replications:
                return False
        summary = Summary(
            table,
            complete=True,
            completed=job.replications,
            requested=spec.replications,
            precision=precision,
        )
        merger.seal(staged / "draws.zarr", draws)
        summary_files.write(staged, summary, spec, provenance(plan))
        folder.write_inputs(staged, spec, _with_outcomes(theory, moments, spec.has_twins))
        for reference in spec.files().values():
            (staged / "inputs").mkdir(exist_ok=True)
            shutil.copyfile(storage.data / reference.file, staged / reference.file)
        batches = [(batch.name, batch.layout, batch.horizon) for batch in plan.batches]
        write_replay(staged, batches, storage.store)
        folder.write_manifest(staged, spec, folder.hash_tree(staged), provenance(plan))
        files.flush_tree(staged)
        shutil.rmtree(target, ignore_errors=True)
        staged.rename(target)
        files.flush(target.parent)
        return True
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def partial_summary(plan: Plan, slices: Slices, theory: Theory, storage: Storage) -> Summary:
    """Over the first replications, as far as they have come, and as many as fit in one window."""
    count, horizons = completed(plan, slices)
    if not count:
        return Summary.empty(plan.spec.sweep, plan.spec.replications)
    count = min(count, max(window_of(plan), 2))
    merger = Merger(plan, slices, storage.store, count)
    table = _table(merger, merger.dataset(range(count), horizons), theory, merger.moments())
    return Summary(table, complete=False, completed=count, requested=plan.spec.replications)


def provenance(plan: Plan) -> dict[str, Any]:
    return {
        "ruppert": __version__,
        "kernel_version": plan.kernel_version,
        "stream": plan.spec.stream,
        "python": platform.python_version(),
        **{library.__name__: library.__version__ for library in (np, llvmlite, xarray, zarr)},
    }


def _table(
    merger: Merger, draws: xarray.Dataset, theory: Theory, moments: list[CellMoments]
) -> pd.DataFrame:
    reader = DrawReader(draws, {name: merger.chunk(name) for name in merger.variables})
    return summarise(merger.spec, reader, merger.shapes, theory, moments)


def _with_outcomes(theory: Theory, moments: list[CellMoments], has_twins: bool) -> Theory:
    """Each cell says how its finite-horizon values went, which is known only now."""
    by_cell, cells = moments_by_cell(moments), {}
    for cell, known in theory.cells.items():
        own = by_cell[cell]
        control_variate = None
        if has_twins:
            control_variate = outcome_of(own, of_twin=True) or (_NO_TWIN if own else _NO_OPTIMUM)
        finite_horizon = outcome_of(own, of_twin=False) or _NO_OPTIMUM
        cells[cell] = replace(known, finite_horizon=finite_horizon, control_variate=control_variate)
    return replace(theory, cells=cells)
