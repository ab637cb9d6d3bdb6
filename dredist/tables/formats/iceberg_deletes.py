"""The rows that Iceberg's delete files remove from a data file. They are worked out on the workers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.files import File
from dredist.tables.formats.columnar import parquet_pieces
from dredist.tables.formats.lake_file import Column, as_columns, mask_of
from dredist.tables.piece import Piece
from dredist.tables.redaction import Redaction
from dredist.tables.schema import unify
from dredist.tables.table import Block, Part
from dredist.tables.values import decoded
from dredist.types import Mask


@dataclass(frozen=True)
class PositionDeletes:
    """A Parquet file of paths and row numbers."""

    file: File
    target: str
    """The data file, spelled as in the manifest."""

    def deleted(self, file: File, pieces: Sequence[Piece]) -> Mask:
        batches = (batch for piece in parquet_pieces(self.file) for batch in piece.read(["file_path", "pos"]))
        found = [b["pos"].filter(pc.equal(b["file_path"], self.target)).to_numpy() for b in batches]
        return mask_of(np.concatenate([np.empty(0, np.int64), *found]), file, pieces)


@dataclass(frozen=True)
class PuffinDeletes:
    """Deletion vectors, which replace position deletes in format 3."""

    file: File
    target: str

    def deleted(self, file: File, pieces: Sequence[Piece]) -> Mask:
        from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
        from pyiceberg.table.puffin import PuffinFile

        vectors = deletion_vectors_from_puffin_file(PuffinFile(self.file.fs.cat_file(self.file.path)))
        found = [each.to_vector().to_numpy() for each in vectors if each.referenced_data_file == self.target]
        return mask_of(np.concatenate([np.empty(0, np.int64), *found]), file, pieces)


@dataclass(frozen=True)
class EqualityDeletes:
    """Files of keys. A row is deleted if it equals one in every key column, where null equals null."""

    files: Sequence[File]
    keys: Sequence[Column]

    def deleted(self, file: File, pieces: Sequence[Piece]) -> Mask:
        parts = self._parts(file, pieces)
        listed = [part for each in self.files for part in self._parts(each, parquet_pieces(each))]
        if not listed:
            return np.zeros(sum(piece.rows for piece in pieces), bool)
        # One schema for both sides, as a key may have been widened since the data was written.
        schema, _ = unify([part.piece for part in (*listed, *parts)], file.name)
        keys = [pa.concat_arrays(column) for column in zip(*self._read(listed, schema), strict=True)]
        values = [pc.unique(column) for column in keys]
        gone = _coded(keys, values).unique()
        return np.concatenate(
            [gone.get_indexer(_coded(row, values)) >= 0 for row in self._read(parts, schema)]
        )

    def _parts(self, file: File, pieces: Sequence[Piece]) -> list[Part]:
        keyed = as_columns(file, pieces, self.keys) if pieces else []
        return [Part(piece, piece.rows, file.partition) for piece in keyed]

    def _read(self, parts: Sequence[Part], schema: pa.Schema) -> Iterator[list[pa.Array]]:
        for batch in Block(tuple(parts), 0, 0, schema, redaction=Redaction.none(schema)).batches(
            [key.name for key in self.keys]
        ):
            yield [decoded(column) for column in batch.data.columns]


def _coded(columns: Sequence[pa.Array], values: Sequence[pa.Array]) -> pd.MultiIndex:
    """Each cell as its place among its column's deleted values, or -1."""
    codes = [pc.index_in(column, value_set=known) for column, known in zip(columns, values, strict=True)]
    return pd.MultiIndex.from_arrays([column.fill_null(-1).to_numpy() for column in codes])
