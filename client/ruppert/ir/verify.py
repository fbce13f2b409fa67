"""Check that a program is well formed. Lowering and each of the compiler's passes end with this.

Shapes within an expression need no check here, since `make` applies each primitive's shape rule.
"""

from collections.abc import Iterable

from ruppert.ir.leaves import Counter, State
from ruppert.ir.node import Dialect, Lifetime, Node, Source, find, is_a, walk
from ruppert.ir.precomputed import Precomputed
from ruppert.ir.program import Assign, Block, Outline, Program, Repeat, When, Write


class InvalidProgram(Exception):
    """A fault in Ruppert, and never in the user's spec."""


def verify(program: Program, dialect: Dialect) -> Program:
    """Gives the program back, or raises `InvalidProgram`."""
    states = set(program.states)
    _require(len(states) == len(program.starts), "a state has two starts")
    _verify_nodes(program.roots, states, dialect)
    for state, start in program.starts:
        _require(start.shape == state.shape, f"{state} cannot start at {start}")
        _require(start.lifetime < Lifetime.STEP, f"the start of {state} needs a step")
    _verify_block(program.step, frozenset())
    names = {(record.method, record.name) for record in program.records}
    _require(len(names) == len(program.records), "two records have one name")
    _verify_counters([record.value for record in program.records], frozenset())
    return program


def verify_outline(outline: Outline, dialect: Dialect) -> Outline:
    updates = (*outline.moves, *outline.chains)
    states = {update.state for update in updates}
    _require(len(states) == len(updates), "a state has two updates")
    _verify_nodes(outline.roots, states, dialect)
    for update in updates:
        shapes = {update.state.shape, update.start.shape, update.next.shape}
        _require(len(shapes) == 1, f"{update.state} changes its shape")
    guessed = [guess.shape for guess in outline.guesses]
    _require(guessed == [move.state.shape for move in outline.moves], "the guesses do not fit")
    return outline


def _require(is_met: bool, fault: str) -> None:
    if not is_met:
        raise InvalidProgram(fault)


def _verify_nodes(roots: Iterable[Node], states: set[Node[State]], dialect: Dialect) -> None:
    for node in walk(roots):
        if dialect not in node.op.dialects:
            raise InvalidProgram(f"{node} is not in the {dialect.name} dialect")
        if is_a(node, State) and node not in states:
            raise InvalidProgram(f"{node} has no start")
        if isinstance(node.op, Precomputed) and not node.is_constant:
            raise InvalidProgram(f"{node} takes only constants")


def _verify_block(block: Block, counters: frozenset[Node]) -> None:
    for statement in block:
        match statement:
            case Assign(assignments):
                targets = {state for state, _ in assignments}
                _require(len(targets) == len(assignments), "a state is assigned twice at once")
                for state, value in assignments:
                    _require(value.shape == state.shape, f"{state} cannot hold {value}")
                _verify_counters([value for _, value in assignments], counters)
            case Write(state, index, value):
                _require(0 < len(index) <= state.ndim, f"{state} cannot take {len(index)} indices")
                _require(not any(part.shape for part in index), "an index is not a scalar")
                _require(value.shape == state.shape[len(index) :], f"{state} cannot hold {value}")
                _verify_counters([*index, value], counters)
            case When(condition, body):
                _require(not condition.shape, "a condition is not a scalar")
                _verify_counters([condition], counters)
                _verify_block(body, counters)
            case Repeat(counter, count, bound, body):
                _require(not count.shape and bound >= 1, "a loop has no scalar count and bound")
                _require(counter not in counters, f"{counter} is in use by an outer loop")
                _verify_counters([count], counters)
                _verify_block(body, counters | {counter})


def _verify_counters(roots: list[Node], counters: frozenset[Node]) -> None:
    used = find([root for root in roots if root.reads(Source.COUNTER)], Counter)
    _require(counters.issuperset(used), "a counter is read outside its loop")
