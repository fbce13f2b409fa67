"""Check a composed YAML document, before any of its aliases or merges is expanded.

An alias is the very node that it names, so the nodes are as few as the text is short. Each is
visited once, however many copies of it the document stands for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ruppert import limits
from ruppert.errors import Place, SpecError

_MERGE_TAG = "tag:yaml.org,2002:merge"
_TEXT_TAG = "tag:yaml.org,2002:str"
_EQUALS_TAG = "tag:yaml.org,2002:value"  # A bare `=`, which is text where it is a key.


def place_at(origin: str, mark: Any) -> Place:
    return Place(f"{origin}, line {mark.line + 1}, column {mark.column + 1}")


def check_document(root: Node, origin: str, construct: Callable[[Node], Any]) -> None:
    """Refuse repeated keys, recursive aliases, and a document that would expand past a limit.

    Every key is made text in place, so that a merge compares keys as the spec will.
    `construct` gives a scalar node's value.
    """
    _Checker(origin, construct).visit(root, depth=0)


@dataclass
class _Size:
    """What a node stands for once expanded. A merged value counts even if it is overridden."""

    values: int = 1
    characters: int = 0
    levels: int = 0
    """How far below the node its deepest value lies."""

    def include(self, part: "_Size", levels_down: int) -> None:
        self.values += part.values
        self.characters += part.characters
        self.levels = max(self.levels, part.levels + levels_down)


class _Checker:
    def __init__(self, origin: str, construct: Callable[[Node], Any]) -> None:
        self._origin = origin
        self._construct = construct
        self._entered: set[Node] = set()
        self._sizes: dict[Node, _Size] = {}

    def visit(self, node: Node, depth: int) -> _Size:
        if isinstance(node, ScalarNode):
            return _Size(characters=len(node.value))
        if node not in self._sizes:
            if node in self._entered:
                cause = f"*{node.anchor} is inside what it names, so its nested levels never end"
                raise self._invalid(node, f"{cause}. Write that part out.")
            self._entered.add(node)
            measure = self._mapping if isinstance(node, MappingNode) else self._sequence
            self._sizes[node] = measure(node, depth)
        size, place = self._sizes[node], place_at(self._origin, node.start_mark)
        remedy = "Keep large arrays in files, and use fewer aliases."
        limits.enforce(place, "values", size.values, limits.SPEC_VALUES, remedy)
        limits.enforce(place, "characters", size.characters, limits.SPEC_BYTES, remedy)
        levels = depth + size.levels
        limits.enforce(place, "nested levels", levels, limits.SPEC_NESTING, "Flatten it.")
        return size

    def _sequence(self, node: Node, depth: int) -> _Size:
        size = _Size()
        for item in node.value:
            size.include(self.visit(item, depth + 1), levels_down=1)
        return size

    def _mapping(self, node: Node, depth: int) -> _Size:
        self._make_keys_text(node)
        size = _Size()
        for key, value in node.value:
            if key.tag == _MERGE_TAG:
                for merged in value.value if isinstance(value, SequenceNode) else [value]:
                    size.include(self.visit(merged, depth), levels_down=0)
            else:
                size.characters += len(key.value)
                size.include(self.visit(value, depth + 1), levels_down=1)
        return size

    def _make_keys_text(self, mapping: Node) -> None:
        first_lines: dict[str, int] = {}
        for k, (key, value) in enumerate(mapping.value):
            text = self._text_of(key)
            if text in first_lines:
                cause = f"found duplicate key {text[:200]!r}, first on line {first_lines[text]}"
                if key.tag == _MERGE_TAG:
                    raise self._invalid(key, f"{cause}. Merge several with `<<: [*a, *b]`.")
                raise self._invalid(key, f"{cause}. Give each key once.")
            first_lines[text] = key.start_mark.line + 1
            if key.tag != _MERGE_TAG:
                # A new node, since an alias may use the old one as a value.
                mapping.value[k] = (
                    ScalarNode(_TEXT_TAG, text, key.start_mark, key.end_mark),
                    value,
                )

    def _text_of(self, key: Node) -> str:
        if not isinstance(key, ScalarNode):
            remedy = "Quote an expression that starts with [ or {, or has commas inside { }."
            raise self._invalid(key, f"found a list or mapping as a key. {remedy}")
        if key.tag == _MERGE_TAG:
            return "<<"
        return str(key.value if key.tag == _EQUALS_TAG else self._construct(key))

    def _invalid(self, node: Node, problem: str) -> SpecError:
        return SpecError(place_at(self._origin, node.start_mark), f"not valid YAML: {problem}")
