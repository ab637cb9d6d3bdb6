"""Zeek's tab-separated logs, typed as their ``#types`` line says."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.tables.formats.text.delimited import read_strings
from dredist.tables.formats.text.format import TextFormat
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.headed import HeadedParser
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Unreadable, Window
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.schema import KIND, VERBATIM
from dredist.tables.strings import Strings, as_mask, rewritten
from dredist.tables.values.cells import blanked
from dredist.tables.values.spelling import shorten

_MEANINGS = {"addr": b"ip", "port": b"category", "enum": b"category"}
_INTEGERS, _REALS = ("count", "int", "port"), ("double", "interval")
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|\\)")
_LATEST_TIME = 253_402_300_800  # The year 10000.


def sniff_zeek(name: str, lines: list[bytes], layout: Layout) -> Layout:
    separator, header = "\t", dict[str, list[str]]()
    for raw in lines:
        line = raw.decode(errors="replace").rstrip(" \r\n")
        if found := re.fullmatch(r"#separator[ \t](?:\\x([0-7][0-9a-fA-F])|([!-~]))", line):
            separator = found[2] or chr(int(found[1], 16))
        elif line.startswith("#"):
            key, *values = line[1:].split(separator)
            header.setdefault(key, values)
        elif line:
            break
    names, types = header.get("fields", []), header.get("types", [])
    if not names or len(set(names)) != len(names) or len(names) != len(types) or separator in "\r\n\0":
        raise InputError(
            f"{name} lacks the #fields and #types lines of a Zeek log, or they do not match. "
            "Restore its header, or read it with --format csv."
        )
    defaults = {"set_separator": ",", "empty_field": "(empty)", "unset_field": "-"}
    marks = tuple("".join(header.get(key, [])) or default for key, default in defaults.items())
    return replace(layout, names=tuple(names), types=tuple(types), separator=separator, marks=marks)


class ZeekParser(HeadedParser):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, len(layout.names))
        self._set_separator, self._empty, self._unset = layout.marks

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        wanted = window.wanted_lines()
        data, notes = to_utf8(wanted, self._layout)
        if not self._layout.types[-1].startswith("string") and (b" \n" in data or b" \r\n" in data):
            data = b"\n".join(line.rstrip(b" \r") for line in data.split(b"\n"))
        chunk = self._rows(data)
        try:
            chunk.table = self._typed(chunk.table)
        except pa.ArrowInvalid:
            self._set_aside_mistyped(chunk, data)
            chunk.table = self._typed(chunk.table)
        chunk.notes += notes
        return [chunk], len(wanted)

    def _strings(self, data: bytes) -> pa.Table:
        return read_strings(data, self._layout.names, self._layout.separator, [self._unset], quoted=False)

    def _check_header(self, line: int, raw: bytes) -> None:
        key, *values = raw.decode().rstrip(" ").split(self._layout.separator)
        expected = {"#fields": self._layout.names, "#types": self._layout.types}
        if key in expected and tuple(values) != expected[key]:
            raise Unreadable(line, "a log with other fields starts here. Keep each log in a file of its own")

    def _typed(self, table: pa.Table) -> pa.Table:
        columns, fields = [], []
        for name, type in zip(self._layout.names, self._layout.types, strict=True):
            column = self._column(table[name].combine_chunks(), type)
            meaning = {KIND: _MEANINGS[type]} if type in _MEANINGS else {}
            columns.append(column)
            fields.append(pa.field(name, column.type, metadata={VERBATIM: b"", **meaning}))
        return pa.table(columns, schema=pa.schema(fields))

    def _column(self, column: pa.StringArray, type: str) -> pa.Array:
        if container := re.fullmatch(r"(?:set|vector|table)\[(.*)\]", type):
            lists = pc.split_pattern(blanked(column, [self._empty]), self._set_separator)
            items = self._scalars(blanked(lists.values, [self._unset]), container[1])
            return pa.ListArray.from_arrays(lists.offsets, items, mask=column.is_null())
        return self._scalars(column, type)

    def _scalars(self, column: pa.StringArray, type: str) -> pa.Array:
        if type in _INTEGERS:
            try:
                return column.cast(pa.int64())
            except pa.ArrowInvalid:  # A count may use all 64 bits.
                return column.cast(pa.float64())
        if type in _REALS:
            return column.cast(pa.float64())
        if type == "time":
            return _times(column)
        if type == "bool":
            places = pc.index_in(column, pa.array(["F", "T"]))
            if places.null_count != column.null_count:
                raise pa.ArrowInvalid("neither T nor F")
            return places.cast(pa.bool_())
        column = pc.if_else(pc.equal(column, self._empty), "", column)
        return column if self._layout.reading_version == 1 else _unescaped(column)

    def _set_aside_mistyped(self, chunk: Chunk, data: bytes) -> None:
        raw_lines, keep = data.split(b"\n"), np.ones(len(chunk.lines), bool)
        for name, type in zip(self._layout.names, self._layout.types, strict=True):
            column = chunk.table[name].combine_chunks()
            for row in self._mistyped(column, type, 0):
                if keep[row]:
                    line = int(chunk.lines[row])
                    reason = f"column {name!r} holds {shorten(column[row].as_py())}, which is no {type}"
                    chunk.bad.append(BadLine.of(line, raw_lines[line], reason))
                keep[row] = False
        chunk.table, chunk.lines = chunk.table.filter(keep), chunk.lines[keep]
        chunk.bad.sort()

    def _mistyped(self, column: pa.StringArray, type: str, first: int) -> list[int]:
        """The rows that cannot be converted, by halving."""
        try:
            self._column(column, type)
        except pa.ArrowInvalid:
            if len(column) == 1:
                return [first]
            half = len(column) // 2
            earlier = self._mistyped(column[:half], type, first)
            return earlier + self._mistyped(column[half:], type, first + half)
        return []


def _unescaped(column: pa.StringArray) -> pa.StringArray:
    r"""Zeek writes ``\xNN`` for separators and for bytes beyond ASCII. Those that are not UTF-8 stay so."""
    if ord("\\") not in Strings.of(column).data:
        return column
    return rewritten(column, as_mask(pc.match_substring(column, "\\")), _plain)


def _plain(value: str) -> str:
    found = _ESCAPE.sub(lambda escape: bytes.fromhex((escape[1] or b"5c").decode()), value.encode())
    return found.decode(errors="backslashreplace")


def _times(column: pa.StringArray) -> pa.Array:
    seconds = column.cast(pa.float64())
    if pc.any(pc.invert(pc.less(pc.abs(seconds), _LATEST_TIME))).as_py():
        raise pa.ArrowInvalid("out of range")
    return pc.round(pc.multiply(seconds, 1e6)).cast(pa.int64()).cast(pa.timestamp("us", "UTC"))


class ZeekLog(TextFormat):
    name = "zeek"
    rank = 10
    flags = ("zeek",)

    def recognises(self, head: Head) -> bool:
        return head.start.startswith((b"#separator ", b"#separator\t", b"#fields\t"))

    def layout(self, head: Head) -> Layout:
        return sniff_zeek(head.name, head.lines, head.layout)

    def parser(self, layout: Layout) -> ZeekParser:
        return ZeekParser(layout)


FORMATS = (ZeekLog(),)
