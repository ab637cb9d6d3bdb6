"""The compiled loops that find rows' cells in ferns.

A fern is ``DEPTH`` cuts. A row's cell has a bit for each, the first highest, which is set if the row's value is
above the cut. ``columns`` and ``more`` are (features, rows); the features of ``more`` follow those of ``columns``.
"""

from __future__ import annotations

import numba
import numpy as np
from numpy import uint32

from dredist.kernel.compiling import compiled
from dredist.kernel.lanes import (
    LANES,
    add,
    add_if_above,
    constant,
    gather,
    load,
    repeat,
    store,
    whole_numbers,
)

DEPTH = 10
_CHUNK = 512
# The spare columns keep the features from sharing cache sets.
_STRIDE = _CHUNK + LANES


@compiled
def _fill(columns: np.ndarray, more: np.ndarray, used: np.ndarray, start: int, tile: np.ndarray) -> int:
    """Copy a chunk of the ``used`` features to the tile. Returns its count of rows."""
    count = min(_CHUNK, columns.shape[1] - start)
    for place, j in enumerate(used):
        source = columns[j, start:] if j < len(columns) else more[j - len(columns), start:]
        target = tile[place]
        for i in range(count):
            target[i] = source[i]
    return count


@numba.njit(inline="always")
def _cells(tile: np.ndarray, places: np.ndarray, cuts: np.ndarray, fern: int, i: int) -> object:
    """The cells of sixteen rows from i."""
    cells = constant(0)
    for k in range(DEPTH):
        values = load(tile, places[fern, k] * _STRIDE + i)
        cells = add_if_above(cells, constant(1 << (DEPTH - 1 - k)), values, repeat(cuts, fern * DEPTH + k))
    return cells


@compiled
def count_cells(
    columns: np.ndarray, more: np.ndarray, used: np.ndarray, places: np.ndarray, cuts: np.ndarray,
    counts: np.ndarray,
) -> None:  # fmt: skip
    """Add the rows to ``counts``, (ferns, cells). A cut's feature is ``used[places[fern, k]]``."""
    tile, found = np.zeros((len(used), _STRIDE), np.float32), np.empty(_CHUNK, uint32)
    for start in range(0, columns.shape[1], _CHUNK):
        count = _fill(columns, more, used, start, tile)
        for fern in range(len(cuts)):
            for i in range(0, count, LANES):
                store(found, i, whole_numbers(_cells(tile, places, cuts, fern, i)))
            own = counts[fern]
            for i in range(count):
                own[found[i]] += 1


@compiled
def sum_cells(
    columns: np.ndarray, more: np.ndarray, used: np.ndarray, places: np.ndarray, cuts: np.ndarray,
    table: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Each row's entries in ``table``, (ferns, cells), summed over the ferns."""
    tile, totals = np.zeros((len(used), _STRIDE), np.float32), np.empty(_CHUNK, np.float32)
    for start in range(0, len(out), _CHUNK):
        count = _fill(columns, more, used, start, tile)
        totals[:] = 0
        for fern in range(len(cuts)):
            for i in range(0, count, LANES):
                entries = gather(table, fern << DEPTH, _cells(tile, places, cuts, fern, i))
                store(totals, i, add(load(totals, i), entries))
        out[start : start + count] = totals[:count]
