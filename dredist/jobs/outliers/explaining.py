"""From the scoring pass's tally to the findings, and to the worst rows with their reasons."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.detector.fit import Fit
from dredist.detector.model import OutlierModel
from dredist.detector.scoring import OUTPUTS, Scoring
from dredist.engine.per_row import exact_frame
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW, take_rows
from dredist.findings.candidate import FAULTS, Candidate, Scored
from dredist.findings.checks.registry import OF_SCORES, OF_TABLES
from dredist.findings.collection import Findings
from dredist.findings.examine import Tables, decide, run_tests
from dredist.findings.examples import KEPT_ROWS, RowSource, with_examples
from dredist.findings.finding import Finding
from dredist.findings.pair import Pair
from dredist.findings.redaction import redact_findings
from dredist.findings.rows import Rows, completed, whole_columns, with_all_columns
from dredist.findings.rules import Rules
from dredist.jobs.outliers.blame import Departures
from dredist.jobs.outliers.options import Options
from dredist.jobs.outliers.reasons import Reasons
from dredist.jobs.outliers.tally import MAX_FLAGGED, Tally, with_marks
from dredist.solve.discovery import bin_floors
from dredist.tables.redaction import Redaction
from dredist.tables.table import Batch, Table
from dredist.types import Floats, Integers, Mask


@dataclass(frozen=True, eq=False)
class Samples:
    """What the search, the reasons and the plots of columns know of the tables."""

    data: pa.Table
    stands_for: Floats
    """How many of the table's rows each of the data's stands for."""
    scores: Floats
    odd_from: float
    """The score from which a row is flagged or extreme."""
    reference: pa.Table | None
    """A uniform sample, if there is a reference."""

    @property
    def is_odd(self) -> Mask:
        return self.scores >= self.odd_from

    @cached_property
    def ordinary(self) -> pa.Table:
        """The reference's sample, or else the data's rows that are not odd."""
        return self.data.filter(~self.is_odd) if self.reference is None else self.reference


@dataclass(frozen=True, eq=False)
class ScoredTable:
    """A table after the scoring pass."""

    table: Table
    reference: Table | None
    reference_sample: pa.Table | None
    fit: Fit
    tally: Tally
    threshold: float
    n_flagged: int
    extreme_from: float
    kept: Sequence[str]
    rules: Rules
    clock: str | None
    options: Options

    @cached_property
    def samples(self) -> Samples:
        odd_from, sample = min(self.threshold, self.extreme_from), self.reference_sample
        stands_for = self.tally.stands_for(odd_from)
        reference = None if sample is None else sample.filter(~self.rules.any_match(sample))
        drawn = stands_for > 0
        scores = self.tally.sampled["score"][drawn]
        return Samples(self.tally.values.filter(drawn), stands_for[drawn], scores, odd_from, reference)

    @cached_property
    def at_hand(self) -> Rows | None:
        """The rows that the scoring pass kept, with the columns that it read. A frame's labels come with a read."""
        if self.table.in_memory or self.table.collection or (kept := self.tally.with_values()) is None:
            return None
        (marks, values), parts = kept, [part for block in self.table.blocks for part in block.parts]
        holders = np.searchsorted(np.cumsum([part.rows for part in parts]), marks["position"], "right")
        sources = pa.array([parts[k].piece.source for k in holders], pa.string())
        added = {"score": marks["score"], "p_value": marks["p_value"], SOURCE_FILE: sources}
        return Rows(values, pa.table({**added, SOURCE_ROW: marks[SOURCE_ROW]}), marks["position"])

    @property
    def n_extreme(self) -> int:
        return int(self.tally.histogram[bin_floors() >= self.extreme_from].sum())

    def rows_at(self, positions: Integers) -> Rows:
        """Whole rows, at sorted positions."""
        kept = self.at_hand
        if kept and kept.added and kept.positions is not None and np.isin(positions, kept.positions).all():
            kept = replace(kept, added=kept.added.select([SOURCE_FILE, SOURCE_ROW]))
            return with_all_columns(self.table, [kept.take(np.searchsorted(kept.positions, positions))])[0]  # type: ignore[arg-type]
        columns = whole_columns(self.table, self.tally.values.column_names)
        read = take_rows(self.table, columns, positions, label="Fetching rows")
        return Rows(read.data, read.origins, read.positions, read.labels)

    def scores_of(self, rows: Rows) -> tuple[Integers, dict[str, np.ndarray]]:
        """The positions and the outputs of those that no rule ignores."""
        rows = rows.take(np.flatnonzero(~self.rules.any_match(rows.data)))
        assert rows.positions is not None
        return rows.positions, self.fit.scoring.at(rows.data, rows.positions)

    def frame(self, marks: np.ndarray, rows: Rows | None, words: pd.DataFrame | None) -> pd.DataFrame:
        """As ``flagged`` has them, but in the table's order."""
        scores = pd.DataFrame({name: marks[name] for name in OUTPUTS})
        if rows is None or rows.added is None:
            return scores.assign(
                top_column="", reason="", **dict.fromkeys([*self.kept, SOURCE_FILE, SOURCE_ROW])
            )
        kept = [exact_frame(rows.given.select(self.kept))] if self.kept else []
        frame = pd.concat([scores, words, *kept, rows.added.to_pandas()], axis=1)
        return frame.set_axis(marks["position"] if rows.labels is None else rows.labels)


@dataclass(frozen=True, eq=False)
class Explanation:
    findings: Findings
    worst: pd.DataFrame
    """The rows that were examined, worst first, with their reasons."""
    extreme: pd.DataFrame
    n_extreme: int
    model: OutlierModel
    notes: Sequence[str] = ()
    summary: dict[str, Any] = field(default_factory=dict)
    """Further fields of summary.json."""

    def redacted(self, redaction: Redaction) -> Explanation:
        """With the columns that the model read unmasked masked after all."""
        if not redaction.spared:
            return self
        worst, extreme = (
            rows.assign(reason=rows["reason"].map(cache(redaction.shown)))
            for rows in (self.worst, self.extreme)
        )
        return replace(self, findings=redact_findings(self.findings, redaction), worst=worst, extreme=extreme)


@dataclass(frozen=True, eq=False)
class _Rescorer:
    """Gives some rows of a batch the scores that the scoring pass gave them."""

    scoring: Scoring

    def __call__(self, batch: Batch, within: Integers) -> dict[str, np.ndarray]:
        outputs = self.scoring.at(batch.data.take(within), batch.offset + within)
        return {name: outputs[name] for name in ("score", "p_value")}


def explain_rows(run: ScoredTable) -> Explanation:
    samples, tally = run.samples, run.tally
    sides = [(run.reference, samples.reference), (run.table, samples.data)][run.reference is None :]
    tables = Tables.of(*zip(*sides, strict=True), run.fit.model.encoder, run.clock)  # type: ignore[call-arg]
    findings = replace(_findings(run, tables), timeline=tables.timeline)
    together = [
        each for each in findings if isinstance(each, Candidate) and each.is_extreme and _is_whole(each, run)
    ]
    is_together = _in_any(together, tally.values)
    marks = tally.to_examine(samples.odd_from, is_together)
    if not len(marks):
        return Explanation(
            findings, none := run.frame(marks, None, None), none, 0, run.fit.model, tables.notes
        )
    for shown in filter(None, (findings.examples.get(each.id) for each in together)):
        marks = with_marks(marks, *run.scores_of(shown))
    rows = run.rows_at(marks["position"])
    words = _reasons(run, rows, findings.items)
    frame = run.frame(marks, rows, words)
    is_extreme = (marks["score"] >= run.extreme_from) | _in_any(together, rows.data)
    counted_twice = int(np.sum(is_together & (tally.sampled["score"] >= run.extreme_from)))
    n_extreme = run.n_extreme + sum(each.rows for each in together) - counted_twice
    if run.options.sample and rows.added:
        added = {
            "score": marks["score"],
            "p_value": marks["p_value"],
            "reason": pa.array(words["reason"].tolist()),
        }
        worst = replace(
            rows, added=pa.table(added | {name: rows.added[name] for name in (SOURCE_FILE, SOURCE_ROW)})
        )
        findings = replace(findings, worst=completed(run.table, [worst.worst(KEPT_ROWS)])[0])
    return Explanation(
        findings, worst_first(frame), worst_first(frame[is_extreme]), n_extreme, run.fit.model, tables.notes
    )


def _is_whole(finding: Candidate, run: ScoredTable) -> bool:
    """Its filter selects its rows and no others, from the columns that the scoring pass read."""
    is_named = run.options.sample or finding.kind != "excess"
    return (
        is_named
        and (finding.alert or finding.kind != "excess")
        and set(finding.selection.columns) <= set(run.tally.values.column_names)
    )


def _in_any(findings: Sequence[Finding], rows: pa.Table) -> Mask:
    return np.any([np.zeros(len(rows), bool), *(each.selection.mask(rows) for each in findings)], axis=0)


def _findings(run: ScoredTable, tables: Tables) -> Findings:
    samples, model, options = run.samples, run.fit.model, run.options
    is_private, inputs = not options.sample, tables.inputs
    if run.reference is None and model.has_reference and model.encoder.templates:
        inputs = replace(inputs, known_templates=frozenset(model.encoder.templates))
    kinds = tables.searched({column.name: column.kind for column in model.encoder.columns}, samples.data)
    if kinds and len(samples.ordinary) and len(samples.data):
        pair = Pair.of(
            samples.ordinary, samples.data, kinds, weights=samples.stands_for / samples.stands_for.max(),
            odd=samples.is_odd, private=is_private,
            templates={column.name: column.templates for column in model.encoder.columns if column.templates},
        )  # fmt: skip
        inputs = replace(inputs, pair=pair, scored=_scored(run))
    if not (tested := run_tests([*OF_TABLES, *OF_SCORES], inputs, options.false_alarms)):
        return Findings(is_private=is_private)
    whole = [run.reference_sample, None][run.reference is None :]
    exact = tables.recounted(tested, run.rules, whole, is_private=is_private)
    exact = replace(exact, copies=inputs.pair.copies) if inputs.pair else exact
    items = decide(tested, exact, options.false_alarms, is_private=is_private)
    if is_private:
        return Findings(items, is_private=True)
    source = RowSource(
        run.table, run.reference, _Rescorer(run.fit.scoring), run.fit.scoring.columns, exact=exact
    )
    return with_examples(items, source, run.at_hand, float(run.tally.worst["score"].min(initial=np.inf)))


def _scored(run: ScoredTable) -> Scored:
    samples, model = run.samples, run.fit.model
    ordinary = samples.ordinary

    def blame(rows: Integers) -> list[list[str]]:
        departures = Departures.of(model.measures, samples.data.take(rows - len(ordinary)))
        return [[model.encoder.names[j] for j in chosen] for chosen in Reasons(departures, ordinary).leading]

    scores = np.append(np.full(len(ordinary), -np.inf), samples.scores)
    stands_for = np.append(
        np.full(len(ordinary), samples.stands_for.sum() / len(ordinary)), samples.stands_for
    )
    calibration = run.fit.scoring.calibration if model.has_reference else None
    return Scored(
        run.tally.histogram, calibration, samples.odd_from, run.extreme_from, scores, stands_for, blame
    )


def _reasons(run: ScoredTable, rows: Rows, items: Sequence[Finding]) -> pd.DataFrame:
    """A row in a finding about a column is told by that column first."""
    model, favoured = run.fit.model, np.full(len(rows), -1)
    for item in reversed(items):
        if item.kind in FAULTS and item.column in model.encoder.names:
            favoured[item.selection.mask(rows.data)] = model.encoder.names.index(item.column)
    departures = Departures.of(model.measures, rows.data)
    return Reasons(
        departures, run.samples.ordinary, favoured, not run.options.sample, run.table.redaction
    ).frame()


def worst_first(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sort_values("score", ascending=False, kind="stable")[:MAX_FLAGGED]
