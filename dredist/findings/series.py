"""The counts of events as arrays: for each slice, a series over the periods that have any row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dredist.findings.counts import Counts
from dredist.findings.events import SLICE, WHOLE, EventCounts, Plan
from dredist.findings.finding import Chart
from dredist.findings.roles import Trait
from dredist.findings.slices import Slice
from dredist.types import Floats, Integers, Mask

ALL = 0
"""The slice that is the whole table."""
_LONGEST_CHART, _FAILURE_GRAVITY = 3000, 3


@dataclass(frozen=True, eq=False)
class Cells:
    """The sums of each slice and period that has a row, in order of ``slice`` and then of ``place`` in the periods."""

    sums: dict[str, np.ndarray]
    starts: Integers
    """Of each slice's cells, and their end."""

    @classmethod
    def of(cls, counts: Counts, slices: Integers, size: int, periods: Integers) -> Cells:
        own, places = slices.astype(np.int32)[counts["slice"]], periods.searchsorted(counts["period"])
        order = np.argsort(own * np.int64(len(periods)) + places)
        order = order[counts["period"][order] != WHOLE]
        sums = {name: counts[name][order] for name in counts.table.column_names if name not in counts.keys}
        sums |= {"slice": own[order], "place": places.astype(np.int32)[order]}
        return cls(sums, sums["slice"].searchsorted(np.arange(size + 1)))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.sums[name]


@dataclass(frozen=True, eq=False)
class Series:
    """Of one table."""

    periods: Integers
    """Those that have a row, in order. Each is a number of periods since 1970."""
    cells: Cells
    numbers: Cells
    totals: dict[str, Floats]
    """By slice, with the rows that have no time."""
    sources: pd.DataFrame

    @classmethod
    def of(cls, counts: EventCounts, slices: Integers, size: int) -> Series:
        """``slices`` gives each of the table's own slices its number among those of both tables."""
        periods = np.setdiff1d(counts.cells["period"][counts.cells["slice"] == ALL], [WHOLE])
        totals = {
            name: np.bincount(own, each[name], size).astype(float)
            for each, own in ((counts.slices, slices), (counts.numbers, slices[counts.numbers["slice"]]))
            for name in each.table.column_names
            if name not in each.keys
        }
        totals["hidden"] = np.bincount(slices, counts.hidden, size)
        cells, numbers = (Cells.of(each, slices, size, periods) for each in (counts.cells, counts.numbers))
        return cls(periods, cells, numbers, totals, counts.sources.table.to_pandas())

    def _holding(self, name: str) -> Cells:
        return self.cells if name in self.cells.sums else self.numbers

    def held(self, index: int, name: str) -> np.ndarray:
        """A slice's sums in the periods in which it has a row."""
        cells = self._holding(name)
        return cells[name][cells.starts[index] : cells.starts[index + 1]]

    def of_slice(self, index: int, name: str = "rows") -> Floats:
        """A slice's sums in each of ``periods``."""
        cells, found = self._holding(name), np.zeros(len(self.periods))
        found[cells["place"][cells.starts[index] : cells.starts[index + 1]]] = self.held(index, name)
        return found

    def possible(self, index: int) -> Floats:
        """A slice's rows, with those that the bound may have hidden put in its empty periods, up to its usual share."""
        rows = self.of_slice(index)
        if (hidden := self.totals["hidden"][index]) and (is_empty := rows == 0).any() and not is_empty.all():
            share = min(hidden / self.traffic[is_empty].sum(), rows.sum() / self.traffic[~is_empty].sum())
            rows[is_empty] = share * self.traffic[is_empty]
        return rows

    def dense(self, slices: Integers, name: str) -> Floats:
        """The sums of several slices, or their ``possible`` rows."""
        each = [self.possible(index) if name == "rows" else self.of_slice(index, name) for index in slices]
        return np.reshape(each, (len(slices), len(self.periods)))

    @cached_property
    def traffic(self) -> Floats:
        return self.of_slice(ALL)

    @cached_property
    def progress(self) -> tuple[Floats, Floats]:
        """Some times in order, and the rows that had come by each."""
        rows = self.traffic.cumsum()
        times = np.column_stack([self.held(ALL, "first"), self.held(ALL, "last")])
        return times.ravel(), np.column_stack([rows - self.traffic + 1, rows]).ravel()

    @property
    def length(self) -> float:
        """In seconds."""
        return float(np.ptp(self.progress[0])) if len(self.periods) else 0.0


@dataclass(frozen=True, eq=False)
class Events:
    plan: Plan
    keys: pd.DataFrame
    """For each slice, its facet and its values."""
    data: Series
    reference: Series | None
    lost: tuple[float, float]
    """The most rows that a bound took from a slice, and from a source."""

    @classmethod
    def of(cls, plan: Plan, counts: Sequence[EventCounts]) -> Events:
        """The examined table's counts come last."""
        both = Counts.of([each.slices.table.select(SLICE) for each in counts], SLICE)
        keys = both.table.to_pandas()
        *reference, data = (Series.of(each, both.places_of(each.slices), len(keys)) for each in counts)
        lost = float(counts[-1].lost.max()), counts[-1].sources.lost
        return cls(plan, keys, data, next(iter(reference), None), lost)

    @property
    def sides(self) -> list[Series]:
        return [self.data] if self.reference is None else [self.data, self.reference]

    @cached_property
    def facet_of(self) -> Integers:
        return self.keys["facet"].to_numpy()

    @cached_property
    def rows(self) -> Floats:
        """Of each slice, in both tables."""
        return np.sum([side.totals["rows"] for side in self.sides], axis=0)

    @cached_property
    def is_failure(self) -> Mask:
        """Most of the slice's rows tell of one."""
        return np.sum([side.totals["failures"] for side in self.sides], axis=0) > self.rows / 2

    @cached_property
    def is_distinct(self) -> Mask:
        """Its last condition leaves out some rows, so it is not another slice over again."""
        facets = self.plan.facets
        numbers = {tuple(key): index for index, key in enumerate(self.keys.itertuples(index=False))}
        wider = [
            numbers.get((facets.index(facets[facet][:1]), one, ""), ALL) if len(facets[facet]) > 1 else ALL
            for facet, one, _ in numbers
        ]
        return (self.rows < self.rows[wider]) | (self.facet_of == ALL)

    @cached_property
    def lifetimes(self) -> tuple[Floats, Floats]:
        """Each slice's first and last time in either table."""
        first, last = np.full((2, len(self.rows)), np.nan)
        for side in self.sides:
            np.fmin.at(first, side.cells["slice"], side.cells["first"])
            np.fmax.at(last, side.cells["slice"], side.cells["last"])
        return first, last

    @property
    def length(self) -> float:
        return float(self.lifetimes[1][ALL] - self.lifetimes[0][ALL])

    def preference(self, index: int) -> float:
        """Of slices with much the same rows, a template or a page says most, and fewer words are plainer."""
        roles = [trait.role for trait in self.traits(index)]
        telling = 1.1 if {"message", "page"} & set(roles) else 1.05 if "status" in roles else 1.0
        brevity = 0.98 ** len(roles) * 0.9998 ** min(len(self.keys["one"].iloc[index]), 200)
        return (
            telling * brevity * (_FAILURE_GRAVITY if self.is_failure[index] else 1) * (1 + 0.2 * (not roles))
        )

    def place(self, index: int) -> Slice | None:
        """The service or host that the slice lies in, if it names one."""
        return Slice(self.slice(index).terms[1:]) if len(self.traits(index)) > 1 else None

    def traits(self, index: int) -> tuple[Trait, ...]:
        return self.plan.facets[self.facet_of[index]]

    @cached_property
    def _values(self) -> np.ndarray:
        return self.keys.iloc[:, 1:].to_numpy()

    def slice(self, index: int) -> Slice:
        values = self._values[index]
        return Slice(
            tuple(trait.term(value) for trait, value in zip(self.traits(index), values, strict=False))
        )

    def column(self, index: int) -> str:
        return next((trait.column for trait in self.traits(index)), "")

    def weights(self, is_tried: Mask, failure_weight: float = 1.0) -> Floats:
        """Each slice's part of a test's budget: the same for every facet, and within it more for failures."""
        own = is_tried * np.where(self.is_failure, failure_weight, 1.0)
        by_facet = np.bincount(self.facet_of, own)
        return own / np.maximum(by_facet[self.facet_of] * np.count_nonzero(by_facet), 1e-300)

    def span(self, first: int, last: int) -> tuple[float, float]:
        """In seconds, from one place in the data's periods to the end of another."""
        if not len(periods := self.data.periods):
            return np.nan, np.nan
        return float(periods[first] * self.plan.period), float((periods[last] + 1) * self.plan.period)

    def chart(
        self, observed: Floats, expected: Floats | None = None, span: tuple[float, float] | None = None,
        measure: str = "rows",
    ) -> Chart | None:  # fmt: skip
        """From values for the data's periods. Those between them, with no row at all, are drawn too."""
        periods, length = self.data.periods, self.plan.period
        if len(periods) < 2:
            return None
        every = np.arange(periods[0], periods[-1] + 1)[:_LONGEST_CHART]
        is_drawn = periods - periods[0] < len(every)
        counted = np.full(len(every), np.nan)
        counted[periods[is_drawn] - periods[0]] = np.asarray(observed)[is_drawn]
        if measure == "rows":
            counted[np.isnan(counted)] = 0
        line = (
            np.zeros(0) if expected is None else _interpolated(every, periods[is_drawn], expected[is_drawn])
        )
        marked: Iterable[int] = (
            np.flatnonzero(((every + 1) * length > span[0]) & (every * length < span[1])) if span else []
        )
        return Chart(
            measure, tuple((every * float(length)).tolist()), tuple(counted.tolist()),
            tuple(line.tolist()), marked=tuple(map(int, marked)),
        )  # fmt: skip


def _interpolated(every: Integers, periods: Integers, values: Floats) -> Floats:
    known = ~np.isnan(values)
    return np.interp(every, periods[known], values[known], left=np.nan) if known.any() else every * np.nan
