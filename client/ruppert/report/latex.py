"""Booktabs tables, and macros for quoting numbers. A user's text stays text."""

import re
import unicodedata
from typing import TYPE_CHECKING

from ruppert.model.summary import Summary
from ruppert.report.tables import Table
from ruppert.rounding import number, rounded
from ruppert.spec.model import Spec

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS, _MOST_NUMBERS = 400, 20_000

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_MATHS = "varepsilon bar hat tilde sqrt frac log exp times cdot infty ell leq geq mathrm"
_COMMAND = rf"\\(?:{'|'.join(f'{_GREEK} {_MATHS}'.split())})(?![A-Za-z])"
_SAFE_MATHS = re.compile(rf"\$(?:[A-Za-z0-9 +*/=<>(),._{{}}-]|\^(?!\^)|{_COMMAND})+\$")
_EMPTY = r"\mbox{--}"
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "-[*`!?ßøØæÆ"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
}
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"

_ACCESSORS = r"""% \input this file, then quote a row of the summary by its key:
% \Estimate{key}, \Mcse{key}, \Limit{key} or \FiniteHorizon{key}.
\providecommand\RuppertRow[5]{\expandafter\gdef\csname ruppert/\detokenize{#1}\endcsname##1{%
  \ensuremath{\ifcase##1 #2\or#3\or#4\or#5\fi}}}
\ifdefined\RuppertNumber\else\protected\def\RuppertNumber#1#2{%
  \ifcsname ruppert/\detokenize{#2}\endcsname\csname ruppert/\detokenize{#2}\endcsname{#1}%
  \else\PackageError{ruppert}{No number has the key \detokenize{#2}}{See numbers.tex.}\fi}\fi
\providecommand\Estimate{\RuppertNumber0}
\providecommand\Mcse{\RuppertNumber1}
\providecommand\Limit{\RuppertNumber2}
\providecommand\FiniteHorizon{\RuppertNumber3}
"""


def escaped(text: str) -> str:
    """For pdflatex with no extra package. What it has no glyph for is spelt as a code point."""
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if ord(character) < 0x17F and base.isascii() and marks and marks[0] in _ACCENTS:
        return character
    words = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split()
    if words[:1] == ["GREEK"] and len(words) == 4:
        name = words[-1].capitalize() if words[1] == "CAPITAL" else words[-1].lower()
        if name in _GREEK.split():
            return f"$\\{name}$"
    return f"{{[}}U+{ord(character):04X}]"


def label(text: str) -> str:
    """Its `$...$` stays maths if figures read it as maths and it uses only plain commands."""
    if "$" in _SAFE_MATHS.sub("", text) or "$" not in text:
        return escaped(text)
    from ruppert.figures.style import maths_or_text

    if maths_or_text(text) != text:
        return escaped(text)
    return "".join(
        f"${part}$" if k % 2 else escaped(part) for k, part in enumerate(text.split("$"))
    )


def _maths(text: str) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", text).replace("inf", r"\infty")
    return text.replace("±", r"\pm").replace(", ", r",\ ").replace("...", r"\ldots")


def _number_cell(text: str) -> str:
    return f"${re.sub(r',(?=[0-9])', '{,}', _maths(text))}$" if re.search(r"\d|inf", text) else text


def tabular(table: Table, spec: Spec) -> str:
    def cell(header: str, is_text: bool, text: str) -> str:
        if not is_text:
            return _number_cell(text)
        own = spec.methods.get(text) if header in ("method", "versus") else None
        return label(own.label) if own and own.label else escaped(text)

    headers = [re.sub(r"^T\b", "$T$", escaped(header)) for header in table.headers]
    rows = [map(cell, table.headers, table.is_text, row) for row in table.rows]
    if table.omitted:
        more = f"and {table.omitted:,} more rows in summary.csv"
        rows.append(map(str, [f"\\multicolumn{{{len(headers)}}}{{l}}{{{more}}}"]))
    alignment = "".join("l" if is_text else "r" for is_text in table.is_text)
    lines = [
        f"% {table.caption.replace('±', '+-')}. Needs \\usepackage{{booktabs}}.",
        f"\\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(headers) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def macros(spec: Spec, summary: Summary) -> str:
    """For every row if they are few enough for TeX, or else for the last horizon's first ones."""
    table = summary.table
    if len(table) > _MOST_NUMBERS:
        table = table[table["horizon"] == table["horizon"].max()].head(_MOST_NUMBERS)
    numbers = [table[name].tolist() for name in ("estimate", "mcse", "limit", "finite_horizon")]
    lines = []
    for key, estimate, error, limit, exact in zip(_keys(spec, table), *numbers, strict=True):
        values = (
            rounded(estimate, error),
            rounded(error, error),
            number(limit),
            rounded(exact, error),
        )
        arguments = "".join(f"{{{_maths(value) or _EMPTY}}}" for value in values)
        lines.append(f"\\RuppertRow{{{key}}}{arguments}\n")
    return _ACCESSORS + "".join(lines)


def _keys(spec: Spec, table: "pd.DataFrame") -> list[str]:
    """Each row's labels, joined with slashes. An empty label is left out."""
    methods: dict[str, str] = {}
    for name in spec.methods:
        slug = _slug(name)
        while slug in methods.values():
            slug += "+"
        methods[name] = slug
    versus = {name: f"vs={slug}" for name, slug in methods.items()}
    columns = [
        [_slug(spec.name)] * len(table),
        [methods[name] for name in table["method"].tolist()],
        [versus.get(name, "") for name in table["versus"].tolist()],
    ]
    for name in spec.sweep:
        columns.append([f"{_slug(name)}={value:.15g}" for value in table[name].tolist()])
    columns.append([str(horizon) for horizon in table["horizon"].tolist()])
    columns.append([_slug(name) for name in table["quantity"].tolist()])
    for name in ("coordinate", "coordinate_2"):
        columns.append(table[name].astype("string").fillna("").tolist())
    columns.append(table["measure"].tolist())
    return ["/".join(filter(None, labels)) for labels in zip(*columns, strict=True)]


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name)
