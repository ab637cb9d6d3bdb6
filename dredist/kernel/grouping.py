"""The loops that group rows by integer keys."""

from __future__ import annotations

import numpy as np

from dredist.kernel.compiling import compiled


@compiled
def number_keys(keys: np.ndarray, span: int, groups: np.ndarray, members: np.ndarray) -> int:
    """Number the distinct keys, which are below ``span``, in order of appearance. ``members`` gets their first rows."""
    count, bits = 0, 4
    while 1 << bits < 3 * len(keys) // 2:
        bits += 1
    # Where they fit, the keys are their own slots, and none collide.
    is_direct, last = span <= 1 << bits, np.uint64((1 << bits) - 1)
    slots = np.zeros(span if is_direct else 1 << bits, np.int32)
    for row in range(len(keys)):
        slot = np.uint64(keys[row])
        if not is_direct:
            slot = (slot * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits)
            while slots[slot] and keys[np.uint64(slots[slot] - 1)] != keys[row]:
                slot = (slot + np.uint64(1)) & last
        if slots[slot]:
            groups[row] = groups[np.uint64(slots[slot] - 1)]
        else:
            slots[slot], groups[row], members[count] = row + 1, count, row
            count += 1
    return count
