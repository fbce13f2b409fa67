"""What every mapping in a spec shares: no unknown keys, and errors that name the field."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ruppert.errors import SpecError, suggest


class UnknownKey(ValueError):
    """Its arguments are the complaint and the key."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields and "use" not in (data.keys() & cls.model_fields):
                problem = f"unknown key {key!r:.60}. {suggest(str(key), cls.model_fields)}"
                raise UnknownKey(problem, str(key))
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


def _explain(error: ErrorDetails) -> SpecError:
    parts = [f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"] if str(p)[:1] != "["]
    context = error.get("ctx", {})
    match error["type"]:
        case "value_error":
            problem, *key = context["error"].args
            parts += (f".{name:.60}" for name in key)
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
