"""A huge Parquet row group as several blocks, so that it does not fall to one worker."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa

from dredist.tables.formats.columnar import ParquetPiece
from dredist.tables.piece import Piece
from dredist.tables.table import Part, Table, block_rows

# A row group can only be read from its start, so each slice decodes all that precedes it. Decoding is
# some twenty times faster than scoring, which pays for a few slices but not for many.
_MOST_SLICES = 8
_LEAST_BLOCKS_PER_SLICE = 2


@dataclass(frozen=True)
class RowGroupSlice:
    whole: ParquetPiece
    start: int
    rows: int

    @property
    def source(self) -> str:
        return self.whole.source

    @property
    def nbytes(self) -> int:
        return self.whole.nbytes * self.rows // self.whole.rows

    @property
    def schema(self) -> pa.Schema:
        return self.whole.schema

    @property
    def token(self) -> str:
        return f"{self.whole.token}|{self.start}|{self.rows}"

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        position, stop = self.whole.start, self.start + self.rows
        for batch in self.whole.read(columns):
            first, last = max(self.start - position, 0), min(stop - position, len(batch))
            if first < last:
                yield batch.slice(first, last - first)
            position += len(batch)
            if position >= stop:
                return


def spread(table: Table) -> Table:
    """For a table that is not filtered yet."""
    least = _LEAST_BLOCKS_PER_SLICE * block_rows(len(table.schema))
    if table.blocks[0].condition or all(block.rows < 2 * least for block in table.blocks):
        return table
    parts = [part for block in table.blocks for part in block.parts]
    return table.regrouped(
        [Part(piece, piece.rows, part.constants) for part in parts for piece in _slices(part.piece, least)]
    )


def _slices(piece: Piece, least: int) -> Sequence[Piece]:
    count = min(piece.rows // least, _MOST_SLICES)
    # From an object store each slice would also fetch all that precedes it.
    if count < 2 or not (isinstance(piece, ParquetPiece) and piece.file.is_local):
        return [piece]
    edges = [piece.start + piece.rows * i // count for i in range(count + 1)]
    return [RowGroupSlice(piece, start, stop - start) for start, stop in pairwise(edges)]
