"""What is measured of an entity. Each measure reduces a batch to entries, and all its entries to columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.values import as_numbers, as_seconds, distinct
from dredist.tables.where import quote_text
from dredist.types import Floats, Integers

EVENTS, DURATION, STEPS, DISTINCT = "events", "duration", "steps", "distinct "
EXACT_DISTINCT = 256
"""Distinct values are counted exactly up to here, and beyond it from the smallest hashes, to about 6%."""
_HASH_BITS = 52


class Entries(NamedTuple):
    """Partial results. A measure numbers its own slots from 0; what a slot's values mean is its affair."""

    groups: Integers
    slots: Integers
    values: Floats

    @classmethod
    def join(cls, *parts: Entries) -> Entries:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def of(cls, slot: int, groups: Integers, values: Floats | Integers) -> Entries:
        return cls(groups, np.full(len(groups), slot), values.astype(np.float64))

    def at(self, slot: int) -> tuple[Integers, Floats]:
        chosen = self.slots == slot
        return self.groups[chosen], self.values[chosen]


class Measure(Protocol):
    @property
    def slots(self) -> int: ...

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        """``groups`` numbers each row's entity, from 0 to below ``size``."""

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        """A column's value for each entity. An entity's entries come in the order of its batches."""


@dataclass(frozen=True)
class Events:
    slots = 1

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        return Entries.of(0, np.arange(size), np.bincount(groups, minlength=size))

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        return {EVENTS: np.bincount(entries.groups, entries.values, size)}


@dataclass(frozen=True)
class Counts:
    """Events with each of these values, and with any other."""

    column: str
    values: tuple[str, ...]

    @property
    def slots(self) -> int:
        return len(self.values) + 1

    @property
    def names(self) -> list[str]:
        own = (f"{self.column} = {quote_text(value)}" for value in self.values)
        return [*own, f"a rare {self.column}"]

    def codes(self, data: pa.RecordBatch) -> Integers:
        """-1 where the value is missing."""
        values, positions = distinct(data.column(self.column))
        known = pc.index_in(values, pa.array(self.values, pa.string())).fill_null(len(self.values))
        return np.where(values.is_null(), -1, known.to_numpy().astype(np.int64))[positions]

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        codes = self.codes(data)
        cells, counts = np.unique((groups * self.slots + codes)[codes >= 0], return_counts=True)
        return Entries(cells // self.slots, cells % self.slots, counts.astype(np.float64))

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        counts = np.bincount(entries.slots * size + entries.groups, entries.values, self.slots * size)
        return dict(zip(self.names, counts.reshape(self.slots, size), strict=True))


@dataclass(frozen=True)
class Distinct:
    column: str
    slots = 1

    @property
    def name(self) -> str:
        return DISTINCT + self.column

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        values, positions = distinct(data.column(self.column))
        cells = np.unique((groups * len(values) + positions)[values.is_valid().to_numpy(False)[positions]])
        texts = values.fill_null("").to_numpy(zero_copy_only=False)
        hashes = pd.util.hash_array(texts, categorize=False) >> np.uint64(64 - _HASH_BITS)
        return Entries.of(0, *_smallest(cells // len(values), hashes[cells % len(values)].astype(np.float64)))

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        groups, hashes = _smallest(entries.groups, entries.values)
        counts = np.bincount(groups, minlength=size).astype(np.float64)
        largest, beyond = _largest(groups, hashes, size), counts > EXACT_DISTINCT
        estimates = np.round(EXACT_DISTINCT * 2.0**_HASH_BITS / largest[beyond])
        counts[beyond] = np.maximum(estimates, EXACT_DISTINCT + 1)
        return {self.name: counts}


@dataclass(frozen=True)
class DistinctWithin:
    """Distinct values among the events of each sort. Many paths that were not found make a scan; one does not."""

    distinct: Distinct
    counts: Counts

    @property
    def slots(self) -> int:
        return self.counts.slots

    @property
    def names(self) -> list[str]:
        return [f"{self.distinct.name} with {name}" for name in self.counts.names]

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        codes = self.counts.codes(data)
        cells = (groups * self.slots + codes)[codes >= 0]
        found = self.distinct.reduce(data.select([self.distinct.column]).filter(codes >= 0), cells, 0)
        return Entries(*np.divmod(found.groups, self.slots), found.values)

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        cells = entries._replace(groups=entries.slots * size + entries.groups)
        (counts,) = self.distinct.finish(cells, self.slots * size).values()
        return dict(zip(self.names, np.reshape(counts, (self.slots, size)), strict=True))


@dataclass(frozen=True)
class Amounts:
    column: str
    slots = 3

    @property
    def names(self) -> list[str]:
        return [f"mean {self.column}", f"highest {self.column}", f"total {self.column}"]

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        values = as_numbers(data.column(self.column))[0].astype(np.float64)
        groups, values = groups[np.isfinite(values)], values[np.isfinite(values)]
        counts = np.bincount(groups, minlength=size)
        held = np.flatnonzero(counts)
        summaries: tuple[Floats | Integers, ...] = (
            counts,
            np.bincount(groups, values, size),
            _largest(groups, values, size),
        )
        return Entries.join(*(Entries.of(slot, held, each[held]) for slot, each in enumerate(summaries)))

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        counts, totals = (np.bincount(*entries.at(slot), size) for slot in (0, 1))
        means = np.divide(totals, counts, out=np.full(size, np.nan), where=counts > 0)
        return dict(zip(self.names, (means, _largest(*entries.at(2), size), totals), strict=True))


@dataclass(frozen=True)
class Duration:
    """Seconds from the first event to the last."""

    column: str
    slots = 2

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        seconds = as_seconds(data.column(self.column))
        ends = (_largest(groups, sign * seconds, size) for sign in (1, -1))
        return Entries.join(*(Entries.of(slot, np.arange(size), end) for slot, end in enumerate(ends)))

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        return {DURATION: _largest(*entries.at(0), size) + _largest(*entries.at(1), size)}


@dataclass(frozen=True)
class Steps:
    """Which value follows which, in input order: a list of codes ``before * counts.slots + after``."""

    counts: Counts
    slots = 3

    def reduce(self, data: pa.RecordBatch, groups: Integers, size: int) -> Entries:
        codes = self.counts.codes(data)
        order = np.flatnonzero(codes >= 0)[np.argsort(groups[codes >= 0], kind="stable")]
        groups, codes = groups[order], codes[order]
        is_first, is_last = np.diff(groups, prepend=-1) != 0, np.diff(groups, append=-1) != 0
        return Entries.join(
            Entries.of(0, *self._distinct(*self._links(groups, codes, codes))),
            Entries.of(1, groups[is_first], codes[is_first]),
            Entries.of(2, groups[is_last], codes[is_last]),
        )

    def finish(self, entries: Entries, size: int) -> dict[str, Floats | pa.Array]:
        (groups, firsts), (_, lasts) = entries.at(1), entries.at(2)
        within, across = entries.at(0), self._links(groups, lasts, firsts)
        groups, steps = self._distinct(np.r_[within[0], across[0]], np.r_[within[1], across[1]])
        offsets = np.searchsorted(groups, np.arange(size + 1)).astype(np.int32)
        return {STEPS: pa.ListArray.from_arrays(offsets, steps.astype(np.int32))}

    def _links(
        self, groups: Integers, befores: Floats | Integers, afters: Floats | Integers
    ) -> tuple[Integers, Integers]:
        goes_on = groups[1:] == groups[:-1]
        return groups[1:][goes_on], (befores[:-1] * self.counts.slots + afters[1:])[goes_on].astype(np.int64)

    def _distinct(self, groups: Integers, steps: Integers) -> tuple[Integers, Integers]:
        return np.divmod(
            np.unique(groups * self.counts.slots**2 + steps.astype(np.int64)), self.counts.slots**2
        )


def _largest(groups: Integers, values: Floats, size: int) -> Floats:
    """NaN for an entity that has no value."""
    largest, is_known = np.full(size, -np.inf), ~np.isnan(values)
    np.maximum.at(largest, groups[is_known], values[is_known])
    return np.where(np.isneginf(largest), np.nan, largest)


def _smallest(groups: Integers, hashes: Floats) -> tuple[Integers, Floats]:
    """Each entity's distinct hashes, as far as one past the limit of exact counting."""
    order = np.lexsort((hashes, groups))
    groups, hashes = groups[order], hashes[order]
    is_new = (np.diff(groups, prepend=-1) != 0) | (np.diff(hashes, prepend=-1) != 0)
    groups, hashes = groups[is_new], hashes[is_new]
    is_kept = np.arange(len(groups)) - np.searchsorted(groups, groups) <= EXACT_DISTINCT
    return groups[is_kept], hashes[is_kept]
