"""Where the table in a delimited file starts, and what its columns are called."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.options import TextOptions
from dredist.tables.formats.text.records import ROWS_BELOW, Record, usual_width
from dredist.tables.values.spelling import NUMBERS, PADDING, UNIT, WORDS, Kind, kind_of, tidy_name

_UNIT_CELL = re.compile(rf"{UNIT}|\[.*\]|\(.*\)")


def _typed_columns(below: list[Record], width: int) -> list[int]:
    """The columns in which most of these records have numbers, dates or truth values."""
    rows = [record.cells for record in below if len(record.cells) == width][:ROWS_BELOW]
    kinds = [
        [kind for cell in column if (kind := kind_of(cell)) is not Kind.MISSING]
        for column in zip(*rows, strict=True)
    ]
    return [i for i, column in enumerate(kinds) if sum(k not in WORDS for k in column) * 2 > len(column)]


def find_header(records: list[Record]) -> tuple[int, bool]:
    """The record at which the table starts, and whether it names the columns."""
    width = usual_width(records)
    wide = [index for index, record in enumerate(records) if len(record.cells) == width]
    plain = [index for index in wide if not records[index].is_remark] or wide
    index = plain[0]
    for later in plain[1:30]:
        if not _is_title(records[index], records[later:], width):
            break
        index = later
    if _names_columns(records[index], records[index + 1 :], width):
        above = records[index - 1] if index else None
        # With only text below, a full line directly above is as likely to be the header.
        is_rival = above and _is_heading(above, records[index]) and all(above.cells)
        if is_rival and not _typed_columns(records[index + 1 :], width):
            return index - 1, True
        return index, True
    if index and _is_heading(records[index - 1], records[index], commented=True):
        return index - 1, True
    return index, False


def _is_heading(record: Record, below: Record, *, commented: bool = False) -> bool:
    if record.end_line != below.first_line or any(kind_of(cell) in NUMBERS for cell in record.cells):
        return False
    if record.is_remark:
        return len(record.cells) == len(below.cells) and (commented or record.cells[0].strip() == "#")
    return len(record.cells) > 1


def _is_title(record: Record, below: list[Record], width: int) -> bool:
    """A title or a row of group names, padded with separators, with fuller names further down."""
    filled = sum(bool(cell.strip()) for cell in record.cells)
    if width == 1:
        return below[0].first_line > record.end_line and kind_of(below[0].cells[0]) in WORDS
    if filled == width or (filled == width - 1 and not record.cells[0].strip()):
        return False
    for index, later in enumerate(below[:30]):
        kinds = [kind_of(cell) for cell in later.cells if cell.strip()]
        if len(kinds) > filled:
            is_plain_title = filled == 1 and width > 2
            typed = _typed_columns(below[index + 1 :], width)
            return all(kind in WORDS for kind in kinds) and bool(typed or is_plain_title)
    return False


def _names_columns(record: Record, below: list[Record], width: int) -> bool:
    kinds = [kind_of(cell) for cell in record.cells]
    if set(kinds) <= WORDS | {Kind.MISSING}:
        return True
    typed = _typed_columns(below, width) if below else range(width)
    if any(kinds[index] in WORDS for index in typed):
        return True
    numbers = [int(cell) for cell in record.cells if re.fullmatch("[0-9]{1,5}", cell)]
    if not below or len(numbers) < len(typed) - 1 or any(b - a != 1 for a, b in pairwise(numbers)):
        return False
    if len(numbers) > 1 and 1900 <= numbers[0] <= 2100:
        return True
    # pandas numbers the columns of an array from 0.
    has_fractions = any(kind_of(cell) is not Kind.WHOLE for cell in below[0].cells[-1:])
    return numbers[:1] == [0] and len(numbers) >= width - 1 and (len(numbers) > 2 or has_fractions)


def _is_units_row(record: Record, below: list[Record], width: int) -> bool:
    """Units, dashes for no unit, or a rule drawn under the header."""
    if width > 1 and not "".join(record.cells).strip(" -="):
        return True
    cells = {i: cell.strip() for i, cell in enumerate(record.cells) if kind_of(cell) is not Kind.MISSING}
    if len(record.cells) != width or not cells or any(kind_of(cell) not in WORDS for cell in cells.values()):
        return False
    typed = set(_typed_columns(below, width)) & set(cells)
    known = {index for index, cell in cells.items() if _UNIT_CELL.fullmatch(cell)}
    return bool(typed & known) or (len(typed) > 1 and typed == set(cells))


def with_header(
    layout: Layout, records: list[Record], index: int, has_header: bool, options: TextOptions
) -> Layout:
    first, below = records[index], records[index + 1 :]
    notes = ["the lines above the table were left out"] if index else []
    if not has_header:
        if options.header is None:
            notes.append("no header was found, so the columns are numbered; --header 1 overrides that")
        names = tuple(f"column_{number + 1}" for number in range(len(first.cells)))
        return replace(layout, names=names, lines_above=first.first_line, notes=tuple(notes))
    header, end = list(first.cells), first.end_line
    if header[0].startswith("# "):
        header[0] = header[0][2:]
    elif header[0] == "#" and layout.separator == " ":
        del header[0]
    if below and all(len(row.cells) == len(header) + 1 and not row.cells[-1].strip() for row in below):
        header.append("")
    elif below and not header[-1].strip() and usual_width(below) == len(header) - 1:
        header.pop()
    if len(below) > 1 and _is_units_row(below[0], below[1:], len(header)):
        notes.append("the row of units below the header was left out")
        end = below[0].end_line
    names = _distinct_names(header, notes)
    optional = frozenset(name for name, cell in zip(names, header, strict=True) if not cell.strip(PADDING))
    return replace(
        layout, names=names, header=tuple(header), optional=optional, lines_above=end, notes=tuple(notes)
    )


def _distinct_names(header: list[str], notes: list[str]) -> tuple[str, ...]:
    given = [tidy_name(cell) or f"column_{index + 1}" for index, cell in enumerate(header)]
    taken, seen, names = set(given), Counter[str](), []
    for name in given:
        seen[name] += 1
        distinct = name
        while seen[name] > 1 and distinct in taken:
            distinct = f"{name}_{seen[name]}" if distinct == name else distinct + "_"
        if distinct != name and len(notes) < 10:
            notes.append(f"a further column named {name!r} was read as {distinct!r}")
        taken.add(distinct)
        names.append(distinct)
    return tuple(names)
