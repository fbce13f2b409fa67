"""What the finite-horizon theory reads of a method, and the method's linear twin."""

from collections.abc import Callable
from dataclasses import replace

from ruppert.language import arrays
from ruppert.language.graph import RANDOM, Node, find, make, parameter, substitute
from ruppert.language.structure import is_affine_in_state
from ruppert.lowering import dynamics
from ruppert.lowering.problem import Problem
from ruppert.lowering.reading import Reader, gradient_records
from ruppert.lowering.recursion import Record, Recursion, Update

HESSIAN = ("hessian",)
"""Names the `parameter` leaf for H. No name in a spec is a tuple."""
TWIN = "_twin"
"""The twin's scaled average. It is recorded, but is no variable of the draws."""
NEAR = "_near"
"""In an outline: for each state in turn, a first guess at its fixed point."""


def outline(method: str, reader: Reader, values: dict[str, Node]) -> Recursion:
    """A stage that moves theta and sums its error, a stage for the Markov samples, and the
    records that are affine in the first stage's state."""
    moves = list(reader.moves.updates.values())
    theta, optimum = moves[0], reader.problem.optimum
    assert optimum is not None
    updates = [*moves, reader.total_error]
    if (error := reader.gradient_error) is not None:
        latest = dynamics.state(reader.field, "gradient error", error.shape)
        updates.append(Update(latest, arrays.full(error.shape, 0), reader.moved(error)))
        values = values | gradient_records(latest)
    states = {update.state for update in updates}
    records = [
        Record(method, name, value)
        for name, value in values.items()
        if not value.sources & RANDOM
        and states.issuperset(find([value], "state"))
        and is_affine_in_state([value], states)
    ]
    for update in updates:
        like_theta = update in moves and update.start is theta.start
        near = optimum if like_theta else arrays.full(update.state.shape, 0)
        records.append(Record(method, NEAR, near))
    return Recursion((tuple(updates), tuple(reader.samples.chains.values())), tuple(records))


def twin_of(reader: Reader, under: Callable[[Problem], dynamics.Dynamics]) -> Reader | None:
    """The same method on the same noise, with H in the place of each sample's own Jacobian.

    None if that leaves the method nonlinear, as it leaves Adam.
    """
    problem = reader.problem
    if problem.optimum is None:
        return None
    field, moves = f"{reader.field}.twin", reader.moves
    if problem.gradient is not None:
        theta = problem.theta
        pull = parameter(HESSIAN, theta.shape * 2) * (theta - problem.optimum)
        for _ in theta.shape:
            pull = arrays.reduce("sum", pull, -1)
        noise = substitute(problem.gradient, {theta: problem.optimum})
        if sum(update.state.size for update in moves.updates.values()) > 2 * theta.size:
            # A gain then tracks this one value, and not each of its terms.
            noise = make("sample", [noise], theta.shape, "noise at the optimum")
        moves = under(replace(problem, gradient=pull + noise))
    own = reader.moves.updates.values()
    is_closed = (u for u in moves.updates.values() if find([u.next], "state") == [u.state])
    moves = moves.renamed(field, shared=[update for update in is_closed if update in own])
    updates = moves.updates.values()
    if not is_affine_in_state([u.next for u in updates], {u.state for u in updates}):
        return None
    return replace(reader, field=field, moves=moves)
