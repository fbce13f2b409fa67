"""What a measure gives, and the tables in which measures are defined."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array, Shape
from ruppert_workers.statistics.estimators import Measured

Given = TypeVar("Given")
Found = TypeVar("Found")

Entries: TypeAlias = NDArray[np.int64]
"""For each entry, its `coordinate` and its `coordinate_2`."""
NO_INDEX = -1
WHOLE: Entries = np.full((1, 2), NO_INDEX)
"""The one entry of a measure that is about all coordinates together."""


@functools.lru_cache(maxsize=16)
def entries_of(shape: Shape) -> Entries:
    entries = np.full((math.prod(shape), 2), NO_INDEX)
    entries[:, : len(shape)] = np.indices(shape).reshape(len(shape), len(entries)).T
    entries.flags.writeable = False
    return entries


class Estimates(NamedTuple):
    """One measure of one quantity in one cell. Its arrays broadcast to (horizon, entry)."""

    measured: Measured
    entries: Entries = WHOLE
    limit: Array | float = np.nan
    finite_horizon: Array | float = np.nan
    is_due: NDArray[np.bool_] | None = None
    """The horizons that get a row, if not all do."""


class Definitions(Generic[Given, Found]):
    """Measures by name. Their rows come in the order in which they are defined."""

    def __init__(self) -> None:
        self._functions: dict[str, Callable[[Given], Found]] = {}
        self._conditions: dict[str, Callable[[Given], bool]] = {}

    def define(
        self, name: str, when: Callable[[Given], bool] = lambda given: True
    ) -> Callable[[Callable[[Given], Found]], Callable[[Given], Found]]:
        def register(function: Callable[[Given], Found]) -> Callable[[Given], Found]:
            assert name not in self._functions, f"{name} is defined twice"
            self._functions[name], self._conditions[name] = function, when
            return function

        return register

    def names_for(self, given: Given) -> Iterator[str]:
        return (name for name, applies in self._conditions.items() if applies(given))

    def compute(self, name: str, given: Given) -> Found:
        return self._functions[name](given)
