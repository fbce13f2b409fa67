"""Built-in methods. Each is a method as a user would write it, kept in `methods.yaml`."""

import functools
from pathlib import Path
from typing import Any

from ruppert.errors import SpecError, suggest
from ruppert.language.graph import Shape
from ruppert.spec.model import Method
from ruppert.spec.text import parse_yaml


@functools.cache
def templates() -> dict[str, dict[str, Any]]:
    return dict(parse_yaml(Path(__file__).with_name("methods.yaml").read_bytes()))


def expand(field: str, method: Method, shape: Shape) -> tuple[Method, dict[str, Any]]:
    """The method with its template written out, and the options that its update starts with."""
    if method.use not in templates():
        problem = f"unknown method {method.use!r:.60}. {suggest(str(method.use), templates())}"
        raise SpecError(f"{field}.use", problem)
    template, given = templates()[method.use], method.model_extra or {}
    defaults = template.get("options", {})
    for option in given.keys() - defaults.keys():
        known = suggest(option, [*defaults, "step", "start", "burn_in", "label"])
        raise SpecError(field, f"{method.use} has no option {option!r:.60}. {known}")
    options = defaults | given
    choices = template.get("one_of", [])
    if choices and sum(bool(given.keys() & set(choice)) for choice in choices) != 1:
        listed = ", or ".join(" and ".join(f"`{key}`" for key in choice) for choice in choices)
        raise SpecError(field, f"{method.use} needs either {listed}.")
    size = list(shape)
    samples = {name: text.format(size=size) for name, text in template.get("samples", {}).items()}
    written = {key: value for key, value in method if key in Method.model_fields}
    written |= {
        "state": template.get("state", {}),
        "update": template["update"],
        "samples": method.samples | samples,
    }
    return Method.model_construct(**written), options
