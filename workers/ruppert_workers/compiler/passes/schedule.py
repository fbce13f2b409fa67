"""Move the scalars that depend only on t out of the step, since all replications share them."""

from dataclasses import replace
from typing import NamedTuple

from ruppert.ir.leaves import Scheduled
from ruppert.ir.node import Dialect, Node, Source, is_a, make, rewrite, walk
from ruppert.ir.program import Program, inputs_of, mapped
from ruppert.ir.structural import Check
from ruppert.ir.verify import verify


class WithSchedule(NamedTuple):
    program: Program
    schedule: dict[Node, Node]
    """The expression for each `Scheduled` leaf."""


def extract_schedule(program: Program) -> WithSchedule:
    roots = inputs_of(program.step)
    timed: set[Node] = set()
    for node in walk(roots):
        is_timed = node.reads_only(Source.TIME) and not node.shape and not is_a(node, Check)
        if is_timed and timed.issuperset(node.args):
            timed.add(node)
    largest = [node for node in walk(roots, stop=timed.__contains__) if node in timed and node.args]
    leaves: dict[Node, Node] = {node: make(Scheduled(k)) for k, node in enumerate(largest)}
    images = rewrite(roots, given=leaves)
    program = replace(program, step=mapped(program.step, images.__getitem__))
    schedule = {leaf: node for node, leaf in leaves.items()}
    return WithSchedule(verify(program, Dialect.KERNEL), schedule)
