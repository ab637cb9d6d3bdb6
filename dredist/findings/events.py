"""The pass that counts every row of a table of events: by period for each slice, and by source."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dredist.engine.passes import AtOnce, reduce_together
from dredist.engine.sampling import stack
from dredist.findings.counts import Bound, Counts, grouped, heaviest, summed
from dredist.findings.roles import Roles, Trait
from dredist.tables.table import Block, Table
from dredist.tables.values import as_numbers, as_seconds, decoded, distinct
from dredist.types import Floats, Integers, Mask

MOST_VALUES, MOST_SOURCES = 3000, 500
WHOLE = -(2**62)
"""The period of the rows that have none, and the window of a source's whole activity."""
_LENGTHS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 86_400, 604_800)
_MOST_PERIODS, _FEWEST_ROWS = 600, 3
_SOURCE_WINDOW = 600
_FAILURE_WEIGHT = 100
_ROWS_AT_ONCE = 500_000
_MOST_PLACES = 3
SLICE, _CELL = ("facet", "one", "other"), ("slice", "period")
_Coded = tuple[pa.Array, Integers]


@dataclass(frozen=True, eq=False)
class Plan:
    """What to count."""

    roles: Roles
    period: int
    """In seconds."""
    spans: Sequence[tuple[float, float]]
    """Of each table. A stray time outside them is in no period."""

    @classmethod
    def of(cls, roles: Roles, times: Sequence[Floats], rows: int) -> Plan:
        """From a sample of each table's times, that of the examined one last."""
        ends = [np.nanquantile(own, [0.005, 0.995]) for own in times if np.isfinite(own).any()] or [
            np.zeros(2)
        ]
        lengths = [float(last - first) for first, last in ends]
        least = max(
            lengths[-1] / np.clip(rows / _FEWEST_ROWS, 1, _MOST_PERIODS), max(lengths) / 50 / _MOST_PERIODS
        )
        period = next((length for length in _LENGTHS if length >= least), int(least))
        margins = [max(length, 3600) for length in lengths]
        return cls(roles, period, [(a - m, b + m) for (a, b), m in zip(ends, margins, strict=True)])

    @property
    def window(self) -> int:
        """The seconds in which a source's rows are counted together."""
        return max(self.period, _SOURCE_WINDOW)

    @cached_property
    def facets(self) -> list[tuple[Trait, ...]]:
        """What the slices are made of: nothing, for the whole table; each trait; and an outcome in a place."""
        traits, outcome = self.roles.traits, self.roles.first("status", "message", "level")
        outcomes = dict.fromkeys(filter(None, [outcome, self.roles.first("message")]))
        places = [trait for trait in traits if trait.role in ("page", "place")][:_MOST_PLACES]
        return [(), *((trait,) for trait in traits), *((one, other) for one in outcomes for other in places)]

    @property
    def outcomes(self) -> list[int]:
        """The facets by which sources are compared."""
        named = ("status", "message", "level")
        return [k for k, own in enumerate(self.facets) if len(own) < 2 and all(t.role in named for t in own)]

    @property
    def source(self) -> Trait | None:
        """If there are enough sources to judge each by the others."""
        source = self.roles.source
        return source if source and source.column == self.roles.unit else None

    @property
    def target(self) -> Trait | None:
        """What a source asks for, of which a scan tries many."""
        return self.roles.first("page") or self.roles.user

    @property
    def columns(self) -> list[str]:
        roles = self.roles
        traits = [*roles.traits, *filter(None, [self.source, self.target])]
        return list(
            dict.fromkeys([*filter(None, [roles.clock]), *(t.column for t in traits), *roles.numbers])
        )


@dataclass(frozen=True, eq=False)
class EventCounts:
    slices: Counts
    """By facet and values: ``rows``, ``failures`` and ``fatal``. Cells and numbers name a slice by its place here."""
    lost: Floats
    """By facet, the most ``weight`` that its bound took from a slice. A slice was ``spared`` some of that."""
    cells: Counts
    """By slice and period: ``rows``, and the ``first`` and ``last`` time."""
    numbers: Counts
    """By slice of one trait at most, and period: the sums of each number."""
    sources: Counts
    """By slice, source and window: ``size``, the rows beyond the source's share. ``WHOLE`` counts a target once."""

    @staticmethod
    def total(parts: Sequence[EventCounts]) -> EventCounts:
        if len(parts) == 1:
            return parts[0]
        slices, lost = _bounded(
            Counts.total([part.slices for part in parts]), np.sum([part.lost for part in parts], axis=0)
        )
        places = [slices.places_of(part.slices) for part in parts]
        cells, numbers = (
            Counts.of(
                [_renumbered(getattr(p, name).table, own) for p, own in zip(parts, places, strict=True)],
                _CELL,
            )
            for name in ("cells", "numbers")
        )
        return EventCounts(slices, lost, cells, numbers, Counts.total([part.sources for part in parts]))

    @property
    def hidden(self) -> Floats:
        """For each slice, the most rows that the bound may have kept out of its counts."""
        slices = self.slices
        weight = np.maximum(self.lost[slices["facet"]] - slices["spared"], 0)
        return weight * slices["rows"] / slices["weight"]


def _bounded(slices: Counts, lost: Floats) -> tuple[Counts, Floats]:
    """The heaviest of each facet, as in Misra and Gries's summary, and ``lost`` with what that takes."""
    facets, weights = slices["facet"], slices["weight"]
    is_kept, taken = heaviest(facets, weights, MOST_VALUES), np.zeros(len(lost))
    np.maximum.at(taken, facets[~is_kept], weights[~is_kept])
    table = slices.table.drop_columns("spared").append_column("spared", [slices["spared"] + taken[facets]])
    return Counts(table.filter(is_kept), SLICE), lost + taken


def _renumbered(cells: pa.Table, places: Integers) -> pa.Table:
    """Without those of the slices whose place is -1."""
    slices = places.astype(np.int32).take(cells["slice"].to_numpy())
    cells = cells.set_column(0, "slice", pa.array(slices))
    return cells if places.min(initial=0) >= 0 else cells.filter(slices >= 0)


def count_events(tables: Sequence[Table], plan: Plan) -> list[EventCounts]:
    work = [(table, plan) for table in tables]
    return reduce_together(work, _count_block, label="Counting events", merge=AtOnce(EventCounts.total))


def _count_block(block: Block, plan: Plan) -> EventCounts:
    return EventCounts.total([_count(rows, plan) for rows in _joined_batches(block, plan.columns)])


def _joined_batches(block: Block, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Equal parts of the block, however its batches were cut. At least one, even of an empty block."""
    size = -(-block.rows // -(-block.rows // _ROWS_AT_ONCE)) if block.rows else 0
    waiting: list[pa.RecordBatch] = []
    for batch in block.batches(columns):
        waiting.append(batch.data)
        while (extra := sum(map(len, waiting)) - size) >= 0:
            cut = len(last := waiting.pop()) - extra
            yield _as_one([*waiting, last[:cut]])
            waiting = [last[cut:]] if extra else []
    if waiting or not size:
        yield _as_one(waiting) if waiting else pa.table(dict.fromkeys(columns, pa.nulls(0)))


def _as_one(batches: Sequence[pa.RecordBatch]) -> pa.Table:
    """A column that is not encoded alike in all of them is decoded."""
    mixed = {
        about.name for batch in batches for about in batch.schema if about not in list(batches[0].schema)
    }
    if not mixed:
        return pa.Table.from_batches(batches)
    names = batches[0].schema.names
    return stack([pa.table({n: decoded(b[n]) if n in mixed else b[n] for n in names}) for b in batches])


def signed_log(values: Floats) -> Floats:
    """The scale on which numbers are compared. It keeps ratios down to a thousandth, and takes any sign."""
    return np.arcsinh(values * 1000)


def _count(data: pa.Table, plan: Plan) -> EventCounts:
    roles = plan.roles
    seconds = as_seconds(data[roles.clock]) if roles.clock else np.full(len(data), np.nan)
    is_timed = np.any([(seconds >= first) & (seconds <= last) for first, last in plan.spans], axis=0)
    periods = np.where(is_timed, np.floor(seconds / plan.period), WHOLE).astype(np.int64)
    coded = {trait: trait.codes(data) for trait in roles.traits}
    # A log's rows repeat, so those that agree in every trait and in their period are summed once for all the facets.
    groups, members = grouped(periods, *(places for _, places in coded.values()))
    alike = _Alike(
        {trait: (values, places[members]) for trait, (values, places) in coded.items()}, periods[members]
    )
    times = summed(groups, len(members), {"first": seconds, "last": seconds})
    times["rows"] = np.bincount(groups).astype(float)
    numbers: dict[str, np.ndarray] = {}
    for k, name in enumerate(roles.numbers):
        values = as_numbers(data[name])[0].astype(np.float64, copy=False)
        known = np.abs(values) < 1e300
        values = np.where(known, values, 0)
        logs = signed_log(values)
        numbers |= {f"n{k}": known, f"sum{k}": values, f"log{k}": logs, f"square{k}": logs * logs}
    return EventCounts(
        *_cells(plan, alike, times, summed(groups, len(members), numbers)),
        _sources(plan, data, alike, groups),
    )


@dataclass(frozen=True, eq=False)
class _Alike:
    """Groups of rows that agree in every trait and in their period."""

    coded: dict[Trait, _Coded]
    periods: Integers

    def passing(self, test: Callable[[Trait, pa.Array], Mask]) -> Mask:
        flags = [test(trait, values)[places] for trait, (values, places) in self.coded.items()]
        return np.any([np.zeros(len(self.periods), bool), *flags], axis=0)


def _slice_keys(facet: int, coded: Sequence[_Coded], rows: Integers) -> dict[str, pa.Array]:
    values = [*(values.take(places[rows]) for values, places in coded), *[pa.repeat("", len(rows))] * 2]
    return dict(zip(SLICE, [pa.array(np.full(len(rows), facet)), *values], strict=False))


def _cells(
    plan: Plan, alike: _Alike, times: dict[str, Floats], numbers: dict[str, Floats]
) -> tuple[Counts, Floats, Counts, Counts]:
    rows = times["rows"]
    totals = {
        "failures": rows * alike.passing(Trait.are_failures),
        "fatal": rows * alike.passing(Trait.are_fatal),
    }
    totals |= {"rows": rows, "weight": rows + _FAILURE_WEIGHT * totals["failures"], "spared": 0 * rows}
    named, cells, sums = list[pa.Table](), [], []
    for k, facet in enumerate(plan.facets):
        own = [alike.coded[trait] for trait in facet]
        slices, firsts = grouped(np.zeros(len(rows), np.int8), *(places for _, places in own))
        groups, members = grouped(slices, alike.periods)
        keys = {"slice": slices[members] + sum(map(len, named)), "period": alike.periods[members]}
        named.append(pa.table({**_slice_keys(k, own, firsts), **summed(slices, len(firsts), totals)}))
        cells.append(pa.table(keys | summed(groups, len(members), times)))
        if len(facet) < 2:
            sums.append(pa.table(keys | summed(groups, len(members), numbers)))
    every = Counts(pa.concat_tables(named), SLICE)
    kept, lost = _bounded(Counts.of([every.table.drop_null()], SLICE), np.zeros(len(plan.facets)))
    by_period = (_renumbered(pa.concat_tables(tables), kept.places_of(every)) for tables in (cells, sums))
    return kept, lost, Counts.of([next(by_period)], _CELL), Counts.of([next(by_period)], _CELL)


def _sources(plan: Plan, data: pa.Table, alike: _Alike, groups: Integers) -> Counts:
    source = plan.source
    names, sources = (
        source.codes(data) if source else (pa.nulls(1, pa.string()), np.zeros(len(data), np.int64))
    )
    rows, tables = np.flatnonzero(sources < len(names) - 1), []
    sources, groups, failures = sources[rows], groups[rows], alike.passing(Trait.are_failures)
    outcomes = {
        k: alike.coded[plan.facets[k][0]][1] if plan.facets[k] else np.zeros(len(failures), np.int32)
        for k in plan.outcomes
    }
    # Rows that agree in every outcome are counted once for all of them.
    kinds = grouped(failures.astype(np.int8), *outcomes.values())[0]
    windows = np.where(alike.periods == WHOLE, WHOLE + 1, alike.periods // (plan.window // plan.period))
    same, by_window = grouped(sources, grouped(windows, kinds)[0][groups])
    in_window, visits = (
        np.bincount(same).astype(float),
        grouped(sources[by_window], windows[groups[by_window]])[0],
    )
    targets = distinct(data[plan.target.column].combine_chunks()) if plan.target and len(rows) else None
    once = np.arange(len(rows))
    if targets:
        asked = targets[1][rows]
        once = np.flatnonzero(asked < len(targets[0]) - 1)
        once = once[grouped(sources[once], asked[once], kinds[groups[once]])[1]]
        pairs = grouped(sources[once], asked[once])[0]
        repeated = np.flatnonzero(np.bincount(pairs)[pairs] > 1)
    same, first = grouped(sources[once], kinds[groups[once]])
    by_source, in_all = once[first], np.bincount(same).astype(float)
    for k, outcome in outcomes.items():
        again = np.zeros(0, np.int64)
        if targets:
            again = np.delete(repeated, grouped(pairs[repeated], outcome[groups[once[repeated]]])[1])
        own, whole = [alike.coded[trait] for trait in plan.facets[k]], np.full(len(windows), WHOLE)
        for counted, units, counts, when in (
            (by_window, visits, in_window, windows),
            (by_source, sources[by_source], in_all - np.bincount(same[again], minlength=len(in_all)), whole),
        ):
            held = groups[counted]
            at, sizes = _beyond_share(units, outcome[held], counts, failures[held])
            held = held[at]
            keys = {
                **_slice_keys(k, own, held),
                "source": names.take(sources[counted[at]]),
                "window": when[held],
            }
            tables.append(pa.table({**keys, "is_whole": when[held] == WHOLE, "size": sizes}).drop_null())
    group, item = [*SLICE, "is_whole"], ["source", "window"]
    return Counts.of(tables, [*group, *item], Bound(group, item, "size", MOST_SOURCES))


def _beyond_share(
    visits: Integers, outcomes: Integers, rows: Floats, failures: Mask
) -> tuple[Integers, Floats]:
    """An item of each visit and outcome, and the rows that a source as busy would hardly reach by chance."""
    groups, members = grouped(visits, outcomes)
    counts, own = np.bincount(groups, rows), outcomes[members]
    shares = np.bincount(outcomes, rows) / max(rows.sum(), 1)
    # Where nearly every row is of one kind, it is the source's own number of rows that matters.
    odds = np.where(shares < 0.5, shares / np.maximum(1 - shares, 0.5), 0)
    # One failed attempt may log several lines, so only its other work shows how busy a source is.
    done = rows * ~failures
    work = np.bincount(visits, done)[visits[members]] - np.bincount(groups, done)
    expected = work * odds[own]
    sizes = counts - expected - 2 * np.sqrt(expected)
    kept = np.flatnonzero(sizes > 0)
    kept = kept[heaviest(own[kept], sizes[kept], MOST_SOURCES + 1)]
    return members[kept], sizes[kept]
