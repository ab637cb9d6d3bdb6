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
from dredist.findings.exact import Exact
from dredist.findings.examine import timeline_of
from dredist.findings.examples import Order, RowSource, with_examples
from dredist.findings.grid import Grid
from dredist.findings.recount import Request, recount
from dredist.findings.select import FALSE_ALARMS, check_false_alarms, select
from dredist.findings.slices import OneOf, Slice
from dredist.jobs.explain.conditions import condition_grid
from dredist.jobs.explain.drawing import Side, draw
from dredist.jobs.explain.metric import Metric, Totals
from dredist.jobs.explain.observations import Observations
from dredist.jobs.explain.search import MIX_SHARE, RATE_SHARE, Cause, find_causes
from dredist.jobs.explain.telling import Move, tell
from dredist.jobs.ignoring import without_ignored
from dredist.jobs.result import Result, input_summary
from dredist.kernel.threads import single_threaded_blas
from dredist.store.output import OutputFolder
from dredist.tables.names import as_names
from dredist.tables.schema import is_instant, is_sequence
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
    false_alarms: float = FALSE_ALARMS,
    columns: Names | None = None,
    exclude: Names | None = None,
    ignore: Location | None = None,
    sample: bool = True,
    random_state: Seed = 0,
) -> ExplainResult:
    false_alarms = check_false_alarms(false_alarms)
    opened = open_tables(reference=reference, **{"current data": current})
    ignored = without_ignored(ignore, opened if sample else [table.without_addresses() for table in opened])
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
        causes = find_causes(observations, -np.log(max(false_alarms, FALSE_ALARMS)))
    findings, moves = _summed(
        tables, sides, measure, _slices(observations.grid, causes, measure), causes, false_alarms, sample
    )
    clock = next((field.name for field in tables[1].schema if is_instant(field.type)), None)
    findings = replace(findings, timeline=timeline_of(tables[1], clock))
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
    false_alarms: float,
    sample: bool,
) -> tuple[Findings, list[Move]]:
    if not causes:
        return Findings(is_private=not sample), []
    request = Request([Slice(), *dict.fromkeys(slices)], summands=metric.summands, reads=metric.columns)
    before, after = recount(tables, request)
    whole, moves, tested = (sides[0].totals, sides[1].totals), {}, []
    for rank, (inside, cause) in enumerate(zip(slices, causes, strict=True)):
        old, new = (Totals.of(side.sums[request.slices.index(inside)]) for side in (before, after))
        moves[inside] = Move(old, new, whole, cause.is_mix, cause.is_usual)
        found = tell(metric.column, inside, moves[inside])
        found = replace(
            found, evidence=cause.evidence, gravity=-rank, is_large=not cause.is_usual, is_listed=True
        )
        tested.append((MIX_SHARE if cause.is_mix else RATE_SHARE, found))
    items = select(tested, false_alarms)
    orders: dict[Slice, Order] = {
        inside: partial(metric.excess, whole[0].mean, np.sign(cause.moved))
        for inside, cause in zip(slices, causes, strict=True)
    }
    source = RowSource(tables[1], tables[0], None, metric.columns, orders, Exact(request, after, before))
    findings = with_examples(items, source) if sample else Findings(items, is_private=True)
    return findings, [moves[each.slice] for each in items]


def _notes(tables: Sequence[Table], sides: Sequence[Side], metric: Metric) -> list[str]:
    lacking = f"no {metric.column}" + ("" if metric.weight is None else f" or no {metric.weight} above 0")
    return [
        f"{side.totals.rows - side.totals.measured:,} of the {side.totals.rows:,} rows of {table.name} have "
        f"{lacking}, and count in no mean."
        for table, side in zip(tables, sides, strict=True)
        if side.totals.measured < side.totals.rows
    ]
