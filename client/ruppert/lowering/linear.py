"""What the finite-horizon theory reads of a method, and the method's linear twin."""

from collections.abc import Callable
from dataclasses import replace

from ruppert.ir import arrays
from ruppert.ir.leaves import Hessian, State
from ruppert.ir.node import RANDOM, Node, find, make, substitute
from ruppert.ir.program import Outline, Record, Update
from ruppert.ir.structural import Sample
from ruppert.ir.structure import is_affine
from ruppert.lowering.dynamics import Dynamics
from ruppert.lowering.problem import Problem
from ruppert.lowering.reading import Reader, gradient_records


def outline(method: str, reader: Reader, values: dict[str, Node], *, is_twin: bool) -> Outline:
    """Of the `values`, it keeps those that are affine in the method's state and theta's sum."""
    own, optimum = reader.dynamics.updates, reader.problem.optimum
    assert optimum is not None
    updates = [*own, reader.total_error]
    if (error := reader.gradient_error) is not None:
        latest = reader.owner.state("latest", "gradient_error", error.shape)
        updates.append(Update(latest, arrays.full(error.shape, 0), reader.moved(error)))
        values = values | gradient_records(latest)
    states = {update.state for update in updates}
    records = [
        Record(method, name, value)
        for name, value in values.items()
        if not value.reads(*RANDOM)
        and states.issuperset(find([value], State))
        and is_affine([value], states)
    ]

    def guess(update: Update) -> Node:
        is_like_theta = update in own and update.start is own[0].start
        return optimum if is_like_theta else arrays.full(update.state.shape, 0)

    chains = tuple(reader.samples.chains.values())
    return Outline(tuple(updates), tuple(map(guess, updates)), chains, tuple(records), is_twin)


def twin_of(reader: Reader, dynamics_for: Callable[[Problem], Dynamics]) -> Reader | None:
    """The same method on the same noise, with H in the place of each sample's own Jacobian.

    None if that leaves the method nonlinear, as it leaves Adam.
    """
    problem, dynamics = reader.problem, reader.dynamics
    if problem.optimum is None:
        return None
    if problem.gradient is not None:
        theta = problem.theta
        pull = make(Hessian(theta.shape * 2)) * (theta - problem.optimum)
        for _ in theta.shape:
            pull = arrays.sum(pull, -1)
        noise = substitute(problem.gradient, {theta: problem.optimum})
        if sum(update.state.size for update in dynamics.updates) > 2 * theta.size:
            # A gain then tracks this one value, and not each of its terms.
            noise = make(Sample("noise at the optimum"), noise)
        dynamics = dynamics_for(replace(problem, gradient=pull + noise))
    # An update that reads only its own state, and that the method has too, need not be repeated.
    shared = [
        update
        for update in dynamics.updates
        if find([update.next], State) == [update.state] and update in reader.dynamics.updates
    ]
    owner = reader.owner.part("twin")
    dynamics = dynamics.copied(owner, shared)
    updates = dynamics.updates
    if not is_affine([update.next for update in updates], {update.state for update in updates}):
        return None
    return replace(reader, owner=owner, dynamics=dynamics)
