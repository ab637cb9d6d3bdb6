"""Logs in the W3C extended format, as IIS, CloudFront and proxies write them: ``#Fields:`` names the columns."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.tables.formats.logs.cutting import times_in
from dredist.tables.formats.text.delimited import read_strings
from dredist.tables.formats.text.format import TextFormat
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.headed import HeadedParser
from dredist.tables.formats.text.layout import Chunk, Layout, Unreadable, Window
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.schema import KIND
from dredist.tables.strings import loosely_typed

_FIELDS = re.compile(rb"(?m)^#Fields:(.*)")
_QUOTED = rb'(?:^|(?<=[ ,]))"(?:[^"]|"")*+"'


class _Fields(NamedTuple):
    names: tuple[str, ...]
    is_quoted: bool


def _names(line: bytes) -> tuple[str, ...]:
    """None, unless each is there once."""
    names = tuple(line.decode(errors="replace").replace(",", " ").split())
    return names if len(set(names)) == len(names) else ()


class W3CParser(HeadedParser):
    def __init__(self, layout: Layout) -> None:
        assert isinstance(layout.details, _Fields)
        self._names, self._is_quoted = layout.details
        super().__init__(layout, len(self._names))

    def layout_now(self) -> Layout:
        return replace(self._layout, details=_Fields(self._names, self._is_quoted))

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        """A server writes ``#Fields:`` again when it restarts, and may then log other fields."""
        wanted = window.wanted_lines()
        data, notes = to_utf8(wanted, self._layout)
        chunks, start, line = [], 0, 0
        for found in _FIELDS.finditer(data) if b"#Fields:" in data else ():
            if (names := _names(found[1])) != self._names:
                chunks.append(self._chunk(data[start : found.start()], line, notes))
                start, line = found.start(), line + data.count(b"\n", start, found.start())
                if not names:
                    raise Unreadable(line, "it does not name each column once")
                self._names, self._width = names, len(names)
        return [*chunks, self._chunk(data[start:], line, notes)], len(wanted)

    def _chunk(self, data: bytes, line: int, notes: list[str]) -> Chunk:
        chunk = self._rows(data)
        chunk.lines, chunk.bad = chunk.lines + line, [bad._replace(line=bad.line + line) for bad in chunk.bad]
        columns = {name: chunk.table[name].combine_chunks() for name in self._names}
        if "date" in columns and "time" in columns:  # The format prescribes UTC.
            joined = pc.binary_join_element_wise(columns.pop("date"), columns["time"], " ")
            columns["time"] = times_in(joined)
        fields = [loosely_typed(name, column) for name, column in columns.items()]
        fields = [about.with_metadata({KIND: b"category"}) if _is_code(about) else about for about in fields]
        chunk.table = pa.table(list(columns.values()), pa.schema(fields))
        chunk.notes += notes
        return chunk

    def _strings(self, data: bytes) -> pa.Table:
        return read_strings(data, self._names, self._layout.separator, ["-"], quoted=self._is_quoted)

    def _count_fields(self, raw: bytes) -> int:
        if not self._is_quoted:
            return super()._count_fields(raw)
        bare, separator = re.sub(_QUOTED, b"-", raw), self._layout.separator.encode()
        return 0 if separator + b'"' in separator + bare else super()._count_fields(bare)


def _is_code(about: pa.Field) -> bool:
    return about.name.endswith("status") and not about.metadata


class W3CLog(TextFormat):
    name = "w3c"
    rank = 12
    flags = ("w3c",)

    def recognises(self, head: Head) -> bool:
        is_headed = head.start.startswith(b"#") and re.search(rb"(?m)^#Fields:", head.start[:4096])
        return bool(is_headed) and head.options.reading_version > 1 and not head.options.separator

    def layout(self, head: Head) -> Layout:
        found = _FIELDS.search(b"".join(head.lines))
        if not found or not (names := _names(found[1])):
            raise InputError(
                f"{head.name} has no #Fields: line that names each column once. Restore it, or give --format log."
            )
        rows = [line for line in head.lines if not line.startswith(b"#")]
        separator = "\t" if any(b"\t" in row for row in rows) else "," if b"," in found[1] else " "
        has_quotes = any(b' "' in row and row.count(b" ") >= len(names) for row in rows)
        is_quoted = separator == "," or (separator == " " and has_quotes)
        return replace(head.layout, separator=separator, details=_Fields(names, is_quoted))

    def parser(self, layout: Layout) -> W3CParser:
        return W3CParser(layout)


FORMATS = (W3CLog(),)
