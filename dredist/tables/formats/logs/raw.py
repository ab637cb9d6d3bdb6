"""The format of raw logs: syslog, logging libraries, ``key=value`` lines, container logs and any other lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.logs.calendar import in_sequence, is_open, settle_calendar, usual_stamp
from dredist.tables.formats.logs.columns import ALWAYS, OWN_COLUMNS
from dredist.tables.formats.logs.parser import LogLayout, LogParser
from dredist.tables.formats.logs.style import (
    FEW_LINES,
    fits,
    has_unknown_months,
    is_log,
    learn_layout,
    shapes_of,
)
from dredist.tables.formats.logs.wrappers import PREFIXES, Unwrapped, find_wrapper, unwrap
from dredist.tables.formats.text.format import TextFormat
from dredist.tables.formats.text.head import HEAD_BYTES, Head
from dredist.tables.formats.text.json_document import JsonDocument
from dredist.tables.formats.text.key_cases import KnownKeys
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.stream import blocks, can_split, to_utf8
from dredist.tables.values.spelling import shorten

_KEY = re.compile(rb"(?<![\w.-])([A-Za-z_][\w.-]{0,39})=")


class RawLog(TextFormat):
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
        if is_log(head.name, head.lines, options.reading_version, _siblings(head)):
            return True
        is_prefixed = find_wrapper(head.lines, options.reading_version) in PREFIXES
        return is_prefixed and is_log(head.name, _own_lines(head), options.reading_version)

    def layout(self, head: Head) -> Layout:
        version, first = head.options.reading_version, b"".join(head.lines)
        wrapper = find_wrapper(head.lines, version)
        if wrapper in ("docker", "cri") and (adopted := _adopted(head, wrapper)):
            return replace(head.layout, names=ALWAYS, details=replace(adopted, keys=_known_keys(head)))
        unwrapped = _unwrapped(first, head, wrapper)
        shapes = shapes_of(_split(unwrapped))
        log = replace(learn_layout(shapes, version, _siblings(head)), wrapper=wrapper)
        if "time" in unwrapped.columns:  # Then the program's own times are not used, so none is left open.
            return replace(head.layout, names=ALWAYS, details=replace(log, keys=_known_keys(head)))
        if log.opener != "time" and not head.options.format and has_unknown_months(shapes):
            raise InputError(
                f"{head.name} names its months in a language that dredist does not know, as in "
                f"{shorten(first[:30].decode(errors='ignore'))}. Write the log with LC_ALL=C or with ISO dates, "
                "or give --format log to read it without times."
            )
        lines = log.lines(unwrapped)
        if is_open(usual_stamp(lines)):
            lines = log.lines(_unwrapped(first + _last_lines(head, len(first)), head, wrapper))
        calendar, notes = settle_calendar(lines, head.file, head.options.date_order)
        details = replace(log, calendar=calendar, keys=_known_keys(head))
        return replace(head.layout, names=ALWAYS, details=details, notes=tuple(notes))

    def reconcile(self, files: Sequence[File], layouts: Sequence[Layout]) -> Sequence[Layout]:
        return in_sequence(files, layouts)

    def parser(self, layout: Layout) -> LogParser:
        return LogParser(layout)


class WrappedLog(RawLog):
    """Docker's and journald's files are JSON Lines as well, so this is asked before the formats of JSON."""

    name = "container"
    rank = 3
    flags = ()

    def recognises(self, head: Head) -> bool:
        return find_wrapper(head.start.splitlines()[:50], head.options.reading_version) not in (
            None,
            *PREFIXES,
        )


class WrappedDocument(JsonDocument):
    """The same records, indented or in an array."""

    name = "wrapped-document"
    rank = 2
    flags = ()
    nests = False

    def recognises(self, head: Head) -> bool:
        start, version = re.sub(rb"^\s*\[|\s", b"", head.start[:4096]), head.options.reading_version
        return super().recognises(head) and find_wrapper([start], version) in ("otlp", "journal")

    def layout(self, head: Head) -> Layout:
        return RawLog().layout(head.with_layout(offset=0, as_lines=self.as_lines))

    def parser(self, layout: Layout) -> LogParser:
        return LogParser(layout)


def _adopted(head: Head, wrapper: str) -> LogLayout | None:
    """A node has many containers, whose times are the runtime's. A few lines tell whether one has a known header."""
    if not (siblings := _siblings(head)):
        return None
    few = b"".join(head.lines[:: len(head.lines) // FEW_LINES + 1])
    shapes = shapes_of(_split(_unwrapped(few, head, wrapper)))
    if not any(fits(shapes, each) for each in siblings):
        return None
    return replace(learn_layout(shapes, head.options.reading_version, siblings), wrapper=wrapper)


def _siblings(head: Head) -> list[LogLayout]:
    logs = (layout.details for layout in head.siblings if isinstance(layout.details, LogLayout))
    return list({log.style: log for log in logs}.values()) if head.options.reading_version > 2 else []


def _split(unwrapped: Unwrapped) -> list[bytes]:
    return unwrapped.text.to_arrow().cast(pa.binary()).to_pylist()


def _own_lines(head: Head) -> list[bytes]:
    return _split(
        _unwrapped(b"".join(head.lines), head, find_wrapper(head.lines, head.options.reading_version))
    )


def _known_keys(head: Head) -> KnownKeys:
    """The reader's own columns come first, so that a key never renames one."""
    keys = KnownKeys.of((line[:2000] for line in head.lines if b"=" in line), _KEY)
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


FORMATS = (RawLog(), WrappedLog(), WrappedDocument())
