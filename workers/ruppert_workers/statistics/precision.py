"""The rule by which a study with a `precision` target stops."""

import pandas as pd

from ruppert.model.cells import Grid
from ruppert.model.summary import PrecisionReached


def precision_reached(table: pd.DataFrame, grid: Grid, target: float) -> PrecisionReached:
    """Each variance counts with the better of its two errors. More replications cannot mend a
    cell that has diverged, so it holds nothing up."""
    rows = table[
        (table["quantity"] == "scaled_average")
        & table["measure"].isin(["variance", "controlled_variance"])
        & (table["horizon"] == table["horizon"].max())
    ]
    sound = rows[rows["diverged"] == 0]
    errors = sound.groupby([*grid.axes, "coordinate"], dropna=False)["mcse"].min()
    largest = float(errors.max(skipna=False))
    if not (errors <= target).all():
        return PrecisionReached(target, largest, "ceiling")
    return PrecisionReached(target, largest, "diverged" if rows["diverged"].any() else "met")
