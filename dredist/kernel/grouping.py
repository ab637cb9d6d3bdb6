"""The loops that group rows by integer keys."""

from __future__ import annotations

import numpy as np

from dredist.kernel.compiling import compiled


@compiled
def number_keys(keys: np.ndarray, span: int, groups: np.ndarray, members: np.ndarray) -> int:
    """Number the distinct keys, which are below ``span``, in order of appearance. ``members`` gets their first rows."""
    is_direct = span <= 8 * len(keys) + 1024
    bits, count = 12, 0
    slots = np.zeros(span if is_direct else 1 << bits, np.int32)
    for row in range(len(keys)):
        key = keys[row]
        slot = np.uint64(key) if is_direct else _slot(keys, members, slots, bits, key)
        if not slots[slot]:
            members[count] = row
            count += 1
            slots[slot] = count
        groups[row] = slots[slot] - 1
        if not is_direct and 3 * count > len(slots):
            bits += 2
            slots = np.zeros(1 << bits, np.int32)
            for group in range(count):
                slots[_slot(keys, members, slots, bits, keys[members[group]])] = group + 1
    return count


@compiled
def _slot(keys: np.ndarray, members: np.ndarray, slots: np.ndarray, bits: int, key: int) -> np.uint64:
    """The key's own in a hash table, or the free one that it would take."""
    slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits)
    while slots[slot] and keys[np.uint64(members[np.uint64(slots[slot] - 1)])] != key:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot
