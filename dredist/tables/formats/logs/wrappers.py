"""Bytes as a program's own lines, without what a container's runtime or an exporter wrapped around each."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs import exports
from dredist.tables.formats.logs.cutting import times_in
from dredist.tables.formats.logs.headers import LEVELS
from dredist.tables.formats.logs.values import Columns
from dredist.tables.formats.text.jsonl import object_columns
from dredist.tables.strings import COLOUR, Strings, as_mask, lines_of, rewritten
from dredist.tables.values import as_text
from dredist.types import Integers, Mask

FURTHEST_LINE = 100
"""A record goes on in the next line of its own stream, if that is at most this many lines further."""
LONGEST_PAUSE = 1_000_000
"""An unindented line that comes this many microseconds after the one before does not continue it."""
_DOCKER_PIECE = 2**12
"""Docker splits a line at 16 KiB of bytes. A shorter one that lacks its line end is whole."""

_CRI = r"^(?P<time>\d{4}-\d\d-\d\dT\S+) (?P<stream>stdout|stderr) (?P<tag>[FP])(?::\S*)? ?"
_COMPOSE = r"^(?P<stream>(?P<service>[a-z][\w.-]*?)(?:[-_]\d{1,3})?) +\|(?: |$)"
_KUBECTL = r"^\[pod/(?P<stream>[^/ ]+/(?P<service>[^\] ]+))\] "


@dataclass(frozen=True)
class Unwrapped:
    text: Strings
    """Lines, each with its line end unless it goes on in the next. Those of one stream stand together."""
    file_lines: Integers
    last_lines: Integers
    """The first and the last line of the file that each was cut from."""
    is_break: Mask
    """No line of its stream comes shortly before it."""
    columns: Columns = field(default_factory=dict)
    """What the wrapper says of each line."""
    is_rest: Mask | None = None
    """It is the rest of a line that the runtime split."""
    pauses: Integers = field(default_factory=lambda: np.zeros(1, np.int64))
    """Microseconds since the line before."""
    is_mixed: bool = False
    """There are several streams."""
    are_records: bool = False
    """No line continues another."""
    texts: pa.StringArray | None = None
    """As in ``Chunk``."""

    @classmethod
    def of(cls, text: pa.StringArray, columns: Columns, lines: Integers | None = None) -> Unwrapped:
        lines = np.arange(len(text)) if lines is None else lines
        return cls(_plain(text), lines, lines, np.arange(len(text)) == 0, columns)


def _docker(lines: pa.StringArray) -> Unwrapped:
    columns = object_columns(lines)
    text = pc.coalesce(as_text(columns.get("log", lines)), lines)
    goes_on = ~as_mask(pc.ends_with(text, "\n")) & (pc.binary_length(text).to_numpy() >= _DOCKER_PIECE)
    return _by_stream(text, columns, columns.get("stream"), goes_on)


def _cri(lines: pa.StringArray) -> Unwrapped:
    time, stream, tag = pc.extract_regex(lines, _CRI).flatten()
    text = pc.replace_substring_regex(lines, _CRI, "")
    return _by_stream(text, {"time": time, "stream": stream}, stream, as_mask(pc.equal(tag, "P")))


def _prefixed(pattern: str, lines: pa.StringArray) -> Unwrapped:
    lines = _plain(lines).to_arrow()
    stream, service = pc.extract_regex(lines, pattern).flatten()
    text = pc.replace_substring_regex(lines, pattern, "")
    return _by_stream(text, {"service": service}, stream, np.zeros(len(lines), bool))


def _by_stream(text: pa.StringArray, columns: Columns, streams: pa.Array | None, goes_on: Mask) -> Unwrapped:
    codes = np.zeros(len(text), np.int32)
    if streams is not None:
        codes = as_text(streams).fill_null("").dictionary_encode().indices.to_numpy()
    lines = np.argsort(codes, kind="stable")
    if "time" in columns:
        columns["time"] = times_in(columns["time"])
    if is_mixed := bool(codes.any()):
        text, goes_on = text.take(lines), goes_on[lines]
        columns = {name: column.take(lines) for name, column in columns.items()}
    if goes_on.any() or not as_mask(pc.ends_with(text, "\n")).all():
        line_ends = pa.array(["\n", ""]).take(goes_on.astype(np.int8))
        text = pc.binary_join_element_wise(pc.utf8_rtrim(text, "\r\n"), line_ends, "")
    is_break = (np.diff(codes[lines], prepend=-1) != 0) | (np.diff(lines, prepend=0) > FURTHEST_LINE)
    is_rest = np.roll(goes_on, 1) & ~is_break if goes_on.any() else None
    found = replace(Unwrapped.of(text, columns, lines), is_break=is_break, is_rest=is_rest, is_mixed=is_mixed)
    if "time" not in columns:
        return found
    return replace(found, pauses=np.diff(columns["time"].cast(pa.int64()).fill_null(0).to_numpy(), prepend=0))


def _journal(lines: pa.StringArray) -> Unwrapped:
    filled = np.flatnonzero(~as_mask(pc.ascii_is_space(lines)))
    return replace(Unwrapped.of(*exports.journal_entries(lines.take(filled)), filled), are_records=True)


def _otlp(lines: pa.StringArray) -> Unwrapped:
    records, places = exports.otlp_records(lines)
    columns, nothing = object_columns(records), pa.nulls(len(records), pa.string())
    text = as_text(columns.pop("message", nothing)).fill_null("")
    columns["time"] = times_in(columns.get("time", nothing))
    return replace(Unwrapped.of(text, columns, places), are_records=True, texts=records)


def _mysql(lines: pa.StringArray) -> Unwrapped:
    text, columns, firsts, lasts = exports.mysql_entries(lines)
    return replace(Unwrapped.of(text, columns, firsts), last_lines=lasts, are_records=True)


class Wrapper(NamedTuple):
    pattern: str
    """What its lines start with."""
    unwrap: Callable[[pa.StringArray], Unwrapped]
    least_share: float = 0.5
    """More of a file's first lines than this have the pattern."""
    since: int = 3
    """The first version of the reading rules that knows it."""


WRAPPERS = {
    "cri": Wrapper(_CRI, _cri, since=2),
    "docker": Wrapper(r'\{(?=.*"log": ?")(?=.*"stream": ?"std(?:out|err)").*"time": ?"', _docker, since=2),
    "journal": Wrapper(r'\{.*"__REALTIME_TIMESTAMP" ?:', _journal),
    "otlp": Wrapper(r'\{ ?"resourceLogs" ?:', _otlp),
    "mysql": Wrapper(r"# Query_time: [\d.]+ +Lock_time: ", _mysql, least_share=0),
    "compose": Wrapper(
        rf"(?!(?i:{LEVELS}) )(?=\S+[-_]\d+ +\||[^|]+\| [^|]*$){_COMPOSE}", partial(_prefixed, _COMPOSE)
    ),
    "kubectl": Wrapper(_KUBECTL, partial(_prefixed, _KUBECTL)),
}
PREFIXES = ("compose", "kubectl")
"""These may stand before an access log, or a table's cells, so they alone do not make a file a raw log."""


def find_wrapper(lines: Sequence[bytes], version: int) -> str | None:
    sample = [re.sub(COLOUR, "", line.decode("latin-1")) for line in lines[:50] if line.strip()]
    for name, wrapper in WRAPPERS.items():
        found = filter(re.compile(wrapper.pattern).match, sample if version >= wrapper.since else ())
        if len(list(found)) > wrapper.least_share * len(sample):
            return name
    return None


def unwrap(data: bytes, wrapper: str | None) -> Unwrapped:
    """``data`` is whole lines of UTF-8."""
    lines = lines_of(data)
    if wrapper and b"\0" in data:
        lines = pc.utf8_ltrim(lines, "\0")
    return WRAPPERS[wrapper].unwrap(lines) if wrapper else Unwrapped.of(lines, {})


def _plain(lines: pa.StringArray) -> Strings:
    """Without colour codes, carriage returns, no-break spaces, and the zeros that a crash leaves in a file."""
    from dredist.kernel.lines import has_odd_bytes

    text = Strings.of(lines)
    if not has_odd_bytes(text.data):
        return text
    odd = text.data[text.data.view(np.int8) < 28]  # Bytes beyond ASCII count as negative.
    if 27 in odd:
        lines = pc.replace_substring_regex(lines, COLOUR, "")
    if 13 in odd:
        lines = pc.replace_substring(lines, "\r\n", "\n")
    if 0xC2 in odd:
        lines = pc.replace_substring(lines, "\N{NO-BREAK SPACE}", " ")
    if 0 in odd:
        lines = pc.utf8_ltrim(lines, "\0")
    if odd.max(initial=0) >= 0xCC and not unicodedata.is_normalized("NFC", text.to_bytes().decode()):
        lines = rewritten(lines, ~as_mask(pc.string_is_ascii(lines)), partial(unicodedata.normalize, "NFC"))
    return Strings.of(lines)
