"""The schema of a confidence interval."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from ruppert import limits
from ruppert.errors import suggest
from ruppert.spec.fields import ONE_OR_MORE, Expression, whole_number
from ruppert.spec.section import Section, UnknownKey

Kind = Literal["oracle", "plug_in", "random_scaling", "batch_means", "bootstrap"]
_SHARED = ("use", "coordinates", "joint", "methods")
_OPTIONS = {"batch_means": ("size", "starts", "overlapping"), "bootstrap": ("copies", "form")}
_JOINT_BY_DEFAULT = 10


class Interval(Section):
    use: Kind
    coordinates: (
        Annotated[
            list[Annotated[int, whole_number(0, limits.DIMENSION - 1)]],
            Field(min_length=1, max_length=limits.DIMENSION),
            ONE_OR_MORE,
        ]
        | None
    ) = None
    """The coordinates of theta to cover, counting from 0. All by default."""
    joint: bool | None = None
    """Whether to compute the ellipsoid, at a cost quadratic in the coordinates. By default,
    for up to 10 of them."""
    methods: Annotated[list[str], Field(min_length=1), ONE_OR_MORE] | None = None
    """The methods that get this interval. All by default."""
    size: Expression = None
    """For batch means: the length of a batch, in n."""
    starts: Expression = None
    """For batch means: where batch k starts, the first kept iterate being number 1."""
    overlapping: bool = False
    """For batch means: the overlapping form of Zhu, Chen and Wu."""
    copies: Annotated[int, whole_number(2, limits.COPIES)] = 200
    """For the bootstrap: how many perturbed paths."""
    form: Literal["percentile", "standard_error"] = "percentile"
    """For the bootstrap."""

    @model_validator(mode="before")
    @classmethod
    def _own_options(cls, data: object) -> object:
        if isinstance(data, dict) and isinstance(use := data.get("use"), str):
            known = (*_SHARED, *_OPTIONS.get(use, ()))
            for key in data:
                if key not in known and (key not in cls.model_fields or use in get_args(Kind)):
                    problem = f"{use} has no option {key!r:.60}. {suggest(str(key), known)}"
                    raise UnknownKey(problem, str(key))
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.use == "batch_means" and (self.size is None) == (self.starts is None):
            raise ValueError("needs either `size`, such as n^0.75, or `starts`, such as k^3.")
        if self.coordinates:
            self.coordinates = sorted(set(self.coordinates))
        if self.joint and not self._has_ellipsoid:
            raise ValueError("percentiles give no ellipsoid. Write `form: standard_error`.")
        return self

    @property
    def _has_ellipsoid(self) -> bool:
        return self.use != "bootstrap" or self.form == "standard_error"

    def is_joint(self, coordinates: int) -> bool:
        if self.joint is None:
            return self._has_ellipsoid and coordinates <= _JOINT_BY_DEFAULT
        return self.joint

    def applies_to(self, method: str) -> bool:
        return self.methods is None or method in self.methods


def records_of(name: str) -> tuple[str, str, str]:
    """The variables of the draws that an interval adds."""
    return f"{name}_lower", f"{name}_upper", f"{name}_joint"
