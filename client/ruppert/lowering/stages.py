"""Lowering thinks in updates, which pair a state's start with its next value. Here they become
a program's statements."""

from collections.abc import Iterable
from dataclasses import dataclass

from ruppert.ir.node import Node
from ruppert.ir.program import Assign, Assignment, Program, Record, Statement, Update, When


@dataclass(frozen=True)
class Stage:
    """Updates that happen at once: at every step, or where a condition holds."""

    updates: tuple[Update, ...]
    when: Node | None = None


def program_of(stages: Iterable[Stage], records: Iterable[Record] = ()) -> Program:
    starts: list[Assignment] = []
    step: list[Statement] = []
    for stage in stages:
        starts += [Assignment(update.state, update.start) for update in stage.updates]
        assign = Assign(tuple(Assignment(update.state, update.next) for update in stage.updates))
        step.append(assign if stage.when is None else When(stage.when, (assign,)))
    return Program(tuple(starts), tuple(step), tuple(records))


def joined(programs: list[Program]) -> Program:
    """One after another, within each step."""
    return Program(
        tuple(start for program in programs for start in program.starts),
        tuple(statement for program in programs for statement in program.step),
        tuple(record for program in programs for record in program.records),
    )
