"""A program: state, the statements of one step, and what is recorded at horizons.

It says what is computed, and nothing about the hardware that computes it. Statements run in
order, and each reads the state as the ones before it have left it.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from ruppert.ir.leaves import Counter, State
from ruppert.ir.node import Node, find, rewrite

Change: TypeAlias = Callable[[Node], Node]


class Assignment(NamedTuple):
    state: Node[State]
    value: Node


@dataclass(frozen=True)
class Assign:
    """Gives several states new values at once: each is computed from the state before."""

    assignments: tuple[Assignment, ...]


@dataclass(frozen=True)
class Write:
    """`state[index] = value`, at the cost of the value. An index is clamped, as `Take` does."""

    state: Node[State]
    index: tuple[Node, ...]
    """A scalar for each of some leading axes."""
    value: Node


@dataclass(frozen=True)
class When:
    """Runs its body in the replications where a scalar condition is not zero."""

    condition: Node
    body: "Block"


@dataclass(frozen=True)
class Repeat:
    """Runs its body with the counter at 0, 1 and so on, while that is below `count` and `bound`.

    The count is read once, before the first pass. It may differ between replications.
    """

    counter: Node[Counter]
    count: Node
    bound: int
    body: "Block"


Statement: TypeAlias = Assign | Write | When | Repeat
Block: TypeAlias = tuple[Statement, ...]


class Effect(NamedTuple):
    """One change to one state, with all that decides it."""

    state: Node[State]
    operands: tuple[Node, ...]
    within: tuple[When | Repeat, ...]

    @property
    def inputs(self) -> list[Node]:
        controls = [s.condition if isinstance(s, When) else s.count for s in self.within]
        return [*controls, *self.operands]


def effects(block: Block, within: tuple[When | Repeat, ...] = ()) -> Iterator[Effect]:
    """In the order written."""
    for statement in block:
        if isinstance(statement, Assign):
            for state, value in statement.assignments:
                yield Effect(state, (value,), within)
        elif isinstance(statement, Write):
            yield Effect(statement.state, (*statement.index, statement.value), within)
        else:
            yield from effects(statement.body, (*within, statement))


def inputs_of(block: Block) -> list[Node]:
    return [node for effect in effects(block) for node in effect.inputs]


def mapped(block: Block, change: Change) -> Block:
    """With every expression changed. What is written to stays."""

    def statement_mapped(statement: Statement) -> Statement:
        if isinstance(statement, Assign):
            return Assign(tuple(Assignment(s, change(value)) for s, value in statement.assignments))
        if isinstance(statement, Write):
            index = tuple(map(change, statement.index))
            return Write(statement.state, index, change(statement.value))
        if isinstance(statement, When):
            return When(change(statement.condition), mapped(statement.body, change))
        return replace(
            statement, count=change(statement.count), body=mapped(statement.body, change)
        )

    return tuple(map(statement_mapped, block))


def restricted(block: Block, states: Container[Node]) -> Block:
    """Only what changes these states."""
    kept: list[Statement] = []
    for statement in block:
        if isinstance(statement, Assign):
            if own := tuple(pair for pair in statement.assignments if pair.state in states):
                kept.append(Assign(own))
        elif isinstance(statement, Write):
            if statement.state in states:
                kept.append(statement)
        elif body := restricted(statement.body, states):
            kept.append(replace(statement, body=body))
    return tuple(kept)


@dataclass(frozen=True)
class Update:
    """A state with its start, and its next value as one expression. The theory reads these."""

    state: Node[State]
    start: Node
    next: Node


@dataclass(frozen=True)
class Record:
    """A value read after a horizon's step: t is the horizon, and draws are that step's."""

    method: str
    name: str
    value: Node


@dataclass(frozen=True)
class Program:
    """Running sums are ordinary state, and `pruned` drops those that no record reads."""

    starts: tuple[Assignment, ...]
    """Each state, with its value before step 1. Checkpoints keep this order."""
    step: Block
    records: tuple[Record, ...]

    @property
    def states(self) -> list[Node[State]]:
        return [start.state for start in self.starts]

    @property
    def roots(self) -> list[Node]:
        """Every expression. Their order numbers the constants and the streams of stored batches."""
        starts = dict(self.starts)
        roots: list[Node] = []
        for effect in effects(self.step):
            roots += [effect.state, starts.get(effect.state, effect.state), *effect.inputs]
        roots += [node for start in self.starts for node in start]
        return roots + [record.value for record in self.records]

    def mapped(self, images: Mapping[Node, Node]) -> "Program":
        return Program(
            tuple(Assignment(state, images[value]) for state, value in self.starts),
            mapped(self.step, images.__getitem__),
            tuple(replace(record, value=images[record.value]) for record in self.records),
        )

    def rewritten(self, rule: Change) -> "Program":
        return self.mapped(rewrite(self.roots, rule))

    def pruned(self) -> "Program":
        """Without the state that no record depends on."""
        inputs: dict[Node, list[Node]] = {state: [] for state in self.states}
        for effect in effects(self.step):
            inputs[effect.state] += effect.inputs
        needed: set[Node] = set()
        frontier = [record.value for record in self.records]
        while found := set(find(frontier, State)) - needed:
            needed |= found
            frontier = [node for state in found for node in inputs[state]]
        starts = tuple(start for start in self.starts if start.state in needed)
        return Program(starts, restricted(self.step, needed), self.records)


@dataclass(frozen=True)
class Outline:
    """What the finite-horizon theory reads of a method, or of its linear twin."""

    moves: tuple[Update, ...]
    """The method's state, with theta first, and the sum of theta's error."""
    guesses: tuple[Node, ...]
    """For each of those, a first guess at its fixed point."""
    chains: tuple[Update, ...]
    """The Markov samples."""
    records: tuple[Record, ...]
    """Those that are affine in the moves' state."""
    is_twin: bool

    @property
    def method(self) -> str:
        return self.records[0].method

    @property
    def roots(self) -> list[Node]:
        updates = (*self.moves, *self.chains)
        of_updates = [node for u in updates for node in (u.state, u.start, u.next)]
        return [*of_updates, *(record.value for record in self.records), *self.guesses]

    def mapped(self, images: Mapping[Node, Node]) -> "Outline":
        def each(updates: tuple[Update, ...]) -> tuple[Update, ...]:
            return tuple(Update(u.state, images[u.start], images[u.next]) for u in updates)

        return Outline(
            each(self.moves),
            tuple(images[guess] for guess in self.guesses),
            each(self.chains),
            tuple(replace(record, value=images[record.value]) for record in self.records),
            self.is_twin,
        )


def roots_of(program: Program, outlines: Iterable[Outline]) -> list[Node]:
    return [*program.roots, *(root for outline in outlines for root in outline.roots)]
