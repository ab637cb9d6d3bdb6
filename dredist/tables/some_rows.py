"""A piece without some of its rows, such as those that a lake table has deleted."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dredist.tables.piece import Piece
from dredist.types import Integers, Mask


@dataclass(frozen=True)
class Bits:
    """A mask that is small enough to send with a task."""

    packed: bytes = field(repr=False)
    length: int

    @classmethod
    def of(cls, mask: Mask) -> Bits:
        return cls(zlib.compress(np.packbits(mask).tobytes(), 1), len(mask))

    def mask(self) -> Mask:
        return np.unpackbits(np.frombuffer(zlib.decompress(self.packed), np.uint8), count=self.length).view(
            bool
        )

    @property
    def digest(self) -> str:
        return hashlib.sha256(zlib.decompress(self.packed)).hexdigest()[:16]


@dataclass(frozen=True)
class SomeRows:
    whole: Piece
    kept: Bits
    rows: int
    source: str
    start: int
    nbytes: int
    schema: pa.Schema
    token: str

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        kept, start = self.kept.mask(), 0
        for batch in self.whole.read(columns):
            yield batch.filter(kept[start : start + len(batch)])
            start += len(batch)

    def source_rows(self) -> Integers:
        """Each row's position in its source, where the rows that are left out count too."""
        within = np.flatnonzero(self.kept.mask())
        return self.whole.source_rows()[within] if isinstance(self.whole, SomeRows) else self.start + within


def some_rows(piece: Piece, kept: Mask) -> Piece:
    if kept.all():
        return piece
    bits = Bits.of(kept)
    shared = piece.source, piece.start, piece.nbytes, piece.schema
    return SomeRows(piece, bits, int(kept.sum()), *shared, f"{piece.token}|{bits.digest}")
