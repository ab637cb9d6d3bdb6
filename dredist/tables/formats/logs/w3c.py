"""Logs in the W3C extended format, as IIS, CloudFront and proxies write them: ``#Fields:`` names the columns."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.tables.formats.logs.cutting import times_in
from dredist.tables.formats.registry import Format
from dredist.tables.formats.text.delimited import read_strings
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.headed import OTHER_FIELDS, HeadedParser
from dredist.tables.formats.text.layout import Chunk, Layout, Unreadable, Window
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.schema import KIND
from dredist.tables.strings import loosely_typed

_FIELDS = b"#Fields:"
_QUOTED = re.compile(rb'(?:^|(?<= ))"(?:[^"]|"")*+"')


class _Fields(NamedTuple):
    names: tuple[str, ...]
    is_quoted: bool


def _names(line: bytes) -> tuple[str, ...]:
    return tuple(line.removeprefix(_FIELDS).decode(errors="replace").split())


class W3CParser(HeadedParser):
    def __init__(self, layout: Layout) -> None:
        assert isinstance(layout.details, _Fields)
        self._names, self._is_quoted = layout.details
        super().__init__(layout, len(self._names))

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        wanted = window.wanted_lines()
        data, notes = to_utf8(wanted, self._layout)
        chunk = self._rows(data)
        columns = {name: chunk.table[name].combine_chunks() for name in self._names}
        if "date" in columns and "time" in columns:  # The format prescribes UTC.
            joined = pc.binary_join_element_wise(columns.pop("date"), columns["time"], " ")
            columns["time"] = times_in(joined)
        fields = [loosely_typed(name, column) for name, column in columns.items()]
        fields = [about.with_metadata({KIND: b"category"}) if _is_code(about) else about for about in fields]
        chunk.table = pa.table(list(columns.values()), pa.schema(fields))
        chunk.notes += notes
        return [chunk], len(wanted)

    def _strings(self, data: bytes) -> pa.Table:
        return read_strings(data, self._names, self._layout.separator, ["-"], quoted=self._is_quoted)

    def _count_fields(self, raw: bytes) -> int:
        if not self._is_quoted:
            return super()._count_fields(raw)
        bare = _QUOTED.sub(b"-", raw)
        return 0 if b' "' in b" " + bare else super()._count_fields(bare)

    def _check_header(self, line: int, raw: bytes) -> None:
        if raw.startswith(_FIELDS) and _names(raw) != self._names:
            raise Unreadable(line, OTHER_FIELDS)


def _is_code(about: pa.Field) -> bool:
    return about.name.endswith("status") and not about.metadata


class W3CLog(Format):
    name = "w3c"
    rank = 12
    flags = ("w3c",)

    def recognises(self, head: Head) -> bool:
        is_headed = head.start.startswith(b"#") and re.search(rb"(?m)^#Fields:", head.start[:4096])
        return bool(is_headed) and head.options.reading_version > 1 and not head.options.separator

    def layout(self, head: Head) -> Layout:
        names = next((_names(line) for line in head.lines if line.startswith(_FIELDS)), ())
        if not names or max(Counter(names).values()) > 1:
            raise InputError(
                f"{head.name} has no #Fields: line that names each column once. Restore it, or give --format log."
            )
        rows = [line for line in head.lines if not line.startswith(b"#")]
        has_tabs = any(b"\t" in row for row in rows)
        is_quoted = not has_tabs and any(b' "' in row and row.count(b" ") >= len(names) for row in rows)
        return replace(head.layout, separator="\t" if has_tabs else " ", details=_Fields(names, is_quoted))

    def parser(self, layout: Layout) -> W3CParser:
        return W3CParser(layout)


FORMATS = (W3CLog(),)
