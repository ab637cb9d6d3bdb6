"""The passes of a comparison, which yield its sketches and its findings together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from dredist.engine.sampling import Drawn, Sample, uniform_tickets
from dredist.findings.collection import Findings
from dredist.findings.counting import SliceCounter
from dredist.findings.leads import Lead, conclude
from dredist.findings.rows import Rows, whole_columns
from dredist.findings.slices import OfList, Slice
from dredist.findings.vectors import VectorMap, compare_vectors
from dredist.jobs.shift.choosing import (
    columns_come_and_gone,
    rare_leads,
    sampled_leads,
    searched_rows,
    sketched_leads,
)
from dredist.jobs.shift.counted import CountedLead, kept_mask, kept_rows
from dredist.jobs.shift.segments import Groups
from dredist.jobs.slice_sums import Data, Order, OrderedRows, SliceSums, SliceTally, as_given, sum_slices
from dredist.kernel.threads import single_threaded_blas
from dredist.sketches.basis import SketchBasis
from dredist.sketches.comparison import Comparison, compare
from dredist.sketches.learning import SAMPLE_ROWS
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import sketch_together
from dredist.tables.names import find_name
from dredist.tables.table import Batch, Table
from dredist.tables.values import as_numbers, decoded
from dredist.tables.vectors import cosines, from_letters
from dredist.types import Floats

_WHOLE_CELLS = 8_000_000
"""A current table up to this size is kept as it is read, so that its findings are counted without reading it again."""


@dataclass(frozen=True, eq=False)
class Reading:
    comparison: Comparison
    findings: Findings
    groups: tuple[Groups, Groups] | None = None
    whole_tables: tuple[pa.Table, pa.Table] | None = None
    """Every row of both, if the samples held them."""
    maps: Mapping[str, VectorMap | None] = field(default_factory=dict)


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
    is_private = not basis.kept_rows
    is_at_hand = known.is_whole or reference.in_memory
    drawing = _drawing(current, known, basis)
    (after, drawn), *rest = sketch_together(
        [(current, drawing), (reference, None)][: 1 + is_at_hand], basis, by
    )
    assert drawn is not None
    sample = drawn.as_sample(current)
    searched = [searched_rows(each, len(basis.names)) for each in (known, sample)]
    with single_threaded_blas():
        leads = sampled_leads((known, sample), searched, basis, by)
    leads = [*columns_come_and_gone(reference, current, basis), *leads]
    if is_at_hand:
        before, counted = rest[0][0], None
    else:
        tally = _tally(reference, leads, _orders(_absent(leads, sample), is_private)) if leads else None
        ((before, counted),) = sketch_together([(reference, tally)], basis, by)
    vectors = _vectors(basis, known, sample)
    with single_threaded_blas():
        tested = {name: compare_vectors(name, *sides, leads) for name, sides in vectors.items()}
    found = compare(Sketch.total(before.values()), Sketch.total(after.values()), tested)
    is_all_searched = len(searched[0]) == reference.rows and len(searched[1]) == current.rows
    rare = [] if is_all_searched else rare_leads(found, leads, searched)
    findings = _counted((reference, current), (known, sample), leads, rare, counted, is_private)
    whole = (known.data, sample.data) if known.is_whole and sample.is_whole else None
    maps = (
        {} if is_private else {name: VectorMap.of(name, *sides, findings) for name, sides in vectors.items()}
    )
    return Reading(found, findings, (before, after) if by else None, whole, maps)


def _vectors(basis: SketchBasis, *samples: Sample) -> dict[str, tuple[pa.Array, pa.Array]]:
    names = [column.name for column in basis.encoder.columns if column.kind == "vector"]
    return {name: (decoded(samples[0].data[name]), decoded(samples[1].data[name])) for name in names}


def _drawing(current: Table, known: Sample, basis: SketchBasis) -> _Drawing:
    columns = known.data.column_names
    if basis.ignored is not None:
        # The reference lacks these, and the user did not leave them out.
        columns += [n for n in whole_columns(current) if not find_name(n, [*columns, *basis.ignored])]
    is_kept = not current.in_memory and current.rows * len(columns) <= _WHOLE_CELLS
    return _Drawing(columns, np.inf if is_kept or current.rows <= SAMPLE_ROWS else SAMPLE_ROWS / current.rows)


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
    return {} if is_private else {lead.slice: _order(lead) for lead in leads}


def _order(lead: Lead) -> Order:
    if term := next((term for term in lead.slice.terms if isinstance(term, OfList)), None):
        return partial(_by_nearness, term) if term.toward else as_given
    signs = {"higher": 1.0, "lower": -1.0}
    return partial(_by_value, lead.column, signs[lead.kind]) if lead.kind in signs else as_given


def _by_nearness(region: OfList, data: Data) -> Floats:
    along = cosines(decoded(data.column(region.column)), from_letters(region.toward))
    return np.nan_to_num(-along if region.range.low is None else along, nan=-np.inf)


def _by_value(column: str, sign: float, data: Data) -> Floats:
    return np.nan_to_num(sign * as_numbers(decoded(data.column(column)))[0].astype(np.float64), nan=-np.inf)


def _tally(table: Table, leads: Sequence[Lead], orders: Mapping[Slice, Order]) -> SliceTally:
    return SliceTally.of(table, SliceCounter.of(leads), orders, reads=[lead.column for lead in leads])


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
    chosen = sketched_leads(found, kept)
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
