"""The rows that show each finding, worst first, and the lines that followed it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dredist.findings.collection import Findings
from dredist.findings.exact import Exact
from dredist.findings.finding import LOSSES, Finding
from dredist.findings.roles import Roles
from dredist.findings.rows import SCORE, Rows, Scorer, Wanted, completed, fetch_together, with_all_columns
from dredist.findings.slices import OfList, Slice
from dredist.findings.stories import sequel, story
from dredist.tables.table import Batch, Table
from dredist.tables.values import as_numbers, decoded
from dredist.tables.vectors import cosines, from_letters
from dredist.types import Floats, Integers

KEPT_ROWS = 1000
"""For each finding, in a result and in its folder."""
_MOST_BLOCKS, _ENOUGH_ROWS = 8, 20
Order = Callable[[pa.RecordBatch], Floats]
"""Higher for a worse row."""


@dataclass(frozen=True, eq=False)
class RowSource:
    """Reads a finding's rows from the tables."""

    current: Table | None
    reference: Table | None = None
    scorer: Scorer | None = None
    """Without it, or an order, a number that rose comes highest first, and one that fell lowest first."""
    reads: Sequence[str] = ()
    """The columns that ``scorer`` and the orders need."""
    orders: Mapping[Slice, Order] = field(default_factory=dict)
    exact: Exact | None = None
    kept: Mapping[str, Rows] = field(default_factory=dict)
    """By id, what stands in for a table that is only a sketch."""

    def __call__(self, finding: Finding, top: int | None) -> Rows:
        if (table := self.table_of(finding)) is None:
            return self.kept[finding.id].worst(top)
        table.require_unchanged()
        (rows,) = fetch_together(table, [self.wanted(finding)], top, self.reads_of([finding]))
        return completed(table, [self.shown(finding, rows)])[0]

    def table_of(self, finding: Finding) -> Table | None:
        return (
            self.current if finding.kind not in LOSSES or self._has_earlier_rows(finding) else self.reference
        )

    def _has_earlier_rows(self, finding: Finding) -> bool:
        """It fell silent, and the rows before the gap are the data's own."""
        return finding.kind == "silent" and not (
            self.exact and self.exact.first_time(finding.slice) > finding.start
        )

    def reads_of(self, findings: Sequence[Finding]) -> list[str]:
        own = [each.column for each in findings if each.kind in ("higher", "lower")]
        return [*self.reads, *own] if self.table_of(findings[0]) is self.current else []

    def wanted(self, finding: Finding) -> Wanted:
        exact = self.exact
        if exact and self._has_earlier_rows(finding):
            span = 2 * finding.start - finding.end - 1, finding.start
            before = finding.slice.narrowed(exact.request.roles.during(*span))
            return Wanted(before, _latest, exact.blocks_during(*span))
        if finding.kind in LOSSES:
            return Wanted(
                finding.slice, None, exact.blocks(finding.slice, in_reference=True) if exact else None
            )
        order = self.orders.get(finding.slice) or _order(finding)
        blocks = exact.blocks(finding.selection) if exact else None
        return Wanted(finding.selection, self.scorer or (order and partial(_by_order, order)), blocks)

    def shown(self, finding: Finding, rows: Rows) -> Rows:
        """In order, and without a score that only served to order them."""
        rows = rows.worst(None)
        if rows.added is None or (self.scorer and finding.kind not in LOSSES):
            return rows
        return replace(
            rows, added=rows.added.select([name for name in rows.added.column_names if name != SCORE])
        )


def _latest(batch: Batch, within: Integers) -> dict[str, np.ndarray]:
    return {SCORE: (batch.offset + within).astype(np.float64)}


def _by_order(order: Order, batch: Batch, within: Integers) -> dict[str, np.ndarray]:
    return {SCORE: order(batch.data)[within]}


def _order(finding: Finding) -> Order | None:
    if term := next((term for term in finding.slice.terms if isinstance(term, OfList)), None):
        return partial(_by_nearness, term) if term.toward else None
    sign = {"higher": 1.0, "lower": -1.0}.get(finding.kind)
    return partial(_by_value, finding.column, sign) if sign else None


def _by_nearness(region: OfList, data: pa.RecordBatch) -> Floats:
    along = cosines(decoded(data.column(region.column)), from_letters(region.toward))
    return np.nan_to_num(-along if region.range.low is None else along, nan=-np.inf)


def _by_value(column: str, sign: float, data: pa.RecordBatch) -> Floats:
    return np.nan_to_num(sign * as_numbers(decoded(data.column(column)))[0].astype(np.float64), nan=-np.inf)


def with_examples(
    items: Sequence[Finding], source: RowSource, at_hand: Rows | None = None, surely_from: float = math.inf
) -> Findings:
    """Of a large table only a few blocks are read, and none for a finding of which ``at_hand`` has enough rows.

    That has every row that scores over ``surely_from``.
    """
    items, examples, sure = list(items), dict[str, Rows](), dict[str, int]()
    for table in filter(None, [source.current, source.reference]):
        own = [each for each in items if source.table_of(each) is table]
        is_large = len(table.blocks) > _MOST_BLOCKS and table is source.current
        found = _from_rows(table, own, at_hand) if at_hand and is_large else {}
        for each in (each for each in own if each.id in found):
            scores = found[each.id].added[SCORE].to_numpy()  # type: ignore[index]
            sure[each.id] = len(scores) if len(scores) == each.rows else int(np.sum(scores > surely_from))
        unread = [each for each in own if each.id not in found]
        wanted = list(map(source.wanted, unread))
        sequels = {each.id: after for each in own if source.exact and (after := sequel(each, source.exact))}
        asked = [*map(_in_few_blocks, wanted), *sequels.values()]
        read = fetch_together(table, asked, KEPT_ROWS, source.reads_of(own)) if asked else []
        for each, whole, rows in zip(unread, wanted, read, strict=False):
            found[each.id] = source.shown(each, rows)
            sure[each.id] = len(rows) * (len(whole.blocks or ()) <= _MOST_BLOCKS)
        examples |= zip(found, completed(table, list(found.values())), strict=True)
        followed = dict(zip(sequels, read[len(unread) :], strict=True))
        if exact := source.exact:
            items = [story(each, followed[each.id], exact) if each.id in followed else each for each in items]
    examples = {id: rows for id, rows in examples.items() if len(rows)}
    roles = source.exact.request.roles if source.exact else Roles()
    tie = roles.trace or roles.source or roles.user
    return Findings(items, examples, source, surely_worst=sure, follow=tie.column if tie else None)


def _in_few_blocks(wanted: Wanted) -> Wanted:
    return wanted if wanted.blocks is None else replace(wanted, blocks=list(wanted.blocks)[:_MOST_BLOCKS])


def _from_rows(table: Table, items: Sequence[Finding], at_hand: Rows) -> dict[str, Rows]:
    held = set(at_hand.data.column_names)
    found = {
        each.id: at_hand.take(inside).worst(KEPT_ROWS)
        for each in items
        if each.kind not in LOSSES and each.during is None and held.issuperset(each.slice.columns)
        if len(inside := np.flatnonzero(each.slice.mask(at_hand.data))) >= min(each.rows, _ENOUGH_ROWS)
    }
    return dict(zip(found, with_all_columns(table, list(found.values())), strict=True))
