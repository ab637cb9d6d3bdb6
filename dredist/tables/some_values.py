"""One column's values in a few rows of a piece."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

import pyarrow as pa

from dredist.tables.piece import Piece
from dredist.tables.some_rows import SomeRows
from dredist.tables.values import decoded
from dredist.types import Integers


@runtime_checkable
class ParsesRows(Protocol):
    def parse_rows(self, column: str, positions: Integers) -> pa.Array | None:
        """As ``values_at``, from those rows' text alone. None if reading the column is the better way."""


def values_at(piece: Piece, column: str, positions: Integers) -> pa.Array:
    """At these ascending positions in the source: at least one."""
    if isinstance(piece, SomeRows):
        return values_at(piece.whole, column, positions)
    if isinstance(piece, ParsesRows) and (parsed := piece.parse_rows(column, positions)) is not None:
        return parsed
    found, start = [], piece.start
    for batch in piece.read([column]):
        first, last = positions.searchsorted([start, start + len(batch)])
        found.append(decoded(batch[column].take(positions[first:last] - start)))
        start += len(batch)
    return pa.concat_arrays(found)
