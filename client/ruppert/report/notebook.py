"""HTML for notebooks."""

import base64
from collections.abc import Iterable
from html import escape

from ruppert.report.tables import Table


def _table(table: Table) -> str:
    def row(tag: str, cells: list[str]) -> str:
        parts = (
            f'<{tag} style="text-align: {"left" if is_text else "right"}">{escape(cell)}</{tag}>'
            for cell, is_text in zip(cells, table.is_text, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(row("td", cells) for cells in table.rows)
    more = f"<p>And {table.omitted:,} more rows.</p>" if table.omitted else ""
    head = f"<p>{escape(table.caption)}</p><table><thead>{row('th', table.headers)}</thead>"
    return f"{head}<tbody>{body}</tbody></table>{more}"


def view(title: str, tables: Iterable[Table], lines: Iterable[str], png: bytes | None) -> str:
    parts = [f"<h4>{escape(title)}</h4>", *map(_table, tables)]
    parts += (f"<p>{escape(line)}</p>" for line in lines)
    if png:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        parts.append(f'<img src="{source}" alt="Figure" style="max-width: min(100%, 680px)">')
    # The classes keep MathJax away from dollar signs in names.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
