"""Apply every measure to every cell: one estimate a row, with its error and its theory."""

from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ruppert.aliases import Shape
from ruppert.lowering.method import auxiliary_records
from ruppert.model.cells import Cell
from ruppert.model.moments import CellMoments
from ruppert.model.records import DIVERGED
from ruppert.model.theory import Theory
from ruppert.spec.intervals import Interval, records_of
from ruppert.spec.model import Spec
from ruppert_workers.statistics import estimators
from ruppert_workers.statistics.builder import TableBuilder
from ruppert_workers.statistics.cells import CellDraws, VariableDraws, moments_by_cell
from ruppert_workers.statistics.comparisons import compare, compared_moments
from ruppert_workers.statistics.coverage import INTERVAL_MEASURES, IntervalDraws
from ruppert_workers.statistics.definitions import Estimates
from ruppert_workers.statistics.extent import compared_pairs
from ruppert_workers.statistics.measures import MEASURES
from ruppert_workers.statistics.moments import MOMENTS
from ruppert_workers.statistics.reading import DrawReader
from ruppert_workers.statistics.slopes import Slopes


def summarise(
    spec: Spec,
    reader: DrawReader,
    shapes: Mapping[Cell, Mapping[str, Shape]],
    theory: Theory,
    moments: Iterable[CellMoments],
) -> pd.DataFrame:
    """The table of a `Summary`. `shapes` has what each cell records; the rest is padding."""
    grid, own_moments = spec.grid, moments_by_cell(moments)
    cells = {
        cell: CellDraws(cell, grid.index(cell), shapes[cell], reader, theory, own_moments[cell])
        for cell in grid.cells()
    }
    hidden = auxiliary_records(spec)
    variables = [name for name in reader.names if name not in hidden]
    builder = TableBuilder(grid, reader.horizons, [*variables, *spec.intervals])
    with np.errstate(all="ignore"):
        for name in variables:
            for cell in cells.values():
                if name == DIVERGED:
                    _add_divergence(builder, cell)
                elif name in cell.shapes:
                    _add_variable(builder, cell, name, is_main=name == spec.main_quantity)
        for name, interval in spec.intervals.items():
            for cell in cells.values():
                if interval.applies_to(cell.method):
                    _add_interval(builder, cell, name, interval)
        for name, measures in compared_moments(spec.main_quantity).items():
            for point in grid.points():
                methods = [cells[Cell(method, point)] for method in grid.methods]
                _add_comparisons(builder, methods, name, measures)
    return builder.table(reader.replications)


def _add_divergence(builder: TableBuilder, cell: CellDraws) -> None:
    for span in cell.reader.spans(DIVERGED):
        rate = estimators.mean(cell.values(DIVERGED, span))
        builder.add(cell, span, DIVERGED, "rate", Estimates(rate))


def _add_variable(builder: TableBuilder, cell: CellDraws, name: str, *, is_main: bool) -> None:
    slopes = Slopes(name, cell.reader.horizons)

    # These are functions so that a large cell's arrays are freed before the next are made.
    def add_moment(measure: str, draws: VariableDraws) -> None:
        moment = MOMENTS.compute(measure, draws)
        measured = moment.estimator(moment.terms).unless(draws.spoiled, has_error=moment.has_error)
        slopes.add(measure, draws.span, moment, measured.estimate)
        estimates = Estimates(measured, moment.entries, moment.limit, moment.finite_horizon)
        builder.add(cell, draws.span, name, measure, estimates)

    def add_span(span: slice) -> None:
        draws = VariableDraws(cell, name, span, is_main=is_main)
        for measure in MOMENTS.names_for(draws):
            add_moment(measure, draws)
        for measure in MEASURES.names_for(draws):
            builder.add(cell, span, name, measure, MEASURES.compute(measure, draws))

    for span in cell.reader.spans(name):
        add_span(span)
    count = len(cell.reader.horizons)
    for measure, estimates in slopes.estimates():
        builder.add(cell, slice(count - 1, count), name, measure, estimates)


def _add_interval(builder: TableBuilder, cell: CellDraws, name: str, interval: Interval) -> None:
    def add_span(span: slice) -> None:
        draws = IntervalDraws(cell, name, interval, span)
        for measure in INTERVAL_MEASURES.names_for(draws):
            builder.add(cell, span, name, measure, INTERVAL_MEASURES.compute(measure, draws))

    lower, _, _ = records_of(name)
    for span in cell.reader.spans(lower):
        add_span(span)


def _add_comparisons(
    builder: TableBuilder, methods: Sequence[CellDraws], name: str, measures: Container[str]
) -> None:
    """Between the methods at one point of the sweep."""

    def add_pair(cell: CellDraws, versus: CellDraws, span: slice) -> None:
        diverged = (cell.has_diverged(span) | versus.has_diverged(span)).sum((1, 2))
        own = VariableDraws(cell, name, span, is_main=False)
        other = VariableDraws(versus, name, span, is_main=False)
        for moment in filter(measures.__contains__, MOMENTS.names_for(own)):
            for measure, estimates in compare(moment, own, other, spoiled=diverged > 0):
                builder.add(cell, span, name, measure, estimates, versus=versus, diverged=diverged)

    for span in methods[0].reader.spans(name):
        for k, j in compared_pairs(len(methods)):
            add_pair(methods[k], methods[j], span)
