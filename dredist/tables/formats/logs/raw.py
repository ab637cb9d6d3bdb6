"""The format of raw logs: syslog, logging libraries, ``key=value`` lines, container logs and any other lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from dredist.tables.files import File
from dredist.tables.formats.logs.calendar import in_sequence, is_open, settle_calendar, usual_stamp
from dredist.tables.formats.logs.columns import ALWAYS, OWN_COLUMNS
from dredist.tables.formats.logs.parser import LogParser
from dredist.tables.formats.logs.style import is_log, learn_layout, shapes_of
from dredist.tables.formats.logs.wrappers import Unwrapped, find_wrapper, unwrap
from dredist.tables.formats.registry import Format
from dredist.tables.formats.text.head import HEAD_BYTES, Head
from dredist.tables.formats.text.key_cases import KnownKeys
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.stream import blocks, can_split, to_utf8

_KEY = re.compile(rb"(?<![\w.-])([A-Za-z_][\w.-]{0,39})=")


class RawLog(Format):
    name = "log"
    rank = 40
    has_optional_fields = True
    flags: tuple[str, ...] = ("log", "syslog", "logfmt")

    def recognises(self, head: Head) -> bool:
        options = head.options
        if options.format:
            return True
        if options.reading_version == 1 or options.separator or options.header is not None:
            return False
        return is_log(head.name, head.lines)

    def layout(self, head: Head) -> Layout:
        wrapper, first = find_wrapper(head.lines), b"".join(head.lines)
        unwrapped = _unwrapped(first, head, wrapper)
        data, bounds = unwrapped.text
        log = learn_layout(shapes_of([line.tobytes() for line in np.split(data, bounds[1:-1])]), wrapper)
        lines = log.lines(unwrapped)
        if is_open(usual_stamp(lines)):
            lines = log.lines(_unwrapped(first + _last_lines(head, len(first)), head, wrapper))
        calendar, notes = settle_calendar(lines, head.file, head.options.date_order)
        details = replace(log, calendar=calendar, keys=_known_keys(head))
        return replace(head.layout, names=ALWAYS, details=details, notes=() if wrapper else tuple(notes))

    def reconcile(self, files: Sequence[File], layouts: Sequence[Layout]) -> Sequence[Layout]:
        return in_sequence(files, layouts)

    def parser(self, layout: Layout) -> LogParser:
        return LogParser(layout)


class ContainerLog(RawLog):
    """Docker's files are JSON Lines as well, so this is asked before that format."""

    name = "container"
    rank = 15
    flags = ()

    def recognises(self, head: Head) -> bool:
        return head.options.reading_version > 1 and find_wrapper(head.lines) is not None


def _known_keys(head: Head) -> KnownKeys:
    """The reader's own columns come first, so that a key never renames one."""
    keys = KnownKeys.of(head.lines, _KEY)
    return KnownKeys(
        (*OWN_COLUMNS, *keys.spellings), tuple(key for key in keys.distinct if key not in OWN_COLUMNS)
    )


def _unwrapped(data: bytes, head: Head, wrapper: str | None) -> Unwrapped:
    return unwrap(to_utf8(data, head.layout)[0], wrapper)


def _last_lines(head: Head, skipped: int) -> bytes:
    """Whole lines from the file's end, after its first bytes. A compressed file is read through for them."""
    start = head.layout.offset + skipped
    jump = max(start, head.file.size - HEAD_BYTES) if can_split(head.layout) else start
    held, is_cut = b"", jump > start
    with closing(blocks(head.file, head.layout, jump)) as source:
        for block in source:
            is_cut |= len(held) + len(block) > HEAD_BYTES
            held = (held + block)[-HEAD_BYTES:]
    return held.partition(b"\n")[2] if is_cut else held


FORMATS = (RawLog(), ContainerLog())
