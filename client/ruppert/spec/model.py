"""The schema of a spec."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    field_validator,
    model_validator,
)

from ruppert import limits
from ruppert.aliases import Array
from ruppert.model.cells import Grid
from ruppert.model.records import DIVERGE_ABOVE
from ruppert.spec.fields import (
    ONE_OR_MORE,
    Expression,
    FileName,
    Identifier,
    Number,
    Title,
    between,
    whole_number,
)
from ruppert.spec.figures import Figure
from ruppert.spec.intervals import Interval
from ruppert.spec.section import Section

__all__ = ["ArrayFile", "Chain", "Figure", "Method", "Spec"]
MAX_SEED = 2**128 - 1


class ArrayFile(Section):
    file: str
    """An npy, npz or CSV file, relative to the spec."""
    key: str | list[str] | None = None
    """The array of an npz file, or the column or columns of a CSV file."""


class Chain(Section):
    start: Expression
    """Sample 0."""
    next: Expression
    """The next sample. Here the chain's own name is the previous sample."""


def _form(value: Any) -> str:
    if isinstance(value, BaseModel):
        value = dict(value)
    if not isinstance(value, dict):
        return "[expression]"
    return "[chain]" if {"start", "next"} & value.keys() else "[file]"


_Expression = Annotated[Expression, Tag("[expression]")]
_File = Annotated[ArrayFile, Tag("[file]")]
Parameter = Annotated[
    _Expression | _File, Discriminator(lambda value: _form(value).replace("chain", "file"))
]
Sample = Annotated[_Expression | _File | Annotated[Chain, Tag("[chain]")], Discriminator(_form)]
Samples = Annotated[dict[Identifier, Sample], Field(max_length=limits.NAMES)]
Named = Annotated[dict[Identifier, Expression], Field(max_length=limits.NAMES)]


class Method(Section):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Expression] = Field(init=False)

    gain: Expression = None
    """Track the samples' part of the gradient as m = (1 - gain) m + gain phi."""
    use: str | None = None
    """A built-in method. Its options go beside this key."""
    state: Named = {}
    """The names that `update` carries from step to step, with their starts."""
    update: (
        Annotated[list[str], Field(min_length=1, max_length=limits.NAMES), ONE_OR_MORE] | None
    ) = None
    """Assignments, run in order at every step."""
    step: Expression = None
    start: Expression = None
    burn_in: Expression = None
    label: Annotated[str, Field(max_length=100)] | None = None
    """What figures call this method."""
    samples: Samples = {}
    """Samples that only this method sees."""
    record: Named = {}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [key for key in ("gain", "use", "update") if getattr(self, key) is not None]
        if len(kinds) > 1:
            raise ValueError(f"has both `{kinds[0]}` and `{kinds[1]}`. Keep one.")
        if self.state and not self.update:
            raise ValueError("has `state` but no `update`. Add the assignments that change it.")
        return self


class Precision(Section):
    mcse: Annotated[Number, between(0, math.inf, "1e-4")]
    """The standard error that every variance of `scaled_average` at the last horizon must meet."""


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice. List each once.")
    return values


class Spec(Section):
    """A study: what to simulate, how often, for how long, and what to draw."""

    name: Title = "study"
    parameters: Annotated[dict[Identifier, Parameter], Field(max_length=limits.NAMES)] = {}
    """Numbers, nested lists, expressions or files, by name."""
    sweep: Annotated[
        dict[
            Identifier,
            Annotated[list[Number], Field(min_length=1), ONE_OR_MORE, AfterValidator(_distinct)],
        ],
        Field(max_length=16),
    ] = {}
    """Parameters and their values. The full grid runs on shared noise."""
    samples: Samples = {}
    """Drawn once a step, in the order written, and shared by all methods."""
    loss: Expression = None
    """A scalar in theta, samples and parameters. It is differentiated for you."""
    gradient: Expression = None
    """The stochastic gradient, instead of a loss."""
    start: Expression = None
    """The first iterate, which fixes theta's shape."""
    step: Expression = None
    """The step size, in t."""
    optimum: Expression = None
    """Where the mean gradient is zero. Solved for if absent; `none` does without."""
    burn_in: Expression = 0
    """Steps left out of averages. May mention the horizon T."""
    average: Literal["pre", "post"] = "pre"
    """Whether averages read the state before or after each step's update."""
    methods: Annotated[
        dict[
            Title, Annotated[Method, BeforeValidator(lambda value: {} if value is None else value)]
        ],
        Field(min_length=1, max_length=limits.METHODS),
    ] = Field(default_factory=lambda: {"sgd": Method()})
    """`{}` is SGD on the fresh sample."""
    record: Named = {}
    """Further expressions to evaluate at each horizon."""
    intervals: Annotated[dict[Identifier, Interval], Field(max_length=32)] = {}
    """Confidence intervals for the optimum, by name."""
    level: Annotated[Number, between(0, 1, "0.95")] = 0.95
    """The intervals' nominal coverage."""
    control_variates: bool = False
    """Run a linear twin beside each method, and add the measure `controlled_variance`."""
    precision: Precision | None = None
    """Stop as soon as this is met. `replications` is then the ceiling."""
    diverge_above: Annotated[Number, between(0, math.inf, "1e6")] = DIVERGE_ABOVE
    """A path has diverged at a horizon where theta or its average is larger than this."""
    replications: Annotated[int, whole_number(2, limits.REPLICATIONS)]
    horizons: Annotated[
        list[Annotated[int, whole_number(1, limits.STEPS)]],
        Field(min_length=1, max_length=limits.HORIZONS),
        ONE_OR_MORE,
        AfterValidator(lambda values: sorted(set(values))),
    ]
    """The steps at which to record."""
    seed: Annotated[int, whole_number(0, MAX_SEED)] = 0
    stream: Literal["keyed", "numpy"] = "keyed"
    figures: Annotated[dict[FileName, Figure], Field(max_length=32)] | None = None
    """Figures by file name. Sensible ones are drawn when this is absent."""
    npz: FileName | None = None
    """A file name for a copy of the draws as NumPy arrays."""

    _arrays: dict[str, Array] = PrivateAttr(default_factory=dict)

    @field_validator("seed", mode="before")
    @classmethod
    def _seed_is_exact(cls, seed: Any) -> Any:
        if isinstance(seed, float) and seed > 2**53:
            raise ValueError("has lost digits as a float. Write the whole number out.")
        return seed

    @field_validator("npz")
    @classmethod
    def _npz_suffix(cls, name: str) -> str:
        return name.removesuffix(".npz") + ".npz"

    @property
    def grid(self) -> Grid:
        return Grid(list(self.methods), self.sweep)

    @property
    def has_twins(self) -> bool:
        return self.control_variates or self.precision is not None

    @property
    def main_quantity(self) -> str:
        """The variable that tables, comparisons and figures are about, unless told otherwise."""
        return "average" if self.optimum == "none" else "scaled_average"

    def to_data(self) -> dict[str, Any]:
        """Plain data that gives this spec again, with the defaults that decide the draws."""
        data = self.model_dump(mode="json", exclude_defaults=True)
        always = self.model_dump(
            mode="json", include={"name", "methods", "seed", "stream", "average", "burn_in"}
        )
        always["methods"] = {
            n: m.model_dump(exclude_defaults=True) for n, m in self.methods.items()
        }
        if self.seed > 2**53:
            always["seed"] = str(self.seed)  # JavaScript would round it.
        merged = data | always
        return {key: merged[key] for key in type(self).model_fields if key in merged}

    @property
    def arrays(self) -> dict[str, Array]:
        """The contents of the spec's files, by their `file` value."""
        return self._arrays

    def files(self) -> dict[str, ArrayFile]:
        """The spec's references to files, by field."""
        sections: dict[str, dict[str, Any]] = {
            "parameters": self.parameters,
            "samples": self.samples,
            **{f"methods.{name}.samples": method.samples for name, method in self.methods.items()},
        }
        return {
            f"{field}.{name}": value
            for field, section in sections.items()
            for name, value in section.items()
            if isinstance(value, ArrayFile)
        }
