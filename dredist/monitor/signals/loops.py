"""The compiled loops of the tallies. Stored tallies depend on the hashes, so those must never change."""

from __future__ import annotations

import numpy as np
from numpy import uint8, uint64

from dredist.kernel.compiling import compiled
from dredist.monitor.signals.plan import FIRST_BIN, FOREIGN, MISSING, NEGATIVE, ZERO

_TILE = 2048
_HUGE = 1e150


@compiled
def count_numbers(
    values: np.ndarray,
    cuts: np.ndarray,
    center: float,
    members: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> tuple[float, float]:
    """Add each value to the slots and sums of its segments, and return the least and the greatest.

    ``members`` has a line for each way to segment the rows, with each row's segment.
    """
    slots, least, greatest = np.empty(_TILE, uint8), np.inf, -np.inf
    for start in range(0, len(values), _TILE):
        tile = values[start : start + _TILE]
        slots[:] = FIRST_BIN
        for cut in cuts:
            for t in range(len(tile)):
                slots[t] += uint8(tile[t] > cut)
        for t in range(len(tile)):
            if abs(tile[t]) < _HUGE:
                least, greatest = min(least, tile[t]), max(greatest, tile[t])
            else:
                slots[t] = FOREIGN if tile[t] == tile[t] else MISSING
        for line in range(len(members)):
            segments = members[line, start:]
            for t in range(len(tile)):
                segment = segments[t]
                counts[segment, slots[t]] += 1
                if slots[t] >= FIRST_BIN:
                    counts[segment, ZERO] += tile[t] == 0
                    counts[segment, NEGATIVE] += tile[t] < 0
                    sums[segment, 0] += tile[t] - center
                    sums[segment, 1] += (tile[t] - center) ** 2
    return least, greatest


@compiled
def count_slots(slots: np.ndarray, members: np.ndarray, counts: np.ndarray) -> None:
    for line in range(len(members)):
        for t in range(len(slots)):
            counts[members[line, t], slots[t]] += 1


@compiled
def _scramble(state: uint64) -> uint64:
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@compiled
def fold_in(hashes: np.ndarray, bits: np.ndarray) -> uint64:
    """Mix one column into its rows' hashes. Returns a hash of its values that ignores their order, and adds."""
    total = uint64(0)
    for t in range(len(hashes)):
        value = _scramble(bits[t] + uint64(0x9E3779B97F4A7C15))
        total += value
        hashes[t] = _scramble(hashes[t] + value)
    return total
