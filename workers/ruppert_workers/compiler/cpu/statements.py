"""Write the instructions that run a program's statements, for one vector of replications.

Lanes may disagree on a condition or a count. The body then runs under a mask, and is skipped
once no lane needs it.
"""

from collections.abc import Callable, Iterator
from typing import assert_never

from ruppert.ir.node import Node
from ruppert.ir.program import Assign, Block, Repeat, When, Write, effects
from ruppert_workers.compiler.cpu.emitter import Emitter
from ruppert_workers.compiler.cpu.memory import Rows, as_real
from ruppert_workers.compiler.lanes import Lanes


def written_together(block: Block) -> Iterator[list[Node]]:
    """The values of each statement, and each condition and count."""
    for statement in block:
        if isinstance(statement, When | Repeat):
            yield [statement.condition if isinstance(statement, When) else statement.count]
            yield from written_together(statement.body)
        else:
            yield [node for effect in effects((statement,)) for node in effect.operands]


def emit_block(emitter: Emitter, block: Block, locate: Callable[[Node], Rows]) -> None:
    """`locate` gives a state's place in memory."""
    for statement in block:
        match statement:
            case Assign(assignments):
                emitter.write([(locate(state), value) for state, value in assignments])
                emitter.forget({state for state, _ in assignments})
            case Write(state, index, value):
                emitter.write_at(locate(state), state.shape, index, value)
                emitter.forget({state})
            case When(condition, body):
                with emitter.where(emitter.scalar(condition).differs(0)):
                    emit_block(emitter, body, locate)
            case Repeat():
                _emit_loop(emitter, statement, locate)
            case _:
                assert_never(statement)


def _emit_loop(emitter: Emitter, loop: Repeat, locate: Callable[[Node], Rows]) -> None:
    code, count = emitter.code, emitter.scalar(loop.count)
    bound, passes = emitter.frame.length(loop.bound), code.variable(code.constant(0))
    # A later pass must not use what was computed from the state before the first.
    emitter.forget({effect.state for effect in effects(loop.body)})

    def is_due() -> Lanes:
        return (passes.get() < bound) & (as_real(passes.get()) < count)

    with code.repeat(lambda: emitter.among_active(is_due()).any()):
        with emitter.where(is_due()):
            emitter.bind(loop.counter, as_real(passes.get()))
            emit_block(emitter, loop.body, locate)
        passes.set(passes.get() + 1)
