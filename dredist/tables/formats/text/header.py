"""Where the table in a delimited file starts, and what its columns are called."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

from dredist.errors import Remark
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.records import ROWS_BELOW, Record, usual_width
from dredist.tables.options import TextOptions
from dredist.tables.values.spelling import NUMBERS, PADDING, TIMES, UNIT, WORDS, Kind, kind_of, tidy_name

_YEAR = re.compile(r"(19|20)\d\d")
_UNIT_CELL = re.compile(rf"{UNIT}|\[.*\]|\(.*\)")


def _typed_columns(below: list[Record], width: int) -> list[int]:
    """The columns in which most of these records have numbers, dates or truth values."""
    rows = [record.cells for record in below if len(record.cells) == width][:ROWS_BELOW]
    kinds = [
        [kind for cell in column if (kind := kind_of(cell)) is not Kind.MISSING]
        for column in zip(*rows, strict=True)
    ]
    return [i for i, column in enumerate(kinds) if sum(k not in WORDS for k in column) * 2 > len(column)]


def find_header(records: list[Record], reading_version: int) -> tuple[int, bool]:
    """The record at which the table starts, and whether it names the columns."""
    index, has_header = _usual_start(records)
    if reading_version == 1:
        return index, has_header
    if (earlier := _earlier_rows(records, index, has_header)) is not None:
        # The job then stops at the first line with another number of fields, and loses no row.
        return earlier, _names_columns(
            records[earlier], records[earlier + 1 : index], len(records[earlier].cells)
        )
    return index, has_header or _names_periods(records[index], records[index + 1 :])


def _earlier_rows(records: list[Record], index: int, has_header: bool) -> int | None:
    """Where the rows start that were written before a field was added or removed, if there are any."""
    start, width = index, len(records[index - 1].cells)
    while start and len(records[start - 1].cells) == width and not records[start - 1].is_remark:
        start -= 1
    first, below = records[index], records[index + has_header :]
    if index - start < 2 or width in (1, len(first.cells)) or not below:
        return None
    if has_header and _typed_columns(below, len(first.cells)):
        old, new = set(records[start].cells), set(first.cells)
        return start if old <= new or new <= old else None
    # Details of an export, such as "Rate,100", do not look like the rows below them.
    shorter, longer = sorted((_pattern(records[index - 1]), _pattern(below[0])), key=len)
    remaining = iter(longer)
    are_alike = all(any(cell is None or other in (cell, None) for other in remaining) for cell in shorter)
    is_adjacent = records[index - 1].end_line == first.first_line
    return start if are_alike and (not has_header or (is_adjacent and index - start > 2)) else None


def _pattern(record: Record) -> list[bool | None]:
    """For each cell, whether it is a word; None if it is empty."""
    return [None if kind is Kind.MISSING else kind in WORDS for kind in map(kind_of, record.cells)]


def _names_periods(record: Record, below: list[Record]) -> bool:
    """A header such as ``region,2023``, whose years or dates are unlike the numbers below them."""
    rows = [row.cells for row in below if len(row.cells) == len(record.cells)]
    columns = [(cell.strip(), [row[i].strip() for row in rows]) for i, cell in enumerate(record.cells)]
    is_new_word = any(
        kind_of(cell) in WORDS and cell not in values and len(set(values)) * 4 <= len(values)
        for cell, values in columns
    )
    typed = [columns[index] for index in _typed_columns(below, len(record.cells)) if columns[index][0]]
    return bool(typed) and all(_is_period(*column, is_new_word=is_new_word) for column in typed)


def _is_period(cell: str, values: list[str], *, is_new_word: bool) -> bool:
    kinds = [kind_of(value) for value in values]
    if kind_of(cell) in TIMES:
        return set(kinds) <= NUMBERS | {Kind.MISSING}
    if not _YEAR.fullmatch(cell) or sum(bool(_YEAR.fullmatch(value)) for value in values) * 2 > len(values):
        return False
    could_be_it = [value for value, kind in zip(values, kinds, strict=True) if kind is Kind.WHOLE]
    return is_new_word or not any(3 <= len(value) <= 5 for value in could_be_it)


def _usual_start(records: list[Record]) -> tuple[int, bool]:
    """Where the records with the usual number of fields start, below any title, and whether with a header."""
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
    if (
        options.header is None
        and layout.reading_version > 1
        and not _names_columns(first, below, len(first.cells))
    ):
        notes.append(
            "the first row was taken as the header, as it holds years or dates; --header 0 overrides that"
        )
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
        notes.append(Remark("the row of units below the header was left out"))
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
