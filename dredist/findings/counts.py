"""Sums by key, which merge across blocks, and may be bounded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

_MERGED_BY = {"first": "min", "last": "max"}


@dataclass(frozen=True)
class Bound:
    """In each group, keep only the ``most`` items whose rows of the table add up to the greatest ``weight``."""

    group: Sequence[str]
    item: Sequence[str]
    weight: str
    most: int


@dataclass(frozen=True, eq=False)
class Counts:
    """A row for each combination of ``keys``. The other columns add, but for the times ``first`` and ``last``."""

    table: pa.Table
    keys: Sequence[str]
    bound: Bound | None = None
    lost: float = 0.0
    """No item lacks more weight than this, as in Misra and Gries's summary."""

    @classmethod
    def of(cls, tables: Sequence[pa.Table], keys: Sequence[str], bound: Bound | None = None) -> Counts:
        """From rows whose keys may repeat."""
        rows = pa.concat_tables(tables)
        merged = [(name, _MERGED_BY.get(name, "sum")) for name in rows.column_names if name not in keys]
        sums = rows.group_by(list(keys), use_threads=False).aggregate(merged)
        sums = sums.rename_columns({f"{name}_{how}": name for name, how in merged})
        return cls(sums.select(rows.column_names), keys, bound)._bounded()

    def __add__(self, other: Counts) -> Counts:
        total = Counts.of([self.table, other.table], self.keys, self.bound)
        return replace(total, lost=total.lost + self.lost + other.lost)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy()

    def numbered(self, keys: Sequence[str]) -> np.ndarray:
        """For each row, a number from 0 that it shares with the rows that agree in these keys."""
        numbers = np.zeros(len(self.table), np.int64)
        for name in keys:
            coded = self.table[name].combine_chunks().dictionary_encode("encode")
            numbers = numbers * len(coded.dictionary) + coded.indices.to_numpy()
            numbers = pa.array(numbers).dictionary_encode().indices.to_numpy().astype(np.int64)
        return numbers

    def _bounded(self) -> Counts:
        if self.bound is None or len(self.table) <= self.bound.most:
            return self
        items = self.numbered([*self.bound.group, *self.bound.item])
        weights, groups = np.bincount(items, self[self.bound.weight]), np.zeros(items.max() + 1, np.int64)
        groups[items] = self.numbered(self.bound.group)
        is_kept = heaviest(groups, weights, self.bound.most)
        lost = float(weights[~is_kept].max(initial=0))
        return replace(self, table=self.table.filter(is_kept[items]), lost=lost)


def heaviest(groups: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Which items are among the ``most`` heaviest of their group. Of equals, the earlier is."""
    order = np.lexsort((-weights, groups))
    is_kept = np.empty(len(order), bool)
    is_kept[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < most
    return is_kept
