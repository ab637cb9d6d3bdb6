"""A small uniform sample of rows that can be merged: each row draws a ticket, and the lowest are kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.engine.sampling import lowest
from dredist.tables.values import as_text

# ASCII's own separators. They are blanked out of the values, with the mark for a missing one.
_CELL, ROW, _MISSING = "\x1f", "\x1e", "\x1d"
_LONGEST_CELL = 80


@dataclass(frozen=True, eq=False)
class RowSample:
    tickets: np.ndarray
    features: np.ndarray
    """The encoded rows, in float16."""
    lines: list[str]
    """The rows as text, so that files of any types merge."""

    @classmethod
    def empty(cls, width: int) -> RowSample:
        return cls(np.empty(0, np.uint64), np.empty((0, width), np.float16), [])

    @classmethod
    def of(cls, tickets: np.ndarray, features: np.ndarray, data: pa.RecordBatch) -> RowSample:
        cells = pa.concat_arrays([as_text(column) for column in data.columns])
        cells = pc.utf8_slice_codeunits(cells, 0, _LONGEST_CELL)
        cells = pc.replace_substring_regex(cells, r"[\x00-\x1f]", " ").fill_null(_MISSING)
        columns = [cells.slice(start, len(data)) for start in range(0, len(cells), len(data))]
        return cls(
            tickets, features.astype(np.float16), pc.binary_join_element_wise(*columns, _CELL).to_pylist()
        )

    @classmethod
    def merged(cls, samples: Sequence[RowSample], size: int) -> RowSample:
        tickets = np.concatenate([sample.tickets for sample in samples])
        kept = lowest(tickets, size)
        lines = [line for sample in samples for line in sample.lines]
        features = np.concatenate([sample.features for sample in samples])
        return cls(tickets[kept], features[kept], [lines[k] for k in kept.tolist()])

    def cells(self, row: int) -> list[str | None]:
        return [None if cell == _MISSING else cell for cell in self.lines[row].split(_CELL)]
