"""A surveyed span, which yields typed batches."""

from __future__ import annotations

import hashlib
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dredist.tables.formats.text.batches import ABOUT, PLACES, About, Parsed, as_batches
from dredist.tables.formats.text.layout import Unreadable
from dredist.tables.formats.text.live import changed, require_unchanged
from dredist.tables.formats.text.origin import find_rows, parse_again
from dredist.tables.formats.text.span import Span, Walk
from dredist.tables.names import find_name
from dredist.tables.piece import batch_rows
from dredist.tables.some_values import values_at
from dredist.tables.spill import Receipt, Spill
from dredist.tables.templates.forms import FORM_COLUMN
from dredist.tables.values.cells import unmapped
from dredist.tables.values.columns import decoded, each_value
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
    spill: Spill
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
        step, rows = batch_rows(len(columns)), 0
        for parsed in self._parsed(columns):
            about = parsed[ABOUT]
            rows += about.rows
            if rows > self.rows:
                break
            batch = pa.record_batch([self._column(parsed, about, name) for name in columns], names=columns)
            yield from (batch.slice(first, step) for first in range(0, len(batch), step))
        if rows != self.rows:
            raise changed(self.span.file)

    def as_written(self, column: str) -> TextPiece:
        if (name := find_name(column, self.readings)) is None:
            return self
        schema = self.schema.set(self.schema.get_field_index(name), pa.field(name, pa.string()))
        return replace(self, schema=schema, readings={**self.readings, name: Reading(pa.string())})

    def lines_at(self, positions: Integers) -> tuple[list[int], list[str]]:
        places = (parsed[PLACES] for parsed in self._parsed(()))
        lines, texts = find_rows(self.span, self.first_line, places, positions - self.start)
        if len(texts) != len(positions):
            raise changed(self.span.file)
        return lines, texts

    def parse_rows(self, column: str, positions: Integers) -> pa.Array | None:
        if self.span.layout.as_lines or self._kept([column]) or not (kept := self._kept(())):
            return None
        table = parse_again(self.span, (parsed[PLACES] for parsed in kept), positions - self.start)
        if table is None or column not in table.column_names:
            return None
        forms, values = (self._converted(table.field(n), decoded(table[n])) for n in (FORM_COLUMN, column))
        # A line may depend on those above it, as "last message repeated" does.
        return values if decoded(forms).equals(values_at(self, FORM_COLUMN, positions)) else None

    def _kept(self, columns: Sequence[str]) -> list[Parsed]:
        """The spill's batches, if it has these columns as they are now to be read."""
        stored = self.spill.open(self.span.token, self.receipt) or []
        kept: list[Parsed] = [ChainMap({ABOUT: each[ABOUT]}, each) for each in stored]  # type: ignore[arg-type]
        for batch in kept:
            about: About = batch[ABOUT]
            for name in set(columns).intersection(about.schema.names):
                if name not in batch or (
                    name in about.casts and not self.readings[name].accepts(about.casts[name])
                ):
                    return []
        if kept:
            require_unchanged(self.span.file)
        return kept

    def _parsed(self, columns: Sequence[str]) -> Iterator[Parsed]:
        if kept := self._kept(columns):
            yield from kept
            return
        writer = self.spill.writer(self.span.token)
        try:
            for batch in as_batches((chunk, set()) for chunk in Walk(self.span) if len(chunk.lines)):
                writer.add(batch, set(batch[ABOUT].messages).difference(columns))
                yield batch
        except Unreadable:
            raise changed(self.span.file) from None
        writer.close()

    def _column(self, parsed: Parsed, about: About, name: str) -> pa.Array:
        index, type = about.schema.get_field_index(name), self.schema.field(name).type
        own = None if index < 0 else parsed[name]
        own = own.combine_chunks() if isinstance(own, pa.ChunkedArray) else own
        if own is not None:
            own = each_value(partial(self._converted, about.schema.field(index)), own)
        if self.service and name == SERVICE and type == pa.string():
            if own is None:
                return pa.DictionaryArray.from_arrays(np.zeros(about.rows, np.int32), [self.service])
            return decoded(own).fill_null(self.service) if own.null_count else own
        return pa.nulls(about.rows, type) if own is None else own

    def _converted(self, about: pa.Field, column: pa.Array) -> pa.Array:
        column = convert(about, column, self.readings[about.name])
        if column.type != (type := self.schema.field(about.name).type):
            column = column.cast(type)
        return unmapped(column) if type == pa.string() and self.span.layout.reading_version > 2 else column
