"""The core form. It says what is computed, and nothing about the hardware that computes it."""

from dataclasses import dataclass
from typing import Any

from ruppert.language.distributions import Draw
from ruppert.language.graph import Node, make, walk


@dataclass(frozen=True)
class Update:
    """One `state` leaf, its value before step 1, and its value after step t."""

    state: Node
    start: Node
    next: Node


@dataclass(frozen=True)
class Record:
    """A value read after a horizon's step: t is the horizon, and draws are that step's."""

    method: str
    name: str
    value: Node


@dataclass(frozen=True)
class Recursion:
    """Stages run in order, and a stage's updates all at once.

    No stage reads state that an earlier one writes, so every `next` sees the values from before
    the step. Running sums are ordinary state.
    """

    stages: tuple[tuple[Update, ...], ...]
    records: tuple[Record, ...]

    @property
    def updates(self) -> list[Update]:
        return [update for stage in self.stages for update in stage]

    @property
    def roots(self) -> list[Node]:
        of_updates = [node for u in self.updates for node in (u.state, u.start, u.next)]
        return of_updates + [record.value for record in self.records]

    def mapped(self, images: dict[Node, Node]) -> "Recursion":
        return Recursion(
            tuple(
                tuple(Update(images[u.state], images[u.start], images[u.next]) for u in stage)
                for stage in self.stages
            ),
            tuple(Record(r.method, r.name, images[r.value]) for r in self.records),
        )

    def pruned(self) -> "Recursion":
        """Without the state that no record depends on."""
        updates = {update.state: update for update in self.updates}
        needed: set[Node] = set()
        frontier = [record.value for record in self.records]
        while found := {node for node in walk(frontier) if node.op == "state"} - needed:
            needed |= found
            frontier = [updates[state].next for state in found]
        stages = (tuple(u for u in stage if u.state in needed) for stage in self.stages)
        return Recursion(tuple(filter(None, stages)), self.records)

    def to_data(self) -> dict[str, Any]:
        ids = {node: k for k, node in enumerate(walk(self.roots))}
        return {
            "nodes": [[n.op, [ids[arg] for arg in n.args], n.shape, n.attr] for n in ids],
            "stages": [[[ids[u.state], ids[u.start], ids[u.next]] for u in s] for s in self.stages],
            "records": [[r.method, r.name, ids[r.value]] for r in self.records],
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Recursion":
        nodes: list[Node] = []
        for op, args, shape, attr in data["nodes"]:
            attr = Draw(*attr) if op in ("draw", "noise") else _frozen(attr)
            nodes.append(make(op, (nodes[k] for k in args), tuple(shape), attr))
        return cls(
            tuple(tuple(Update(*(nodes[k] for k in u)) for u in stage) for stage in data["stages"]),
            tuple(Record(method, name, nodes[k]) for method, name, k in data["records"]),
        )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
