"""A study's estimates, one a row, and how much of the study they cover."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from ruppert.model.plain import json_ready

if TYPE_CHECKING:
    import pandas as pd

COLUMN_TYPES: dict[str, Any] = {
    "method": "object",
    "versus": "object",
    "horizon": "int64",
    "quantity": "object",
    "coordinate": "Int64",
    "coordinate_2": "Int64",
    "measure": "object",
    "estimate": "float64",
    "mcse": "float64",
    "replications": "int64",
    "diverged": "int64",
    "limit": "float64",
    "finite_horizon": "float64",
}
"""Every column but the swept parameters', which are whole numbers if all their values are."""

_METHOD_COLUMNS = ("method", "versus")
SUMMARY_COLUMNS = tuple(name for name in COLUMN_TYPES if name not in _METHOD_COLUMNS)
"""Those that follow the swept parameters."""


def column_names(sweep: Iterable[str]) -> list[str]:
    return [*_METHOD_COLUMNS, *sweep, *SUMMARY_COLUMNS]


def table_from(columns: Mapping[str, Any], sweep: Iterable[str]) -> "pd.DataFrame":
    """Text comes as arrays of objects, with None for a gap. A missing coordinate is NaN."""
    import pandas as pd

    typed = {}
    for name in column_names(sweep):
        column = pd.Series(columns[name], copy=False)
        kind = COLUMN_TYPES.get(name, "object")
        # Text keeps the type that pandas gives it, which depends on its version.
        typed[name] = column if kind in ("object", column.dtype) else column.astype(kind)
    return pd.DataFrame(typed, copy=False)


@dataclass(frozen=True)
class PrecisionReached:
    """How a study with a `precision` target ended."""

    target: float
    largest_mcse: float
    outcome: Literal["met", "ceiling", "diverged"]


@dataclass(frozen=True, eq=False)
class Summary:
    table: "pd.DataFrame"
    complete: bool
    completed: int
    """The replications that the table summarises."""
    requested: int
    precision: PrecisionReached | None = None

    @classmethod
    def empty(cls, sweep: Iterable[str], requested: int) -> Self:
        import numpy as np

        sweep = list(sweep)
        columns = dict.fromkeys(column_names(sweep), np.empty(0, dtype=object))
        return cls(table_from(columns, sweep), complete=False, completed=0, requested=requested)

    def completeness(self) -> dict[str, Any]:
        """All but the table, as plain data."""
        data: dict[str, Any] = {
            "complete": self.complete,
            "completed": self.completed,
            "requested": self.requested,
        }
        if self.precision:
            data["precision"] = json_ready(asdict(self.precision))
        return data

    @classmethod
    def from_parts(cls, table: "pd.DataFrame", completeness: Mapping[Any, Any]) -> Self:
        precision = None
        if data := completeness.get("precision"):
            largest = float("nan" if data["largest_mcse"] is None else data["largest_mcse"])
            precision = PrecisionReached(data["target"], largest, data["outcome"])
        return cls(
            table,
            complete=completeness["complete"],
            completed=completeness["completed"],
            requested=completeness["requested"],
            precision=precision,
        )

    def to_frame(self) -> "pd.DataFrame":
        """What users get: the table, with the rest in its `attrs`."""
        frame = self.table.copy(deep=False)
        frame.attrs.update(self.completeness().items())
        return frame

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> Self:
        return cls.from_parts(frame, frame.attrs)
