"""Graphs as maths, for people to read."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ruppert.language.graph import Node, walk

_ATOM = 9
_INFIX = {
    "less": ("<", 1),
    "less_equal": ("<=", 1),
    "equal": ("==", 1),
    "not_equal": ("!=", 1),
    "add": ("+", 2),
    "subtract": ("-", 2),
    "multiply": ("*", 3),
    "divide": ("/", 3),
    "power": ("^", 5),
}
_LONGEST_REPEAT = 24


class Printer:
    """A long subexpression that is used twice gets a name, and a line in `definitions`."""

    def __init__(self, roots: Iterable[Node], names: Mapping[Node, str]) -> None:
        self.definitions: list[str] = []
        self._texts = {node: (name, _ATOM) for node, name in names.items()}
        self._uses = Counter(
            arg for node in walk(roots, stop=self._is_named) for arg in set(node.args)
        )
        self._temporaries = 0

    def _is_named(self, node: Node) -> bool:
        return node in self._texts or node.op == "sample"

    def name(self, node: Node, name: str) -> None:
        self._texts[node] = (name, _ATOM)

    def __call__(self, root: Node) -> str:
        for node in walk([root], stop=self._is_named):
            if node not in self._texts:
                text, level = self._format(node)
                if self._uses[node] > 1 and len(text) > _LONGEST_REPEAT and node is not root:
                    self._temporaries += 1
                    self.definitions.append(f"u{self._temporaries} = {text}")
                    text, level = f"u{self._temporaries}", _ATOM
                self._texts[node] = (text, level)
        return self._texts[root][0]

    def _within(self, node: Node, level: int) -> str:
        text, own = self._texts[node]
        return text if own >= level else f"({text})"

    def _format(self, node: Node) -> tuple[str, int]:
        if node.op in ("sample", "parameter", "variable", "state"):
            return str(node.attr), _ATOM
        texts = [self._texts[arg][0] for arg in node.args]
        first, last = (node.args or [node])[0], (node.args or [node])[-1]
        match node.op:
            case "time" | "horizon":
                return "t" if node.op == "time" else "T", _ATOM
            case "number":
                return f"{node.attr:.15g}", _ATOM if node.attr >= 0 else 4
            case "array":
                text = str(node.attr).replace("(", "[").replace(")", "]")
                return text if len(text) < 60 else f"<array {node.shape}>", _ATOM
            case "range":
                start, step = node.attr
                return f"{start}:{start + step * node.size}" + f":{step}" * (step != 1), 0
            case "check":
                return self._texts[first]
            case "negative":
                return f"-{self._within(first, 4)}", 4
            case "multiply" if first is last:
                return f"{self._within(first, _ATOM)}^2", 5
            case "sum" if first.op == "multiply" and all(arg.ndim == 1 for arg in first.args):
                return f"{self._within(first.args[0], 4)} @ {self._within(first.args[1], 4)}", 3
            case "sum" | "max" | "argmax" if node.shape:
                texts.append("axis=-1")
            case "take":
                # Without the wrap-around that every index has for negative values.
                index = last.args[2] if last.op == "where" and last.args[2].op == "check" else last
                return f"{self._within(first, _ATOM)}[{self._texts[index][0]}]", _ATOM
            case "view":
                return self._view(node)
            case op if op in _INFIX:
                symbol, level = _INFIX[op]
                gap = "" if op == "power" else " "
                left = self._within(first, level + (level in (1, 5)))
                return f"{left}{gap}{symbol}{gap}{self._within(last, min(level + 1, 4))}", level
        name = node.attr.law if node.op == "draw" else {"count": "floor"}.get(node.op, node.op)
        return f"{name}({', '.join(texts)})", _ATOM

    def _view(self, node: Node) -> tuple[str, int]:
        (inner,), axes = node.args, [axis for axis in node.attr if axis is not None]
        if axes == list(range(node.ndim - len(axes), node.ndim)):
            return self._texts[inner]
        text = (
            self._within(inner, _ATOM)
            if axes == sorted(axes)
            else f"transpose({self._texts[inner][0]})"
        )
        if len(axes) < node.ndim:
            text += f"[{', '.join(':' if k in axes else 'None' for k in range(node.ndim))}]"
        return text, _ATOM
