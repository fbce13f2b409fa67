"""Numbers from CSV files, as spreadsheets and people save them. What is ambiguous is refused."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ruppert.aliases import Array
from ruppert.errors import SpecError, suggest

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_ROW_LABELS = "which looks like row numbers or labels. Pick the columns with `key`, or remove it."


def read_table(field: str, path: Path, key: str | list[str] | None) -> Array:
    """All columns or those named, as a matrix; a single column is a vector."""
    try:
        return _Table.read(path).numbers(key)
    except UnicodeDecodeError:
        raise SpecError(field, f"{path.name} is not UTF-8. Save it as 'CSV UTF-8'.") from None
    except (ValueError, csv.Error) as error:
        raise SpecError(field, f"{path.name}: {error}") from None


@dataclass
class _Table:
    delimiter: str
    header: list[str] | None
    lines: list[int]
    rows: list[list[str]]

    @classmethod
    def read(cls, path: Path) -> "_Table":
        text = path.read_text(encoding="utf-8-sig").replace("\N{MINUS SIGN}", "-")
        text = re.sub(r"\A\"?sep=.\"?(?=\n)|(?m:^#.*)", "", text)
        last_line = text.rstrip(" \n").rpartition("\n")[2]
        unquoted = re.sub(r'"[^"]*"', "", last_line)
        delimiter = next((mark for mark in ";\t|," if mark in unquoted), ",")
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        found = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        filled = {line: row for line, row in found if any(row)}
        if not filled:
            raise ValueError("the file is empty. Give it rows of numbers.")
        width = max(len(row) - [*map(bool, row)][::-1].index(True) for row in filled.values())
        lines, rows = list(filled), [(row + [""] * width)[:width] for row in filled.values()]
        # Text above the numbers is titles, then the header. A stray word in a row of numbers
        # leaves it a row of data, to be complained about.
        first = next((k for k, row in enumerate(rows) if any(map(_NUMBER.fullmatch, row))), None)
        if first is None:
            raise ValueError(
                f"line {lines[-1]} has no number in it. Separate plain numbers with commas."
            )
        if any(sum(map(bool, row)) > 1 or width == 1 for row in rows[: max(first - 1, 0)]):
            raise ValueError(f"lines up to {lines[first - 1]} hold text. Keep one header row.")
        if width == 1 and (gaps := set(range(lines[first], lines[-1])) - set(lines)):
            raise ValueError(f"line {min(gaps)} is empty. Fill in the value or delete the line.")
        return cls(delimiter, rows[first - 1] if first else None, lines[first:], rows[first:])

    def numbers(self, key: str | list[str] | None) -> Array:
        columns = self._columns(key)
        self._check_decimal_mark(columns)
        values = np.array([[self._number(k, j) for j in columns] for k in range(len(self.rows))])
        if self.header is None and values.shape[0] > 1 < values.shape[1]:
            counting = [np.arange(len(columns)) + start for start in (0, 1)]
            if any((values[0] == row).all() for row in counting) and (values % 1).any():
                raise ValueError(
                    f"line {self.lines[0]} may be column numbers or data. "
                    "Add a header row of names, in its place or above it."
                )
        return values[:, 0] if len(columns) == 1 and not isinstance(key, list) else values

    def _columns(self, key: str | list[str] | None) -> list[int]:
        if key is None:
            if self.header and not all(self.header):
                empty = self.header.index("")
                if empty == 0 and any(row[0] for row in self.rows):
                    raise ValueError(f"the first column has no name, {_ROW_LABELS}")
                if any(row[empty] for row in self.rows):
                    raise ValueError(
                        f"column {empty + 1} has no name in the header. Name it; or, if commas "
                        "are decimal marks here, save the file with decimal points."
                    )
            return [j for j in range(len(self.rows[0])) if not self._is_blank(j)]
        if self.header is None:
            raise ValueError("`key` names columns, but there is no header row. Add one.")
        names = [key] if isinstance(key, str) else key
        for name in names:
            if self.header.count(name) != 1:
                count = self.header.count(name)
                raise ValueError(
                    f"{count} columns are named {name!r}. {suggest(name, self.header)}"
                )
        if not self.header[-1]:
            raise ValueError("rows are longer than the header. Name every column.")
        return [self.header.index(name) for name in names]

    def _is_blank(self, column: int) -> bool:
        return not (self.header and self.header[column]) and not any(r[column] for r in self.rows)

    def _check_decimal_mark(self, columns: list[int]) -> None:
        marked = {
            mark: [
                (line, row[j])
                for line, row in zip(self.lines, self.rows, strict=True)
                for j in columns
                if mark in row[j] and _NUMBER.fullmatch(row[j])
            ]
            for mark in ",."
        }
        # Where semicolons separate the cells, a point may well group thousands.
        for mark in ",." if self.delimiter == ";" else ",":
            mixed = marked[","] and marked["."]
            if marked[mark] and (
                mixed or all(_MAYBE_THOUSANDS.fullmatch(c) for _, c in marked[mark])
            ):
                line, cell = marked[mark][0]
                raise ValueError(
                    f"in {cell!r} on line {line}, {mark!r} may mark decimals or thousands. "
                    "Save the file with commas between cells, decimal points and no grouping."
                )

    def _number(self, row: int, column: int) -> float:
        cell = self.rows[row][column]
        if _NUMBER.fullmatch(cell) and abs(value := float(cell.replace(",", "."))) < np.inf:
            return value
        found = f"holds {cell[:40]!r}, which is not a plain number" if cell else "is empty"
        raise ValueError(
            f"line {self.lines[row]}, column {column + 1} {found}. "
            "Correct it, delete the row, or pick other columns with `key`."
        )
