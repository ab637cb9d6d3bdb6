"""The compiled table look-ups of the encoder and the outlier score. ``columns`` is (coordinates, rows)."""

from __future__ import annotations

import numpy as np
from numpy import float32, uint32

from dredist.kernel.compiling import compiled
from dredist.kernel.squash import asinh

BINS = 81
"""Each coordinate is cut into steps of 1/5 from -8 to 8. Stored models depend on this."""
_CHUNK = 1024


@compiled
def _bins(values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] = np.int32(min(max(values[i] * float32(5) + float32(BINS / 2), float32(0)), float32(BINS - 1)))


@compiled
def count_bins(columns: np.ndarray, counts: np.ndarray) -> None:
    """Add each coordinate's histogram to ``counts``, (d, BINS)."""
    bins = np.empty(columns.shape[1], np.uint8)
    # Counts of one bin must wait for each other, and most rows of a coordinate may share a bin.
    apart = np.empty((4, BINS), np.int64)
    for j in range(len(columns)):
        _bins(columns[j], bins)
        apart[:] = 0
        for i in range(len(bins)):
            apart[uint32(i & 3), bins[i]] += 1
        counts[j] += apart.sum(axis=0)


@compiled
def sum_table(columns: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """For a table of shape (d, BINS), each row's sum over its coordinates."""
    bins = np.empty(_CHUNK, np.uint8)
    out[:] = 0
    for start in range(0, len(out), _CHUNK):
        totals = out[start : start + _CHUNK]
        for j in range(len(columns)):
            _bins(columns[j, start : start + _CHUNK], bins)
            entries = table[j]
            for i in range(len(totals)):
                totals[i] += entries[bins[i]]


@compiled
def interpolate(
    values: np.ndarray, low: float, high: float, table: np.ndarray, slope: float, out: np.ndarray
) -> None:
    """``table`` on even steps from ``low`` to ``high``. Above, it rises at ``slope``, ever more slowly."""
    last, bottom, top = float32(len(table) - 1), float32(low), float32(high)
    per_step = float32(last / (high - low))
    rise = float32(slope / 8)
    # Apart, so that all but the look-up itself is vectorised.
    for i in range(len(values)):
        at = (values[i] - bottom) * per_step
        at = at if at > float32(0) else float32(0)
        out[i] = at if at < last else last
    steps = np.append(table[1:] - table[:-1], float32(0))
    for i in range(len(values)):
        knot = uint32(np.int32(out[i]))
        out[i] = table[knot] + (out[i] - float32(np.int32(out[i]))) * steps[knot]
    for i in range(len(values)):
        if values[i] > top:
            out[i] += float32(8) * asinh((values[i] - top) * rise)


@compiled
def pick(columns: np.ndarray, places: tuple[np.ndarray, ...], outs: tuple[np.ndarray, ...]) -> None:
    """``outs[k] = columns[:, places[k]]``, reading each coordinate once. Bounds are the caller's to keep."""
    for j in range(len(columns)):
        for k in range(len(places)):
            source, chosen, target = columns[j], places[k], outs[k][j]
            for i in range(len(chosen)):
                target[i] = source[uint32(chosen[i])]


@compiled
def find_values(values: np.ndarray, low: float, per_cell: float, cells: np.ndarray, out: np.ndarray) -> None:
    """Each value's entry in ``cells``, which cut the line evenly from ``low``. The end cells take the rest."""
    bottom, scale, last = float32(low), float32(per_cell), float32(len(cells) - 1)
    for i in range(len(values)):
        out[i] = cells[uint32(np.int32(min(max((values[i] - bottom) * scale, float32(0)), last)))]


def look_up(x: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The table's entry for each row and coordinate of ``x``, (rows, d). For samples, not for blocks."""
    bins = np.empty(x.size, np.uint8)
    _bins(x.astype(np.float32).ravel(), bins)
    return table[np.arange(x.shape[1]), bins.reshape(x.shape)]
