"""Ignore rules in a comparison of two tables: their rows are left out of both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dredist.engine.inputs import rows_where
from dredist.engine.passes import reduce_together
from dredist.errors import InputError
from dredist.findings.rules import Rules
from dredist.tables.conditions import Combination, Condition
from dredist.tables.table import Block, Table
from dredist.types import Integers, Location

_HOLE_FROM = 0.25


@dataclass(frozen=True, eq=False)
class Ignored:
    tables: Sequence[Table]
    """Without the ignored rows."""
    rules: Rules = field(default_factory=Rules)
    matched: list[dict[str, Any]] = field(default_factory=list)
    """Each rule with the current rows that it matched."""
    rows: int = 0
    notes: Sequence[str] = ()

    def added_to(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {
            **inputs,
            "notes": [*inputs["notes"], *self.notes],
            "n_ignored": self.rows,
            "ignored": self.matched,
        }


def without_ignored(path: Location | None, tables: Sequence[Table]) -> Ignored:
    """The last table is the current one. The reference comes before it, unless a sketch stands in for it."""
    rules = Rules.read(path, tables[-1])
    notes = rules.notes
    if not rules.active:
        return Ignored(tables, notes=notes)
    options = [[condition, *_places(condition)] for condition in rules.conditions]
    every = [each for own in options for each in own]
    counts = np.array(reduce_together([(table, every) for table in tables], _count, label="Filtering"))
    dropped, matched = [], []
    each_rule = np.split(counts, np.cumsum([len(own) for own in options])[:-1], axis=1)
    for rule, own, rows in zip(rules.active, options, each_rule, strict=True):
        chosen = _to_drop(rows / [[table.rows] for table in tables])
        dropped.append(own[chosen])
        matched.append(vars(rule) | {"rows": int(rows[-1, 0])})
        if chosen:
            notes.append(
                f"The ignore rule {rule.where} matches much of its place, which would seem to have shrunk. So the "
                f"whole place, by {' and '.join(dict.fromkeys(own[chosen].columns))}, is left out of both tables."
            )
    kept = [rows_where(table, Combination("not", (Combination("or", tuple(dropped)),))) for table in tables]
    for table in kept:
        if table.rows < 2:
            raise InputError(
                f"The ignore rules leave too little of {table.name} to compare. To ignore a change in a whole "
                "column, leave that column out with --exclude."
            )
    total = tables[-1].rows - kept[-1].rows
    return Ignored(
        kept, rules, matched, total, [f"The ignore rules leave out {total:,} of the current rows.", *notes]
    )


def _places(condition: Condition) -> Iterator[Condition]:
    """The condition without its terms on each column in turn."""
    terms = list(_terms(condition))
    for column in dict.fromkeys(condition.columns):
        if others := tuple(term for term in terms if set(term.columns) != {column}):
            yield Combination("and", others)


def _terms(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, Combination) and condition.word == "and":
        for term in condition.terms:
            yield from _terms(term)
    else:
        yield condition


def _to_drop(shares: np.ndarray) -> int:
    """0 for the rule's own rows, or else the place that they would leave too small.

    Rows that a fault moved into the rule, as with ``origin = 'LGA' and air_time > 700``, have their ordinary
    counterparts in the reference. If those stayed, they would raise the alert in their turn.
    """
    if len(shares) < 2:
        return 0
    before, now = shares
    left_before, left_now = before - before[0], now - now[0]
    is_hole = (left_now < (1 - _HOLE_FROM) * left_before) & (
        np.abs(now - before) < np.abs(left_now - left_before) / 2
    )
    is_hole &= (now[0] > before[0]) & (now < 0.9)
    return int(np.argmin(np.where(is_hole, now, np.inf))) if is_hole.any() else 0


def _count(block: Block, conditions: Sequence[Condition]) -> Integers:
    counts = np.zeros(len(conditions), np.int64)
    for batch in block.batches(list(dict.fromkeys(name for each in conditions for name in each.columns))):
        counts += [np.count_nonzero(each.mask(batch.data)) for each in conditions]
    return counts
