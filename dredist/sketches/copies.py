"""How often a table repeats its rows. Twenty copies of 500 rows are no better evidence than 500 rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dredist.types import Integers

SIZE = 128
FEWEST_DISTINCT = 30
"""With fewer distinct rows than this, repeats are taken for the few values that the columns can have."""
_RECURRING = 0.25
_NEGLIGIBLE = 1.5


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """The lowest hashes of a table's rows and the copies of each: a uniform sample of its distinct rows."""

    hashes: Integers
    """Sorted. There are none if that is unknown, as in a sketch of format 1."""
    copies: Integers
    size: int = SIZE

    @classmethod
    def empty(cls) -> DistinctRows:
        return cls(np.empty(0, np.uint64), np.empty(0, np.int64))

    @classmethod
    def of(cls, hashes: Integers, size: int = SIZE) -> DistinctRows:
        # Sorting only the lowest is quicker, and nearly always finds enough.
        limit = int(hashes.max(initial=0)) // max(len(hashes) // (8 * size), 1)
        found, copies = np.unique(hashes[hashes <= limit], return_counts=True)
        if len(found) < size and len(hashes) >= 16 * size:
            found, copies = np.unique(hashes, return_counts=True)
        return cls(found[:size].copy(), copies[:size].astype(np.int64), size)

    @classmethod
    def merged(cls, parts: Sequence[DistinctRows]) -> DistinctRows:
        """Of the rows of several tables, none of them empty."""
        if not parts or not all(len(part.hashes) for part in parts):
            return cls.empty()
        hashes, places = np.unique(np.concatenate([part.hashes for part in parts]), return_inverse=True)
        copies, size = np.bincount(places, np.concatenate([part.copies for part in parts])), parts[0].size
        return cls(hashes[:size].copy(), copies[:size].astype(np.int64), size)

    @property
    def _limit(self) -> int:
        """Every hash of the table up to this one is held."""
        return int(self.hashes[-1]) if len(self.hashes) == self.size else 2**64 - 1

    def share_in(self, other: DistinctRows) -> float:
        """The share of these distinct rows that the other table has too."""
        comparable = self.hashes[self.hashes <= np.uint64(other._limit)]
        return float(np.isin(comparable, other.hashes).mean()) if len(comparable) else 0.0

    @property
    def design_effect(self) -> float:
        """Kish's factor for the variance of a mean. Copies are capped, so that one burst of a row still counts."""
        if len(self.hashes) < FEWEST_DISTINCT:
            return 1.0
        copies = np.minimum(self.copies, np.quantile(self.copies, 0.9))
        factor = float(np.square(copies).sum() / copies.sum())
        return factor if factor >= _NEGLIGIBLE else 1.0


def design_effects(first: DistinctRows, second: DistinctRows) -> tuple[float, float]:
    """For each of two tables, the number of rows that are worth one independent row.

    Rows that tie because their columns have few values turn up in both tables, and are independent all the same.
    """
    known = len(first.hashes) and len(second.hashes)
    if not known or max(first.share_in(second), second.share_in(first)) >= _RECURRING:
        return 1.0, 1.0
    return first.design_effect, second.design_effect
