"""What the text formats share: how a file is laid out, and what parsing a stretch of it gives."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dredist.tables.reading_version import READING_VERSION

MAX_LINE_BYTES = 2**24
LINE_TOO_LONG = f"it is over {MAX_LINE_BYTES >> 20} MiB long, which is the limit for a line"
_CACHE_BYTES = 2**18
_REPEATED_ROWS = 2**13


@dataclass(frozen=True)
class Layout:
    """All that is needed to parse any stretch of one file."""

    format: str = "csv"
    """The name of its ``Format``."""
    reading_version: int = READING_VERSION
    is_compressed: bool = False
    encoding: str | None = None
    """``None`` is UTF-8, with Windows-1252 for the bytes that are not."""
    ends_in_cr: bool = False
    """Lines end as on old Macs."""
    offset: int = 0
    """Bytes before the first row."""
    lines_above: int = 0
    names: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    """The header's cells as written."""
    types: tuple[str, ...] = ()
    separator: str = ","
    marks: tuple[str, ...] = ()
    """Zeek's separator within sets, its mark for empty and its mark for unset."""
    optional: frozenset[str] = frozenset()
    """Columns that exist only if they hold a value."""
    addresses: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    fields: tuple[tuple[str, str], ...] = ()
    """The user's own columns, each with the pattern that cuts it out."""
    as_lines: Callable[[str, Iterator[bytes]], Iterator[bytes]] | None = field(
        default=None, repr=False, compare=False
    )
    """From a file's name and content to one record a line, if the parser cannot read the file's own lines."""
    details: Hashable = None
    """Whatever else the format's parser needs. Its ``repr`` must be the same in every process."""


class BadLine(NamedTuple):
    line: int
    text: str
    reason: str

    @classmethod
    def of(cls, line: int, raw: bytes, reason: str) -> BadLine:
        return cls(line, raw.rstrip(b"\r\n").decode(errors="replace"), reason)


@dataclass
class Chunk:
    """Some parsed rows. Lines count from 0 at the start of the window that they came from."""

    table: pa.Table
    """Columns of strings are still to be typed, unless they are marked ``VERBATIM``."""
    lines: np.ndarray
    """The line on which each row starts."""
    bad: list[BadLine] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    heights: np.ndarray | None = None
    """How many lines each row takes, if any takes more than one."""
    repeats: np.ndarray | None = None
    """How many times each row counts, if any stands for several."""
    texts: pa.StringArray | None = None
    """Each row's own text, where many rows share a line."""

    def keep(self, rows: np.ndarray) -> None:
        """Keep the rows of this mask, or those at these positions."""
        places = np.flatnonzero(rows) if rows.dtype == bool else rows
        self.table, self.lines = self.table.take(places), self.lines[places]
        self.heights, self.repeats, self.texts = (
            None if each is None else each.take(places) for each in (self.heights, self.repeats, self.texts)
        )

    def repeated(self) -> Iterator[Chunk]:
        """With each row as often as it counts, in chunks of bounded size."""
        if self.repeats is None or not len(self.repeats):
            yield self
            return
        ends = self.repeats.cumsum()
        for start in range(0, ends[-1], step := max(len(ends), _REPEATED_ROWS)):
            part = replace(self, repeats=None, bad=[] if start else self.bad)
            part.keep(np.searchsorted(ends, np.arange(start, min(start + step, ends[-1])), "right"))
            yield part


class NeedMore(Exception):
    """A record runs past the end of the window."""


class Unreadable(Exception):
    """A line that no option lets a job pass, such as one beyond a limit."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(line, reason)
        self.line, self.reason = line, reason


class Window:
    """Bytes that start at a record. The records that start before ``limit`` are wanted."""

    def __init__(self, held: bytes, limit: int, *, at_end: bool) -> None:
        self.held = held
        """Its last line may be cut short, but not one that starts before ``limit``."""
        self.limit = limit
        self.at_end = at_end
        """The file ends where these bytes end."""
        self.size = len(held) if at_end else held.rfind(b"\n") + 1
        self.known_lines: dict[int, int] = {}
        """How many lines end by each of some positions."""

    @cached_property
    def data(self) -> bytes:
        """The whole lines. It is a copy, which clean files do without."""
        return self.held[: self.size]

    def line_end(self, position: int) -> int:
        """Just past the line that holds this position."""
        return self.held.find(b"\n", position) + 1 or self.size

    def wanted_lines(self) -> bytes:
        return self.held[: self.line_end(self.limit - 1)]

    def lines_before(self, end: int) -> int:
        if end not in self.known_lines:
            self.known_lines[end] = count_lines(self.held, end)
        return self.known_lines[end]

    def ask_for_more(self, start: int) -> None:
        """Widen the window for the record that starts here, unless that cannot help."""
        if not self.at_end and len(self.held) - start <= MAX_LINE_BYTES:
            raise NeedMore


class Parser:
    """Reads one span of one file, a window at a time."""

    def layout_now(self) -> Layout | None:
        """The layout for the rest of the file, where the lines that were taken can change it."""
        return None

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        """The wanted rows, and how many bytes they took."""
        raise NotImplementedError

    def first_record(self, window: Window) -> int:
        """A guess at where a record starts, in a window that starts at some line in mid-file.

        A wrong guess costs only time: the survey reads the span again from where the one before it ended.
        """
        return 0


def as_bytes(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)


def count_lines(data: bytes, end: int | None = None) -> int:
    """Lines in ``data[:end]``, with a last one that has no line end."""
    codes = as_bytes(data)[:end]
    return count_byte(codes, 10) + int(codes[-1] != 10) if len(codes) else 0


def line_starts(data: bytes) -> np.ndarray:
    return np.concatenate([[0], find_byte(as_bytes(data)[:-1], 10) + 1])


def find_byte(codes: np.ndarray, byte: int) -> np.ndarray:
    steps = range(0, max(len(codes), 1), _CACHE_BYTES)
    return np.concatenate([np.flatnonzero(codes[at : at + _CACHE_BYTES] == byte) + at for at in steps])


def count_byte(codes: np.ndarray, byte: int) -> int:
    """Several times faster than ``bytes.count``, in steps that stay in the processor's cache."""
    steps = range(0, len(codes), _CACHE_BYTES)
    return sum(int(np.count_nonzero(codes[at : at + _CACHE_BYTES] == byte)) for at in steps)
