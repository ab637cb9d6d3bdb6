"""Where rows of a text file came from: their line numbers and their text as written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dredist.tables.formats.registry import format_named
from dredist.tables.formats.text.layout import Chunk, Layout, line_starts
from dredist.tables.formats.text.span import Span, Walk
from dredist.tables.formats.text.stream import blocks, to_utf8
from dredist.types import Integers


def find_rows(span: Span, first_line: int, rows: Integers) -> tuple[list[int], list[str]]:
    """The first line and the text of these rows of a span. ``rows`` ascend, and count from 0."""
    found: list[tuple[int, str]] = []
    walk, passed = Walk(span, needs_columns=False), 0
    for chunk in walk:
        here = rows[len(found) : np.searchsorted(rows, passed + len(chunk.lines))] - passed
        if len(here):
            lines = (first_line + chunk.lines[here]).tolist()
            found += zip(lines, _texts(span, walk, chunk, here), strict=True)
        passed += len(chunk.lines)
        if len(found) == len(rows):
            break
    if format_named(span.layout.format).rewrites:
        found = _before_rewriting(span, [line for line, _ in found])
    return [line for line, _ in found], [text for _, text in found]


def _before_rewriting(span: Span, lines: list[int]) -> list[tuple[int, str]]:
    content, wanted = blocks(span.file, replace(span.layout, format=Layout.format)), set(lines)
    originals = enumerate(format_named(span.layout.format).originals(span.file.name, content), 1)
    return [
        (line, to_utf8(text, span.layout)[0].decode())
        for number, (line, text) in originals
        if number in wanted
    ]


def _texts(span: Span, walk: Walk, chunk: Chunk, rows: Integers) -> Iterator[str]:
    bounds = np.append(line_starts(walk.held), len(walk.held))
    first = chunk.lines[rows] - walk.lines
    after = first + (1 if chunk.heights is None else chunk.heights[rows])
    for start, end in zip(bounds[first], bounds[np.minimum(after, len(bounds) - 1)], strict=True):
        yield to_utf8(walk.held[start:end].rstrip(b"\r\n"), span.layout)[0].decode()
