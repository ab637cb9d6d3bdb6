"""Bytes as a program's own lines, without what Docker or Kubernetes wrapped around each."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.text.jsonl import object_columns
from dredist.tables.strings import Strings, as_mask, lines_of
from dredist.types import Mask

_CRI = r"^(?P<time>\d{4}-\d\d-\d\dT\S+) (?P<stream>stdout|stderr) (?P<tag>[FP]) ?"
COLOUR = r"\x1b\[[0-9;]*[mK]"
_DOCKER_PIECE = 2**12
"""Docker splits a line at 16 KiB of bytes. A shorter one that lacks its line end is whole."""


@dataclass(frozen=True)
class Unwrapped:
    text: Strings
    """One string for each line of the file, with its line end unless it goes on in the next."""
    columns: dict[str, pa.Array] = field(default_factory=dict)
    """What the wrapper says of each line."""
    goes_on: Mask | None = None


def find_wrapper(lines: list[bytes]) -> str | None:
    """``docker``, ``cri`` or nothing."""
    sample = [line for line in lines[:50] if line.strip()]
    if 2 * sum(bool(re.match(_CRI.encode(), line)) for line in sample) > len(sample):
        return "cri"
    marks = (rb'"log": ?"', rb'"stream": ?"std(?:out|err)"', rb'"time": ?"')
    is_docker = [line.startswith(b"{") and all(re.search(mark, line) for mark in marks) for line in sample]
    return "docker" if 2 * sum(is_docker) > len(sample) else None


def unwrap(data: bytes, wrapper: str | None) -> Unwrapped:
    """``data`` is whole lines of UTF-8."""
    lines = lines_of(data)
    if wrapper is None:
        return Unwrapped(_plain(lines))
    if wrapper == "docker":
        columns = object_columns(lines)
        text = pc.coalesce(columns.get("log", lines).cast(pa.string()), lines)
        is_open = pc.invert(pc.ends_with(text, "\n"))
        goes_on = as_mask(is_open) & (pc.binary_length(text).to_numpy() >= _DOCKER_PIECE)
    else:
        time, stream, tag = pc.extract_regex(lines, _CRI).flatten()
        columns, goes_on = {"time": time, "stream": stream}, as_mask(pc.equal(tag, "P"))
        text = pc.replace_substring_regex(lines, _CRI, "")
    line_ends = pa.array(["\n", ""]).take(goes_on.astype(np.int8))
    text = pc.binary_join_element_wise(pc.utf8_rtrim(text, "\r\n"), line_ends, "")
    return Unwrapped(_plain(text), columns, goes_on)


def _plain(lines: pa.StringArray) -> Strings:
    """Without colour codes, carriage returns, no-break spaces, and the zeros that a crash leaves in a file."""
    text = Strings.of(lines)
    controls = text.data[text.data < 28]
    if 27 in controls:
        lines = pc.replace_substring_regex(lines, COLOUR, "")
    if 13 in controls:
        lines = pc.replace_substring(lines, "\r\n", "\n")
    if 0xC2 in text.data:
        lines = pc.replace_substring(lines, "\N{NO-BREAK SPACE}", " ")
    if 0 in controls:
        lines = pc.utf8_ltrim(lines, "\0")
    return Strings.of(lines)
