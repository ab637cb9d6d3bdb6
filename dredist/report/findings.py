"""A finding's rows, as text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from dredist.encoding.wording import spell, spell_column
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW
from dredist.findings.rows import RAW, SOURCE_LINE, Rows, free_name
from dredist.findings.slices import TEMPLATE
from dredist.report.text import inert
from dredist.tables.values import as_text
from dredist.tables.vectors import usual_length

_MOST_COLUMNS, _MOST_ITEMS, _LONGEST_LINE, _COMPARED = 30, 16, 4000, 30
_SEPARATORS = re.compile(r"""([\s=,;"'()\[\]{}]+)""")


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


def is_log(rows: Rows) -> bool:
    """A log's lines can be read as they are; a CSV's need their header."""
    return not {TEMPLATE, "user_agent"}.isdisjoint(rows.data.column_names)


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
        if raw is None or (is_short and not is_log(rows)):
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


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows for a page: a log's lines, or else a table."""

    title: str
    rows: Rows
    shown: int
    """So many of the worst. The others only tell which parts of a line vary."""
    named: Sequence[str] = ()
    """The columns that matter. They lead, so that a phone shows them."""

    @property
    def table(self) -> pd.DataFrame:
        rows = self.rows.worst(self.shown)
        names, given = _ordered(rows, self.named), rows.given
        cells = {name: spell_column(given[name]) for name in names[:_MOST_COLUMNS]}
        if (more := len(names) - _MOST_COLUMNS) > 0:
            cells[free_name(f"{more:,} more", cells)] = ["…"] * len(rows)
        sources = places(rows, is_short=True)
        return pd.DataFrame(cells | ({free_name("source", cells): sources} if any(sources) else {}))

    @property
    def lines(self) -> list[tuple[str, list[tuple[str, bool]]]]:
        """Each line's place and parts, and whether a part varies among the lines of its template. Empty if no log."""
        rows = self.rows.worst(_COMPARED)
        if not (is_log(rows) and all(raw := _added(rows, RAW))):
            return []
        lines = [_SEPARATORS.split(_indented(_clipped(text))) for text in raw]
        sorts = rows.data[TEMPLATE].to_pylist() if TEMPLATE in rows.data.column_names else [""] * len(rows)
        common: dict[str, set[str]] = {}
        for sort, line in zip(sorts, lines, strict=True):
            common[sort] = common.get(sort, set(line)) & set(line)
        # "Message repeated 5 times" is five rows, but one line.
        distinct = dict.fromkeys(zip(places(rows, is_short=True), sorts, map(tuple, lines), strict=True))
        return [
            (place, [(part, k % 2 == 0 and part not in common[sort]) for k, part in enumerate(line)])
            for place, sort, line in list(distinct)[: self.shown]
        ]


def _clipped(text: str) -> str:
    more = len(text) - _LONGEST_LINE
    return f"{text[:_LONGEST_LINE]}… ({more:,} more characters)" if more > 0 else text
