"""Specs as YAML 1.2 or JSON text."""

import io
import json
import re
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode
from ruamel.yaml.representer import SafeRepresenter

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.spec.yaml_nodes import check_document, place_at


def parse_yaml(content: bytes | str, origin: str = "spec") -> Any:
    remedy = "Keep large arrays in files."
    limits.enforce(origin, "bytes", len(content), limits.SPEC_BYTES, remedy)
    reader = YAML(typ="safe", pure=True)
    try:
        root = reader.compose(content)
        if root is None:
            return None
        check_document(root, origin, reader.constructor.construct_object)
        return plain(reader.constructor.construct_document(root))
    except MarkedYAMLError as error:
        place = place_at(origin, error.problem_mark or error.context_mark)
        advice = "Indent with spaces, and quote an expression that starts with [ or holds `: `."
        raise SpecError(place, f"not valid YAML: {error.problem}. {advice}") from None
    except RecursionError:
        problem = f"has too many nested levels; the limit is {limits.SPEC_NESTING}. Flatten it."
        raise SpecError(origin, problem) from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise SpecError(origin, f"not valid YAML: {cause}. Save it as plain UTF-8 text.") from None


def parse_json(content: bytes) -> Any:
    try:
        return plain(json.loads(content, object_pairs_hook=_json_object))
    except (ValueError, RecursionError) as error:
        raise SpecError("spec", f"not valid JSON: {error}. Send one JSON object.") from None


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_duplicate_keys((key for key, _ in pairs), "spec")
    return dict(pairs)


def _refuse_duplicate_keys(keys: Iterable[Any], field: str) -> None:
    """Keys are compared as text, so 1 and "1" are the same."""
    seen: set[str] = set()
    for text in map(str, keys):
        if text in seen:
            raise SpecError(field, f"found duplicate key {text[:200]!r}. Give each key once.")
        seen.add(text)


class _Representer(SafeRepresenter):
    """Writes lists of numbers on one line, and never an alias."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_sequence(self, tag: Any, sequence: Any, flow_style: Any = None) -> Any:
        is_numbers = all(isinstance(item, int | float) for item in sequence)
        return super().represent_sequence(tag, sequence, is_numbers)


def to_yaml(data: dict[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width, writer.allow_unicode = False, 4096, True
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.Representer = _Representer
    writer.dump(data, text)
    return text.getvalue()


def plain(data: Any) -> Any:
    """A copy in dicts, lists and scalars, of bounded size however aliases multiply it."""
    count = 0

    def copy(value: Any, field: str, depth: int) -> Any:
        nonlocal count
        count += 1
        where = field or "spec"
        limits.enforce(where, "nested levels", depth, limits.SPEC_NESTING, "Flatten it.")
        limits.enforce("spec", "values", count, limits.SPEC_VALUES, "Keep large arrays in files.")
        if isinstance(value, dict):
            _refuse_split_expression(value, field)
            _refuse_duplicate_keys(value, where)
            prefix = f"{field}." if field else ""
            return {str(k): copy(v, f"{prefix}{k}"[:200], depth + 1) for k, v in value.items()}
        if isinstance(value, list | tuple | range):
            return [copy(item, field, depth + 1) for item in value]
        if hasattr(value, "tolist"):
            return copy(value.tolist(), field, depth)
        if isinstance(value, str):
            return value.encode(errors="replace").decode()
        return value if isinstance(value, int | float | None) else str(value)

    return copy(data, "", 0)


def _refuse_split_expression(mapping: dict[Any, Any], field: str) -> None:
    entries = list(mapping.items())
    for k, (key, value) in enumerate(entries[:-1]):
        if isinstance(value, str) and value.count("(") > value.count(")"):
            whole = value
            for piece, after in entries[k + 1 :]:
                if after is not None:
                    break
                whole += f", {piece}"
                if whole.count("(") <= whole.count(")"):
                    raise SpecError(
                        f"{field}.{key}".lstrip("."),
                        "inside { } YAML splits an expression at its commas. "
                        f'Put it in quotes: {key}: "{whole}"',
                    )


def line_of(content: bytes, field: str) -> int | None:
    """The line, from 1, of a field or else of the nearest section around it."""
    if written := re.search(r", line (\d+), column \d+$", field):
        return int(written[1])
    try:
        node, line = YAML(typ="safe", pure=True).compose(content), None
    except (YAMLError, ValueError, RecursionError):
        return None
    while isinstance(node, MappingNode | SequenceNode):
        if isinstance(node, MappingNode):
            parts = [(f"{key.value}", key, value) for key, value in node.value]
        else:
            parts = [(f"[{k}]", item, item) for k, item in enumerate(node.value)]
        matches = [part for part in parts if re.match(rf"{re.escape(part[0])}(?:[.[]|$)", field)]
        if not matches:
            break
        name, key, node = max(matches, key=lambda part: len(part[0]))
        line, field = key.start_mark.line + 1, field.removeprefix(name).removeprefix(".")
    return line
