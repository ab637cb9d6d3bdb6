"""The survey's work on a worker: count one span's rows and tally its columns."""

from __future__ import annotations

from dataclasses import dataclass, field

import pyarrow as pa

from dredist.tables.formats.text import spool
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Unreadable
from dredist.tables.formats.text.span import Span, Walk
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
    receipt: spool.Receipt | None = None
    failure: Unreadable | None = None
    """Reported, not raised: it counts only once the span is known to start at a record."""


def scan(span: Span, *, skip: bool) -> Scan:
    result = Scan(span)
    kept = spool.start(span.nbytes)
    try:
        result.span = span.aligned()
        walk = Walk(result.span)
        for chunk in walk:
            result.bad_rows += len(chunk.bad)
            result.first_bad = result.first_bad or next(iter(chunk.bad), None)
            if chunk.bad and not skip:
                is_last = walk.held.count(b"\n") == chunk.bad[0].line - walk.lines
                result.is_cut_short = is_last and not walk.held.endswith(b"\n")
                return result
            result.notes.update(dict.fromkeys(chunk.notes))
            if len(chunk.lines):
                _tally(result, chunk, kept)
    except Unreadable as failure:
        result.failure = failure.with_traceback(None)
        return result
    result.end, result.lines, result.layout = walk.position, walk.lines, walk.layout
    if kept:
        result.receipt = kept.keep(result.span.token)
    return result


def _tally(result: Scan, chunk: Chunk, kept: spool.Spool | None) -> None:
    result.rows += len(chunk.lines)
    batch = as_batch(chunk)
    fields, columns = [], []
    for about, column in zip(batch.schema, batch.columns, strict=True):
        evidence, typed = examine(about, column, chunk.lines)
        result.columns.setdefault(about.name, Evidence()).absorb(evidence)
        if kept and typed is not None:
            kept.casts.add((about.name, typed.type))
            about, column = about.with_type(typed.type), typed
        fields.append(about)
        columns.append(column)
    if kept:
        kept.add(pa.record_batch(columns, schema=pa.schema(fields)) if columns else batch)


def as_batch(chunk: Chunk) -> pa.RecordBatch:
    if not chunk.table.num_columns:  # Lines of {} are rows all the same.
        return pa.record_batch({"": pa.nulls(len(chunk.lines))}).select([])
    return chunk.table.combine_chunks().to_batches()[0]
