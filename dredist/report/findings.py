"""Findings and their rows, for the terminal and for the templates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from rich.console import Console
from rich.text import Text

from dredist.encoding.wording import spell, spell_column
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW
from dredist.findings.collection import Findings
from dredist.findings.finding import Finding
from dredist.findings.rows import RAW, SCORE, SOURCE_LINE, Rows, free_name
from dredist.report.text import inert
from dredist.tables.values import as_text
from dredist.tables.vectors import usual_length

_ROWS_IN_TERMINAL, _ROWS_IN_REPORT = 2, 5
_COLUMNS_IN_REPORT = 30
_MOST_ITEMS = 16


@dataclass(frozen=True, eq=False)
class FindingView:
    finding: Finding
    rows: pd.DataFrame | None
    named: Sequence[str]
    """The columns that the finding names."""

    @property
    def earlier(self) -> str:
        return _earlier(self.finding)


def _earlier(finding: Finding) -> str:
    return "usually" if math.isnan(finding.expected) else "before"


def views(findings: Findings) -> list[FindingView]:
    found = []
    for finding in findings:
        rows, named = findings.examples.get(finding.id), _named(finding)
        found.append(
            FindingView(finding, rows_table(rows.worst(_ROWS_IN_REPORT), named) if rows else None, named)
        )
    return found


def _named(finding: Finding) -> list[str]:
    return list(dict.fromkeys([finding.column, *(term.column for term in finding.slice.terms)]))


def _added(rows: Rows, name: str) -> list:
    is_held = rows.added is not None and name in rows.added.column_names
    return rows.added[name].to_pylist() if rows.added is not None and is_held else [None] * len(rows)


def places(rows: Rows, *, is_short: bool = False) -> list[str]:
    """``file:line`` for text, and otherwise the file and the row from 0."""
    spelled = []
    for path, row, line in zip(
        *(_added(rows, n) for n in (SOURCE_FILE, SOURCE_ROW, SOURCE_LINE)), strict=True
    ):
        name = path.rpartition("/")[2] if path and is_short else path
        spelled.append("" if path is None else f"{name}, row {row}" if line is None else f"{name}:{line}")
    return spelled


def _ordered(rows: Rows, first: Sequence[str]) -> list[str]:
    names = rows.given.column_names
    return [*(name for name in first if name in names), *(name for name in names if name not in first)]


def rows_table(rows: Rows, first: Sequence[str] = ()) -> pd.DataFrame:
    """The rows as text, for a page: the place, any score, then the columns, or a log's own lines."""
    names, raw = _ordered(rows, first)[:_COLUMNS_IN_REPORT], _added(rows, RAW)
    is_log, given = all(raw) and _is_log(rows), rows.given
    cells: dict[str, list] = {} if is_log else {name: spell_column(given[name]) for name in names}
    ours = {"source": places(rows, is_short=True), SCORE: _added(rows, SCORE), "line": raw if is_log else []}
    return pd.DataFrame(
        {free_name(name, cells): values for name, values in ours.items() if any(values)} | cells
    )


def _is_log(rows: Rows) -> bool:
    """A log's lines can be read as they are; a CSV's need their header."""
    return not {"template", "user_agent"}.isdisjoint(rows.data.column_names)


def row_lines(rows: Rows, first: Sequence[str] = (), *, is_short: bool = False) -> list[str]:
    """Each row on one line, after its place: its raw text if there is any, or else its values by name."""
    names, given = _ordered(rows, first), rows.given
    spelled = [
        spell_column(given[n])
        if is_short or usual_length(given[n]) > _MOST_ITEMS
        else as_text(given[n]).to_pylist()
        for n in names
    ]
    lines = []
    for k, (place, raw) in enumerate(zip(places(rows, is_short=is_short), _added(rows, RAW), strict=True)):
        if raw is None or (is_short and not _is_log(rows)):
            raw = "  ".join(
                f"{name}={spell(values[k], 10**6)}" for name, values in zip(names, spelled, strict=True)
            )
        line = f"{place}: {raw}" if place else raw
        lines.append(inert(line) if is_short else _indented(line))
    return lines


def _indented(text: str) -> str:
    """Tabs stay, and a record's further lines are indented, so that none can pass for a record of its own."""
    return "\n    ".join(
        "\t".join(map(inert, line.split("\t"))) for line in text.replace("\r\n", "\n").split("\n")
    )


def show_rows(rows: Rows, console: Console, first: Sequence[str] = ()) -> None:
    for line in row_lines(rows, first, is_short=True):
        console.print(Text(f"   {spell(line, max(console.width, 160) - 3)}", style="dim"), soft_wrap=True)


def show_findings(findings: Findings, console: Console) -> None:
    for rank, finding in enumerate(findings, 1):
        console.print()
        console.print(
            Text.assemble((f"{rank}. {inert(finding.text)}", "bold"), f"  [{finding.id}]"), soft_wrap=True
        )
        if finding.before and finding.after:
            line = f"   {_earlier(finding)}: {finding.before}; now: {finding.after}"
            console.print(Text(inert(line)), soft_wrap=True)
        if rows := findings.examples.get(finding.id):
            show_rows(rows.worst(_ROWS_IN_TERMINAL), console, _named(finding))
