"""Exact sums over some slices, and each one's worst rows, from one read of a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dredist.engine.passes import reduce_together
from dredist.engine.sampling import Sample
from dredist.findings.collection import KEPT_ROWS
from dredist.findings.counting import SliceCounter
from dredist.findings.finding import Finding
from dredist.findings.rows import SCORE, Rows, completed, fetch_rows, joined, whole_columns
from dredist.findings.slices import Slice
from dredist.tables.names import find_name
from dredist.tables.table import Batch, Block, Table
from dredist.types import Floats, Integers

Data: TypeAlias = pa.RecordBatch | pa.Table
Order = Callable[[Data], Floats]
"""Higher for a worse row."""


def as_given(data: Data) -> Floats:
    return np.zeros(len(data))


def count_rows(data: Data) -> Floats:
    return np.ones((1, len(data)))


@dataclass(frozen=True, eq=False)
class SliceSums:
    sums: Floats
    """Of shape (slices, summands)."""
    rows: Mapping[Slice, Rows | None]

    def __add__(self, later: SliceSums) -> SliceSums:
        rows = {key: joined([own, later.rows[key]], KEPT_ROWS) for key, own in self.rows.items()}
        return SliceSums(self.sums + later.sums, rows)

    def examples(self, table: Table, findings: Sequence[Finding]) -> dict[str, Rows]:
        """By id, for those of the findings whose rows were kept."""
        kept = {each.id: _unscored(rows, table) for each in findings if (rows := self.rows.get(each.slice))}
        return dict(zip(kept, completed(table, list(kept.values())), strict=True))


@dataclass(frozen=True, eq=False)
class SliceTally:
    counter: SliceCounter
    columns: Sequence[str]
    orders: Mapping[Slice, Order]
    """The slices whose rows are kept."""
    summands: Callable[[Data], Floats] = count_rows

    @classmethod
    def of(
        cls,
        table: Table,
        counter: SliceCounter,
        orders: Mapping[Slice, Order],
        summands: Callable[[Data], Floats] = count_rows,
        reads: Sequence[str] = (),
    ) -> SliceTally:
        needed = list(dict.fromkeys([*counter.columns, *reads]))
        return cls(counter, whole_columns(table, needed) if orders else needed, orders, summands)

    def __call__(self, batch: Batch) -> SliceSums:
        return self._sums(batch.data, partial(Rows.of_batch, batch, None))

    def of_whole(self, sample: Sample) -> SliceSums | None:
        """From a sample that has every row and every column, if this one does."""
        held = sample.data.column_names
        if not (sample.is_whole and all(find_name(name, held) for name in self.columns)):
            return None
        data = pa.table({name: sample.data[find_name(name, held)] for name in self.columns})
        return self._sums(data, Rows(data, sample.origins, sample.positions).take)

    def _sums(self, data: Data, take: Callable[[Integers], Rows]) -> SliceSums:
        masks = dict(zip(self.counter.slices, self.counter.masks(data), strict=True))
        summands, rows = self.summands(data), dict.fromkeys(self.orders)
        for inside, order in self.orders.items():
            if len(within := np.flatnonzero(masks[inside])):
                scores = order(data)[within]
                worst = np.argsort(-scores, kind="stable")[:KEPT_ROWS]
                taken = take(within[worst])
                assert taken.added is not None
                rows[inside] = replace(taken, added=taken.added.append_column(SCORE, pa.array(scores[worst])))
        return SliceSums(np.array([summands @ mask for mask in masks.values()]), rows)


def sum_slices(jobs: Sequence[tuple[Table, SliceTally]]) -> list[SliceSums]:
    """One pass over these tables."""
    return [sums for sums in reduce_together(jobs, _sum_block, label="Counting") if sums]


def _sum_block(block: Block, tally: SliceTally) -> SliceSums:
    none = SliceSums(np.zeros(1), dict.fromkeys(tally.orders))
    return reduce(SliceSums.__add__, map(tally, block.batches(tally.columns)), none)


@dataclass(frozen=True, eq=False)
class OrderedRows:
    """Reads a finding's rows again, worst first. Where a sketch stood in for the table, gives the rows that it kept."""

    current: Table | None
    reference: Table | None
    orders: Mapping[Slice, Order]
    reads: Sequence[str] = ()
    kept: Mapping[str, Rows] | None = None

    def __call__(self, finding: Finding, top: int | None) -> Rows:
        table = self.reference if finding.kind == "vanished" else self.current
        if table is None:
            return (self.kept or {})[finding.id].worst(top)
        scorer = partial(_score, self.orders.get(finding.slice, as_given))
        return _unscored(fetch_rows(table, finding.slice, top, scorer, [*self.reads, finding.column]), table)


def _score(order: Order, batch: Batch, within: Integers) -> dict[str, np.ndarray]:
    return {SCORE: order(batch.data)[within]}


def _unscored(rows: Rows, table: Table) -> Rows:
    """In order, with the table's own columns and without the score that ordered them."""
    rows = rows.worst(None)
    assert rows.added is not None
    ours = [name for name in rows.added.column_names if name != SCORE]
    own = [name for name in table.columns if name in rows.data.column_names]
    return replace(rows, data=rows.data.select(own), added=rows.added.select(ours))
