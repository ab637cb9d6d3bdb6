"""Where rows of a text file came from: their line numbers and their text as written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dredist.tables.formats.registry import format_named
from dredist.tables.formats.text.layout import Chunk, line_starts
from dredist.tables.formats.text.span import Span, Walk
from dredist.tables.formats.text.stream import blocks, to_utf8
from dredist.types import Integers


def find_rows(span: Span, first_line: int, rows: Integers) -> tuple[list[int], list[str]]:
    """The first line and the text of these rows of a span. ``rows`` ascend, and count from 0."""
    found: list[tuple[int, str]] = []
    walk, passed, has_texts = Walk(span, needs_columns=False), 0, False
    for chunk in walk:
        here = rows[len(found) : np.searchsorted(rows, passed + len(chunk.lines))] - passed
        if len(here):
            lines = (first_line + chunk.lines[here]).tolist()
            has_texts = chunk.texts is not None
            texts = (
                _texts(span, walk, chunk, here) if chunk.texts is None else chunk.texts.take(here).to_pylist()
            )
            found += zip(lines, texts, strict=True)
        passed += len(chunk.lines)
        if len(found) == len(rows):
            break
    if span.layout.as_lines:
        originals = _before_rewriting(span, {line for line, _ in found})
        found = [(originals[line][0], text if has_texts else originals[line][1]) for line, text in found]
    return [line for line, _ in found], [text for _, text in found]


def _before_rewriting(span: Span, wanted: set[int]) -> dict[int, tuple[int, str]]:
    content = blocks(span.file, replace(span.layout, as_lines=None))
    originals = enumerate(format_named(span.layout.format).originals(span.file.name, content), 1)
    return {n: (line, to_utf8(text, span.layout)[0].decode()) for n, (line, text) in originals if n in wanted}


def _texts(span: Span, walk: Walk, chunk: Chunk, rows: Integers) -> Iterator[str]:
    bounds = np.append(line_starts(walk.held), len(walk.held))
    first = chunk.lines[rows] - walk.lines
    after = first + (1 if chunk.heights is None else chunk.heights[rows])
    for start, end in zip(bounds[first], bounds[np.minimum(after, len(bounds) - 1)], strict=True):
        yield to_utf8(walk.held[start:end].rstrip(b"\r\n"), span.layout)[0].decode()
