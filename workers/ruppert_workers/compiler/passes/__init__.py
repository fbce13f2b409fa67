"""From a program as it is written to one that any back end can run. These passes decide the bits.

    idle_checks -> expansion -> fusion -> tables

`schedule` and `points` then tell a back end which work replications, and points, have in common.
"""

import functools

from ruppert.ir.node import Dialect
from ruppert.ir.program import Program
from ruppert.ir.verify import verify
from ruppert_workers.compiler.passes.expansion import expand
from ruppert_workers.compiler.passes.fusion import fuse
from ruppert_workers.compiler.passes.idle_checks import without_idle_checks


@functools.lru_cache(maxsize=32)
def rewritten(program: Program) -> Program:
    """After the passes that need no values, which every batch of a study can share."""
    program = verify(without_idle_checks(program), Dialect.WRITTEN)
    program = verify(program.rewritten(expand), Dialect.EXPANDED)
    return verify(program.rewritten(fuse), Dialect.EXPANDED)
