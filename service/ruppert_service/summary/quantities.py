"""The rows of one variable in one cell: moments, their slopes, and the shape of the law."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ruppert.language.evaluate import Array
from ruppert.lowering.linear import TWIN
from ruppert_service.planning.variables import LARGEST_COVARIANCE
from ruppert_service.summary import measures
from ruppert_service.summary.cells import Cell, Columns
from ruppert_service.summary.measures import Measured
from ruppert_service.summary.table import WHOLE, Entries, Rows, Table, entries_of

_ITERATES = ("average", "last")

# sqrt(replications) times the mean Kolmogorov distance of normal draws from their own law, and
# from the normal that is fitted to them.
_KOLMOGOROV_FLOOR, _FITTED_FLOOR = math.sqrt(math.pi / 2) * math.log(2), 0.63


@dataclass(frozen=True)
class Moment:
    """A measure that is a mean of terms with axes (horizon, entry, replication)."""

    name: str
    terms: Callable[[], Array]
    """Computed when wanted, so that a large cell holds one measure's terms at a time."""
    entries: Entries
    limit: Array
    exact: Array
    has_error: bool


def moments(columns: Columns, cell: Cell, name: str, span: slice) -> dict[str, Moment]:
    """The mean's terms are the draws."""
    values, shape = columns.get(name, cell.index, span), columns.shapes[cell.index, name]
    entries, spread = entries_of(shape), np.diag(cell.limit(name))
    centre, exact = (cell.exact(name, moment, span) for moment in ("mean", "variance"))
    has_fourth = cell.has_moment(name, 4)
    deviations = functools.partial(measures.squared_deviations, values)
    found = [
        Moment("mean", lambda: values, entries, 0 * spread, centre, cell.has_moment(name, 2)),
        Moment("variance", deviations, entries, spread, exact, has_fourth),
        Moment("mean_square", lambda: values**2, entries, spread, exact + centre**2, has_fourth),
    ]
    optimum = cell.optimum if name in _ITERATES else None
    if optimum is not None or shape:
        origin = np.zeros(1) if optimum is None else optimum
        found.append(
            Moment(
                "squared_norm" if optimum is None else "squared_error",
                lambda: ((values - origin[:, None]) ** 2).sum(1, keepdims=True),
                WHOLE,
                spread.sum(keepdims=True),
                (exact + (centre - origin) ** 2).sum(1, keepdims=True),
                has_fourth,
            )
        )
    return {moment.name: moment for moment in found}


def add_quantity(table: Table, columns: Columns, cell: Cell, name: str, *, is_main: bool) -> None:
    slopes, last = _Slopes(columns.horizons), len(columns.horizons)

    def plain(moment: Moment, span: slice) -> Rows:
        terms = moment.terms()
        measured = (measures.variance if moment.name == "variance" else measures.mean)(terms)
        measured = measured.unless(cell.diverged[span] > 0, has_error=moment.has_error)
        if last > 1 and _has_slope(name, moment.name):
            slopes.add(span, moment, terms, measured.estimate)
        return Rows(moment.name, measured, moment.entries, moment.limit, moment.exact)

    def within(span: slice) -> Iterator[Rows]:
        if name == "diverged":
            yield Rows("rate", measures.mean(columns.get(name, cell.index, span)))
            return
        own = moments(columns, cell, name, span)
        yield from (plain(moment, span) for moment in own.values())
        if is_main and cell.notes(of_twin=True):
            yield _controlled(columns, cell, span, own["variance"])
        if is_main:
            yield from _law(own["mean"], cell, name, span)
        yield from _over_finite_paths(
            own["mean"], columns.diverged(cell, span), cell.diverged[span] > 0
        )

    for span in columns.spans(name):
        for rows in within(span):
            table.add(cell, span, name, rows)
    for rows in slopes.rows():
        table.add(cell, slice(last - 1, last), name, rows)


def _controlled(columns: Columns, cell: Cell, span: slice, variance: Moment) -> Rows:
    twin = measures.squared_deviations(columns.get(TWIN, cell.index, span))
    centre, known = (cell.exact(TWIN, moment, span) for moment in ("mean", "variance"))
    notes = cell.notes(of_twin=True)
    assert notes
    rounding = np.finfo(float).eps * (columns.horizons[span, None] + 100) * (known + centre**2)
    error = notes["relative_error"] * known + rounding
    measured = measures.controlled(variance.terms(), twin, known, error).unless(
        cell.diverged[span] > 0, has_error=variance.has_error and cell.has_moment(TWIN, 4)
    )
    return Rows("controlled_variance", measured, variance.entries, variance.limit, variance.exact)


def _law(mean: Moment, cell: Cell, name: str, span: slice) -> Iterator[Rows]:
    values, entries, spoiled = mean.terms(), mean.entries, cell.diverged[span] > 0
    ordered, matrix = np.sort(values, axis=-1), cell.limit(name)
    spread, root = np.diag(matrix), math.sqrt(values.shape[-1])
    for level, measured in measures.quantiles(ordered).items():
        limit = NormalDist().inv_cdf(level) * np.sqrt(spread) + 0 * spread
        yield Rows(f"quantile_{level:g}", measured.unless(spoiled), entries, limit)

    def distance(measure: str, floor: float, centre: Array | float, spread: Array) -> Rows:
        found = measures.kolmogorov(ordered, centre, spread)
        return Rows(measure, Measured(found, 0 * found + floor / root).unless(spoiled), entries)

    if np.isfinite(spread).all():
        yield distance("kolmogorov", _KOLMOGOROV_FLOOR, 0, spread)
    yield distance("kolmogorov_fitted", _FITTED_FLOOR, values.mean(-1), values.var(-1, ddof=1))
    if 1 < (size := len(entries)) <= LARGEST_COVARIANCE:
        i, j = np.triu_indices(size, 1)
        estimate, error, limit, exact = (
            np.broadcast_to(part, (len(values), size, size))[:, i, j]
            for part in (*measures.covariance(values), matrix, cell.exact(name, "covariance", span))
        )
        measured = Measured(estimate, error).unless(spoiled, has_error=cell.has_moment(name, 4))
        yield Rows("covariance", measured, np.column_stack([i, j]), limit, exact)


def _over_finite_paths(
    mean: Moment, diverged: NDArray[np.bool_], spoiled: NDArray[np.bool_]
) -> Iterator[Rows]:
    if not spoiled.any():
        return
    values, count = mean.terms(), (~diverged).sum(-1)
    centre = measures.mean_where(values, ~diverged)
    spread = measures.mean_where((values - centre.estimate[..., None]) ** 2, ~diverged)
    found = {
        "finite_mean": centre,
        "finite_variance": Measured(spread.estimate * count / (count - 1), spread.mcse),
        "finite_mean_square": measures.mean_where(values * values, ~diverged),
    }
    for name, measured in found.items():
        yield Rows(name, measured.unless(count[:, 0] < 2), mean.entries, is_due=spoiled)


def _has_slope(quantity: str, measure: str) -> bool:
    if quantity in _ITERATES or quantity in ("scaled_average", "scaled_gradient_error"):
        return measure == "squared_error"
    return measure != "variance" and (quantity, measure) != ("gradient_error", "mean")


class _Slopes:
    """Least-squares slopes of log moments on the log horizon. The horizons share their paths, so
    the error comes from each replication's influence on all of them together."""

    def __init__(self, horizons: NDArray[np.int64]) -> None:
        logs = np.log(horizons) - np.log(horizons).mean()
        self._weights = logs / (logs @ logs)
        self._sums: dict[str, list[Array]] = {}
        self._entries: dict[str, Entries] = {}

    def add(self, span: slice, moment: Moment, terms: Array, means: Array) -> None:
        weights = self._weights[span]
        scale = weights[:, None] / means * (1 if moment.has_error else np.nan)
        influence = np.einsum("he,her->er", scale, terms)
        parts = [weights @ np.log(means), influence, weights @ np.log(moment.exact)]
        earlier = self._sums.get(moment.name, [np.zeros(())] * 3)
        self._sums[moment.name] = [a + b for a, b in zip(earlier, parts, strict=True)]
        self._entries[moment.name] = moment.entries

    def rows(self) -> Iterator[Rows]:
        """Only moments that are positive at every horizon have a slope."""
        for name, (slope, influence, exact) in self._sums.items():
            if np.isfinite(slope).any():
                measured = Measured(slope[None], measures.mean(influence).mcse[None] + 0 * slope)
                yield Rows(f"{name}_slope", measured, self._entries[name], exact=exact)
