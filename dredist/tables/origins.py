"""The line number and the text as written of chosen rows, for the formats that have lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from dredist.tables.piece import Piece
from dredist.tables.table import Block, Table
from dredist.types import Integers

ORIGIN = pa.schema([("source_line", pa.int64()), ("raw", pa.large_string())])


@runtime_checkable
class HasLines(Protocol):
    def lines_at(self, positions: Integers) -> tuple[list[int], list[str]]:
        """The first line, from 1, and the text of the rows at these ascending positions in the source."""


def has_lines(table: Table) -> bool:
    """Whether any of the table's rows come from text files."""
    return any(isinstance(part.piece, HasLines) for block in table.blocks for part in block.parts)


def origins(blocks: Iterable[Block], sources: Sequence[str], positions: Sequence[int] | Integers) -> pa.Table:
    """``source_line`` and ``raw`` of some rows, in the order asked; null where the source is not text.

    A row is named as in ``Batch``: by its source, and its position there before any filter. Only the
    pieces that hold these rows are read, each up to the last of them.
    """
    names, places = np.asarray(sources, object), np.asarray(positions, np.int64)
    rows_in = {name: np.flatnonzero(names == name) for name in set(sources)}
    lines, texts = np.full(len(places), None), np.full(len(places), None)
    for piece in (part.piece for block in blocks for part in block.parts):
        rows = _within(piece, rows_in.get(piece.source, places[:0]), places)
        if len(rows) and isinstance(piece, HasLines):
            wanted, order = np.unique(places[rows], return_inverse=True)
            lines[rows], texts[rows] = (np.array(found, object)[order] for found in piece.lines_at(wanted))
    return pa.table([lines, texts], schema=ORIGIN)


def _within(piece: Piece, rows: Integers, places: Integers) -> Integers:
    return rows[(places[rows] >= piece.start) & (places[rows] < piece.start + piece.rows)]
