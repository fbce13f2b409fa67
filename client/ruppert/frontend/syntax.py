"""Parse maths into a syntax tree. Nothing here, or later, runs the text as Python."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ruppert import limits
from ruppert.errors import Place, SpecError

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*)
      | (?P<symbol>\*\*|[-+*/<>=!]=|[-+*/^@<>=()\[\],:])
      | (?P<end>\Z)
      | (?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
# Text copied from a typeset paper means what it looks like. One for one, so places stay right.
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}", "-**")
_COMPARISON, _UNARY, _POWER = 1, 4, 5
PRECEDENCE = {
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], _COMPARISON),
    **dict.fromkeys("+-", 2),
    **dict.fromkeys("*/@", 3),
    **dict.fromkeys(["^", "**"], _POWER),
}


@dataclass(frozen=True)
class Syntax:
    """A number, name, negate, binary, call, keyword, list, tuple, index, slice or omitted."""

    kind: str
    text: str
    children: tuple["Syntax", ...]
    place: Place


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def parse(field: str, text: str) -> Syntax:
    parser = _Parser(field, text)
    return parser.finish(parser.expression())


def parse_assignment(field: str, text: str) -> tuple[Syntax, Syntax]:
    """The target and the value of `a = b`, `a[i] = b` or `a += b`."""
    parser = _Parser(field, text)
    target = parser.postfix()
    name = target.children[0] if target.kind == "index" else target
    if name.kind != "name" or parser.token.text not in ("=", "+=", "-=", "*=", "/="):
        raise parser.unexpected("an assignment, such as theta = theta - step * grad(theta)")
    operator = parser.advance().text[:-1]
    value = parser.finish(parser.expression())
    if operator:
        value = parser.node("binary", operator, (target, value), target.place.start)
    return target, value


class _Parser:
    def __init__(self, field: str, text: str) -> None:
        remedy = "Move a part of it into a parameter, a sample or an assignment."
        limits.enforce(field, "characters", len(text), limits.EXPRESSION_LENGTH, remedy)
        self.field, self.text = field, text
        self.tokens = [
            _Token(kind, match[kind], *match.span(kind))
            for match in _TOKEN.finditer(text.translate(_TYPESET))
            if (kind := match.lastgroup)
        ]
        self.position = self.nesting = 0

    @property
    def token(self) -> _Token:
        return self.tokens[self.position]

    @property
    def here(self) -> Place:
        return Place(self.field, self.text, self.token.start, self.token.end)

    def advance(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, symbol: str) -> bool:
        return self.token.text == symbol and bool(self.advance())

    def node(self, kind: str, text: str, children: tuple[Syntax, ...], start: int) -> Syntax:
        end = self.tokens[self.position - 1].end
        return Syntax(kind, text, children, Place(self.field, self.text, start, end))

    def unexpected(self, wanted: str) -> SpecError:
        found = "the end" if self.token.kind == "end" else repr(self.token.text)
        hint = " An expression is maths, not Python." if self.token.kind == "other" else ""
        return SpecError(self.here, f"expected {wanted}, found {found}.{hint}")

    def finish(self, tree: Syntax) -> Syntax:
        if self.token.text == ",":
            raise self.unexpected("an operator (decimals take a point, and lists take [ ])")
        if self.token.kind != "end":
            raise self.unexpected("an operator such as * or +")
        return tree

    def expression(self, lowest: int = _COMPARISON) -> Syntax:
        self.nesting += 1
        remedy = "Name an inner part."
        limits.enforce(self.here, "nested levels", self.nesting, limits.EXPRESSION_NESTING, remedy)
        start = self.token.start
        if self.accept("-"):
            left = self.node("negate", "-", (self.expression(_UNARY),), start)
        else:
            left = self.expression(_UNARY) if self.accept("+") else self.postfix()
        while (level := PRECEDENCE.get(self.token.text, 0)) >= lowest:
            operator = self.advance().text
            right = self.expression(_UNARY if level == _POWER else level + 1)
            left = self.node("binary", operator, (left, right), start)
            if level == _COMPARISON == PRECEDENCE.get(self.token.text):
                raise SpecError(self.here, "comparisons do not chain. Write (a < b) * (b < c).")
        self.nesting -= 1
        return left

    def postfix(self) -> Syntax:
        start = self.token.start
        tree = self.atom()
        while self.accept("["):
            tree = self.node("index", "", (tree, *self.items(self.subscript, "]")), start)
        return tree

    def atom(self) -> Syntax:
        kind, text, start, _ = self.token
        if kind in ("number", "name"):
            self.advance()
            if kind == "name" and self.accept("("):
                return self.node("call", text, self.items(self.argument, ")"), start)
            return self.node(kind, text, (), start)
        if self.accept("["):
            return self.node("list", "", self.items(self.expression, "]"), start)
        if not self.accept("("):
            raise self.unexpected("a number, a name or '('")
        items = self.items(self.expression, ")")
        return items[0] if len(items) == 1 else self.node("tuple", "", items, start)

    def items(self, item: Callable[[], Syntax], closing: str) -> tuple[Syntax, ...]:
        items = []
        while not self.accept(closing):
            items.append(item())
            if not self.accept(",") and self.token.text != closing:
                raise self.unexpected(f"an operator, ',' or '{closing}'")
        return tuple(items)

    def argument(self) -> Syntax:
        if self.token.kind == "name" and self.tokens[self.position + 1].text == "=":
            name, _ = self.advance(), self.advance()
            return self.node("keyword", name.text, (self.expression(),), name.start)
        return self.expression()

    def subscript(self) -> Syntax:
        start = self.token.start
        omitted = self.node("omitted", "", (), start)
        parts = [omitted if self.token.text == ":" else self.expression()]
        while len(parts) < 3 and self.accept(":"):
            parts.append(omitted if self.token.text in (":", ",", "]") else self.expression())
        return parts[0] if len(parts) == 1 else self.node("slice", "", tuple(parts), start)
