"""The pass that decides: exact sums over the candidates' slices."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from dredist.engine.folds import row_keys, scrambled
from dredist.engine.passes import reduce_together
from dredist.findings.counts import Bound, Counts, heaviest
from dredist.findings.roles import Roles, Trait
from dredist.findings.rules import Rules
from dredist.findings.slices import Slice, Term
from dredist.tables.names import find_name
from dredist.tables.table import Block, Table
from dredist.tables.values import as_seconds, is_missing
from dredist.types import Floats, Integers, Mask

UNITS, STRETCHES = 1024, 16
"""Units are counted in so many buckets by their hash. Buckets are independent if units are."""
_MOST_SHARED = 50
Data: TypeAlias = pa.RecordBatch | pa.Table


@dataclass(frozen=True, eq=False)
class Request:
    slices: Sequence[Slice]
    """The first is the whole table."""
    roles: Roles = field(default_factory=Roles)
    rules: Rules = field(default_factory=Rules)
    summands: Callable[[Data], Floats] | None = None
    reads: Sequence[str] = ()
    """The columns that the summands need."""
    stretches: Sequence[float] = ()
    """The times that cut the reference into stretches."""

    @property
    def described(self) -> list[Trait]:
        return list({trait.column: trait for trait in (*self.roles.actors, *self.roles.traits)}.values())

    @property
    def columns(self) -> list[str]:
        named = [name for each in self.slices for name in each.columns]
        roles = [*filter(None, [self.roles.clock, self.roles.unit]), *(t.column for t in self.described)]
        return list(dict.fromkeys([*named, *self.reads, *self.rules.columns, *roles]))


class BlockTally(NamedTuple):
    number: int
    rows: Floats
    """Of each slice."""
    first: float
    last: float


@dataclass(frozen=True, eq=False)
class Tally:
    """Of one table. Each array's first axis is the slice, and one more slice holds the ignored rows."""

    overlaps: Floats
    """The rows that two slices share. The diagonal has their own."""
    sums: Floats
    by_unit: Floats
    by_stretch: Floats
    times: Floats
    """The first and the last."""
    values: Counts
    """The commonest values of each slice and described column."""
    blocks: Sequence[BlockTally] = ()
    """Empty if the rows were at hand."""

    def __add__(self, later: Tally) -> Tally:
        summed = (getattr(self, n) + getattr(later, n) for n in ("overlaps", "sums", "by_unit", "by_stretch"))
        times = np.column_stack(
            [np.fmin(self.times, later.times)[:, 0], np.fmax(self.times, later.times)[:, 1]]
        )
        blocks = [*self.blocks, *later.blocks]
        return Tally(*summed, times, self.values + later.values, blocks)  # type: ignore[call-arg]

    @property
    def rows(self) -> Floats:
        return self.overlaps.diagonal()


def recount(tables: Sequence[Table], request: Request, whole: Sequence[pa.Table | None] = ()) -> list[Tally]:
    """``whole`` may have all of a table's rows, which is then not read."""
    at_hand = [
        tally(rows, 0, request) if rows is not None and _holds(rows, table, request) else None
        for table, rows in zip(tables, whole or [None] * len(tables), strict=True)
    ]
    unread = [(table, request) for table, own in zip(tables, at_hand, strict=True) if own is None]
    read = iter(reduce_together(unread, _tally_block, label="Recounting") if unread else ())
    return [own or next(read) for own in at_hand]


def _holds(rows: pa.Table, table: Table, request: Request) -> bool:
    if table.collection:  # Only a pass tells which partitions `rows_of` must compute again.
        return False
    lacking = [name for name in request.columns if name not in rows.column_names]
    return len(rows) == table.rows and not any(find_name(name, table.columns) for name in lacking)


def _tally_block(block: Block, request: Request) -> Tally:
    each = [tally(run.data, run.offset, request) for run in block.runs(request.columns)]
    total = reduce(operator.add, each) if each else tally(pa.table({}), 0, request)
    return replace(total, blocks=[BlockTally(block.index, total.rows.copy(), *total.times[0])])


def tally(rows: Data, offset: int, request: Request) -> Tally:
    names, roles = request.columns, request.roles
    held = {name: rows.column(name) if name in rows.schema.names else pa.nulls(len(rows)) for name in names}
    data = pa.record_batch(
        {n: a.combine_chunks() if isinstance(a, pa.ChunkedArray) else a for n, a in held.items()}
    )
    data = data if names else rows
    known: dict[Term, Mask] = {}
    masks = np.array([*(each.mask(data, known) for each in request.slices), request.rules.any_match(data)])
    members = [np.flatnonzero(mask) for mask in masks]
    seconds = as_seconds(data.column(roles.clock)) if roles.clock else np.full(len(data), np.nan)
    times = np.array(
        [[how.reduce(seconds[own], initial=np.nan) for how in (np.fmin, np.fmax)] for own in members]
    )
    stretches = np.searchsorted(request.stretches, seconds) if len(request.stretches) else None
    units = _units(data, roles.unit, offset)
    return Tally(
        _overlaps(masks),
        masks @ request.summands(data).T if request.summands else np.zeros(0),
        np.array([np.bincount(units[own], minlength=UNITS) for own in members], float) if roles.unit else np.zeros(0),
        np.array([_by_stretch(stretches, own) for own in members], float),
        times,
        _values(data, request.described, members),
    )  # fmt: skip


def _by_stretch(stretches: Integers | None, rows: Integers) -> Integers:
    if stretches is None:
        return np.append(len(rows), np.zeros(STRETCHES - 1, int))
    return np.bincount(stretches[rows], minlength=STRETCHES)


def _overlaps(masks: Mask) -> Floats:
    held, overlaps = np.flatnonzero(masks.any(axis=1)), np.zeros((len(masks), len(masks)))
    bits = np.packbits(masks, axis=1)[held]
    words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)
    for k, own in enumerate(words):
        used = np.flatnonzero(own)
        shared = np.bitwise_count(words[k:].take(used, axis=1) & own[used]).sum(axis=1)
        overlaps[held[k], held[k:]] = overlaps[held[k:], held[k]] = shared
    return overlaps


def _units(data: Data, unit: str | None, offset: int) -> Integers:
    """A row that names no unit is one by itself."""
    if unit is None:
        return np.zeros(0, np.int64)
    keys, alone = row_keys(data.select([unit])), np.flatnonzero(is_missing(data.column(unit)))
    keys[alone] = scrambled(offset + alone)
    return ((keys >> np.uint64(40)) & np.uint64(UNITS - 1)).astype(np.int64)


def _values(data: Data, traits: Sequence[Trait], members: Sequence[Integers]) -> Counts:
    nothing = np.zeros(0, np.int64)
    tables = [
        pa.table({"slice": nothing, "trait": nothing, "value": pa.array([], pa.string()), "rows": nothing})
    ]
    for number, trait in enumerate(traits):
        values, places = trait.codes(data)
        slices, common, rows = [nothing], [nothing], [nothing]
        for index, own in ((index, own) for index, own in enumerate(members[:-1]) if len(own)):
            counts = np.bincount(places if len(own) == len(places) else places[own])[: len(values) - 1]
            held = np.flatnonzero(counts)
            if len(held) > _MOST_SHARED:
                held = held[heaviest(np.zeros(len(held), np.uint8), counts[held], _MOST_SHARED)]
            common.append(held[np.argsort(-counts[held], kind="stable")])
            slices.append(np.full(len(held), index))
            rows.append(counts[common[-1]])
        held = np.concatenate(common)
        keys = {"slice": np.concatenate(slices), "trait": np.full(len(held), number)}
        tables.append(pa.table({**keys, "value": values.take(held), "rows": np.concatenate(rows)}))
    return Counts.of(
        tables, ["slice", "trait", "value"], Bound(["slice", "trait"], ["value"], "rows", _MOST_SHARED)
    )
