"""Rows of CSV and its relatives.

Arrow parses them. It lets a stray quote swallow the lines that follow, so it is given a stretch as it
stands only if every quote there is in its proper place. Otherwise each record is vetted first.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dredist.errors import Remark
from dredist.tables.formats.text.layout import (
    BadLine,
    Chunk,
    Layout,
    Parser,
    Window,
    as_bytes,
    find_byte,
    line_starts,
)
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.values.spelling import ALWAYS_MISSING, NUMBERS, PADDING, Kind, kind_of

NO_SEPARATOR = "\x1f"
"""Stands for the separator in a file with one column."""

_LINE = re.compile(rb"([^\r\n]*+)(?:\r*\n|\r|\Z)")
_END = rb"(?:\r*\n|\r|\Z)"
_DOUBLED = rb'(?:[^"]++|"")*+'
_BACKSLASHED = rb'(?:[^"\\]++|\\.)*+'
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)


def read_strings(
    data: bytes, names: Sequence[str], separator: str, missing: Sequence[str], *, quoted: bool
) -> pa.Table:
    """Valid UTF-8 as columns of strings."""
    if not data:
        return pa.table({name: pa.array([], pa.string()) for name in names})
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char='"' if quoted else False, newlines_in_values=quoted
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=missing,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


class Quoting:
    """The ways in which a record with quotes may be written."""

    def __init__(self, separator: str, width: int) -> None:
        self._separator, self._width = separator.encode(), width
        mark = re.escape(self._separator)
        pad = b"" if separator == " " else b" *+"
        between = b" ++" if separator == " " else mark
        bare = rb'(?!%s")[^%s\r\n]*+' % (pad, mark)
        cell = rb'(?:"%s"|%s)' % (_DOUBLED, bare)
        self.standard = re.compile(rb"%s(?:%s%s){%d}%s" % (cell, mark, cell, width - 1, _END))
        self._cells = [
            re.compile(rb'(?:%s"(%s)"%s|(%s))(?:(%s)|%s)' % (pad, inner, pad, bare, between, _END), re.DOTALL)
            for inner in (_DOUBLED, _BACKSLASHED)
        ]
        self._unclosed = re.compile(rb'%s"(?:%s|%s)\Z' % (pad, _DOUBLED, _BACKSLASHED), re.DOTALL)

    def split(self, window: Window, start: int) -> tuple[list[bytes] | None, int]:
        """A record's cells, with quotes doubled, and its end. No cells if a quote is never closed."""
        readings = [self._split(window, start, pattern) for pattern in self._cells]
        line = _LINE.match(window.data, start)
        assert line is not None
        if self._separator == b"\t":  # Most writers of TSV give quotes no meaning.
            readings.append((line[1].replace(b'"', b'""').split(b"\t"), line.end()))
        found = [reading for reading in readings if reading]
        fitting = [reading for reading in found if len(reading[0]) == self._width]
        return (fitting or found)[0] if found else (None, line.end())

    def _split(
        self, window: Window, start: int, pattern: re.Pattern[bytes]
    ) -> tuple[list[bytes], int] | None:
        found, position = [], start
        while cell := pattern.match(window.data, position):
            quoted, bare, more = cell.groups()
            if quoted is not None and pattern is self._cells[1]:
                quoted = re.sub(rb'\\(["\\])', rb"\1", quoted).replace(b'"', b'""')
            found.append(bare.replace(b'"', b'""') if quoted is None else quoted)
            position = cell.end()
            if not more:
                return found, position
        if self._unclosed.match(window.data, position):
            window.ask_for_more(start)
        return None


class DelimitedParser(Parser):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._separator = layout.separator.encode()
        self._width = len(layout.names)

    @cached_property
    def quoting(self) -> Quoting:
        return Quoting(self._layout.separator, self._width)

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        chunk, end = self._as_it_stands(window) or self._vetted(window)
        self._drop_repeated_headers(chunk)
        if window.at_end and not window.held[end : end + 4096].strip(b' \r\n"`' + self._separator):
            self._drop_totals(chunk)
        return [chunk], end

    def first_record(self, window: Window) -> int:
        """A guess at which line starts a record, in a window that may begin within quotes."""
        start = 0
        for _ in range(1000 if b'"' in window.data else 0):
            position, records = start, 0
            while records < 8 and (record := self.quoting.standard.match(window.data, position)):
                position, records = record.end(), records + 1
            if records == 8 and window.data[start : start + 1]:
                return start
            start = window.line_end(start)
        return 0

    def _parse(self, data: bytes) -> tuple[pa.Table, list[str]]:
        data, notes = to_utf8(data, self._layout)
        names, separator = self._layout.names, self._layout.separator
        return read_strings(data, names, separator, ALWAYS_MISSING, quoted=b'"' in data), notes

    def _as_it_stands(self, window: Window) -> tuple[Chunk, int] | None:
        quotes = find_byte(as_bytes(window.held)[: window.size if b'"' in window.held else 0], ord('"'))
        end = _balanced_end(window, quotes)
        if end is None or self._separator == b" ":
            return None
        data, quotes = window.held[:end], quotes[: np.searchsorted(quotes, end)]
        if not _are_in_place(quotes, as_bytes(data), self._separator):
            return None
        try:
            table, notes = self._parse(data)
        except pa.ArrowInvalid:
            return None
        is_plain = window.lines_before(end) == len(table)
        lines, heights = (np.arange(len(table)), None) if is_plain else _record_lines(data, quotes)
        if len(lines) != len(table) or _may_hold_empty_rows(table):
            return None
        return Chunk(table, lines, notes=notes, heights=heights), end

    def _vetted(self, window: Window) -> tuple[Chunk, int]:
        records, lines, heights, bad = [], [], [], []
        position = line = 0
        while position < window.limit:
            record, end, fault = self._record(window, position)
            if fault:
                raw = to_utf8(window.data[position:end], self._layout)[0]
                bad.append(BadLine.of(line, raw, fault))
            elif record:
                records.append(record)
                lines.append(line)
                heights.append(window.data.count(b"\n", position, end - 1) + 1)
            line += window.data.count(b"\n", position, end)
            position = end
        table, notes = self._parse(b"\n".join([b"", *records, b""]) if records else b"")
        return Chunk(table, np.array(lines, np.intp), bad, notes, np.array(heights, np.intp)), position

    def _record(self, window: Window, start: int) -> tuple[bytes, int, str]:
        """The record in standard form (empty if it is no row), its end, and what is wrong with it."""
        line = _LINE.match(window.data, start)
        assert line is not None
        text, end = line[1], line.end()
        if not text.strip(b" \t\0\x1a" + self._separator) or text.rstrip() == b"```":
            return b"", end, ""
        if b'"' not in text:
            text = b" ".join(text.split()) if self._separator == b" " else text
            return text, end, self._miscount(text.count(self._separator) + 1)
        if self._width > 1 and text.count(b'"') % 2 == 0 and not text.strip(b'" ' + self._separator):
            return b"", end, ""
        if standard := self.quoting.standard.match(window.data, start):
            return standard[0].rstrip(b"\r\n"), standard.end(), ""
        cells, end = self.quoting.split(window, start)
        if cells is None:
            return b"", end, "a quote is not closed where its field ends"
        return self._separator.join(b'"%s"' % cell for cell in cells), end, self._miscount(len(cells))

    def _miscount(self, fields: int) -> str:
        plural = "" if fields == 1 else "s"
        return "" if fields == self._width else f"it has {fields} field{plural} instead of {self._width}"

    def _drop_repeated_headers(self, chunk: Chunk) -> None:
        """Files that were joined end to end have one header each."""
        header = self._layout.header
        named = [index for index, cell in enumerate(header) if cell.strip()]
        if len(named) < 2 or all(kind_of(header[index]) in NUMBERS for index in named):
            return
        repeated = pc.equal(chunk.table.column(named[-1]), header[named[-1]])
        if not pc.any(repeated).as_py():
            return
        for index in named[:-1]:
            cells = pc.utf8_trim(chunk.table.column(index), PADDING + '"')
            repeated = pc.and_(repeated, pc.equal(cells, header[index].strip(PADDING)))
        _drop(
            chunk, repeated.fill_null(False).to_numpy(), Remark("lines that repeat the header were left out")
        )

    def _drop_totals(self, chunk: Chunk) -> None:
        table = chunk.table
        label = table.column(0)[-1].as_py() if len(table) > 2 else None
        if not label or not _TOTAL.fullmatch(label.strip()):
            return
        kinds = {kind_of(column[-1].as_py() or "") for column in table.columns[1:]}
        is_unique = pc.sum(pc.equal(table.column(0), label)).as_py() == 1
        if is_unique and kinds & NUMBERS and kinds <= NUMBERS | {Kind.MISSING}:
            _drop(chunk, np.arange(len(table)) == len(table) - 1, f"the last row, {label!r}, was left out")


def _drop(chunk: Chunk, rows: np.ndarray, note: str) -> None:
    if rows.any():
        chunk.keep(~rows)
        chunk.notes.append(note)


def _balanced_end(window: Window, quotes: np.ndarray) -> int | None:
    """The first line end from the limit on that has an even number of quotes before it."""
    end = window.line_end(window.limit - 1)
    while (before := int(np.searchsorted(quotes, end))) % 2:
        if before == len(quotes):
            return None
        end = window.line_end(int(quotes[before]))
    return end


def _are_in_place(quotes: np.ndarray, codes: np.ndarray, separator: bytes) -> bool:
    """Whether each opening quote starts a field and each closing one ends it; doubled ones do both."""
    beside = codes.take(quotes[::2] - 1, mode="clip"), codes.take(quotes[1::2] + 1, mode="clip")
    return not any(neighbours.tobytes().translate(None, b'"\r\n' + separator) for neighbours in beside)


def _record_lines(data: bytes, quotes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lines that are neither empty nor within quotes, and how many lines the record on each takes."""
    starts = line_starts(data)
    lines = np.flatnonzero(np.searchsorted(quotes, starts) % 2 == 0)
    filled = ~np.isin(as_bytes(data)[starts[lines]], (10, 13))
    return lines[filled], np.diff(lines, append=len(starts))[filled]


def _may_hold_empty_rows(table: pa.Table) -> bool:
    if table.num_columns == 1:
        return bool(pc.any(pc.is_in(pc.ascii_trim_whitespace(table[0]), pa.array(["", "```"]))).as_py())
    if not table[0].null_count:
        return False
    empty = table[0].is_null()
    for column in table.columns[1:]:
        empty = pc.and_(empty, pc.equal(pc.ascii_trim_whitespace(column), "").fill_null(True))
        if not pc.any(empty).as_py():
            return False
    return True
