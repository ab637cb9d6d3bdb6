"""The first records of a delimited file, from which its separator and its header are guessed."""

from __future__ import annotations

import csv
from collections import Counter
from typing import NamedTuple

from dredist.tables.values.spelling import PADDING

MOST_RECORDS = 200
ROWS_BELOW = 12
"""This many rows show what a column holds."""


class Record(NamedTuple):
    cells: list[str]
    first_line: int
    end_line: int

    @property
    def is_remark(self) -> bool:
        """A comment, or a detail of an export such as ``Created:,2024-01-31``."""
        first = self.cells[0].strip()
        return first.startswith(("#", "//", "```")) or (first.endswith(":") and not any(self.cells[2:]))


def read_records(lines: list[str], top: int, separator: str) -> list[Record]:
    """The first records that are not empty. A line that the csv module refuses is split plainly."""
    records: list[Record] = []
    line = top
    while line < len(lines) and len(records) < MOST_RECORDS:
        text, used = lines[line].rstrip("\r\n"), 1
        cells = text.split() if separator == " " else text.split(separator)
        if '"' in text:
            cells, used = _quoted_record(lines, line, separator) or (cells, 1)
        if any(cell.strip(PADDING) for cell in cells) or (line == top and cells == [""] and text == '""'):
            records.append(Record(cells, line, line + used))
        line += used
    return records


def _quoted_record(lines: list[str], line: int, separator: str) -> tuple[list[str], int] | None:
    for strict, escape in ((True, None), (True, "\\"), (False, None)):
        following = (lines[i] for i in range(line, len(lines) if strict else line + 1))
        try:
            reader = csv.reader(
                following, delimiter=separator, skipinitialspace=True, strict=strict, escapechar=escape
            )
            return next(reader), reader.line_num
        except (csv.Error, ValueError):
            continue
    return None


def usual_width(records: list[Record]) -> int:
    """The usual number of fields. On a tie, that of the earlier record, unless that is a lone title."""
    counts = Counter(len(record.cells) for record in [r for r in records if not r.is_remark] or records)
    return max(counts, key=lambda width: (counts[width], width > 1))
