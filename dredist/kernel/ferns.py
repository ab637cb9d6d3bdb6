"""The compiled loops that find rows' cells in ferns.

A row's cell has a bit for each cut, the first lowest, which is set if the row's value is above the cut. Values are
compared as 16-bit whole numbers, 32 at a time. ``columns`` and ``more`` are (features, rows); the features of ``more``
follow those of ``columns``, and a cut's feature is ``used[places[fern, k]]``.
"""

from __future__ import annotations

import numpy as np
from numpy import float32, int16, uint16, uint32

from dredist.kernel.compiling import compiled
from dredist.kernel.lanes import LANES, constant, load, repeat, set_if_above, store
from dredist.kernel.tiles import aligned

STEPS_PER_UNIT = 2048
"""Stored models depend on this."""
_TOGETHER = 4
_CHUNK, _WIDE = 1024, 2 * LANES
# The spare columns keep the features from sharing cache sets.
_STRIDE = _CHUNK + _WIDE


@compiled
def to_steps(values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] = np.int32(min(max(values[i] * float32(STEPS_PER_UNIT), float32(-32767)), float32(32767)))


@compiled
def _fill(columns: np.ndarray, more: np.ndarray, used: np.ndarray, start: int, tile: np.ndarray) -> int:
    """Put a chunk of the ``used`` features in the tile. Returns its count of rows."""
    stop = min(start + _CHUNK, columns.shape[1])
    for place, j in enumerate(used):
        to_steps(
            columns[j, start:stop] if j < len(columns) else more[j - len(columns), start:stop], tile[place]
        )
    return stop - start


@compiled
def _twice(values: np.ndarray) -> np.ndarray:
    """Each 16-bit value in both halves of a lane."""
    return np.repeat(values.astype(int16), 2).view(float32)


@compiled
def _find(
    tile: np.ndarray, places: np.ndarray, cuts: np.ndarray, bits: np.ndarray, count: int, found: np.ndarray
) -> None:
    """The cells of the tile's rows in one fern."""
    for i in range(0, count, 4 * _WIDE):
        a = b = c = d = constant(0)
        for k in range(len(places)):
            at, cut, bit = places[k] * _STRIDE + i, repeat(cuts, k), repeat(bits, k)
            a = set_if_above(a, bit, load(tile, at), cut)
            b = set_if_above(b, bit, load(tile, at + _WIDE), cut)
            c = set_if_above(c, bit, load(tile, at + 2 * _WIDE), cut)
            d = set_if_above(d, bit, load(tile, at + 3 * _WIDE), cut)
        store(found, i, a)
        store(found, i + _WIDE, b)
        store(found, i + 2 * _WIDE, c)
        store(found, i + 3 * _WIDE, d)


@compiled
def count_cells(
    columns: np.ndarray, more: np.ndarray, used: np.ndarray, places: np.ndarray, cuts: np.ndarray,
    counts: np.ndarray,
) -> None:  # fmt: skip
    """Add the rows to ``counts``, (ferns, cells)."""
    tile, found = aligned(len(used), _STRIDE // 2).view(int16), aligned(1, _CHUNK // 2).view(uint16)[0]
    limits, bits = _twice(cuts).reshape(cuts.shape), _twice(1 << np.arange(cuts.shape[1]))
    for start in range(0, columns.shape[1], _CHUNK):
        count = _fill(columns, more, used, start, tile)
        for fern in range(len(cuts)):
            _find(tile, places[fern], limits[fern], bits, count, found)
            own = counts[fern]
            for i in range(count):
                own[found[i]] += 1


@compiled
def sum_cells(
    columns: np.ndarray, more: np.ndarray, used: np.ndarray, places: np.ndarray, cuts: np.ndarray,
    table: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Each row's entries in ``table``, (ferns, cells), summed over the ferns, whose number is a multiple of four."""
    tile, found = aligned(len(used), _STRIDE // 2).view(int16), aligned(_TOGETHER, _CHUNK // 2).view(uint16)
    limits, bits = _twice(cuts).reshape(cuts.shape), _twice(1 << np.arange(cuts.shape[1]))
    out[:] = 0
    for start in range(0, len(out), _CHUNK):
        count, totals = _fill(columns, more, used, start, tile), out[start:]
        for first in range(0, len(cuts) - _TOGETHER + 1, _TOGETHER):
            for k in range(_TOGETHER):
                _find(tile, places[first + k], limits[first + k], bits, count, found[k])
            a, b, c, d = table[first], table[first + 1], table[first + 2], table[first + 3]
            for i in range(uint32(count)):
                totals[i] += (a[found[0, i]] + b[found[1, i]]) + (c[found[2, i]] + d[found[3, i]])
