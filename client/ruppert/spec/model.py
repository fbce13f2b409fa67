"""The schema of a spec."""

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
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from ruppert import limits
from ruppert.errors import SpecError, suggest
from ruppert.language.evaluate import Array
from ruppert.spec.fields import (
    ONE_OR_MORE,
    Expression,
    FileName,
    Identifier,
    Number,
    Title,
    whole_number,
)

MAX_SEED = 2**128 - 1


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields and "use" not in (data.keys() & cls.model_fields):
                raise ValueError(f"unknown key {key!r:.60}. {suggest(str(key), cls.model_fields)}")
        # An empty `sweep:` or `figures:` means what leaving it out means.
        fields = cls.model_fields
        return {
            k: v
            for k, v in data.items()
            if v is not None or k not in fields or fields[k].is_required()
        }

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Validate plain data, and report the first fault as a `SpecError`."""
        try:
            return cls.model_validate(data)
        except ValidationError as invalid:
            raise _explain(invalid.errors()[0]) from None


class ArrayFile(_Section):
    file: str
    """An npy, npz or CSV file, relative to the spec."""
    key: str | list[str] | None = None
    """The array of an npz file, or the column or columns of a CSV file."""


class Chain(_Section):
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


class Method(_Section):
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


class Figure(_Section):
    kind: Literal["histograms", "convergence", "sweep"]
    quantity: Annotated[list[Identifier], Field(min_length=1, max_length=4), ONE_OR_MORE] = [
        "scaled_average"
    ]
    """The variable to draw. Several get a panel each, except in histograms."""
    measure: Annotated[list[Identifier], Field(min_length=1), ONE_OR_MORE] = ["variance"]
    """The summary's measure, for all quantities or for each."""
    coordinate: Annotated[int, whole_number(0, limits.REPLICATION_DRAWS)] = 0
    bins: Annotated[int, whole_number(1, 10_000)] = 60
    parameter: Identifier | None = None
    """The swept parameter on the x axis. The first by default."""
    mark: Number = None
    """A value of that parameter to mark with a vertical line."""
    title: Annotated[str, Field(max_length=200)] | None = None

    @model_validator(mode="after")
    def _panels_match(self) -> Self:
        if len(self.measure) not in (1, len(self.quantity)):
            raise ValueError("needs one `measure`, or one for each `quantity`.")
        if self.kind == "histograms" and len(self.quantity) > 1:
            raise ValueError("histograms show one `quantity`. Add a figure for each other one.")
        return self


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice. List each once.")
    return values


class Spec(_Section):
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


def _explain(error: ErrorDetails) -> SpecError:
    parts = [f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"] if str(p)[:1] != "["]
    context = error.get("ctx", {})
    match error["type"]:
        case "value_error":
            problem = str(context["error"])
        case "missing":
            problem = "is missing. Add it."
        case "too_long":
            problem = (
                f"needs {context['actual_length']:,} entries; the limit is "
                f"{context['max_length']:,}. Split the study."
            )
        case "too_short":
            problem = "is empty. Give at least one entry."
        case "model_type" | "dict_type":
            problem = f"got {error['input']!r:.40}, but needs `key: value` entries."
        case _:
            problem = f"got {error['input']!r:.40}. {error['msg']}."
    return SpecError("".join(parts).lstrip(".")[:200] or "spec", problem)
