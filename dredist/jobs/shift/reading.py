"""The passes of a comparison, which yield its sketches and its findings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.engine.sampling import Drawn, Sample, subsample, uniform_tickets
from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.checks.histograms import kept_mask, kept_overlaps, kept_rows
from dredist.findings.checks.registry import OF_SKETCHES, OF_TABLES, SEGMENTS_SHARE
from dredist.findings.collection import Findings
from dredist.findings.exact import from_sketches
from dredist.findings.examine import Tables, decide, run_tests
from dredist.findings.examples import RowSource, with_examples
from dredist.findings.finding import LOSSES
from dredist.findings.pair import Pair
from dredist.findings.roles import find_clock
from dredist.findings.rows import Rows
from dredist.findings.rules import Rules
from dredist.findings.vectors import VectorMap, compare_vectors
from dredist.jobs.shift.segments import compare_segments
from dredist.kernel.threads import single_threaded_blas
from dredist.sketches.basis import SketchBasis
from dredist.sketches.comparison import Comparison, compare
from dredist.sketches.learning import SAMPLE_ROWS
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import sketch_together
from dredist.tables.sizes import row_bytes
from dredist.tables.table import Batch, Table
from dredist.tables.values import decoded

THRESHOLD = 0.02
_WHOLE_CELLS = 8_000_000
"""A current table up to this size is kept as it is read, so that its findings are counted without reading it again."""
_SEARCHED_CELLS, _FEWEST_SEARCHED = 600_000, 4000


@dataclass(frozen=True)
class Limits:
    false_alarms: float
    threshold: float | None
    """If the user set one, nothing alerts in tables that differ by less."""

    @property
    def effect(self) -> float:
        return THRESHOLD if self.threshold is None else self.threshold

    def may_alert(self, found: Comparison, segments: pd.DataFrame | None = None) -> bool:
        is_in_segment = segments is not None and segments["alert"].any()
        return self.threshold is None or found.effect > self.threshold or is_in_segment


@dataclass(frozen=True, eq=False)
class Reading:
    comparison: Comparison
    findings: Findings
    segments: pd.DataFrame | None = None
    whole_tables: tuple[pa.Table, pa.Table] | None = None
    """Every row of both, if the samples held them."""
    maps: Mapping[str, VectorMap | None] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _Drawing:
    columns: Sequence[str]
    limit: float

    def __call__(self, batch: Batch) -> Drawn:
        return Drawn.of(batch, uniform_tickets(batch.offset + np.arange(len(batch.data))), self.limit)


def read_tables(
    given: Sequence[Table], compared: Sequence[Table], rules: Rules, basis: SketchBasis, known: Sample,
    by: Sequence[str], limits: Limits,
) -> Reading:  # fmt: skip
    """``compared`` are the ``given`` tables without the ignored rows, and ``known`` is the reference's sample."""
    (reference, current), is_private, columns = compared, not basis.kept_rows, known.data.column_names
    is_kept = current.rows <= SAMPLE_ROWS or (
        not current.in_memory
        and current.rows * len(columns) <= _WHOLE_CELLS
        and current.rows * row_bytes(known.data).mean() <= Drawn.most_bytes
    )
    drawing = _Drawing(columns, np.inf if is_kept else SAMPLE_ROWS / current.rows)
    (after, drawn), (before, _) = sketch_together([(current, drawing), (reference, None)], basis, by)
    assert drawn is not None
    samples, encoder = (known, drawn.as_sample(current)), basis.encoder
    rows = [each.data for each in samples]
    tables = Tables.of(given, rows, encoder, find_clock(current, encoder, current.split_column))
    vectors = {
        c.name: (decoded(rows[0][c.name]), decoded(rows[1][c.name]))
        for c in encoder.columns
        if c.kind == "vector"
    }
    with single_threaded_blas():
        pair = _pair(samples, basis, tables.searched(_kinds(basis, by), rows[1]))
        inputs = replace(tables.inputs, pair=pair, threshold=limits.effect)
        tested = run_tests(OF_TABLES, inputs, limits.false_alarms)
        sampled = {
            name: compare_vectors(name, *sides, [each for _, each in tested])
            for name, sides in vectors.items()
        }
        found = compare(Sketch.total(before.values()), Sketch.total(after.values()), sampled)
        tested += run_tests(OF_SKETCHES, replace(inputs, comparison=found), limits.false_alarms)
        segments, of_segments = None, list[Candidate]()
        if by:
            segments, of_segments = compare_segments(
                before, after, by, found.copies, limits.effect, limits.false_alarms
            )
    tested += [(SEGMENTS_SHARE, each) for each in of_segments]
    findings = Findings(is_private=is_private)
    if tested:
        exact = replace(tables.recounted(tested, rules, rows, is_private=is_private), copies=found.copies)
        items = decide(
            tested,
            exact,
            limits.false_alarms,
            is_private=is_private,
            may_alert=limits.may_alert(found, segments),
        )
        source = RowSource(tables.data, tables.reference, exact=exact)
        findings = replace(findings, items=items) if is_private else with_examples(items, source)
    maps = {name: VectorMap.of(name, *sides, findings) for name, sides in vectors.items() if not is_private}
    whole = (rows[0], rows[1]) if all(each.is_whole for each in samples) else None
    return Reading(found, replace(findings, timeline=tables.timeline), segments, whole, maps, tables.notes)


def _kinds(basis: SketchBasis, by: Sequence[str]) -> dict[str, str]:
    """A column of ``by`` may say where a change is even if it is not compared."""
    cuttable = {each.name: each.kind for each in basis.encoder.columns if each.kind != "length"}
    places = [name for name in by if not basis.left_out.get(name, "").startswith("defines")]
    return dict.fromkeys(places, "category") | cuttable


def _pair(samples: Sequence[Sample], basis: SketchBasis, kinds: Mapping[str, str]) -> Pair | None:
    size = min(SAMPLE_ROWS, max(_SEARCHED_CELLS // len(basis.names), _FEWEST_SEARCHED))
    before, now = (
        each.data.take(np.searchsorted(each.positions, np.sort(subsample(each.positions, size))))
        for each in samples
    )
    templates = {each.name: each.templates for each in basis.encoder.columns if each.templates}
    return Pair.of(before, now, kinds, templates=templates, private=not basis.kept_rows) if kinds else None


def read_sketches(
    sketches: Mapping[str, Sketch], tables: Mapping[str, Table], basis: SketchBasis, limits: Limits
) -> Reading:
    """Where either side is a sketch, the findings are those that its counts allow."""
    read = sketch_together([(table, None) for table in tables.values()], basis)
    sides = {**sketches, **{role: groups[None] for role, (groups, _) in zip(tables, read, strict=True)}}
    found, is_private = compare(sides["reference"], sides["current"]), not basis.kept_rows
    kept = [kept_rows(found.reference), kept_rows(found.current)]
    with single_threaded_blas():
        tested = run_tests(
            OF_SKETCHES, Inputs(comparison=found, threshold=limits.effect), limits.false_alarms
        )
    rows = found.reference.rows, found.current.rows
    exact = from_sketches([each for _, each in tested], rows, partial(kept_overlaps, kept))
    exact = replace(exact, copies=found.copies)
    items = decide(
        tested, exact, limits.false_alarms, is_private=is_private, may_alert=limits.may_alert(found)
    )
    if is_private:
        return Reading(found, Findings(items, is_private=True))
    own = {each.id: kept[each.kind not in LOSSES] for each in items}
    examples = {each.id: Rows(own[each.id].filter(kept_mask(each.slice, own[each.id]))) for each in items}
    return Reading(
        found,
        Findings(items, examples, RowSource(tables.get("current"), tables.get("reference"), kept=examples)),
    )
