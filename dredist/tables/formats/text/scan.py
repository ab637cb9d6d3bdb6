"""The survey's work on a worker: count one span's rows and tally its columns."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from dredist.tables.formats.text.batches import ABOUT, as_batches
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Unreadable
from dredist.tables.formats.text.span import Span, Walk
from dredist.tables.spill import Receipt, Spill
from dredist.tables.values.evidence import Evidence, examine


@dataclass
class Scan:
    span: Span
    end: int = 0
    """Where the record after this span's last one starts."""
    layout: Layout | None = None
    """The layout from there on."""
    rows: int = 0
    lines: int = 0
    columns: dict[str, Evidence] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    bad_rows: int = 0
    first_bad: BadLine | None = None
    is_cut_short: bool = False
    """That line is the file's last, and has no end."""
    receipt: Receipt | None = None
    failure: Unreadable | None = None
    """Reported, not raised: it counts only once the span is known to start at a record."""


def scan(span: Span, *, skip: bool, spill: Spill) -> Scan:
    result = Scan(span)
    try:
        result.span = span.aligned()
        writer, chunks = spill.writer(result.span.token), _tallied(result, skip)
        for batch in as_batches(chunks):
            writer.add(batch, batch[ABOUT].messages)
            if not writer.is_open:
                deque(chunks, 0)
        result.receipt = writer.close()
    except Unreadable as failure:
        result.failure = failure.with_traceback(None)
    return result


def _tallied(result: Scan, skip: bool) -> Iterator[tuple[Chunk, set[str]]]:
    """Each chunk, with typed values in the named columns, where the tally gave them."""
    walk = Walk(result.span)
    for chunk in walk:
        result.bad_rows += len(chunk.bad)
        result.first_bad = result.first_bad or next(iter(chunk.bad), None)
        if chunk.bad and not skip:
            is_last = walk.held.count(b"\n") == chunk.bad[0].line - walk.lines
            result.is_cut_short = is_last and not walk.held.endswith(b"\n")
            return
        result.notes.update(dict.fromkeys(chunk.notes))
        if len(chunk.lines):
            yield chunk, _tally(result, chunk)
    result.end, result.lines, result.layout = walk.position, walk.lines, walk.layout


def _tally(result: Scan, chunk: Chunk) -> set[str]:
    result.rows += len(chunk.lines)
    fields, columns, cast = [], [], set()
    for about, parts in zip(chunk.table.schema, chunk.table.columns, strict=True):
        column = parts.chunk(0) if parts.num_chunks == 1 else parts.combine_chunks()
        evidence, typed = examine(about, column, chunk.lines)
        result.columns.setdefault(about.name, Evidence()).absorb(evidence)
        if typed is not None:
            cast.add(about.name)
            about, column = about.with_type(typed.type), typed
        fields.append(about)
        columns.append(column)
    chunk.table = pa.table(columns, schema=pa.schema(fields))
    return cast
