"""Parsed chunks as the large batches that later passes read, in which repeating text is dictionary-encoded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dredist.tables.formats.text.layout import Chunk
from dredist.tables.piece import batch_rows
from dredist.tables.schema import KIND
from dredist.tables.sizes import BATCH_BYTES
from dredist.tables.values import decoded
from dredist.types import Integers

ABOUT, PLACES = "\0about", "\0places"
Parsed = Mapping[str, Any]
"""A batch: its columns by name, and under these two keys its ``About`` and its ``Places``."""
_FEWEST_ENCODED, _MOST_DISTINCT = 4096, 0.8


class About(NamedTuple):
    rows: int
    schema: pa.Schema
    casts: dict[str, pa.DataType]
    """The columns whose strings the survey replaced by typed values."""

    @property
    def messages(self) -> list[str]:
        """No job judges these as they are, so only the rows that are shown need them."""
        return [about.name for about in self.schema if (about.metadata or {}).get(KIND) == b"message"]


class Places(NamedTuple):
    """Where the rows are in their span."""

    steps: Integers
    """From each row's line to the next, which compresses to nothing."""
    heights: Integers
    texts: pa.Array | None


def as_batches(chunks: Iterable[tuple[Chunk, set[str]]]) -> Iterator[Parsed]:
    """Each chunk comes with the names of the columns that were cast."""
    waiting: list[Chunk] = []
    fields: dict[str, tuple[pa.Field, bool]] = {}
    unique: set[str] = set()
    rows = size = 0
    for chunk, cast in chunks:
        columns = zip(chunk.table.schema, chunk.table.columns, strict=True)
        own = {
            about.name: (about, about.name in cast)
            for about, column in columns
            if column.null_count < len(column)
        }
        rows, size = rows + len(chunk.lines), size + chunk.table.nbytes
        is_full = rows > batch_rows(len(fields | own)) or size > 2 * BATCH_BYTES
        if waiting and (
            is_full or not all(_are_alike(fields[n], own[n]) for n in own.keys() & fields.keys())
        ):
            yield _joined(waiting, fields, unique)
            waiting, fields, rows, size = [], {}, len(chunk.lines), chunk.table.nbytes
        waiting.append(chunk)
        fields |= own
    if waiting:
        yield _joined(waiting, fields, unique)


def _are_alike(one: tuple[pa.Field, bool], other: tuple[pa.Field, bool]) -> bool:
    return one[1] == other[1] and one[0].equals(other[0], check_metadata=True)


def _joined(chunks: list[Chunk], fields: dict[str, tuple[pa.Field, bool]], unique: set[str]) -> Parsed:
    """``unique`` gains the columns that turn out not to repeat."""
    lines = np.concatenate([chunk.lines for chunk in chunks])
    heights = [np.ones(len(c.lines), np.int32) if c.heights is None else c.heights for c in chunks]
    texts = None if chunks[0].texts is None else pa.concat_arrays([chunk.texts for chunk in chunks])
    casts = {name: about.type for name, (about, is_cast) in fields.items() if is_cast}
    about = About(len(lines), pa.schema([each for each, _ in fields.values()]), casts)
    places = Places(np.diff(lines, prepend=0), np.concatenate(heights).astype(np.int32), texts)
    batch: dict[str, Any] = {ABOUT: about, PLACES: places}
    for each in about.schema:
        parts = [part for chunk in chunks for part in _parts(chunk, each)]
        column = pa.chunked_array(parts, each.type)
        if len(lines) < _FEWEST_ENCODED:
            column = decoded(column)
        elif each.name in about.messages:
            batch[each.name] = column  # Joined only if it is read.
            continue
        elif each.type == pa.string() and each.name not in unique:
            coded = column.dictionary_encode()
            values = coded.chunk(0).dictionary
            if len(values) <= _MOST_DISTINCT * len(lines):
                indices = pa.concat_arrays([part.indices for part in coded.chunks])
                column = pa.DictionaryArray.from_arrays(indices, values, safe=False)
            else:
                unique.add(each.name)
        batch[each.name] = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return batch


def _parts(chunk: Chunk, about: pa.Field) -> list[pa.Array]:
    place = chunk.table.schema.get_field_index(about.name)
    if place < 0 or chunk.table.column(place).type != about.type:
        return [pa.nulls(len(chunk.lines), about.type)]
    return chunk.table.column(place).chunks
