"""Explaining a mean: sample, search, then sum the slices that were found over every row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dredist.encoding.learn import select_columns
from dredist.engine.inputs import open_tables
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.findings.collection import Findings, HasFindings
from dredist.findings.counting import SliceCounter
from dredist.findings.finding import Finding
from dredist.findings.grid import Grid
from dredist.findings.slices import OneOf, Slice
from dredist.jobs.explain.conditions import condition_grid
from dredist.jobs.explain.drawing import Side, draw
from dredist.jobs.explain.metric import Metric, Totals
from dredist.jobs.explain.observations import Observations
from dredist.jobs.explain.search import Cause, find_causes
from dredist.jobs.explain.telling import Move, tell
from dredist.jobs.ignoring import without_ignored
from dredist.jobs.result import Result, input_summary
from dredist.jobs.slice_sums import Order, OrderedRows, SliceTally, sum_slices
from dredist.kernel.threads import single_threaded_blas
from dredist.store.output import OutputFolder
from dredist.tables.names import as_names
from dredist.tables.schema import is_sequence
from dredist.tables.table import Table
from dredist.types import Location, Names, Seed, TableLike


@dataclass(frozen=True, eq=False, repr=False)
class ExplainResult(HasFindings, Result):
    """What ``dredist.explain`` found."""

    kind = "explain"

    metric: str
    weight: str | None
    before: float
    """The metric's weighted mean in the reference."""
    after: float
    """The same in the current table."""
    _findings: Findings
    _moves: Sequence[Move]
    """One for each finding."""
    _inputs: dict[str, Any]

    @property
    def alert(self) -> bool:
        """Whether any slice moved the mean by more than it usually swings."""
        return any(not move.is_usual for move in self._moves)

    def summary(self) -> dict[str, Any]:
        records = zip(self._findings.records(), self._moves, strict=True)
        return {
            **{name: getattr(self, name) for name in ("metric", "weight", "before", "after", "alert")},
            "findings": [record | move.record() for record, move in records],
            **self._inputs,
        }


def explain_mean(
    reference: TableLike,
    current: TableLike,
    folder: OutputFolder | None,
    *,
    metric: str,
    weight: str | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    ignore: Location | None = None,
    sample: bool = True,
    random_state: Seed = 0,
) -> ExplainResult:
    ignored = without_ignored(ignore, open_tables(reference=reference, **{"current data": current}))
    tables = ignored.tables
    measure = Metric.named(metric, weight, *tables)
    selection = select_columns(
        tables, None if columns is None else [*as_names(columns), *measure.columns], exclude
    )
    schema = tables[0].schema
    names = [n for n in selection.names if n not in measure.columns and not is_sequence(schema.field(n).type)]
    sides = draw(tables, measure, names, random_generator(random_state))
    with single_threaded_blas():
        grid, left_out = condition_grid(tables[0], selection, names, sides, private=not sample)
        if not grid.axes:
            raise InputError(_no_conditions(tables[0], measure, left_out))
        observations = Observations.of(grid, *sides)
        causes = find_causes(observations)
    findings, moves = _summed(
        tables, sides, measure, _slices(observations.grid, causes, measure), causes, sample
    )
    inputs = ignored.added_to(input_summary(dict(zip(("reference", "current"), tables, strict=True))))
    inputs["notes"] += _notes(tables, sides, measure)
    if folder:
        folder.begin(tables)
    before, after = (side.totals.mean for side in sides)
    return ExplainResult(
        measure.column, measure.weight, before, after, findings, moves, {"left_out": left_out, **inputs}
    )


def _no_conditions(table: Table, metric: Metric, left_out: Mapping[str, str]) -> str:
    reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:8])
    return (
        f"{table.name} has no varying column besides {metric.column!r} by which to slice it"
        f"{reasons and f' ({reasons})'}. Name some with --columns, or use shift to compare one column."
    )


def _slices(grid: Grid, causes: Sequence[Cause], metric: Metric) -> list[Slice]:
    """Each leaves out the rows of those before it, as the search did."""
    everywhere = Slice((OneOf(metric.column, (None,), negated=True),))
    return [
        replace(
            grid.slice(cause.cuts) if cause.cuts else everywhere,
            excluding=tuple(
                grid.slice(e.cuts)
                for e in causes
                if e.turn < cause.turn and e.cuts and (e.rows & cause.rows).any()
            ),
        )
        for cause in causes
    ]


def _summed(
    tables: Sequence[Table],
    sides: Sequence[Side],
    metric: Metric,
    slices: Sequence[Slice],
    causes: Sequence[Cause],
    sample: bool,
) -> tuple[Findings, list[Move]]:
    if not causes:
        return Findings(is_private=not sample), []
    counter, usual = SliceCounter(slices), sides[0].totals.mean
    orders: dict[Slice, Order] = {
        inside: partial(metric.excess, usual, np.sign(cause.moved))
        for inside, cause in zip(slices, causes, strict=True)
    }
    gone = {inside: order for inside, order in orders.items() if not inside.mask(sides[1].data).any()}
    tallies = [
        (table, SliceTally.of(table, counter, wanted if sample else {}, metric.summands, metric.columns))
        for table, wanted in zip(tables, (gone, orders), strict=True)
    ]
    before, after = sum_slices(tallies)
    whole = sides[0].totals, sides[1].totals
    moves = [
        Move(Totals.of(before.sums[k]), Totals.of(after.sums[k]), whole, cause.is_mix, cause.is_usual)
        for k, cause in zip(map(counter.slices.index, slices), causes, strict=True)
    ]
    told: dict[str, tuple[Finding, Move]] = {}
    for inside, move in zip(slices, moves, strict=True):
        finding = tell(metric.column, inside, move)
        # Ranges of one column share an id, and only the gravest of them can bear it.
        told.setdefault(finding.id, (finding, move))
    items = [finding for finding, _ in told.values()]
    examples = before.examples(tables[0], [f for f in items if not f.rows]) | after.examples(tables[1], items)
    source = OrderedRows(tables[1], tables[0], orders, metric.columns) if sample else None
    return Findings(items, examples, source, is_private=not sample), [move for _, move in told.values()]


def _notes(tables: Sequence[Table], sides: Sequence[Side], metric: Metric) -> list[str]:
    lacking = f"no {metric.column}" + ("" if metric.weight is None else f" or no {metric.weight} above 0")
    return [
        f"{side.totals.rows - side.totals.measured:,} of the {side.totals.rows:,} rows of {table.name} have "
        f"{lacking}, and count in no mean."
        for table, side in zip(tables, sides, strict=True)
        if side.totals.measured < side.totals.rows
    ]
