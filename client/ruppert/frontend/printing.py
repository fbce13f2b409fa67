"""Graphs as maths, for people to read. Each primitive says how it is written."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ruppert.ir.node import Node, is_a, walk
from ruppert.ir.notation import Text
from ruppert.ir.structural import Sample

_LONGEST_REPEAT = 24


class Printer:
    """A long subexpression that is used twice gets a name, and a line in `definitions`."""

    def __init__(self, roots: Iterable[Node], names: Mapping[Node[Any], str]) -> None:
        self.definitions: list[str] = []
        self._texts = {node: Text(name) for node, name in names.items()}
        self._uses = Counter(
            arg for node in walk(roots, stop=self._is_named) for arg in set(node.args)
        )
        self._temporaries = 0

    def _is_named(self, node: Node) -> bool:
        return node in self._texts or is_a(node, Sample)

    def name(self, node: Node, name: str) -> None:
        self._texts[node] = Text(name)

    def __call__(self, root: Node) -> str:
        for node in walk([root], stop=self._is_named):
            if node in self._texts:
                continue
            text = node.op.format(node, self._text_of)
            if self._uses[node] > 1 and len(text.text) > _LONGEST_REPEAT and node is not root:
                self._temporaries += 1
                self.definitions.append(f"u{self._temporaries} = {text.text}")
                text = Text(f"u{self._temporaries}")
            self._texts[node] = text
        return self._texts[root].text

    def _text_of(self, node: Node) -> Text:
        """A rule may ask for a part of an operand that has a name, and so was passed over."""
        if node not in self._texts:
            self(node)
        return self._texts[node]
