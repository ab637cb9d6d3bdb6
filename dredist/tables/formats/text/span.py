"""A stretch of one file, and the walk over its records that the survey and every later pass share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.tables.files import File
from dredist.tables.formats.text.fields import WithFields
from dredist.tables.formats.text.format import format_named
from dredist.tables.formats.text.layout import (
    LINE_TOO_LONG,
    MAX_LINE_BYTES,
    BadLine,
    Chunk,
    Layout,
    NeedMore,
    Parser,
    Unreadable,
    Window,
)
from dredist.tables.formats.text.stream import Buffer, blocks, can_split

SPAN_BYTES = 2**25
_MOST_SPANS, _LONGEST_SPAN = 8192, 2**30
CHUNK_BYTES = 2**22
_LOOK_AHEAD = 2**16


@dataclass(frozen=True)
class Span:
    """The records that start from ``start`` on and before ``stop``."""

    file: File
    layout: Layout
    start: int
    stop: int | None
    chunk_bytes: int
    is_aligned: bool = True
    """False while ``start`` is just some byte, which may lie within a record."""

    @property
    def nbytes(self) -> int:
        if not can_split(self.layout):
            return self.file.size
        return max((self.stop or self.file.stop or self.file.size) - self.start, 0)

    @property
    def likely_rows(self) -> int:
        """A guess, from before they are counted."""
        return self.nbytes // (10 if self.layout.is_compressed else 100)

    @property
    def token(self) -> str:
        layout = replace(self.layout, optional=frozenset(), addresses=frozenset())  # Sets print in any order.
        return f"{self.file.token}|{self.start}|{self.stop or self.file.stop}|{layout}"

    def parser(self) -> Parser:
        parser = format_named(self.layout.format).parser(self.layout)
        return WithFields(parser, self.layout) if self.layout.fields else parser

    def aligned(self) -> Span:
        """Move the start to what seems to be a record. The survey checks that against the span before."""
        if self.is_aligned:
            return self
        with closing(blocks(self.file, self.layout, self.start - 1)) as source:
            buffer = Buffer(source)
            skipped = buffer.drop_until(rb"(?<=\n)")
            with suppress(_LongLine):
                skipped += self.parser().first_record(_window(buffer, 1, _LOOK_AHEAD))
        return replace(self, start=self.start - 1 + skipped, is_aligned=True)


def cut(file: File, layout: Layout, table_bytes: int) -> list[Span]:
    """The client holds a few kilobytes for each span, so those of a huge table are longer."""
    if file.start > layout.offset:
        layout = replace(layout, offset=file.start, lines_above=file.lines_above)
    size = max(SPAN_BYTES, min(table_bytes // _MOST_SPANS, _LONGEST_SPAN))
    length = (file.stop or file.size) - layout.offset
    count = max(round(length / size), 1) if can_split(layout) else 1
    starts = [layout.offset + length * index // count for index in range(count)]
    # Wide tables need longer chunks, or the fixed cost of each column outweighs its values.
    chunk_bytes = CHUNK_BYTES * min(1 + len(layout.names) // 100, 4)
    return [
        Span(file, layout, start, stop, chunk_bytes, is_aligned=start == layout.offset)
        for start, stop in zip(starts, [*starts[1:], None], strict=True)
    ]


class Walk:
    """Yields a span's chunks, with lines counted from 0 at its start. The same span gives the same chunks."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self.position = span.start
        self.lines = 0
        self.layout = span.layout
        self.held = b""
        """The bytes from ``position`` on, in which the current chunk lies."""

    def __iter__(self) -> Iterator[Chunk]:
        span = self._span
        parser = span.parser()
        with closing(blocks(span.file, span.layout, span.start)) as source:
            buffer = Buffer(source)
            while span.stop is None or self.position < span.stop:
                wanted = span.chunk_bytes if span.stop is None else span.stop - self.position
                try:
                    chunks, used, lines = _take(parser.take, buffer, min(wanted, span.chunk_bytes))
                except _LongLine:
                    yield from self._pass_long_line(buffer)
                    continue
                except Unreadable as error:
                    raise Unreadable(self.lines + error.line, error.reason) from None
                if not used:
                    return
                self.held = buffer.data
                for chunk in chunks:
                    chunk.lines += self.lines
                    chunk.bad = [bad._replace(line=bad.line + self.lines) for bad in chunk.bad]
                    yield from chunk.repeated()
                self.position += used
                self.lines += lines
                self.layout = parser.layout_now() or self.layout
                buffer.drop(used)

    def _pass_long_line(self, buffer: Buffer) -> Iterator[Chunk]:
        """A line beyond the limit is a bad one. The zeros of a hole in the file are no part of the line."""
        is_hole = buffer.data.startswith(b"\0")
        if not is_hole:
            yield Chunk(
                pa.table({}), np.zeros(0, np.intp), [BadLine.of(self.lines, buffer.data[:200], LINE_TOO_LONG)]
            )
        self.position += buffer.drop_until(rb"[^\0]" if is_hole else rb"(?<=\n)")
        self.lines += not is_hole


class _LongLine(Exception):
    """The buffer starts with a line beyond the limit."""


def _take(
    take: Callable[[Window], tuple[list[Chunk], int]], buffer: Buffer, wanted: int
) -> tuple[list[Chunk], int, int]:
    """The next chunks, with the bytes and the lines that they took."""
    ahead = _LOOK_AHEAD
    while (window := _window(buffer, wanted, ahead)).size:
        try:
            chunks, used = take(window)
            return chunks, used, window.lines_before(used)
        except NeedMore:
            ahead = 2 * len(buffer.data)
    return [], 0, 0


def _window(buffer: Buffer, wanted: int, ahead: int) -> Window:
    """Whole lines that cover the wanted bytes, and about this many more."""
    buffer.fill(wanted + ahead)
    while (
        not buffer.at_end
        and buffer.data.find(b"\n", wanted - 1) < 0
        and len(buffer.data) <= wanted + MAX_LINE_BYTES
    ):
        buffer.fill(2 * len(buffer.data))
    data = buffer.data
    wanted = min(wanted, len(data))
    last_start = data.rfind(b"\n", 0, max(wanted - 1, 0)) + 1
    if (data.find(b"\n", last_start) + 1 or len(data)) - last_start > MAX_LINE_BYTES:
        if not last_start:
            raise _LongLine
        return Window(data[:last_start], last_start, at_end=True)
    return Window(data, wanted, at_end=buffer.at_end)
