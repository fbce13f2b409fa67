"""Find the values that differ between a batch's points. The rest are computed once for all.

A back end runs each point's own statements first, and the shared ones after them. So a shared
state is only ever seen as it was before the step. One that is read later has to be a point's own.
"""

from collections import defaultdict

from ruppert.ir.leaves import Constant, State
from ruppert.ir.node import Node, find, walk
from ruppert.ir.program import Block, Program, Repeat, When, effects


def per_point(program: Program, schedule: dict[Node, Node]) -> set[Node]:
    inputs: dict[Node, list[Node]] = {state: [start] for state, start in program.starts}
    for effect in effects(program.step):
        inputs[effect.state] += effect.inputs
    inputs |= {leaf: [value] for leaf, value in schedule.items()}
    for reader, states in _late_reads(program.step).items():
        for state in states:
            inputs[state].append(reader)

    nodes = list(walk([*schedule.values(), *program.roots]))
    found: set[Node] = {leaf for leaf in find(nodes, Constant) if leaf.op.varies}
    before = 0
    while len(found) > before:
        before = len(found)
        for node in nodes:
            if not found.isdisjoint(inputs.get(node, node.args)):
                found.add(node)
    return found


def _late_reads(step: Block) -> dict[Node, set[Node]]:
    """For each state, those that it reads after the same step may have changed them."""
    late: defaultdict[Node, set[Node]] = defaultdict(set)
    changed: set[Node] = set()

    def visit(block: Block, controls: list[Node]) -> None:
        for statement in block:
            if isinstance(statement, When):
                visit(statement.body, [*controls, statement.condition])
            elif isinstance(statement, Repeat):
                changed.update(effect.state for effect in effects(statement.body))
                visit(statement.body, [*controls, statement.count])
            else:
                own = list(effects((statement,)))
                for effect in own if changed else []:
                    read = find([*controls, *effect.operands], State)
                    late[effect.state] |= changed.intersection(read)
                changed.update(effect.state for effect in own)

    visit(step, [])
    return late
