"""What `ruppert explain` says of a study before it runs."""

from typing import Any

from ruppert.lowering.listing import listing
from ruppert_service.planning.plan import Plan
from ruppert_service.planning.preparation import Prepared
from ruppert_workers.compiler.jit import best_width


def explain(prepared: Prepared, plan: Plan) -> dict[str, Any]:
    state = sum(8 * block.size * plan.batches[block.batch].state_words for block in plan.blocks)
    draws = plan.bytes_a_replication * plan.spec.replications
    return {
        "name": plan.spec.name,
        "recursion": listing(plan.spec, prepared.models[0]),
        "theory": prepared.theory,
        "cost": {
            # The forecasts are for the widest vectors.
            "core_seconds": plan.seconds * 32 / best_width(),
            "result_bytes": draws,
            "disk_bytes": 2 * draws + state,
        },
    }
