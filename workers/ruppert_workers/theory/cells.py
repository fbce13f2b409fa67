"""The finite-horizon theory of a batch's cells, in the form that the block store keeps."""

import functools
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ruppert.errors import RuppertError
from ruppert.language.evaluate import Array
from ruppert.language.graph import GraphError
from ruppert.lowering.linear import TWIN
from ruppert_workers.batch import Batch
from ruppert_workers.theory.finite_horizon import BUDGET, FiniteHorizon
from ruppert_workers.theory.laws import Unavailable

_WITH_COVARIANCE = "scaled_average"
_theory_of = functools.lru_cache(maxsize=16)(FiniteHorizon)


class CellMoments(NamedTuple):
    method: str
    point: int
    is_twin: bool
    reason: str | None
    """Why some or all horizons have no value."""
    relative_error: float
    arrays: dict[str, dict[str, Array]]
    """By record: its `mean`, `variance` and perhaps `covariance`, with a first axis of horizons."""


def compute(batch: Batch, horizons: Sequence[int], first: int, seconds: float) -> list[CellMoments]:
    """Each outline at each point, from the `first` such pair, until the time is up."""
    deadline, found = time.perf_counter() + seconds, list[CellMoments]()
    theories = [_theory_of(outline) for outline in batch.outlines]
    for number in range(first, len(batch.outlines) * batch.points):
        k, point = divmod(number, batch.points)
        records, arrays, error = theories[k].records, {}, 0.0
        try:
            with np.errstate(all="ignore"):
                moments = theories[k](batch.at(point, batch.outlines[k]), horizons)
            reason = None
            if len(moments.mean) < len(horizons):
                reason = f"later horizons are beyond the budget of {BUDGET:.0e} operations a cell"
            error, stop = moments.relative_error, 0
            for record in records:
                own = slice(stop, stop := stop + record.value.size)
                covariance = moments.covariance[:, own, own]
                variance = np.maximum(np.einsum("hii->hi", covariance), 0)
                arrays[record.name] = {"mean": moments.mean[:, own], "variance": variance}
                if record.name == _WITH_COVARIANCE:
                    arrays[record.name]["covariance"] = covariance
        except (Unavailable, GraphError, RuppertError, ValueError) as obstacle:
            reason = str(obstacle).partition("\n")[0].rstrip(".")
        is_twin = records[0].name == TWIN
        found.append(CellMoments(records[0].method, point, is_twin, reason, error, arrays))
        if time.perf_counter() > deadline:
            break
    return found


def pack(cells: list[CellMoments]) -> tuple[Array, dict[str, Any]]:
    numbers = [a.ravel() for cell in cells for own in cell.arrays.values() for a in own.values()]
    shapes = [
        [
            *cell[:-1],
            [[n, key, a.shape] for n, own in cell.arrays.items() for key, a in own.items()],
        ]
        for cell in cells
    ]
    return np.concatenate([*numbers, [0.0]]), {"cells": shapes}


def unpack(numbers: Array, attributes: dict[str, Any]) -> Iterator[CellMoments]:
    stop = 0
    for method, point, is_twin, reason, error, shapes in attributes["cells"]:
        arrays: dict[str, dict[str, Array]] = {}
        for name, key, shape in shapes:
            own = slice(stop, stop := stop + int(np.prod(shape)))
            arrays.setdefault(name, {})[key] = numbers[own].reshape(shape)
        yield CellMoments(method, point, is_twin, reason, error, arrays)
