"""Whether a batch that an earlier release stored still computes what its spec means."""

from dataclasses import replace

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.leaves import Constant, State
from ruppert.ir.node import Node, is_a, walk
from ruppert.ir.program import Program, effects
from ruppert_workers.batch import Batch


def is_close(stored: Array, own: Array) -> bool:
    """Equal, give or take the last digits, which depend on the machine's LAPACK."""
    return stored.shape == own.shape and np.allclose(stored, own, 1e-6, 1e-12, equal_nan=True)


def agrees(stored: Batch, fresh: Batch) -> bool:
    """The stored one may name its state and number its tables otherwise, and record more."""
    wanted = {(record.method, record.name) for record in fresh.program.records}
    records = tuple(r for r in stored.program.records if (r.method, r.name) in wanted)
    old, new = replace(stored.program, records=records), fresh.program
    if _skeleton(old) != _skeleton(new):
        return False

    def is_alike(a: Node, b: Node) -> bool:
        if is_a(a, Constant) and is_a(b, Constant):
            return is_close(stored.tables[a.op.table], fresh.tables[b.op.table])
        return a.op == b.op or (is_a(a, State) and is_a(b, State))

    return all(map(is_alike, walk(old.roots), walk(new.roots)))


def _skeleton(program: Program) -> object:
    """All but the primitives: which node feeds which, and which goes where."""
    places = {node: k for k, node in enumerate(walk(program.roots))}
    return (
        [(node.shape, [places[arg] for arg in node.args]) for node in places],
        [places[root] for root in program.roots],
        [[len(e.inputs) for e in effects((statement,))] for statement in program.step],
        [(record.method, record.name) for record in program.records],
    )
