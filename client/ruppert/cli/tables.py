"""Theory and summaries, as tables for a terminal."""

from typing import TYPE_CHECKING

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from ruppert.model.summary import Summary
    from ruppert.model.theory import Theory
    from ruppert.report.tables import Table
    from ruppert.results.result import Result
    from ruppert.spec.model import Spec

_MOST_ROWS = 40


def say(words: str = "") -> None:
    print(words, flush=True)


def show(headers: list[str], rows: list[list[str]], is_text: list[bool]) -> None:
    """Cells are plain text, whatever markup a user's names resemble."""
    table = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header, is_left in zip(headers, is_text, strict=True):
        table.add_column(Text(header), justify="left" if is_left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
    say()


def _show_table(table: "Table") -> None:
    say(f"{table.caption}\n")
    show(table.headers, table.rows, table.is_text)
    if table.omitted:
        say(f"... and {table.omitted:,} more rows.\n")


def show_theory(theory: "Theory") -> None:
    from ruppert.report.tables import theory_table

    _show_table(theory_table(theory, _MOST_ROWS))


def show_summary(spec: "Spec", summary: "Summary", theory: "Theory") -> None:
    from ruppert.report.tables import remarks, summary_tables

    for table in summary_tables(spec, summary, _MOST_ROWS):
        _show_table(table)
    for line in remarks(summary, theory):
        say(line)


def show_result(spec: "Spec", result: "Result") -> None:
    from ruppert.model.summary import Summary
    from ruppert.model.theory import Theory

    show_summary(spec, Summary.from_frame(result.summary), Theory.from_data(result.theory))
