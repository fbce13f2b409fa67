"""The summary as CSV and as JSON. Both go a column at a time, as there may be millions of rows."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from ruppert.model.plain import json_ready
from ruppert.model.summary import COLUMN_TYPES, Summary, table_from
from ruppert.results.folder import FORMAT
from ruppert.spec.model import Spec

if TYPE_CHECKING:
    import pandas as pd

CSV, JSON = "summary.csv", "summary.json"
COMPLETENESS_HEADER = "Ruppert-Completeness"
"""Over HTTP, it carries what the CSV cannot."""

_ROWS_AT_ONCE = 10_000
_ROW_INDENT = "  "
"""No other line of the JSON starts like this, so a reader can pass over the rows."""
_encode = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode


def write(folder: Path, summary: Summary, spec: Spec, provenance: dict[str, Any]) -> None:
    with (folder / CSV).open("wb") as file:
        write_csv(file, summary)
    with (folder / JSON).open("wb") as file:
        file.writelines(part.encode() for part in json_parts(summary, spec, provenance))


def read(folder: Path) -> Summary:
    return Summary.from_parts(read_csv(folder / CSV), read_completeness(folder / JSON))


def write_csv(file: IO[bytes], summary: Summary) -> None:
    summary.table.to_csv(file, index=False, lineterminator="\n", encoding="utf-8")


def read_csv(source: Path | IO[bytes]) -> "pd.DataFrame":
    """Every float comes back with its bits, and a method called `NA` or `1` stays text."""
    import pandas as pd

    # Whole numbers with gaps are read much faster as floats.
    types = {name: "float64" if kind == "Int64" else kind for name, kind in COLUMN_TYPES.items()}
    options: dict[str, Any] = {"dtype": types, "keep_default_na": False, "na_values": [""]}
    version = tuple(int(part) for part in pd.__version__.split(".")[:2])
    if version < (3, 1):  # Later versions are always exact, and deprecate the option.
        options["float_precision"] = "round_trip"
    table = pd.read_csv(source, **options)
    columns = {name: table[name].to_numpy() for name in table.columns}
    columns["versus"] = np.where(pd.isna(columns["versus"]), np.array(None), columns["versus"])
    return table_from(columns, sweep=[name for name in columns if name not in COLUMN_TYPES])


def read_completeness(path: Path) -> dict[str, Any]:
    """`Summary.completeness`, from the JSON file."""
    indent = _ROW_INDENT.encode()
    with path.open("rb") as file:
        document = json.loads(b"".join(line for line in file if not line.startswith(indent)))
    keys = ("complete", "completed", "requested", "precision")
    return {key: document[key] for key in keys if key in document}


def json_parts(summary: Summary, spec: Spec, provenance: dict[str, Any]) -> Iterator[str]:
    """The document in pieces, with a line for each of its keys and for each row."""
    completeness = summary.completeness()
    precision = completeness.pop("precision", None)
    head = {"format": FORMAT, **completeness, "spec": spec.to_data(), "provenance": provenance}
    yield "{\n"
    for key, value in head.items():
        yield f" {_encode(key)}: {_encode(value)},\n"
    yield ' "rows": '
    yield from _json_rows(summary.table)
    if precision:
        yield f',\n "precision": {_encode(precision)}'
    yield "\n}\n"


def _json_rows(table: "pd.DataFrame") -> Iterator[str]:
    if table.empty:
        yield "[]"
        return
    fields = ", ".join(f"{_encode(name)}: %s" for name in table.columns)
    template = _ROW_INDENT + "{" + fields + "}"
    for start in range(0, len(table), _ROWS_AT_ONCE):
        chunk = table.iloc[start : start + _ROWS_AT_ONCE]
        columns = [_json_values(chunk[name]) for name in chunk.columns]
        yield ",\n" if start else "[\n"
        yield ",\n".join(template % row for row in zip(*columns, strict=True))
    yield "\n ]"


def _json_values(column: "pd.Series[Any]") -> list[str]:
    if column.dtype == np.float64:
        special = {repr(x): _encode(json_ready(x)) for x in (np.nan, np.inf, -np.inf)}
        return [special.get(text, text) for text in map(repr, column.tolist())]
    codes, distinct = column.factorize()
    texts = [_encode(value) for value in distinct.tolist()]
    texts.append("null")  # A gap has the code -1.
    return [texts[code] for code in codes.tolist()]
