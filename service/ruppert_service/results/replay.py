"""Recompute some of a result's draws from its spec, and compare their bits."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from ruppert.errors import DamagedError
from ruppert.language.evaluate import Array
from ruppert.lowering.linear import TWIN
from ruppert.lowering.study import describe
from ruppert.results.folder import REPLAY
from ruppert.results.result import Result
from ruppert_service.planning.plan import Plan
from ruppert_service.planning.preparation import Prepared
from ruppert_workers.batch import KERNEL_VERSION, Batch
from ruppert_workers.cost import nanoseconds_a_step
from ruppert_workers.simulation import Kernel, Simulation, width_for
from ruppert_workers.store import Store

_MOST_BATCHES, _MOST_NUMBERS, _REPLICATIONS = 8, 2**20, 8


def write_replay(folder: Path, plan: Plan, store: Store) -> None:
    """Keep some batches' constants, whose last bits may depend on the machine's LAPACK."""
    places = np.unique(np.linspace(0, len(plan.batches) - 1, _MOST_BATCHES).astype(int))
    batches = [plan.batches[k] for k in places]
    arrays: dict[str, Any] = {
        "batches": json.dumps([[b.methods, b.points, b.horizon] for b in batches])
    }
    for k, batch in enumerate(batches):
        numbers, _ = store.get(batch.name)
        arrays[f"constants_{k}"] = numbers if numbers.size <= _MOST_NUMBERS else numbers[:0]
    np.savez(folder / REPLAY, **arrays)


def replay(prepared: Prepared, result: Result, seconds: float) -> str:
    if (version := result.provenance["kernel_version"]) != KERNEL_VERSION:
        raise DamagedError(
            f"{result.path} was computed with kernel version {version}, and this Ruppert has "
            f"{KERNEL_VERSION}. Recompute its bits with Ruppert {result.provenance['ruppert']}."
        )
    spec, total = prepared.spec, result.draws.sizes["replication"]
    prepared.adopt_optima(result.theory)
    # The numpy stream gives each replication its numbers only if all of them run.
    count = total if spec.stream == "numpy" else min(total, _REPLICATIONS)
    blocks = dict.fromkeys([range(count), range(total - count, total)])
    compared, furthest = 0, 0
    with np.load(result.path / REPLAY) as stored:
        batches = json.loads(str(stored["batches"]))
        for k, (methods, points, horizon) in enumerate(batches):
            batch = _with_constants(
                prepared.batch(methods, points, horizon), stored[f"constants_{k}"]
            )
            kernel = Kernel(batch, width_for(count))
            pace = nanoseconds_a_step(kernel.layout, keyed=spec.stream == "keyed") * max(count, 32)
            reach = seconds * 1e9 / (pace * len(batches) * len(blocks))
            horizons = [h for h in ([horizon] if horizon else spec.horizons) if h <= reach]
            for block in blocks if horizons else ():
                simulation = Simulation(kernel, block, lambda file, *part: spec.arrays[file][part])
                records = simulation.advance(horizons[-1], horizons)
                compared += _compare(result, batch, points, block, horizons, records)
                furthest = max(furthest, horizons[-1])
    if not compared:
        raise DamagedError(f"no horizon can be recomputed in {seconds:g} s. Give more --seconds.")
    replications = len({r for block in blocks for r in block})
    return (
        f"Recomputed {replications:,} replications up to T = {furthest:,}: "
        f"all {compared:,} values have the same bits."
    )


def _with_constants(batch: Batch, stored: Array) -> Batch:
    """Stored constants count only as this machine's own, give or take their last digits. So a
    folder from elsewhere decides nothing that its spec does not."""
    own = batch.numbers()
    if own.shape != stored.shape or not np.allclose(stored, own, 1e-6, 1e-12, equal_nan=True):
        return batch
    return Batch.restore(batch.description(), stored)


def _compare(
    result: Result, batch: Batch, points: list[Any], block: range, horizons: list[int], rows: Array
) -> int:
    stop = compared = 0
    for point in points:
        for record in batch.recursion.records:
            own = rows[:, stop : (stop := stop + record.value.size)].swapaxes(1, 2)
            if record.name == TWIN:
                continue
            where = {"method": record.method, **point, "horizon": horizons}
            saved = (
                result.draws[record.name]
                .sel(where)
                .isel(replication=slice(block.start, block.stop))
            )
            shape = (
                record.value.shape if saved.ndim - 2 == record.value.ndim else (record.value.size,)
            )
            values = saved.to_numpy()[:, :, *map(slice, shape)].astype(float)
            if values.tobytes() != own.tobytes():
                cell = ", ".join(filter(None, [record.method, describe(point)]))
                raise DamagedError(
                    f"{result.path / 'draws.zarr'}: {record.name} of {cell} is not what "
                    "spec.yaml gives. Fetch the job or run the study again."
                )
            compared += math.prod(own.shape)
    return compared
