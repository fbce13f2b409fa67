"""Turn a spec's expressions into graphs, given what their names mean."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ruppert import limits
from ruppert.aliases import Shape
from ruppert.errors import Place, SpecError, suggest
from ruppert.frontend.functions import FUNCTIONS, OPERATORS
from ruppert.frontend.syntax import Syntax, parse
from ruppert.ir import arrays
from ruppert.ir.distributions import DISTRIBUTIONS, Site
from ruppert.ir.draws import Call, Draw
from ruppert.ir.leaves import Numbers, Optimum, Parameter, number
from ruppert.ir.node import GraphError, Lifetime, Node, Source, find, is_a, walk
from ruppert.ir.structural import Check

Special = Callable[["Scope", Syntax], Node]

_ONLY_IN = {
    "theta": "a loss, a gradient, an update or a record",
    "t": "steps, gains, samples, losses and updates",
    "T": "steps, burn-ins, updates and records",
    "n": "a record or a batch size",
    "step": "an update or a record",
    "optimum": "an update or a record, and not with `optimum: none`",
    "grad": "an update or a record, in a spec with a `loss` or `gradient`",
    "loss": "an update or a record, in a spec with a `loss`",
    "average": "a record, and not within another average",
    "previous": "expressions that can see a Markov sample",
    **dict.fromkeys(DISTRIBUTIONS, "`samples` and starts. Name the draw under `samples`"),
}
_OTHER_SPELLING = {
    "ln": "log",
    "min": "minimum(a, b) or -max(-x)",
    "dot": "a @ b",
    "pow": "a^b",
    "N": "normal",
    "inv": "solve(A, b)",
    "arange": "linspace(0, d - 1, d)",
    "diag": "eye(d) * v",
    "mean": "sum(x) / d",
}
_signature = functools.cache(inspect.signature)


@contextmanager
def at(place: Place | str) -> Iterator[None]:
    """Blame what goes wrong with a graph on a place in the spec."""
    try:
        yield
    except GraphError as error:
        raise SpecError(place, str(error)) from None


@dataclass
class Context:
    """What the scopes of one model share."""

    value_of: Callable[[Node], float]
    """The value of a constant that decides a shape."""
    constants: dict[Node, Place] = field(default_factory=dict)
    """Every subexpression in parameters alone, to be checked for NaN before the run."""
    draws: list[Node[Draw]] = field(default_factory=list)
    """Every draw, in the order written."""


@dataclass
class Owner:
    """The name whose expression may draw, and how many draws it has made."""

    name: str
    lifetime: Lifetime
    calls: int = 0


@dataclass(frozen=True)
class Scope:
    context: Context
    names: Mapping[str, Node]
    specials: Mapping[str, Special] = field(default_factory=dict)
    owner: Owner | None = None

    def seeing(self, names: Mapping[str, Node], **specials: Special) -> "Scope":
        return replace(self, names={**self.names, **names}, specials={**self.specials, **specials})

    def drawing(self, owner: str, lifetime: Lifetime) -> "Scope":
        return replace(self, owner=Owner(owner, lifetime))

    def read(self, field: str, value: Any) -> Node:
        """A spec's number, expression or nested list of them."""
        if isinstance(value, str):
            return self.translate(parse(field, value))
        if not isinstance(value, list):
            return number(value)
        with at(field):
            return _bounded(field, arrays.stack([self.read(field, item) for item in value]))

    def scalar(self, field: str, value: Any) -> Node:
        node = self.read(field, value)
        if node.shape:
            raise SpecError(
                place_of(field, value), f"has shape {node.shape}, but must be a scalar."
            )
        return node

    def translate(self, tree: Syntax) -> Node:
        # A long sum nests to the left, deeper than Python's stack allows.
        chain = []
        while tree.kind in ("binary", "index"):
            chain.append(tree)
            tree = tree.children[0]
        with at(tree.place):
            node = self._noted(self._operand(tree), tree.place)
        for link in reversed(chain):
            with at(link.place):
                if link.kind == "index":
                    node = arrays.index(node, self.subscripts(link), link.place)
                else:
                    node = OPERATORS[link.text](node, self.translate(link.children[1]))
            node = self._noted(node, link.place)
        return node

    def subscripts(self, tree: Syntax) -> list[arrays.Subscript]:
        def subscript(part: Syntax) -> arrays.Subscript:
            if part.kind == "slice":
                ends = (
                    None if end.kind == "omitted" else self._integer(end) for end in part.children
                )
                return slice(*ends)
            return None if part.text == "None" else self.translate(part)

        return [subscript(part) for part in tree.children[1:]]

    def _noted(self, node: Node, place: Place) -> Node:
        """Keep the node if it is a constant, and the checks among its constant parts."""

        def is_fixed(part: Node) -> bool:
            return part.reads_only(Source.INPUT, Source.SAMPLE)

        for part in filter(is_fixed, walk([node], stop=is_fixed)):
            is_wanted = part is node or is_a(part, Check)
            is_known_finite = isinstance(part.op, Parameter | Numbers)
            if is_wanted and not is_known_finite and not find([part], Optimum):
                self.context.constants.setdefault(part, place)
        return _bounded(place, node)

    def _operand(self, tree: Syntax) -> Node:
        match tree.kind:
            case "number":
                return number(float(tree.text))
            case "negate":
                return -self.translate(tree.children[0])
            case "list":
                return arrays.stack([self.translate(item) for item in tree.children])
            case "tuple":
                raise GraphError("decimals take a point, and vectors take [ ].")
            case "call":
                return self._call(tree)
        if tree.text in self.names:
            return self.names[tree.text]
        if tree.text == "pi":
            return number(math.pi)
        if tree.text in FUNCTIONS:
            raise GraphError(f"{tree.text} is a function. Write {tree.text}(...).")
        if tree.text.lower() in ("nan", "inf"):
            raise GraphError(f"{tree.text} is not a finite number. Give one that is.")
        raise _unknown("name", tree.text, self.names)

    def _call(self, tree: Syntax) -> Node:
        name = tree.text
        if name in self.specials:
            if len(tree.children) != 1 or tree.children[0].kind == "keyword":
                raise GraphError(f"{name} takes one argument.")
            return self.specials[name](self, tree.children[0])
        if name in FUNCTIONS:
            return FUNCTIONS[name](**self._arguments(tree, _signature(FUNCTIONS[name])))
        if name in DISTRIBUTIONS and self.owner:
            return self._draw(tree, self.owner)
        if name in self.names:
            raise GraphError(f"{name} is not a function. To multiply, write {name} * (...).")
        drawn = DISTRIBUTIONS if self.owner else ()
        raise _unknown("function", name, [*FUNCTIONS, *self.specials, *drawn])

    def _draw(self, tree: Syntax, owner: Owner) -> Node:
        # A call is numbered before the calls in its arguments, as it is written before them.
        call, slot = Call(owner.name, owner.calls, owner.lifetime), len(self.context.draws)
        owner.calls += 1
        function = functools.partial(DISTRIBUTIONS[tree.text], Site(call, tree.place))
        node = function(**self._arguments(tree, inspect.signature(function)))
        self.context.draws[slot:slot] = [d for d in find([node], Draw) if d.op.call == call]
        return node

    def _arguments(self, call: Syntax, signature: inspect.Signature) -> dict[str, Any]:
        positional = [child for child in call.children if child.kind != "keyword"]
        named = {c.text: c.children[0] for c in call.children if c.kind == "keyword"}
        try:
            if len(positional) + len(named) < len(call.children):
                raise TypeError("an argument is given twice")
            bound = signature.bind(*positional, **named).arguments
        except TypeError as error:
            usage = f"{call.text}({', '.join(signature.parameters)})"
            raise GraphError(f"{error}. The form is {usage}.") from None
        readers = {"size": self._size, "count": self._length, "axis": self._integer}
        return {name: readers.get(name, self.translate)(tree) for name, tree in bound.items()}

    def _integer(self, tree: Syntax) -> int:
        node = self.translate(tree)
        fixed = node.reads_only(Source.INPUT) and not find([node], Optimum) and not node.shape
        if not fixed or (value := self.context.value_of(node)) % 1 != 0:
            problem = "this must be a whole number that depends on parameters alone."
            raise SpecError(tree.place, problem)
        return int(value)

    def _length(self, tree: Syntax) -> int:
        if (length := self._integer(tree)) < 1:
            raise SpecError(tree.place, f"the length is {length}. It must be at least 1.")
        limits.enforce(tree.place, "values", length, limits.ARRAY_VALUES, "Make it smaller.")
        return length

    def _size(self, tree: Syntax) -> Shape:
        return tuple(map(self._length, tree.children if tree.kind in ("list", "tuple") else [tree]))


def place_of(field: str, value: Any) -> Place:
    return Place(field, value, 0, len(value)) if isinstance(value, str) else Place(field)


def _bounded(place: Place | str, node: Node) -> Node:
    limits.enforce(place, "axes", node.ndim, limits.AXES, "Use fewer.")
    limits.enforce(place, "values", node.size, limits.ARRAY_VALUES, "Make it smaller.")
    return node


def _unknown(kind: str, name: str, known: Any) -> GraphError:
    if name in _ONLY_IN:
        return GraphError(f"{name} cannot be used here. It belongs in {_ONLY_IN[name]}.")
    if kind == "function" and name in _OTHER_SPELLING:
        return GraphError(f"unknown function {name!r}. Write {_OTHER_SPELLING[name]}.")
    advice = " Define it under `parameters` or `samples`." if kind == "name" else ""
    return GraphError(f"unknown {kind} {name!r}. {suggest(name, known)}{advice}")
