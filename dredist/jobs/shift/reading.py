"""The passes of a comparison, which yield its sketches and its findings together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dredist.engine.sampling import Drawn, Sample, subsample, uniform_tickets
from dredist.findings.collection import Findings
from dredist.findings.counting import SliceCounter
from dredist.findings.leads import TEMPLATE, Lead, conclude
from dredist.findings.rows import Rows, whole_columns
from dredist.findings.slices import OneOf, Slice
from dredist.findings.two_sample import MOST_FINDINGS, search_changes
from dredist.jobs.shift.counted import CountedLead, counted_leads, kept_mask, kept_rows
from dredist.jobs.shift.segments import Groups
from dredist.jobs.slice_sums import Data, Order, OrderedRows, SliceSums, SliceTally, as_given, sum_slices
from dredist.kernel.threads import single_threaded_blas
from dredist.sketches.basis import SketchBasis
from dredist.sketches.comparison import Comparison, compare
from dredist.sketches.learning import SAMPLE_ROWS
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import present_columns, sketch_together
from dredist.tables.names import find_name
from dredist.tables.table import Batch, Table
from dredist.tables.values import as_numbers, decoded
from dredist.types import Floats

_MOST_IN_LOGS = 12
_WHOLE_CELLS = 8_000_000
"""A current table up to this size is kept as it is read, so that its findings are counted without reading it again."""
_SEARCHED_CELLS, _FEWEST_SEARCHED = 600_000, 4000
_TOO_FEW_TO_JUDGE = 40


@dataclass(frozen=True, eq=False)
class Reading:
    comparison: Comparison
    findings: Findings
    groups: tuple[Groups, Groups] | None = None
    whole_tables: tuple[pa.Table, pa.Table] | None = None
    """Every row of both, if the samples held them."""


@dataclass(frozen=True)
class _Drawing:
    columns: Sequence[str]
    limit: float

    def __call__(self, batch: Batch) -> Drawn:
        return Drawn.of(batch, uniform_tickets(batch.offset + np.arange(len(batch.data))), self.limit)


def read_tables(
    reference: Table, current: Table, basis: SketchBasis, known: Sample, by: Sequence[str]
) -> Reading:
    """``known`` is the reference's sample. The current table's is drawn while that table is sketched.

    The reference is sketched last, so that the slices are known and can be counted in the same pass. Where counting
    it takes no read, the two are sketched together.
    """
    kinds, is_private = _kinds(basis, by), not basis.kept_rows
    is_at_hand = known.is_whole or reference.in_memory
    drawing = _drawing(current, known, basis)
    (after, drawn), *rest = sketch_together(
        [(current, drawing), (reference, None)][: 1 + is_at_hand], basis, by
    )
    assert drawn is not None
    sample = drawn.as_sample(current)
    searched = [_searched(each, len(kinds)) for each in (known, sample)]
    with single_threaded_blas():
        leads = search_changes(searched[0], searched[1], kinds, most=_most(basis), private=is_private)
    leads = [*_columns_come_and_gone(reference, current, basis), *leads]
    if is_at_hand:
        before, counted = rest[0][0], None
    else:
        tally = _tally(reference, leads, _orders(_absent(leads, sample), is_private)) if leads else None
        ((before, counted),) = sketch_together([(reference, tally)], basis, by)
    found = compare(Sketch.total(before.values()), Sketch.total(after.values()))
    is_all_searched = len(searched[0]) == reference.rows and len(searched[1]) == current.rows
    rare = [] if is_all_searched else _rare(found, leads, searched)
    findings = _counted((reference, current), (known, sample), leads, rare, counted, is_private)
    whole = (known.data, sample.data) if known.is_whole and sample.is_whole else None
    return Reading(found, findings, (before, after) if by else None, whole)


def _most(basis: SketchBasis) -> int:
    return _MOST_IN_LOGS if TEMPLATE in basis.names else MOST_FINDINGS


def _kinds(basis: SketchBasis, by: Sequence[str]) -> dict[str, str]:
    """A column of ``by`` may say where a change is even if it is not compared."""
    places = [name for name in by if not basis.left_out.get(name, "").startswith("defines")]
    return dict.fromkeys(places, "category") | {column.name: column.kind for column in basis.encoder.columns}


def _drawing(current: Table, known: Sample, basis: SketchBasis) -> _Drawing:
    columns = known.data.column_names
    if basis.ignored is not None:
        # The reference lacks these, and the user did not leave them out.
        columns += [n for n in whole_columns(current) if not find_name(n, [*columns, *basis.ignored])]
    is_kept = not current.in_memory and current.rows * len(columns) <= _WHOLE_CELLS
    return _Drawing(columns, np.inf if is_kept or current.rows <= SAMPLE_ROWS else SAMPLE_ROWS / current.rows)


def _searched(sample: Sample, columns: int) -> pa.Table:
    size = min(SAMPLE_ROWS, max(_SEARCHED_CELLS // columns, _FEWEST_SEARCHED))
    return sample.data.take(np.searchsorted(sample.positions, np.sort(subsample(sample.positions, size))))


def _columns_come_and_gone(reference: Table, current: Table, basis: SketchBasis) -> list[Lead]:
    """One lead each way at most, as all such columns have the same rows."""
    leads = []
    for table, other, kind in ((reference, current, "vanished"), (current, reference, "new")):
        theirs = present_columns(other, basis)
        if names := [name for name in present_columns(table, basis) if name not in theirs]:
            listed = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
            subject = f"the column {listed} is" if len(names) == 1 else f"the columns {listed} are"
            inside = Slice((OneOf(names[0], (None,), negated=True),))
            leads.append(
                Lead(inside, names[0], np.inf, kind, f"{subject} {'new' if kind == 'new' else 'gone'}")
            )
    return leads


def _absent(leads: Sequence[Lead], sample: Sample) -> list[Lead]:
    """Those that may have vanished, so that the rows to show are the reference's."""
    held = set(sample.data.column_names)
    return [
        lead
        for lead in leads
        if lead.kind in (None, "vanished")
        and not (held >= set(lead.slice.columns) and lead.slice.mask(sample.data).any())
    ]


def _orders(leads: Sequence[Lead], is_private: bool) -> dict[Slice, Order]:
    signs = {"higher": 1.0, "lower": -1.0}
    return {
        lead.slice: partial(_by_value, lead.column, signs[lead.kind]) if lead.kind in signs else as_given
        for lead in leads
        if not is_private
    }


def _by_value(column: str, sign: float, data: Data) -> Floats:
    return np.nan_to_num(sign * as_numbers(decoded(data.column(column)))[0].astype(np.float64), nan=-np.inf)


def _tally(table: Table, leads: Sequence[Lead], orders: Mapping[Slice, Order]) -> SliceTally:
    return SliceTally.of(table, SliceCounter.of(leads), orders, reads=[lead.column for lead in leads])


def _rare(found: Comparison, leads: Sequence[Lead], searched: Sequence[pa.Table]) -> list[CountedLead]:
    """What the sketches' counts show of slices that are too small for the samples to judge."""
    rare: list[CountedLead] = []
    for each in counted_leads(found):
        sampled = sum(int(each.lead.slice.mask(rows).sum()) for rows in searched)
        earlier = [*leads, *(other.lead for other in rare)]
        is_told = any(
            lead.slice == each.lead.slice or (lead.kind and lead.column == each.lead.column) for lead in leads
        )
        if sampled < _TOO_FEW_TO_JUDGE and not is_told and _is_distinct(each, rare, earlier, searched):
            rare.append(each)
    # Beside a grave finding, the side effects that only every row reveals would be clutter.
    least = max((lead.gravity for lead in leads), default=0) / 20
    return [each for each in rare if each.lead.gravity > least][
        : max(_most(found.reference.basis) - len(leads), 0)
    ]


def _is_distinct(
    each: CountedLead, counted: Sequence[CountedLead], earlier: Sequence[Lead], sides: Sequence[pa.Table]
) -> bool:
    """Whether it is about other rows than the earlier leads are, as far as some rows of each table show."""
    column = each.lead.column
    if any(
        (other.before, other.now) == (each.before, each.now) and other.lead.column != column
        for other in counted
    ):
        return False
    rows = sides[each.now > 0]
    own = kept_mask(each.lead.slice, rows)
    told = [
        kept_mask(lead.slice, rows) for lead in earlier if set(lead.slice.columns) <= set(rows.column_names)
    ]
    # A column that is wrong in most rows is no reason to pass over the faults of others.
    told = [mask for mask in told if mask.sum() < 0.6 * len(rows)]
    return not (told and own.any() and np.any(told, axis=0)[own].mean() > 0.5)


def _counted(
    tables: tuple[Table, Table],
    samples: tuple[Sample, Sample],
    leads: Sequence[Lead],
    rare: Sequence[CountedLead],
    of_reference: SliceSums | None,
    is_private: bool,
) -> Findings:
    every = [*leads, *(each.lead for each in rare)]
    if not every:
        return Findings(is_private=is_private)
    orders, counter = _orders(every, is_private), SliceCounter.of(every)
    before = of_reference or _sums(
        tables[0], samples[0], leads, _orders(_absent(leads, samples[1]), is_private)
    )
    after = _sums(tables[1], samples[1], every, orders)
    counts = {Slice(): tables[0].rows} | {each.lead.slice: each.before for each in rare}
    counts |= dict(zip(SliceCounter.of(leads).slices, before.sums[:, 0].tolist(), strict=True))
    items = conclude(
        every, counter, np.array([counts[each] for each in counter.slices]), after.sums[:, 0].astype(int),
        tables[0].rows, tables[1].rows,
    )  # fmt: skip
    items = [finding for finding in items if finding.rows or finding.expected]
    examples = before.examples(tables[0], [f for f in items if not f.rows]) | after.examples(tables[1], items)
    return Findings(
        items,
        examples,
        None if is_private else OrderedRows(tables[1], tables[0], orders),
        is_private=is_private,
    )


def _sums(table: Table, sample: Sample, leads: Sequence[Lead], orders: Mapping[Slice, Order]) -> SliceSums:
    if not leads:
        return SliceSums(np.zeros((0, 1)), {})
    tally = _tally(table, leads, orders)
    return tally.of_whole(sample) or sum_slices([(table, tally)])[0]


def read_sketches(sketches: Mapping[str, Sketch], tables: Mapping[str, Table], basis: SketchBasis) -> Reading:
    """Where either side is a sketch, the findings are those that its counts allow."""
    read = sketch_together([(table, None) for table in tables.values()], basis)
    sides = {**sketches, **{role: groups[None] for role, (groups, _) in zip(tables, read, strict=True)}}
    found = compare(sides["reference"], sides["current"])
    kept = [kept_rows(found.reference), kept_rows(found.current)]
    chosen: list[CountedLead] = []
    for each in counted_leads(found):
        if len(chosen) < _most(basis) and _is_distinct(each, chosen, [other.lead for other in chosen], kept):
            chosen.append(each)
    leads = [each.lead for each in chosen]
    counter, rows = SliceCounter.of(leads), (found.reference.rows, found.current.rows)
    counts = {Slice(): rows} | {each.lead.slice: (each.before, each.now) for each in chosen}
    before, after = np.array([counts[each] for each in counter.slices]).reshape(-1, 2).T
    items = conclude(leads, counter, before, after, *rows)
    if not basis.kept_rows:
        return Reading(found, Findings(items, is_private=True))
    examples = {f.id: Rows(kept[f.rows > 0].filter(kept_mask(f.slice, kept[f.rows > 0]))) for f in items}
    source = OrderedRows(tables.get("current"), tables.get("reference"), {}, kept=examples)
    return Reading(found, Findings(items, examples, source))
