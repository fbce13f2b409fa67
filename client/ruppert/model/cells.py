"""A cell is a method at one point of the sweep. These types are the only keys for either."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

CellIndex: TypeAlias = tuple[int, ...]
"""A cell's place along the axes of the draws: the method, then each swept parameter."""


class Point(Mapping[str, float]):
    """A value for each swept parameter. It is a key, and the order of its names does not count."""

    def __init__(self, values: Mapping[str, float] | None = None) -> None:
        self._values = dict(values or {})
        self._hash = hash(frozenset(self._values.items()))

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type["Point"], tuple[dict[str, float]]]:
        return Point, (self._values,)  # Another process hashes names differently.

    def __repr__(self) -> str:
        return f"Point({self._values})"

    def __str__(self) -> str:
        return ", ".join(f"{name} = {value:g}" for name, value in self.items())

    def with_value(self, name: str, value: float) -> "Point":
        return Point({**self, name: value})

    def without(self, name: str | None) -> "Point":
        return Point({other: value for other, value in self.items() if other != name})

    def includes(self, part: "Point") -> bool:
        return part.items() <= self.items()


class Cell(NamedTuple):
    method: str
    point: Point

    def __str__(self) -> str:
        return f"{self.method}, {self.point}" if self.point else self.method

    @property
    def labels(self) -> dict[str, str | float]:
        """Its value on each of the grid's axes."""
        return {"method": self.method, **self.point}


class Grid:
    """All of a study's cells."""

    def __init__(self, methods: Sequence[str], sweep: Mapping[str, Sequence[float]]) -> None:
        self.methods, self.sweep = list(methods), dict(sweep)
        self.axes: dict[str, Sequence[str | float]] = {"method": self.methods, **self.sweep}
        self.shape = tuple(map(len, self.axes.values()))
        self._places = {
            axis: {label: k for k, label in enumerate(labels)} for axis, labels in self.axes.items()
        }

    def points(self) -> Iterator[Point]:
        for values in itertools.product(*self.sweep.values()):
            yield Point(dict(zip(self.sweep, values, strict=True)))

    def cells(self) -> Iterator[Cell]:
        """In the order of their indices."""
        return itertools.starmap(Cell, itertools.product(self.methods, self.points()))

    def index(self, cell: Cell) -> CellIndex:
        labels = cell.labels
        return tuple(places[labels[axis]] for axis, places in self._places.items())
