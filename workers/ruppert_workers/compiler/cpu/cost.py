"""A rough forecast of kernel time, for sizing blocks and for `ruppert explain`."""

import math
from collections import defaultdict

from ruppert.ir.draws import Noise
from ruppert.ir.node import Node, is_a, walk
from ruppert.ir.program import Repeat, effects
from ruppert_workers.compiler.cpu.layout import Layout

# In nanoseconds.
_AN_EMPTY_STEP, _NUMPY_NORMAL = 0.02, 7.0


def nanoseconds_a_step(layout: Layout, *, keyed: bool) -> float:
    """For one replication, over all of a batch's cells.

    A loop counts up to its bound. A condition is taken to be rare, so its body does not count.
    """
    by_passes: defaultdict[int, list[Node]] = defaultdict(list)
    for effect in effects(layout.program.step):
        bounds = [outer.bound for outer in effect.within if isinstance(outer, Repeat)]
        if len(bounds) == len(effect.within):
            by_passes[math.prod(bounds)] += effect.operands

    def cost(node: Node) -> float:
        is_numpys = is_a(node, Noise) and not keyed
        once = _NUMPY_NORMAL * node.size if is_numpys else node.op.nanoseconds(node)
        return once * (layout.points if node in layout.per_point else 1)

    total = _AN_EMPTY_STEP
    for passes, roots in by_passes.items():
        total += passes * sum(cost(node) for node in walk(roots) if not node.is_constant)
    return total
