"""The separator and the header of a delimited file, from its first lines."""

from __future__ import annotations

import re
from dataclasses import replace

from dredist.errors import InputError
from dredist.tables.formats.text.delimited import DelimitedParser
from dredist.tables.formats.text.format import TextFormat
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.header import find_header, with_header
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.records import MOST_RECORDS, read_records
from dredist.tables.formats.text.separator import find_separator
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.options import TextOptions
from dredist.tables.schema import MAX_COLUMNS


def sniff_delimited(name: str, raw_lines: list[bytes], layout: Layout, options: TextOptions) -> Layout:
    """Complete a layout, given the file's first whole lines."""
    top = max((options.header or 0) - 1, 0)
    if top >= len(raw_lines):
        raise InputError(f"{name} has no line {options.header} near its start. Check --header.")
    lines = [to_utf8(line, layout)[0].decode() for line in raw_lines[: top + 5 * MOST_RECORDS]]
    declared = re.fullmatch(r'"?sep=([\t!#-~])"?\s*', lines[0])
    top = max(top, 1) if declared else top
    separator = options.separator or (declared[1] if declared else find_separator(name, lines, top))
    records = read_records(lines, top, separator)
    if not records:
        return replace(layout, offset=sum(map(len, raw_lines)) + layout.offset, names=("column_1",))
    if options.header is None:
        index, has_header = find_header(records, layout.reading_version)
    else:
        index, has_header = 0, options.header > 0
    if options.header and records[0].first_line != options.header - 1:
        raise InputError(f"Line {options.header} of {name} names no columns. Check --header.")
    layout = with_header(replace(layout, separator=separator), records, index, has_header, options)
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(
            f"{name} has {len(layout.names):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check --separator, or write a file with fewer columns."
        )
    return replace(layout, offset=layout.offset + sum(map(len, raw_lines[: layout.lines_above])))


class Delimited(TextFormat):
    name = "csv"
    rank = 100
    flags = ("csv", "tsv")
    first_line_advice = "If the file is laid out otherwise, give --separator or --header."

    def recognises(self, head: Head) -> bool:
        return True

    def layout(self, head: Head) -> Layout:
        return sniff_delimited(head.name, head.lines, head.layout, head.options)

    def parser(self, layout: Layout) -> DelimitedParser:
        return DelimitedParser(layout)


FORMATS = (Delimited(),)
