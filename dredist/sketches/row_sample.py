"""A small uniform sample of rows that can be merged: each row draws a random priority, and the lowest are kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.engine.sampling import lowest
from dredist.sketches.bins import LONGEST_VALUE
from dredist.tables.schema import is_sequence
from dredist.tables.values import as_text, decoded

# ASCII's own separators. They are blanked out of the values, with the mark for a missing one.
_CELL, ROW, _MISSING = "\x1f", "\x1e", "\x1d"


@dataclass(frozen=True, eq=False)
class RowSample:
    priorities: np.ndarray
    features: np.ndarray
    """The encoded rows, in float16."""
    lines: list[str]
    """The rows as text, so that files of any types merge."""

    @classmethod
    def empty(cls, width: int) -> RowSample:
        return cls(np.empty(0, np.uint64), np.empty((0, width), np.float16), [])

    @classmethod
    def of(cls, priorities: np.ndarray, features: np.ndarray, data: pa.RecordBatch) -> RowSample:
        cells = pa.concat_arrays([_start_of(column) for column in data.columns])
        cells = pc.replace_substring_regex(cells, r"[\x00-\x1f]", " ").fill_null(_MISSING)
        columns = [cells.slice(start, len(data)) for start in range(0, len(cells), len(data))]
        return cls(
            priorities, features.astype(np.float16), pc.binary_join_element_wise(*columns, _CELL).to_pylist()
        )

    @classmethod
    def merged(cls, samples: Sequence[RowSample], size: int) -> RowSample:
        priorities = np.concatenate([sample.priorities for sample in samples])
        kept = lowest(priorities, size)
        lines = [line for sample in samples for line in sample.lines]
        features = np.concatenate([sample.features for sample in samples])
        return cls(priorities[kept], features[kept], [lines[k] for k in kept.tolist()])

    def cells(self, row: int) -> list[str | None]:
        return [None if cell == _MISSING else cell for cell in self.lines[row].split(_CELL)]


def _start_of(column: pa.Array) -> pa.Array:
    """Each cell's first characters. A list is cut before it is spelled, as it may be very long."""
    column = decoded(column)
    if is_sequence(column.type) and not pa.types.is_map(column.type):
        column = pc.list_slice(column, 0, LONGEST_VALUE // 3 + 1, return_fixed_size_list=False)
    return pc.utf8_slice_codeunits(as_text(column), 0, LONGEST_VALUE)
