"""Which measures describe an entity, chosen on a sample of the events and then frozen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.kinds import LeftOut, choose_kind
from dredist.encoding.learn import select_columns
from dredist.engine.sampling import sample_rows, stack
from dredist.errors import InputError
from dredist.jobs.entities.measures import (
    Amounts,
    Counts,
    Distinct,
    DistinctWithin,
    Duration,
    Events,
    Measure,
    Steps,
)
from dredist.tables.names import as_names, find_name, listing, require_name
from dredist.tables.periods import Periods
from dredist.tables.schema import is_instant
from dredist.tables.table import Table
from dredist.tables.values import as_instants, as_text, decoded, is_missing
from dredist.types import Names

TEMPLATE = "template"
_SAMPLE_ROWS = 200_000
_MOST_TEMPLATES, _MOST_VALUES, _MOST_COLUMNS = 96, 16, 40


@dataclass(frozen=True)
class Profile:
    entity: str
    time: str | None
    every: str | None
    counted: dict[str, list[str]]
    """The values that are counted one by one, by column."""
    varied: list[str]
    """Columns whose distinct values are counted, the most varied first."""
    amounts: list[str]
    sequence: str | None
    """The counted column whose order is followed."""
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def window(self) -> str:
        return "dredist_window" if self.entity.lower() == "window" else "window"

    @property
    def keys(self) -> list[str]:
        return [self.entity, self.window] if self.every else [self.entity]

    @property
    def columns(self) -> list[str]:
        """What is read of the events."""
        names = [self.entity, self.time, *self.counted, *self.varied, *self.amounts]
        return list(dict.fromkeys(filter(None, names)))

    def kept(self, keep: Names | None, entities: Table) -> list[str]:
        """The keys, and the measures that the user wants beside the scores."""
        for name in as_names(keep):
            if find_name(name, entities.columns) is None:
                raise InputError(
                    f"An entity has many events, so their column {name!r} cannot be kept. "
                    f"`keep` may name a measure: {listing(entities.kinds, 6)}."
                )
        return [*self.keys, *as_names(keep)]

    def counts(self, column: str) -> Counts:
        return Counts(column, tuple(self.counted[column]))

    @property
    def within(self) -> DistinctWithin | None:
        varied = [name for name in self.varied if name != self.sequence]
        return (
            DistinctWithin(Distinct(varied[0]), self.counts(self.sequence))
            if self.sequence and varied
            else None
        )

    @property
    def measures(self) -> list[Measure]:
        measures: list[Measure] = [Events(), *map(self.counts, self.counted)]
        measures += [*map(Distinct, self.varied), *map(Amounts, self.amounts)]
        measures += filter(None, [self.within])
        if self.time:
            measures.append(Duration(self.time))
        if self.sequence:
            measures.append(Steps(self.counts(self.sequence)))
        return measures

    @property
    def period(self) -> tuple[int, str]:
        """A window's length, as a count and a unit."""
        return Periods(str(self.time), str(self.every), "UTC", option="--{}").length()

    def windows(self, data: pa.RecordBatch) -> pa.Array:
        """The start of each event's window, in UTC."""
        return pc.floor_temporal(as_instants(data.column(self.time)), *self.period)


def learn_profile(
    tables: Sequence[Table],
    entity: str,
    time: str | None,
    every: str | None,
    rng: np.random.Generator,
    *,
    columns: Names,
    exclude: Names,
) -> Profile:
    """From all the tables alike, so that a value which only the data has is counted by name too."""
    first = tables[0]
    entity, *_ = (require_name(entity, table.columns, table.name, "--entity") for table in tables)
    if time is not None:
        time, *_ = (require_name(time, table.columns, table.name, "--time") for table in tables)
    if every is not None:
        Periods("", str(every), "UTC", option="--{}").length()
    selection = select_columns(tables, columns, exclude)
    time = time or first.split_column
    clocks = [item.name for item in first.schema if is_instant(item.type)]
    names = list(dict.fromkeys([*selection.names, *([time] if time else clocks)]))
    samples = [sample_rows(table, names, _SAMPLE_ROWS, rng).data for table in tables]
    sample = stack(samples)
    rows = sum(table.rows for table in tables)

    def kind_of(name: str, wanted: bool) -> str | LeftOut:
        held = first.schema.field(name) if name in first.columns else pa.field(name, sample[name].type)
        return selection.kinds.get(name) or choose_kind(held, decoded(sample[name]), rows, wanted=wanted)

    times = [name for name in names if name != entity and kind_of(name, True) == "time"]
    time = _choose_time(first, time, times, sample, needed=every is not None)
    left_out, kinds = dict(selection.left_out), {}
    for name in (name for name in selection.names if name not in (entity, time)):
        kind = kind_of(name, name in selection.wanted)
        if name not in selection.wanted and (reason := _tells_nothing(name, names, times, selection.periods)):
            kind = LeftOut(reason)
        if isinstance(kind, LeftOut):
            left_out[name] = kind.reason
        else:
            kinds[name] = "category" if name == TEMPLATE else kind
    fullest = sorted(kinds, key=lambda name: is_missing(sample[name]).mean())
    left_out |= dict.fromkeys(
        fullest[_MOST_COLUMNS:], f"not among the {_MOST_COLUMNS} columns that most events have"
    )
    kinds = {name: kind for name, kind in kinds.items() if name not in left_out}
    counted = {name: _values(name, samples) for name, kind in kinds.items() if kind == "category"}
    varied = [name for name, kind in kinds.items() if kind != "number" and _has_many(name, counted)]
    return Profile(
        entity, time, None if every is None else str(every), counted,
        varied=sorted(varied, key=lambda name: -pc.count_distinct(as_text(sample[name])).as_py()),
        amounts=[name for name, kind in kinds.items() if kind == "number"],
        sequence=TEMPLATE if TEMPLATE in counted else max(counted, key=lambda name: len(counted[name]), default=None),
        left_out=left_out,
    )  # fmt: skip


def _choose_time(
    table: Table, time: str | None, times: list[str], sample: pa.Table, *, needed: bool
) -> str | None:
    if time is not None:
        if is_missing(as_instants(decoded(sample[time]))).all():
            raise InputError(
                f"Column {time!r} of {table.name} holds no times. Give --time a column that does."
            )
        return time
    if len(times) == 1 or "time" in times:
        return "time" if "time" in times else times[0]
    if needed:
        found = (
            f"several time columns ({listing(times)})" if times else "no time column that dredist recognises"
        )
        raise InputError(
            f"--every needs each event's time, and {table.name} has {found}. Name one with --time."
        )
    return None


def _tells_nothing(name: str, names: list[str], times: list[str], periods: frozenset[str]) -> str | None:
    if name in times or name in periods:
        return "says when, not what"
    return "counted by its template" if name == "message" and TEMPLATE in names else None


def _has_many(name: str, counted: dict[str, list[str]]) -> bool:
    return name not in counted or (name != TEMPLATE and len(counted[name]) >= _MOST_VALUES)


def _values(name: str, samples: Sequence[pa.Table]) -> list[str]:
    """The values with the highest share in any one table."""
    shares: dict[str, float] = {}
    for sample in samples:
        for item in pc.value_counts(as_text(sample[name]).drop_null()).to_pylist():
            shares[item["values"]] = max(shares.get(item["values"], 0), item["counts"] / len(sample))
    ranked = sorted(shares, key=lambda value: (-shares[value], value))
    return ranked[: _MOST_TEMPLATES if name == TEMPLATE else _MOST_VALUES]
