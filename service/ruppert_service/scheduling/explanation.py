"""What `ruppert explain` says of a study before it runs."""

from typing import Any

from ruppert.lowering.listing import listing
from ruppert_service.scheduling.blocks import make_plan
from ruppert_service.scheduling.plan import Plan
from ruppert_workers.compiler.jit import best_width
from ruppert_workers.prepare.study import Prepared


def draft_plan(prepared: Prepared) -> Plan:
    """One that stores nothing. Planning finds the last of what can be wrong with a spec."""
    return make_plan(prepared, lambda batch: "", cores=1)


def explain_study(prepared: Prepared) -> dict[str, Any]:
    return explain(prepared, draft_plan(prepared))


def explain(prepared: Prepared, plan: Plan) -> dict[str, Any]:
    state = sum(
        8 * block.size * plan.batches[block.batch].state_words for _, block in plan.blocks()
    )
    draws = plan.bytes_a_replication * plan.spec.replications
    return {
        "name": plan.spec.name,
        "recursion": listing(plan.spec, prepared.models[0]),
        "theory": prepared.theory.to_data(),
        "cost": {
            # The forecasts are for the widest vectors.
            "core_seconds": plan.seconds * 32 / best_width(),
            "result_bytes": draws,
            "disk_bytes": 2 * draws + state,
        },
    }
