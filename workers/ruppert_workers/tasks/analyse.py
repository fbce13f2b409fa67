"""The task that works out a batch's finite-horizon values, and their form in the store."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruppert.aliases import Array
from ruppert.model.cells import Cell, Point
from ruppert.model.moments import CellMoments, RecordMoments
from ruppert.model.theory import Outcome
from ruppert_workers.batch import split_numbers
from ruppert_workers.store import Store, open_store
from ruppert_workers.tasks.slices import Slice, Task, load_batch
from ruppert_workers.theory.finite_horizon.cells import cell_moments


@dataclass(frozen=True)
class Analyse(Task):
    """Its units are each of the batch's outlines at each of its points."""

    points: tuple[Point, ...]
    horizons: list[int]
    done: int

    def run(self) -> Slice:
        batch = load_batch(self.store, self.batch)
        deadline, found = time.perf_counter() + self.seconds, list[CellMoments]()
        for unit in range(self.done, len(batch.outlines) * batch.points):
            number, place = divmod(unit, batch.points)
            outline = batch.outlines[number]
            cell, constants = Cell(outline.method, self.points[place]), batch.at(place, outline)
            found.append(cell_moments(outline, cell, constants, self.horizons))
            if time.perf_counter() > deadline:
                break
        name = _write_moments(open_store(self.store), self.new_label(), found)
        return Slice(self.done, self.done + len(found), checkpoint=None, output=name)


def _write_moments(store: Store, label: str, cells: list[CellMoments]) -> str:
    """All the arrays go end to end, and the attributes say which is which."""
    arrays: list[Array] = [np.zeros(1)]  # The store takes no empty object.

    def place(array: Array) -> int:
        arrays.append(array)
        return len(arrays) - 1

    def places(moments: RecordMoments) -> list[int]:
        return [place(array) for array in vars(moments).values() if array is not None]

    entries = [
        {
            "method": own.cell.method,
            "point": dict(own.cell.point),
            "is_twin": own.is_twin,
            "horizons": own.horizons,
            "records": {name: places(moments) for name, moments in own.records.items()},
            "outcome": vars(own.outcome),
        }
        for own in cells
    ]
    attributes = {"cells": entries, "shapes": [array.shape for array in arrays]}
    return store.put(label, np.concatenate([array.ravel() for array in arrays]), attributes)


def read_moments(store: Store, name: str) -> list[CellMoments]:
    numbers, attributes = store.get(name)
    arrays = split_numbers(numbers, attributes["shapes"])

    def restored(entry: dict[str, Any]) -> CellMoments:
        records = {
            record: RecordMoments(*(arrays[k] for k in places))
            for record, places in entry["records"].items()
        }
        cell, outcome = Cell(entry["method"], Point(entry["point"])), Outcome(**entry["outcome"])
        return CellMoments(cell, entry["is_twin"], tuple(entry["horizons"]), records, outcome)

    return [restored(entry) for entry in attributes["cells"]]
