"""The tidy summary: one estimate a row, with its error and its theory."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ruppert.lowering.method import auxiliary_records
from ruppert_service.results.merge import Merger
from ruppert_service.summary.cells import Cell, Columns, cells_of
from ruppert_service.summary.comparisons import add_comparisons
from ruppert_service.summary.coverage import add_coverage
from ruppert_service.summary.quantities import add_quantity
from ruppert_service.summary.table import Table


def summarise(
    merger: Merger, draws: xr.Dataset, theory: dict[str, Any]
) -> tuple[pd.DataFrame, list[Cell]]:
    spec, columns = merger.spec, Columns(merger, draws)
    cells = cells_of(merger, columns, theory)
    hidden = auxiliary_records(spec)
    quantities = [name for name in merger.variables if name not in hidden]
    table = Table(merger.axes, columns.horizons, [*quantities, *spec.intervals])
    main = spec.main_quantity
    with np.errstate(all="ignore"):
        for name in quantities:
            for cell in cells:
                if (cell.index, name) in merger.shapes:
                    add_quantity(table, columns, cell, name, is_main=name == main)
        for name, interval in spec.intervals.items():
            for cell in cells:
                if interval.applies_to(cell.theory["method"]):
                    add_coverage(table, columns, cell, name, interval)
        add_comparisons(table, columns, cells, main)
    return table.frame(merger.replications), cells
