"""Where rows of a text file came from: their line numbers and their text as written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dredist.tables.formats.text.batches import Places
from dredist.tables.formats.text.format import format_named
from dredist.tables.formats.text.layout import Window, as_bytes, count_byte, find_byte
from dredist.tables.formats.text.span import Span
from dredist.tables.formats.text.stream import Buffer, blocks, to_utf8
from dredist.types import Integers

_MOST_PARSED_AGAIN = 50_000


def find_rows(
    span: Span, first_line: int, batches: Iterable[Places], rows: Integers
) -> tuple[list[int], list[str]]:
    """The first line and the text of these rows of a span. ``rows`` ascend, and count from 0."""
    lines, heights, texts = _places_at(batches, rows)
    numbers = (first_line + lines).tolist()
    if span.layout.as_lines:
        originals = _before_rewriting(span, set(numbers))
        return [originals[n][0] for n in numbers], texts or [originals[n][1] for n in numbers]
    written = (raw.rstrip(b"\r\n") for raw in _records(span, lines, heights))
    return numbers, texts or [to_utf8(raw, span.layout)[0].decode() for raw in written]


def parse_again(span: Span, batches: Iterable[Places], rows: Integers) -> pa.Table | None:
    """These rows alone. None unless each is a record by itself, as a line that stands for several is not."""
    lines, heights, texts = _places_at(batches, rows)
    if texts or len(rows) > _MOST_PARSED_AGAIN:
        return None
    data = b"".join(raw if raw.endswith(b"\n") else raw + b"\n" for raw in _records(span, lines, heights))
    chunks = span.parser().take(Window(data, len(data), at_end=True))[0]
    if len(chunks) != 1 or (chunk := chunks[0]).repeats is not None or chunk.heights is None:
        return None
    is_same = np.array_equal(chunk.heights, heights) and np.array_equal(
        chunk.lines, heights.cumsum() - heights
    )
    return chunk.table if is_same else None


def _places_at(batches: Iterable[Places], rows: Integers) -> tuple[Integers, Integers, list[str]]:
    lines, heights, texts, passed = list[int](), list[int](), list[str](), 0
    for places in batches:
        here = rows[len(lines) : np.searchsorted(rows, passed + len(places.steps))] - passed
        lines += places.steps.cumsum()[here].tolist()
        heights += places.heights[here].tolist()
        texts += [] if places.texts is None else places.texts.take(here).to_pylist()
        passed += len(places.steps)
        if len(lines) == len(rows):
            break
    return np.array(lines, np.int64), np.array(heights, np.int64), texts


def _before_rewriting(span: Span, wanted: set[int]) -> dict[int, tuple[int, str]]:
    content = blocks(span.file, replace(span.layout, as_lines=None))
    originals = enumerate(format_named(span.layout.format).originals(span.file.name, content), 1)
    return {n: (line, to_utf8(text, span.layout)[0].decode()) for n, (line, text) in originals if n in wanted}


def _records(span: Span, lines: Integers, heights: Integers) -> Iterator[bytes]:
    """Found by counting line ends, which is far quicker than parsing."""
    with closing(blocks(span.file, span.layout, span.start)) as source:
        buffer, first = Buffer(source), 0
        while len(lines) and not buffer.at_end:
            buffer.fill(2 * len(buffer.data))
            data = buffer.data
            if first + (count := count_byte(as_bytes(data), 10)) < lines[0]:
                buffer.data, first = b"", first + count
                continue
            bounds = np.concatenate([[0], find_byte(as_bytes(data), 10) + 1, [len(data)]])
            stops = np.maximum.accumulate(lines + heights) - first
            held = int(np.searchsorted(stops, count + buffer.at_end, "right"))
            for line, height in zip(lines[:held] - first, heights[:held], strict=True):
                yield data[bounds[line] : bounds[line + height]].lstrip(b"\0")
            lines, heights = lines[held:], heights[held:]
            passed = min(count, lines[0] - first) if len(lines) else 0
            buffer.data, first = data[bounds[passed] :].lstrip(b"\0"), first + passed
