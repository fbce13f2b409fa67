"""Recompute some of a result's draws from its spec, and compare their bits."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ruppert.aliases import Array
from ruppert.errors import DamagedError
from ruppert.model.cells import Point
from ruppert.model.records import TWIN, RecordLayout
from ruppert.model.theory import Theory
from ruppert.results.folder import REPLAY
from ruppert.results.result import Result
from ruppert.version import __version__
from ruppert_workers.batch import Batch
from ruppert_workers.compiler.cpu.cost import nanoseconds_a_step
from ruppert_workers.compiler.version import KERNEL_VERSION
from ruppert_workers.prepare.agreement import is_close
from ruppert_workers.prepare.study import Prepared
from ruppert_workers.simulation import Kernel, Simulation, width_for
from ruppert_workers.store import Store

_MOST_BATCHES, _MOST_NUMBERS, _REPLICATIONS = 8, 2**20, 8


def write_replay(
    folder: Path, batches: Sequence[tuple[str, RecordLayout, int | None]], store: Store
) -> None:
    """Keep some batches' constants, whose last bits may depend on the machine's LAPACK.

    Each batch is its name in the store, its layout, and its own horizon if it has one.
    """
    places = np.unique(np.linspace(0, len(batches) - 1, _MOST_BATCHES).astype(int))
    chosen = [batches[k] for k in places]
    cells = [[own.methods, list(map(dict, own.points)), horizon] for _, own, horizon in chosen]
    arrays: dict[str, Any] = {"batches": json.dumps(cells)}
    for k, (name, _, _) in enumerate(chosen):
        numbers, _ = store.get(name)
        arrays[f"constants_{k}"] = numbers if numbers.size <= _MOST_NUMBERS else numbers[:0]
    np.savez(folder / REPLAY, **arrays)


def replay(prepared: Prepared, result: Result, seconds: float) -> str:
    if (version := result.provenance["kernel_version"]) != KERNEL_VERSION:
        raise DamagedError(
            f"{result.path} was computed with kernel version {version}, and this Ruppert has "
            f"{KERNEL_VERSION}. Recompute its bits with Ruppert {result.provenance['ruppert']}."
        )
    spec, total = prepared.spec, result.draws.sizes["replication"]
    prepared.adopt_optima(Theory.from_data(result.theory))
    # The numpy stream gives each replication its numbers only if all of them run.
    count = total if spec.stream == "numpy" else min(total, _REPLICATIONS)
    blocks = dict.fromkeys([range(count), range(total - count, total)])
    compared, furthest = 0, 0
    with np.load(result.path / REPLAY) as stored:
        batches = json.loads(str(stored["batches"]))
        for k, (methods, values, horizon) in enumerate(batches):
            points = list(map(Point, values))
            layout = prepared.layout(methods, points)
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
                compared += _compare(result, layout, block, horizons, records)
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
    return batch.with_numbers(stored) if is_close(stored, batch.numbers()) else batch


def _compare(
    result: Result, layout: RecordLayout, block: range, horizons: list[int], packed: Array
) -> int:
    """Gives the number of values, all of which have the saved bits."""
    compared = 0
    for cell, variables in layout.unpack(packed, result.spec.diverge_above):
        variables.pop(TWIN, None)
        for name, own in variables.items():
            saved = result.draws[name].sel(cell.labels | {"horizon": horizons})
            saved = saved.isel(replication=slice(block.start, block.stop))
            if saved.ndim != own.ndim:  # A theta with several axes is saved flat.
                own = own.reshape(*own.shape[:2], -1)
            unpadded = saved.to_numpy()[tuple(map(slice, own.shape))]
            if unpadded.astype(float).tobytes() != own.tobytes():
                raise DamagedError(
                    f"{result.path / 'draws.zarr'}: {name} of {cell} is not what spec.yaml "
                    f"gives. {_remedy(result)}"
                )
            compared += own.size
    return compared


def _remedy(result: Result) -> str:
    release = result.provenance["ruppert"]
    if release == __version__:
        return "Fetch the job or run the study again."
    return (
        f"Ruppert {release} computed it, and the changelog lists the wrong results that have been "
        "mended since. Run the study again."
    )
