"""A Parquet file as its table's log says to read it: columns found by id, and deleted rows left out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.tables.conditions import Condition
from dredist.tables.files import File
from dredist.tables.formats.columnar import ParquetPiece, field_ids, parquet_pieces
from dredist.tables.formats.registry import Format
from dredist.tables.piece import Piece
from dredist.tables.redaction import Redaction
from dredist.tables.some_rows import Bits, some_rows
from dredist.tables.table import Block, Part
from dredist.types import Mask


@dataclass(frozen=True)
class Column:
    """One column of a table's schema. A struct's fields are columns of their own."""

    name: str
    field_id: int | None
    stored_as: tuple[str, ...]
    """Its possible names in a file that has no field ids."""
    default: pa.Scalar | None = None
    """Its value in files that were written before it was added."""
    parent: Column | None = None
    """The struct that it is a field of."""


class _Default(NamedTuple):
    value: pa.Scalar
    struct: str | None
    """It holds only where this struct of the file is not null."""

    @property
    def type(self) -> pa.DataType:
        return self.value.type


class Deletes(Protocol):
    def deleted(self, file: File, pieces: Sequence[Piece]) -> Mask:
        """Which of the file's rows are deleted. ``pieces`` are all of its rows, under their stored names."""


@dataclass(frozen=True)
class DeletionVector:
    bits: Bits
    """It may end after the last deleted row."""

    def deleted(self, file: File, pieces: Sequence[Piece]) -> Mask:
        return mask_of(np.flatnonzero(self.bits.mask()), file, pieces)


def mask_of(positions: np.ndarray, file: File, pieces: Sequence[Piece]) -> Mask:
    mask = np.zeros(sum(piece.rows for piece in pieces), bool)
    if len(positions) and not 0 <= positions.min() <= positions.max() < len(mask):
        raise InputError(f"The table's log deletes rows that {file.name} does not have. Restore the table.")
    mask[positions] = True
    return mask


@dataclass(frozen=True)
class LakeFile(File):
    columns: Sequence[Column] | None = field(default=None, repr=False, compare=False)
    """None if the file's own names hold."""
    deletes: Sequence[Deletes] = field(default=(), repr=False, compare=False)
    only: Condition | None = field(default=None, repr=False, compare=False)
    """Rows that do not pass are left out."""
    notes: Sequence[str] = field(default=(), repr=False, compare=False)


class LakeParquet(Format):
    name = "lake file"
    rank = 40

    def pieces(self, file: File, magic: bytes) -> list[Piece] | None:
        return _pieces(file) if isinstance(file, LakeFile) else None


FORMATS = (LakeParquet(),)


def _pieces(file: LakeFile) -> list[Piece]:
    plain = File(file.fs, file.path, file.name, file.size, file.version, file.partition)
    pieces = stored = parquet_pieces(plain)
    if stored and file.columns is not None:
        pieces = as_columns(plain, stored, file.columns)
    if file.deletes:
        kept = np.ones(sum(piece.rows for piece in stored), bool)
        for deletes in file.deletes if stored else ():
            kept &= ~deletes.deleted(plain, stored)
        pieces = [some_rows(piece, kept[piece.start : piece.start + piece.rows]) for piece in pieces]
    if file.only:
        pieces = [some_rows(piece, _passing(piece, file.only, file.partition)) for piece in pieces]
    return pieces


def _passing(piece: Piece, condition: Condition, constants: Mapping[str, object]) -> Mask:
    block = Block(
        (Part(piece, piece.rows, constants),), 0, 0, piece.schema, redaction=Redaction.none(piece.schema)
    )
    masks = [condition.mask(batch.data) for batch in block.batches(condition.columns)]
    return np.concatenate([np.empty(0, bool), *masks])


def as_columns(file: File, pieces: Sequence[Piece], columns: Sequence[Column]) -> list[Piece]:
    """The file's pieces with these columns and no others. One that the file lacks is absent, or has its default."""
    held = pieces[0].schema
    by_id = field_ids(file) if any(column.field_id is not None for column in columns) else {}
    structs = {name[:end] for name in held.names for end, mark in enumerate(name) if mark == "."}
    flat = dict.fromkeys(held.names)

    def held_as(column: Column, names: Collection[str]) -> str | None:
        if by_id and column.field_id is not None:
            return found if (found := by_id.get(column.field_id)) in names else None
        exact = next((name for name in column.stored_as if name in names), None)
        return exact or next((n for n in names if n.lower() in map(str.lower, column.stored_as)), None)

    stored: dict[str, str | _Default] = {}
    for column in columns:
        struct = column.parent
        # A struct that the file lacks is null, unless it has a default too.
        while struct and struct.default is not None and not held_as(struct, structs):
            struct = struct.parent
        if found := held_as(column, flat):
            stored[column.name] = found
        elif column.default is not None and (struct is None or held_as(struct, structs)):
            stored[column.name] = _Default(column.default, held_as(struct, structs) if struct else None)
    if list(stored) == held.names and all(isinstance(at, str) and at == name for name, at in stored.items()):
        return list(pieces)
    schema = pa.schema(
        [(name, (held.field(at) if isinstance(at, str) else at).type) for name, at in stored.items()]
    )
    return [_Renamed(p, stored, p.source, p.start, p.rows, p.nbytes, schema) for p in pieces]


@dataclass(frozen=True)
class _Renamed:
    whole: Piece
    stored: Mapping[str, str | _Default]
    """Each column's name in the file, or its one value."""
    source: str
    start: int
    rows: int
    nbytes: int
    schema: pa.Schema

    @property
    def token(self) -> str:
        return f"{self.whole.token}|{self.stored}"

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = [self.stored[name] for name in columns]
        assert isinstance(self.whole, ParquetPiece)
        structs = {at.struct for at in wanted if isinstance(at, _Default)}
        present, start = {struct: self.whole.present(struct) for struct in structs if struct}, 0
        for batch in self.whole.read(
            [at for at in wanted if isinstance(at, str)] or self.whole.schema.names[:1]
        ):
            arrays = [
                batch.column(at) if isinstance(at, str) else pa.repeat(at.value, len(batch)) for at in wanted
            ]
            for place, at in enumerate(wanted):
                if isinstance(at, _Default) and at.struct:
                    arrays[place] = pc.if_else(
                        present[at.struct][start : start + len(batch)], arrays[place], None
                    )
            start += len(batch)
            yield pa.record_batch(arrays, names=list(columns)) if arrays else batch.select([])
