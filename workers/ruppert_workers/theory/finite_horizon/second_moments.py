"""The second moments of z, in each state of a finite chain: their start, and their linear map.

Let M_i = E[z z'; the chain is in state i]. One step of z' = sum_a s_a(t) G_a z gives

    M_j[r, r'] = sum over i, a, b, c, c' of s_a s_b E[G_a[r, c] G_b[r', c']; i -> j] M_i[c, c'].

Each M_i is symmetric, so it is packed as its upper triangle, row by row.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.node import Node
from ruppert_workers.theory.finite_horizon.fixed_point import FixedPoint
from ruppert_workers.theory.finite_horizon.linearisation import Expansion
from ruppert_workers.theory.finite_horizon.sparse import Operator
from ruppert_workers.theory.integration.chains import FiniteChain, origin_numbers
from ruppert_workers.theory.integration.population import Population
from ruppert_workers.theory.integration.sampler import Estimate, Sampler
from ruppert_workers.theory.unavailable import Unavailable

_WORST_ERROR = 0.05
_NEGLIGIBLE = 1e-14

_Indices: TypeAlias = NDArray[np.intp]


class MomentMap(NamedTuple):
    operator: Operator
    relative_error: float
    """Of the integrals over the samples."""


class _Entries(NamedTuple):
    """Where each entry that is in use sits, in G_schedule[row, column]."""

    schedule: _Indices
    row: _Indices
    column: _Indices


def moment_map(step: Expansion, sampler: Sampler, chain: FiniteChain, at: FixedPoint) -> MomentMap:
    """The map above, without the products of entries that are zero but for rounding."""
    products = _mean_products(step, sampler, chain, at)
    if not np.isfinite(products.value).all():
        raise Unavailable("the noise at the optimum has no finite variance")
    # No product can be larger than this, by Cauchy and Schwarz.
    sizes = np.sqrt(abs(np.einsum("jii->ji", products.value)))
    scale = sizes[:, :, None] * sizes[:, None, :]
    with np.errstate(all="ignore"):
        relative_error = float(np.nan_to_num(products.error / scale, posinf=0).max())
    if relative_error > _WORST_ERROR:
        raise Unavailable("the noise variance at the optimum is infinite, or cannot be computed")

    schedule, row, column = _entries(at.is_used, step.size)
    is_upper = row[:, None] <= row
    transition, p, q = np.nonzero((abs(products.value) > _NEGLIGIBLE * scale) & is_upper)
    origins, targets = np.nonzero(chain.transition)
    side = step.size + 1
    operator = Operator.of(
        size=chain.count * _packed_length(side),
        target=_place(targets[transition], row[p], row[q], side),
        source=_place(origins[transition], column[p], column[q], side),
        first=np.minimum(schedule[p], schedule[q]),
        second=np.maximum(schedule[p], schedule[q]),
        coefficients=products.value[transition, p, q],
    )
    return MomentMap(operator, relative_error)


def _entries(is_used: NDArray[np.bool_], size: int) -> _Entries:
    """Those in use, and then the steady 1 in the corner that carries z's last element on."""
    schedule, row, column = np.nonzero(is_used)
    return _Entries(np.append(schedule, 0), np.append(row, size), np.append(column, size))


def _mean_products(
    step: Expansion, sampler: Sampler, chain: FiniteChain, at: FixedPoint
) -> Estimate:
    """E[g g'; i -> j] for the vector g of `_entries`, with a first axis of possible transitions."""
    constants = sampler.constants.given(step.at(at.centre))
    possible = np.flatnonzero(chain.transition)

    def sums(points: Population) -> Array:
        matrices = step.matrices(constants, points)
        matrices[..., -1] -= at.offset
        entries = np.column_stack([matrices[:, at.is_used], np.ones(len(points))])
        targets = chain.number(constants.given(points.values), chain.moves, len(points))
        taken = np.searchsorted(possible, origin_numbers(points) * chain.count + targets)
        total = np.zeros((len(possible), entries.shape[1], entries.shape[1]))
        for transition in np.unique(taken):
            is_own = taken == transition
            own = entries[is_own]
            total[transition] = (own.T * points.weights[is_own]) @ own
        return total

    return sampler.expect(sums, step.at(at.centre), width=step.height)


def starting_moments(
    starts: Sequence[Node], chain: FiniteChain, constants: Evaluator, centre: Array
) -> Array:
    """Every M_i before step 1, packed."""
    upper = np.triu_indices(len(centre) + 1)

    def sums(points: Population) -> Array:
        at, count = constants.given(points.values), len(points)
        z = np.column_stack([at.flat(starts, count) - centre, np.ones(count)])
        states = chain.number(at, chain.starts, count)
        total = np.zeros((chain.count, _packed_length(len(centre) + 1)))
        for state in np.unique(states):
            weights = np.where(states == state, points.weights, 0)
            total[state] = ((z.T * weights) @ z)[upper]
        return total

    return Sampler([*starts, *chain.starts], constants, power=2).expect(sums).value.ravel()


def total_moments(packed: Array, side: int) -> Array:
    """E[z z'], which is the sum of the M_i."""
    rows, columns = np.triu_indices(side)
    matrix = np.empty((side, side))
    matrix[rows, columns] = matrix[columns, rows] = packed.reshape(-1, len(rows)).sum(0)
    return matrix


def _packed_length(side: int) -> int:
    return side * (side + 1) // 2


def _place(state: _Indices, i: _Indices, j: _Indices, side: int) -> _Indices:
    """Where M_state[i, j] is among the packed moments."""
    low, high = np.minimum(i, j), np.maximum(i, j)
    return np.asarray(state * _packed_length(side) + low * side - low * (low + 1) // 2 + high)
