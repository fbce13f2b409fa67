"""The schema of a figure."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ruppert import limits
from ruppert.errors import SpecError, suggest
from ruppert.spec.fields import ONE_OR_MORE, Identifier, Number, whole_number
from ruppert.spec.section import Section

Kind = Literal["histograms", "convergence", "sweep", "qq", "rate", "coverage", "paths"]
Names = Annotated[list[Identifier], Field(min_length=1, max_length=4), ONE_OR_MORE]

_OF_DRAWS = ("histograms", "qq", "paths")
_MOMENTS = ("mean", "variance", "mean_square", "squared_error", "squared_norm")
_MEASURES = (*_MOMENTS, "controlled_variance", "kolmogorov", "kolmogorov_fitted", "rate")
_OF_INTERVALS = ("coverage", "length", "mean_coverage", "mean_length", "joint_coverage")


class Figure(Section):
    kind: Kind
    quantity: Names | None = None
    """The variable to draw, or for `coverage` the intervals. Each kind has its default."""
    measure: Names | None = None
    """The summary's measure, for all quantities or for each."""
    coordinate: Annotated[int, whole_number(0, limits.REPLICATION_DRAWS)] | None = None
    """For a vector. The first by default, and for `coverage` the mean over all."""
    bins: Annotated[int, whole_number(1, 10_000)] = 60
    paths: Annotated[int, whole_number(0, 200)] = 5
    """How many single paths to draw over the bands."""
    parameter: Identifier | None = None
    """The swept parameter on the x axis. The first by default."""
    mark: Number = None
    """A value of that parameter to mark with a vertical line."""
    width: Literal["column", "page"] | None = None
    """3.4 or 6.8 inches. By default a lone panel is a column wide."""
    title: Annotated[str, Field(max_length=200)] | None = None

    @model_validator(mode="after")
    def _panels_match(self) -> Self:
        counts = {len(names) for names in (self.quantity, self.measure) if names} - {1}
        if len(counts) > 1 and self.kind != "coverage":
            raise ValueError("needs one `measure`, or one for each `quantity`.")
        if self.kind in _OF_DRAWS and len(self.quantity or []) > 1:
            raise ValueError(f"{self.kind} shows one `quantity`. Add a figure for each other one.")
        return self

    def check(
        self,
        prefix: str,
        sweep: Collection[str],
        intervals: Mapping[str, Any],
        lengths: Mapping[str, float],
    ) -> None:
        """Against a study, with the length of each variable's first axis."""

        def require(key: str, values: list[str] | None, known: Collection[str]) -> None:
            for value in set(values or []) - set(known):
                raise SpecError(prefix + key, f"there is no {value!r}. {suggest(value, known)}")

        if self.kind == "coverage":
            if not intervals:
                raise SpecError(f"{prefix}kind", "coverage needs `intervals`. Add one to the spec.")
            require("quantity", self.quantity, intervals)
            require("measure", self.measure, _OF_INTERVALS)
        elif self.kind in _OF_DRAWS:
            require("quantity", self.quantity, lengths)
        else:
            require("quantity", self.quantity, [*lengths, *intervals])
            require("measure", self.measure, (*_MEASURES, *_OF_INTERVALS))
        for quantity in self.quantity or ["last"]:
            if (self.coordinate or 0) >= lengths.get(quantity, lengths["last"]):
                raise SpecError(f"{prefix}coordinate", "is out of range. Coordinates count from 0.")
        if self.kind == "sweep" and (self.parameter or next(iter(sweep), None)) not in sweep:
            raise SpecError(f"{prefix}parameter", f"must be a swept one. {suggest('', sweep)}")
