"""Programs and outlines as JSON data, for the block store. A node is its place in one list."""

from collections.abc import Iterable, Sequence
from typing import Any

from ruppert.ir.leaves import Counter
from ruppert.ir.node import Node, make, walk
from ruppert.ir.primitives import ELEMENTWISE, WITH_ATTRIBUTES
from ruppert.ir.program import (
    Assign,
    Assignment,
    Block,
    Outline,
    Program,
    Record,
    Repeat,
    Statement,
    Update,
    When,
    Write,
)


class Encoder:
    def __init__(self, roots: Iterable[Node]) -> None:
        self._places = {node: k for k, node in enumerate(walk(roots))}

    def nodes(self) -> list[Any]:
        return [[n.op.kind, self._all(n.args), n.op.attributes()] for n in self._places]

    def program(self, program: Program) -> dict[str, Any]:
        return {
            "starts": [self._all(start) for start in program.starts],
            "step": self._block(program.step),
            "records": self._records(program.records),
        }

    def outline(self, outline: Outline) -> dict[str, Any]:
        return {
            "moves": [self._all([u.state, u.start, u.next]) for u in outline.moves],
            "guesses": self._all(outline.guesses),
            "chains": [self._all([u.state, u.start, u.next]) for u in outline.chains],
            "records": self._records(outline.records),
            "is_twin": outline.is_twin,
        }

    def _all(self, nodes: Iterable[Node]) -> list[int]:
        return [self._places[node] for node in nodes]

    def _records(self, records: Iterable[Record]) -> list[Any]:
        return [[record.method, record.name, self._places[record.value]] for record in records]

    def _block(self, block: Block) -> list[Any]:
        return [self._statement(statement) for statement in block]

    def _statement(self, statement: Statement) -> list[Any]:
        match statement:
            case Assign(assignments):
                return ["assign", [self._all(assignment) for assignment in assignments]]
            case Write(state, index, value):
                return ["write", self._places[state], self._all(index), self._places[value]]
            case When(condition, body):
                return ["when", self._places[condition], self._block(body)]
            case Repeat(counter, count, bound, body):
                return ["repeat", counter.op.path, self._places[count], bound, self._block(body)]


class Decoder:
    def __init__(self, nodes: Iterable[Sequence[Any]]) -> None:
        self._nodes: list[Node[Any]] = []
        for kind, operands, attributes in nodes:
            op = ELEMENTWISE.get(kind) or WITH_ATTRIBUTES[kind].restore(*_frozen(attributes))
            self._nodes.append(make(op, *self._all(operands)))

    def program(self, data: dict[str, Any]) -> Program:
        starts = tuple(Assignment(*self._all(start)) for start in data["starts"])
        return Program(starts, self._block(data["step"]), self._records(data["records"]))

    def outline(self, data: dict[str, Any]) -> Outline:
        return Outline(
            tuple(Update(*self._all(update)) for update in data["moves"]),
            self._all(data["guesses"]),
            tuple(Update(*self._all(update)) for update in data["chains"]),
            self._records(data["records"]),
            data["is_twin"],
        )

    def _all(self, places: Iterable[int]) -> tuple[Node[Any], ...]:
        return tuple(self._nodes[place] for place in places)

    def _records(self, data: list[Any]) -> tuple[Record, ...]:
        return tuple(Record(method, name, self._nodes[place]) for method, name, place in data)

    def _block(self, data: list[Any]) -> Block:
        return tuple(self._statement(statement) for statement in data)

    def _statement(self, data: list[Any]) -> Statement:
        match data:
            case "assign", assignments:
                return Assign(tuple(Assignment(*self._all(pair)) for pair in assignments))
            case "write", state, index, value:
                return Write(self._nodes[state], self._all(index), self._nodes[value])
            case "when", condition, body:
                return When(self._nodes[condition], self._block(body))
            case "repeat", path, count, bound, body:
                counter = make(Counter(tuple(path)))
                return Repeat(counter, self._nodes[count], bound, self._block(body))
        raise ValueError(f"unknown statement {data[0]!r}")


def _frozen(value: Any) -> Any:
    """JSON has turned the tuples into lists."""
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
