"""A surveyed span, which yields typed batches."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dredist.tables.formats.text.layout import Unreadable
from dredist.tables.formats.text.live import changed
from dredist.tables.formats.text.origin import find_rows
from dredist.tables.formats.text.scan import as_batch
from dredist.tables.formats.text.span import Span, Walk
from dredist.tables.formats.text.spool import Receipt
from dredist.tables.names import find_name
from dredist.tables.piece import batch_rows
from dredist.tables.values.cells import unmapped
from dredist.tables.values.reading import Reading, convert
from dredist.types import Integers

SERVICE = "service"


@dataclass(frozen=True)
class TextPiece:
    span: Span
    first_line: int
    start: int
    rows: int
    schema: pa.Schema
    readings: dict[str, Reading]
    receipt: Receipt | None
    service: str | None = None
    """What the column ``service`` holds where the lines name none. Empty if the file's name says nothing."""

    @property
    def source(self) -> str:
        return self.span.file.name

    @property
    def nbytes(self) -> int:
        return self.span.nbytes

    @property
    def token(self) -> str:
        how = hashlib.sha256(
            f"{self.span.token}|{self.readings}|{self.service}".encode(errors="replace")
        ).hexdigest()
        return f"{self.span.file.token}|{how[:32]}"

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        schema = pa.schema([self.schema.field(name) for name in columns])
        step, rows = batch_rows(len(columns)), 0
        for parsed in self._parsed(set(columns)):
            rows += len(parsed)
            if rows > self.rows:
                break
            batch = pa.record_batch([self._column(parsed, name) for name in columns], schema=schema)
            yield from (batch.slice(first, step) for first in range(0, len(batch), step))
        if rows != self.rows:
            raise changed(self.span.file)

    def as_written(self, column: str) -> TextPiece:
        if (name := find_name(column, self.readings)) is None:
            return self
        schema = self.schema.set(self.schema.get_field_index(name), pa.field(name, pa.string()))
        return replace(self, schema=schema, readings={**self.readings, name: Reading(pa.string())})

    def lines_at(self, positions: Integers) -> tuple[list[int], list[str]]:
        try:
            lines, texts = find_rows(self.span, self.first_line, positions - self.start)
        except Unreadable:
            raise changed(self.span.file) from None
        if len(lines) != len(positions):
            raise changed(self.span.file)
        return lines, texts

    def _parsed(self, columns: set[str]) -> Iterable[pa.RecordBatch]:
        casts = self.receipt.casts if self.receipt else ()
        still_hold = all(self.readings[name].accepts(type) for name, type in casts if name in columns)
        if self.receipt and still_hold and (kept := self.receipt.open()):
            yield from kept
            return
        try:
            yield from (as_batch(chunk) for chunk in Walk(self.span) if len(chunk.lines))
        except Unreadable:
            raise changed(self.span.file) from None

    def _column(self, parsed: pa.RecordBatch, name: str) -> pa.Array:
        index, type = parsed.schema.get_field_index(name), self.schema.field(name).type
        own = (
            None
            if index < 0
            else convert(parsed.schema.field(index), parsed.column(index), self.readings[name])
        )
        if self.service and name == SERVICE and type == pa.string():
            return pa.repeat(self.service, len(parsed)) if own is None else own.fill_null(self.service)
        if own is None:
            return pa.nulls(len(parsed), type)
        return unmapped(own) if type == pa.string() and self.span.layout.reading_version > 2 else own
