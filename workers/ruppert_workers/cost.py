"""A rough forecast of kernel time, for sizing blocks and for `ruppert explain`."""

from ruppert.language.graph import Node, walk
from ruppert_workers.compiler.fusion import guard_of
from ruppert_workers.compiler.layout import Layout
from ruppert_workers.compiler.operations import TRANSCENDENTAL

# Nanoseconds for one element of one replication, on a core with AVX-512.
_ORDINARY = 0.02
_NANOSECONDS = {
    **dict.fromkeys(TRANSCENDENTAL, 0.6),
    "tanh": 0.22,
    "power": 2.0,
    "minus_log": 0.3,
    "central_sin": 0.2,
    "sqrt": 0.24,
    "divide": 0.13,
    "noise": 0.4,
    "supplied": 1.5,
    "take": 0.3,
    "view": 0,
    "state": 0.03,
}
_NUMPY_NORMAL = 7.0


def nanoseconds_a_step(layout: Layout, *, keyed: bool) -> float:
    """For one replication, over all of a batch's cells."""

    def cost(node: Node) -> float:
        size = node.args[0].size if node.op in ("dot", "sum", "max", "argmax") else node.size
        size *= node.shape[0] ** 2 if node.op == "solve" else 1
        each = (
            _NUMPY_NORMAL
            if node.op == "noise" and not keyed
            else _NANOSECONDS.get(node.op, _ORDINARY)
        )
        return size * each * (layout.points if node in layout.per_point else 1)

    stages = [[(u.state, u.next) for u in stage] for stage in layout.recursion.stages]
    steps = (value for stage in stages if guard_of(stage) is None for _, value in stage)
    return sum(cost(node) for node in walk(steps) if not node.is_constant) + _ORDINARY
