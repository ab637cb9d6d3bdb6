"""A stretch of a log as records. A stack trace, or any other continuation, belongs to the line before it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dredist.errors import Remark
from dredist.tables.formats.logs import syslog
from dredist.tables.formats.logs.columns import SYNONYMS, header_columns, log_table
from dredist.tables.formats.logs.cutting import Calendar, Lines, is_indented
from dredist.tables.formats.logs.headers import JSON_OBJECT, LEVELS, MOST_WORDS, Header, Style
from dredist.tables.formats.logs.wrappers import FURTHEST_LINE, LONGEST_PAUSE, Unwrapped, unwrap
from dredist.tables.formats.text.key_cases import KnownKeys, Speller
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Parser, Window, line_starts
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.strings import Strings, lines_of
from dredist.types import Integers, Mask

MOST_LINES = 2000
"""A record ends after this many lines, and what follows is a row for each line."""
LONGEST_RUN = 20
"""More unindented lines than this in a row, none with a header, are no part of one message."""

TRACE = re.compile(
    r"Traceback \(most|Caused by: |During handling of|The above exception|[\])}]"
    r"|[\w.$]*(?:Error|Exception|Interrupt|Throwable)(?::|$)"
)
# What is printed when a program dies, and a line that starts with a level, are events though they have no header.
_EVENT = re.compile(
    r"panic: |fatal error: |Fatal Python error|Exception in thread|Unhandled exception|terminate called"
    r"|thread '.*' panicked|(?:Segmentation fault|Bus error|Illegal instruction|Aborted|Killed)(?: \(core|\s*$)"
    rf"|\[?(?:{LEVELS})[\]:| ]"
)
_JSON_RECORD = re.compile(rf'(?i)(?={JSON_OBJECT.pattern}).*"(?:{"|".join(chain(*SYNONYMS.values()))})" ?:')
_IS_BINARY = np.isin(np.arange(256), [*range(1, 7), *range(14, 27), 28, 30, 31])
_BLANK, _INDENTED, _TRACE, _PLAIN, _OPENS = range(5)
_JOINED = Remark("stack traces and other continuation lines were joined to the line before them")
_REPEATED = Remark("a line that says 'message repeated N times' counts as N of that message")
_UNTIMED = "some lines have no time that can be read, and are rows whose time is missing"


@dataclass(frozen=True)
class LogLayout:
    style: Style = Style()  # noqa: RUF009 (a named tuple)
    words: int = MOST_WORDS
    """The usual header fits in this many words."""
    expected: tuple[str, ...] = ()
    """The parts that the usual header has."""
    opener: str | None = None
    """``time``, ``level`` or ``priority``: a line without it continues the last. Otherwise only traces do."""
    wrapper: str | None = None
    calendar: Calendar = Calendar()  # noqa: RUF009
    keys: KnownKeys = KnownKeys()  # noqa: RUF009

    def lines(self, unwrapped: Unwrapped) -> Lines:
        return Lines.parse(unwrapped.text, self.style, self.words, frozenset(self.expected))

    def role(self, shape: str, header: Header) -> int:
        if not shape.strip():
            return _BLANK
        if is_indented(shape) or (self.opener is None and shape[0].isspace()):
            return _INDENTED
        is_headed = bool({self.opener, "priority"} & header.parts)
        if TRACE.match(shape) and not (is_headed and self.opener == "level"):
            return _TRACE
        opens = is_headed or self.opener is None or _JSON_RECORD.match(shape) or _EVENT.match(shape)
        return _OPENS if opens else _PLAIN


class _Records(NamedTuple):
    """In the order of their first lines."""

    firsts: Integers
    lasts: Integers
    """Both are positions among the unwrapped lines."""
    may_start: Mask
    """Reading may start at this record, as it depends on no line above."""
    is_junk: Mask


class LogParser(Parser):
    def __init__(self, layout: Layout) -> None:
        assert isinstance(layout.details, LogLayout)
        self._layout, self._log = layout, layout.details
        self._speller = Speller(self._log.keys)

    def first_record(self, window: Window) -> int:
        if not window.size:
            return 0
        unwrapped, lines, _ = self._read(window)
        headed = unwrapped.file_lines[lines.each(self._log.role) == _OPENS]
        return int(line_starts(window.data)[headed.min()]) if len(headed) else 0

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        unwrapped, lines, notes = self._read(window)
        records = self._records(unwrapped, lines)
        first_lines, last_lines = unwrapped.file_lines[records.firsts], unwrapped.last_lines[records.lasts]
        offsets = Strings.of(lines_of(window.data)).bounds
        is_later = records.may_start & (offsets[first_lines] >= window.limit)
        wanted = int(is_later.argmax()) if is_later.any() else len(first_lines)
        end = int(first_lines[wanted]) if is_later.any() else len(offsets) - 1
        # The lines beyond the window may continue its last record, or the last one of another stream.
        may_go_on = len(offsets) - end <= FURTHEST_LINE if unwrapped.is_mixed else not is_later.any()
        if may_go_on and wanted and len(offsets) - first_lines[wanted - 1] <= MOST_LINES + 1:
            window.ask_for_more(int(offsets[first_lines[wanted - 1]]))
        if not wanted:
            return [], int(offsets[end])
        firsts, lasts = records.firsts[:wanted], records.lasts[:wanted]
        table, repeats = self._table(unwrapped, lines.joined(firsts, lasts), firsts)
        texts = None if unwrapped.texts is None else unwrapped.texts.take(firsts)
        heights = (last_lines - first_lines + 1)[:wanted]
        chunk = Chunk(table, first_lines[:wanted], [], notes, heights, repeats, texts)
        self._speller.unify(chunk)
        if (is_junk := records.is_junk[:wanted]).any():
            _set_aside(chunk, is_junk, window.data, offsets)
        notes += [_JOINED] * bool((lasts > firsts).any()) + [_REPEATED] * (repeats is not None)
        notes += [_UNTIMED] * bool(chunk.table["time"].null_count and self._log.opener == "time")
        window.known_lines[int(offsets[end])] = end
        return [chunk], int(offsets[end])

    def _read(self, window: Window) -> tuple[Unwrapped, Lines, list[str]]:
        data, notes = to_utf8(window.data, self._layout)
        unwrapped = unwrap(data, self._log.wrapper)
        return unwrapped, self._log.lines(unwrapped), notes

    def _records(self, unwrapped: Unwrapped, lines: Lines) -> _Records:
        is_junk = _is_junk(lines) & ~lines.where(lambda _, header: header.parts)
        roles = np.where(is_junk | unwrapped.are_records, _OPENS, lines.each(self._log.role))
        if unwrapped.is_rest is not None:
            # A runtime may lose the rest of a long line. Then the next has its own header, and a later time.
            is_timed = lines.where(lambda _, header: header.stamp and header.stamp.found.start() <= 1)
            is_rest = unwrapped.is_rest & ~(is_timed & (unwrapped.pauses > 0))
            roles[is_rest] = _INDENTED
        firsts, lasts, may_start = _grouped(roles, unwrapped)
        if self._unfolds:
            may_start &= ~syslog.are_echoes(unwrapped.text)[firsts]
        if unwrapped.is_mixed:
            order = np.argsort(unwrapped.file_lines[firsts], kind="stable")
            firsts, lasts, may_start = firsts[order], lasts[order], may_start[order]
        may_start[1:] &= (
            unwrapped.file_lines[firsts[1:]] > np.maximum.accumulate(unwrapped.last_lines[lasts])[:-1]
        )
        return _Records(firsts, lasts, may_start, is_junk[firsts])

    @property
    def _unfolds(self) -> bool:
        return self._log.style.family == "syslog" and self._log.style.reading_version > 2

    def _table(
        self, unwrapped: Unwrapped, records: Lines, firsts: Integers
    ) -> tuple[pa.Table, Integers | None]:
        log = self._log
        columns = header_columns(records, log.calendar, log.style)
        repeats = syslog.take_repeats(columns) if self._unfolds else None
        is_each = len(firsts) == len(unwrapped.file_lines) and not unwrapped.is_mixed
        wrapped = {
            name: column if is_each else column.take(firsts) for name, column in unwrapped.columns.items()
        }
        return log_table(columns, wrapped, log.style, log.calendar), repeats


def _grouped(roles: Integers, unwrapped: Unwrapped) -> tuple[Integers, Integers, Mask]:
    """Each record's first and last line, and whether reading may start there. No line is dropped."""
    places = np.arange(len(roles))
    if (roles == _OPENS).all():
        return places, places, np.ones(len(roles), bool)

    def last(chosen: Mask) -> Integers:
        return np.maximum.accumulate(np.where(chosen, places, -MOST_LINES))

    is_loose, is_break = (roles == _PLAIN) | (roles == _TRACE), unwrapped.is_break
    is_break = is_break | (is_loose & (unwrapped.pauses > LONGEST_PAUSE))
    runs = np.cumsum(is_break | ~is_loose | ~np.roll(is_loose, 1))
    left_in_run = np.searchsorted(runs, runs, "right") - places
    is_in_long_run = is_loose & (np.bincount(runs)[runs] > LONGEST_RUN)
    is_adrift = last(roles == _OPENS) < last(is_break | is_in_long_run)
    opens = (roles == _OPENS) | is_in_long_run | (is_adrift & (roles == _PLAIN))
    earlier = np.append(-MOST_LINES, last(opens | is_loose)[:-1])
    opens |= is_loose & (earlier < last(is_break))
    is_stray = (places - last(opens) >= MOST_LINES) | (last(opens) < last(is_break))
    is_unsure = is_in_long_run | (is_loose & (runs == runs[-1]))
    firsts = np.flatnonzero(opens | (is_stray & (roles != _BLANK)))
    lasts = last(roles != _BLANK)[np.append(firsts[1:], len(roles))[: len(firsts)] - 1].clip(firsts)
    return firsts, lasts, (~is_unsure | (left_in_run > LONGEST_RUN))[firsts]


def _is_junk(lines: Lines) -> Mask:
    """Lines with as many control characters as random bytes have."""
    from dredist.kernel.lines import has_odd_bytes

    low = np.flatnonzero(lines.data < 32) if has_odd_bytes(lines.data) else np.zeros(0, int)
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
