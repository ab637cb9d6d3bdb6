"""Parquet and Arrow IPC files as pieces."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.parquet_reader import open_parquet, read_groups
from dredist.tables.formats.registry import Format
from dredist.tables.piece import Piece, batch_rows
from dredist.tables.schema import flatten
from dredist.tables.table import block_rows
from dredist.types import Mask

_INDEX_PREFIX = "__index_level_"


class Parquet(Format):
    name = "parquet"
    magic: tuple[bytes, ...] = (b"PAR1", b"PARE")
    suffixes: tuple[str, ...] = (".parquet", ".parq", ".pq")

    def pieces(self, file: File, magic: bytes) -> list[Piece] | None:
        return parquet_pieces(file) if _is_of(self, file, magic) else None


class Arrow(Format):
    name = "arrow"
    magic = (b"ARROW1", b"\xff\xff\xff\xff")
    suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    def pieces(self, file: File, magic: bytes) -> list[Piece] | None:
        return _arrow_pieces(file) if _is_of(self, file, magic) else None


FORMATS = (Parquet(), Arrow())


def _is_of(format: Parquet | Arrow, file: File, magic: bytes) -> bool:
    """The content decides. If it is neither, the name does, so that a damaged file is called so."""
    if magic.startswith(Parquet.magic + Arrow.magic):
        return magic.startswith(format.magic)
    return file.path.lower().endswith(format.suffixes)


@contextmanager
def _opened(file: File, kind: str) -> Iterator[Any]:
    try:
        with pa.OSFile(file.path) if file.is_local else file.open(read_ahead=False) as stream:
            yield stream
    except (pa.ArrowException, OSError) as error:
        # Arrow reports bad content as a bare OSError with no errno. Any other may pass, and is retried.
        is_content = isinstance(error, pa.ArrowException) or (type(error) is OSError and error.errno is None)
        if not is_content or isinstance(error, MemoryError):
            raise
        raise InputError(
            f"{file.name} cannot be read as {kind}: it is truncated, damaged or still being written. "
            f"Restore it, or leave it out of the path. ({' '.join(str(error).split())[:200]})"
        ) from None


def _flat_schema(schema: pa.Schema, file: File) -> pa.Schema:
    flat = flatten(pa.Table.from_batches([], schema), file.name).schema
    return _shared(pa.schema([field for field in flat if not field.name.startswith(_INDEX_PREFIX)]))


@lru_cache(maxsize=64)
def _shared(schema: pa.Schema) -> pa.Schema:
    """One object for the many files that have the same columns."""
    return schema


def _flat_batches(batch: pa.RecordBatch, columns: Sequence[str], file: File) -> list[pa.RecordBatch]:
    return flatten(pa.Table.from_batches([batch]), file.name).select(list(columns)).to_batches()


@dataclass(frozen=True)
class _FilePiece:
    file: File
    schema: pa.Schema
    groups: range
    """Row groups of a Parquet file, or record batches of an Arrow file."""
    start: int
    rows: int
    nbytes: int

    @property
    def source(self) -> str:
        return self.file.name

    @property
    def token(self) -> str:
        return f"{self.file.token}|{self.groups}"


class ParquetPiece(_FilePiece):
    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with _opened(self.file, "Parquet") as stream:
            for batch in read_groups(stream, self.groups, columns, is_remote=not self.file.is_local):
                is_flat = not any(map(pa.types.is_struct, batch.schema.types))
                yield from [batch] if is_flat else _flat_batches(batch, columns, self.file)

    def present(self, struct: str) -> Mask:
        """The rows in which a struct is not null. Its flat columns do not tell: they may all be null in it."""
        field = next(name for name in self.schema.names if name.startswith(f"{struct}."))
        with _opened(self.file, "Parquet") as stream:
            batches = read_groups(stream, self.groups, [field], is_remote=not self.file.is_local)
            return np.concatenate([_present(pa.Table.from_batches([batch]), struct) for batch in batches])


def _present(table: pa.Table, struct: str) -> Mask:
    while struct not in table.column_names:
        table = table.flatten()
    return table[struct].is_valid().to_numpy()


def field_ids(file: File) -> dict[int, str]:
    """A Parquet file's columns and structs by their field ids, if it has any."""
    with _opened(file, "Parquet") as stream:
        waiting, found = [("", field) for field in open_parquet(stream).schema_arrow], {}
    for parent, field in waiting:
        if pa.types.is_struct(field.type):
            waiting += [(f"{parent}{field.name}.", inner) for inner in field.type]
        if number := (field.metadata or {}).get(b"PARQUET:field_id"):
            found[int(number)] = parent + field.name
    return found


def parquet_pieces(file: File) -> list[Piece]:
    with _opened(file, "Parquet") as stream:
        reader = open_parquet(stream)
        sizes = [reader.metadata.row_group(index).num_rows for index in range(reader.num_row_groups)]
        return _cut(ParquetPiece, file, _flat_schema(reader.schema_arrow, file), sizes)


class ArrowPiece(_FilePiece):
    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        step = batch_rows(len(columns))
        with _opened(self.file, "Arrow") as stream:
            for batch in _arrow_batches(stream, self.groups)[1]:
                for start in range(0, len(batch), step):
                    flat = _flat_batches(batch.slice(start, step), columns, self.file)
                    yield from map(_with_codes_checked, flat)


def _with_codes_checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow trusts a file's dictionary codes, and the compiled loops do not check bounds."""
    for column in batch.columns:
        if isinstance(column, pa.DictionaryArray):
            pa.DictionaryArray.from_arrays(column.indices, column.dictionary, safe=True)
    return batch


def _arrow_batches(stream: Any, groups: range | None = None) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    is_seekable = stream.read(6) == b"ARROW1"
    stream.seek(0)
    if is_seekable:
        reader = pa.ipc.open_file(stream)
        return reader.schema, map(reader.get_batch, groups or range(reader.num_record_batches))
    reader = pa.ipc.open_stream(stream)
    return reader.schema, iter(reader)


def _arrow_pieces(file: File) -> list[Piece]:
    with _opened(file, "Arrow") as stream:
        is_seekable = stream.read(6) == b"ARROW1"
        stream.seek(0)
        schema, batches = _arrow_batches(stream)
        sizes = [len(batch) for batch in batches]
    return _cut(ArrowPiece, file, _flat_schema(schema, file), sizes if is_seekable else [sum(sizes)])


def _cut(
    kind: type[ParquetPiece | ArrowPiece], file: File, schema: pa.Schema, sizes: Sequence[int]
) -> list[Piece]:
    """Runs of groups that each fill about one block."""
    pieces: list[Piece] = []
    first, start, rows, total = 0, 0, 0, sum(sizes)
    for index, size in enumerate(sizes):
        rows += size
        if index + 1 == len(sizes) or rows + sizes[index + 1] > block_rows(len(schema)):
            if rows and len(schema):
                pieces.append(
                    kind(file, schema, range(first, index + 1), start, rows, file.size * rows // total)
                )
            first, start, rows = index + 1, start + rows, 0
    return pieces
