"""Sums by key, which merge across blocks, and may be bounded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.types import Floats, Integers

_EXTREMES = {"first": np.fmin, "last": np.fmax}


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
        codes = {name: _codes(rows[name]) for name in keys}
        groups, members = grouped(*codes.values())
        if len(members) < len(rows):
            columns = {name: rows[name].take(members) for name in keys}
            for name in (name for name in rows.column_names if name not in keys):
                columns |= summed(groups, len(members), {name: rows[name].to_numpy()})
            rows = pa.table({name: columns[name] for name in rows.column_names}).cast(rows.schema)
            codes = {name: own[members] for name, own in codes.items()}
        if bound is None or len(rows) <= bound.most:
            return cls(rows, keys, bound)
        items, members = grouped(*(codes[name] for name in (*bound.group, *bound.item)))
        weights = np.bincount(items, rows[bound.weight].to_numpy())
        is_kept = heaviest(grouped(*(codes[name][members] for name in bound.group))[0], weights, bound.most)
        kept = rows if is_kept.all() else rows.filter(is_kept[items])
        return cls(kept, keys, bound, float(weights[~is_kept].max(initial=0)))

    @staticmethod
    def total(parts: Sequence[Counts]) -> Counts:
        """Several times quicker than adding them one by one."""
        if len(parts) == 1:
            return parts[0]
        total = Counts.of([part.table for part in parts], parts[0].keys, parts[0].bound)
        return replace(total, lost=total.lost + sum(part.lost for part in parts))

    def __add__(self, other: Counts) -> Counts:
        return Counts.total([self, other])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy()

    def places_of(self, other: Counts) -> Integers:
        """For each of the other's rows, the row here that has the same keys, or -1."""
        both = pa.concat_tables([each.table.select(list(self.keys)) for each in (self, other)])
        places = grouped(*map(_codes, both.columns))[0][len(self.table) :]
        return np.where(places < len(self.table), places, -1)


def _codes(column: pa.ChunkedArray) -> Integers:
    if pa.types.is_integer(column.type) and not column.null_count:
        return column.to_numpy()
    return column.combine_chunks().dictionary_encode("encode").indices.to_numpy()


def grouped(*keys: Integers) -> tuple[Integers, Integers]:
    """Each row's group, numbered in order of appearance, and the first row of each group."""
    joined: Integers = np.zeros(len(keys[0]), np.int64)
    span = 1
    for key in keys if len(joined) else ():
        least = int(key.min())
        if (width := int(key.max()) - least + 1) > 2**31:
            key, least, width = pa.array(key).dictionary_encode().indices.to_numpy(), 0, len(key)
        if span * width >= 2**62:
            joined, span = _numbered(joined, span)[0], len(key)
        if width > 1:
            joined *= width
            joined += key
            joined -= least
            span *= width
    return _numbered(joined, span)


def _numbered(keys: Integers, span: int) -> tuple[Integers, Integers]:
    from dredist.kernel.grouping import number_keys

    groups, members = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    return groups, members[: number_keys(keys, span, groups, members)]


def summed(groups: Integers, size: int, sums: Mapping[str, Floats]) -> dict[str, Floats]:
    found = {}
    for name, own in sums.items():
        found[name] = (
            np.full(size, np.nan) if name in _EXTREMES else np.bincount(groups, own, size).astype(float)
        )
        if name in _EXTREMES:
            _EXTREMES[name].at(found[name], groups, own)
    return found


def heaviest(groups: Integers, weights: np.ndarray, most: int) -> np.ndarray:
    """Which items are among the ``most`` heaviest of their group. Of equals, the earlier is."""
    sizes, is_kept = np.bincount(groups), np.ones(len(groups), bool)
    if sizes.max(initial=0) <= most:
        return is_kept
    order, ends = np.argsort(groups.astype(np.min_scalar_type(len(sizes))), kind="stable"), sizes.cumsum()
    for group in np.flatnonzero(sizes > most):
        items = order[ends[group] - sizes[group] : ends[group]]
        least = np.partition(own := weights[items], -most)[-most]
        is_kept[items] = own > least
        is_kept[items[own == least][: most - np.count_nonzero(own > least)]] = True
    return is_kept
