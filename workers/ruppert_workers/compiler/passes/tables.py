"""Work out every constant, and leave in its place a leaf that names a table of numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.leaves import Constant
from ruppert.ir.node import Dialect, Lifetime, Node, is_a, make, rewrite, walk
from ruppert.ir.program import Outline, Program, roots_of
from ruppert.ir.structural import View
from ruppert.ir.verify import verify, verify_outline


class Tabled(NamedTuple):
    program: Program
    outlines: tuple[Outline, ...]
    tables: list[Array]
    """Each has a row for every instance, or a single row if they all share it."""


def tabulate(
    program: Program, outlines: Sequence[Outline], study: Evaluator, instances: Sequence[Evaluator]
) -> Tabled:
    """`study` knows the inputs that all instances share, and each of `instances` its own too."""

    def is_table(node: Node) -> bool:
        return node.is_constant and not is_a(node, View)  # A view costs no memory.

    leaves: dict[Node, Node] = {}
    tables: list[Array] = []
    roots = roots_of(program, outlines)
    for node in filter(is_table, walk(roots, stop=is_table)):
        evaluators = [study] if node.lifetime is Lifetime.STUDY else instances
        first, *others = (evaluator(node) for evaluator in evaluators)
        varies = any(value.tobytes() != first.tobytes() for value in others)
        leaves[node] = make(Constant(len(tables), varies, node.shape))
        tables.append(np.concatenate([first, *others]) if varies else first)
    images = rewrite(roots, given=leaves)
    return Tabled(
        verify(program.mapped(images), Dialect.KERNEL),
        tuple(verify_outline(outline.mapped(images), Dialect.OUTLINE) for outline in outlines),
        tables,
    )
