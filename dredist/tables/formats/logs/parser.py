"""A stretch of a log as records. A stack trace, or any other continuation, belongs to the line before it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from dredist.tables.formats.logs.columns import SYNONYMS, log_table
from dredist.tables.formats.logs.cutting import Calendar, Lines, is_indented
from dredist.tables.formats.logs.headers import JSON_OBJECT, MOST_WORDS, Header, Style
from dredist.tables.formats.logs.wrappers import Unwrapped, unwrap
from dredist.tables.formats.text.key_cases import KnownKeys, Speller
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Parser, Window, line_starts
from dredist.tables.formats.text.stream import to_utf8
from dredist.types import Integers, Mask

MOST_LINES = 2000
"""A record ends after this many lines, and what follows is a row for each line."""

TRACE = re.compile(
    r"Traceback \(most|Caused by: |During handling of|The above exception|[\])}]"
    r"|[\w.$]*(?:Error|Exception|Interrupt|Throwable)(?::|$)"
)
_JSON_RECORD = re.compile(rf'(?i)(?={JSON_OBJECT.pattern}).*"(?:{"|".join(chain(*SYNONYMS.values()))})" ?:')
_IS_BINARY = np.isin(np.arange(256), [*range(1, 7), *range(14, 27), 28, 30, 31])


@dataclass(frozen=True)
class LogLayout:
    wrapper: str | None = None
    style: Style = Style()  # noqa: RUF009 (a named tuple)
    words: int = MOST_WORDS
    """The usual header fits in this many words."""
    expected: tuple[str, ...] = ()
    """The parts that the usual header has."""
    opener: str | None = None
    """``time`` or ``level``: a line without it continues the one before. Otherwise only traces continue."""
    calendar: Calendar = Calendar()  # noqa: RUF009
    keys: KnownKeys = KnownKeys()  # noqa: RUF009

    def lines(self, unwrapped: Unwrapped) -> Lines:
        return Lines.parse(unwrapped.text, self.style, self.words, frozenset(self.expected))

    def opens_record(self, shape: str, header: Header) -> bool:
        if self.opener is None:
            return bool(shape[:1].strip()) and not TRACE.match(shape)
        if _JSON_RECORD.match(shape):
            return True
        is_headed = bool({self.opener, "priority"} & header.parts)
        return is_headed and not is_indented(shape) and not (self.opener == "time" and TRACE.match(shape))


class LogParser(Parser):
    def __init__(self, layout: Layout) -> None:
        assert isinstance(layout.details, LogLayout)
        self._layout, self._log = layout, layout.details
        self._speller = Speller(self._log.keys)

    def first_record(self, window: Window) -> int:
        if not window.size:
            return 0
        _, _, opens, _ = self._read(window)
        return int(line_starts(window.data)[opens.argmax()])

    def locate(self, window: Window) -> tuple[list[Chunk], int]:
        return self.take(window, needs_columns=False)

    def take(self, window: Window, *, needs_columns: bool = True) -> tuple[list[Chunk], int]:
        unwrapped, lines, opens, notes = self._read(window)
        is_junk = _is_junk(lines) & ~lines.where(lambda _, header: header.parts)
        is_filled = lines.where(lambda shape, _: shape.strip())
        firsts = _first_lines(opens | is_junk, is_filled)
        offsets = line_starts(window.data)
        wanted = int(np.searchsorted(offsets[firsts], window.limit))
        if wanted == len(firsts) and wanted and len(offsets) - firsts[-1] <= MOST_LINES:
            window.ask_for_more(int(offsets[firsts[-1]]))
        stops = np.append(firsts[1:], len(offsets))[:wanted]
        end = int(firsts[wanted]) if wanted < len(firsts) else len(offsets)
        used = int(offsets[end]) if end < len(offsets) else window.size
        if not wanted:
            return [], used
        firsts = firsts[:wanted]
        lasts = np.maximum.accumulate(np.arange(len(offsets)) * is_filled)[stops - 1].clip(firsts)
        if needs_columns:
            wrapped = {name: column.take(firsts) for name, column in unwrapped.columns.items()}
            table = log_table(lines.joined(firsts, lasts), wrapped, self._log.style, self._log.calendar)
        else:
            table = pa.table({"time": pa.nulls(len(firsts))})
        chunk = Chunk(table, firsts, notes=notes, heights=lasts - firsts + 1)
        self._speller.unify(chunk)
        if (lasts > firsts).any():
            chunk.notes.append(
                "stack traces and other continuation lines were joined to the line before them"
            )
        if (is_junk := is_junk[firsts]).any():
            _set_aside(chunk, is_junk, window.data, np.append(offsets, window.size))
        if chunk.table["time"].null_count and self._log.opener == "time":
            chunk.notes.append("some lines have no time that can be read, and are rows whose time is missing")
        return [chunk], used

    def _read(self, window: Window) -> tuple[Unwrapped, Lines, Mask, list[str]]:
        data, notes = to_utf8(window.data, self._layout)
        unwrapped = unwrap(data, self._log.wrapper)
        lines = self._log.lines(unwrapped)
        opens = lines.where(self._log.opens_record)
        if unwrapped.goes_on is not None:
            opens[1:] &= ~unwrapped.goes_on[:-1]
        return unwrapped, lines, opens, notes


def _first_lines(opens: Mask, is_filled: Mask) -> Integers:
    """The lines that start a row. One with nothing to continue is a row of its own, so no line is dropped."""
    places = np.arange(len(opens))
    last_opened = np.maximum.accumulate(np.where(opens, places, -MOST_LINES))
    return np.flatnonzero(opens | (is_filled & (places - last_opened >= MOST_LINES)))


def _is_junk(lines: Lines) -> Mask:
    """Lines with as many control characters as random bytes have."""
    low = np.flatnonzero(lines.data < 32)
    places = low[_IS_BINARY[lines.data[low]]]
    if not len(places):
        return np.zeros(len(lines.starts), bool)
    counts = np.searchsorted(places, lines.ends) - np.searchsorted(places, lines.starts)
    return (counts >= 3) & (counts * 40 > lines.ends - lines.starts)


def _set_aside(chunk: Chunk, is_junk: Mask, data: bytes, offsets: Integers) -> None:
    assert chunk.heights is not None
    for first, height in zip(chunk.lines[is_junk].tolist(), chunk.heights[is_junk].tolist(), strict=True):
        for line in range(first, first + height):
            chunk.bad.append(
                BadLine.of(line, data[offsets[line] : offsets[line + 1]], "it is binary data, not text")
            )
    chunk.keep(~is_junk)
