"""When a job may start from what an earlier job has computed."""

from ruppert.ir.verify import InvalidProgram
from ruppert.lowering.study import lower
from ruppert.spec.growth import difference
from ruppert.version import __version__
from ruppert_service.scheduling.plan import Plan
from ruppert_workers.batch import Batch
from ruppert_workers.compiler.version import KERNEL_VERSION
from ruppert_workers.prepare.agreement import agrees
from ruppert_workers.prepare.study import Prepared
from ruppert_workers.store import DamagedObject, Store


def can_continue(earlier: Plan, prepared: Prepared) -> bool:
    """Whether every block of the earlier job is also the start of a block of this one."""
    old, new = earlier.spec, prepared.spec
    if earlier.kernel_version != KERNEL_VERSION or difference(old, new):
        return False
    if new.stream == "numpy":
        # The replications and the order of the draws decide who gets which numbers.
        old.arrays.update(new.arrays)
        before, after = (
            (spec.replications, [draw.op for draw in lower(spec)[0].context.draws])
            for spec in (old, new)
        )
        if before != after:
            return False
    if old.horizons != new.horizons and any(i.use == "batch_means" for i in new.intervals.values()):
        return False  # The batches' edges were laid out for the old horizons.
    is_later = new.horizons[: len(old.horizons)] == old.horizons
    return is_later or all(batch.horizon for batch in earlier.batches)


def is_still_right(earlier: Plan, prepared: Prepared, store: Store) -> bool:
    """Whether this release would compute what the job's own did. It may have mended a fault."""
    if earlier.release == __version__:
        return True
    for stored in earlier.batches:
        try:
            numbers, description = store.get(stored.name)
            batch = Batch.restore(description, numbers)
        except (DamagedObject, InvalidProgram):
            return False
        fresh = prepared.batch(stored.layout.methods, stored.layout.points, stored.horizon)
        if not agrees(batch, fresh):
            return False
    return True
