"""From the scoring pass's tally to findings, reasons and groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.detector.fit import Fit
from dredist.detector.scoring import OUTPUTS
from dredist.engine.per_row import exact_frame
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW, Sample
from dredist.findings.collection import KEPT_ROWS, Findings, RowSource
from dredist.findings.counting import SliceCounter
from dredist.findings.finding import Finding
from dredist.findings.leads import Lead, conclude
from dredist.findings.rows import Rows, completed
from dredist.findings.rules import Rules
from dredist.jobs.outliers.blame import Departures
from dredist.jobs.outliers.gathering import Gathered, Rescorer, gather
from dredist.jobs.outliers.reasons import Reasons
from dredist.jobs.outliers.search import Samples, search_leads
from dredist.jobs.outliers.tally import MAX_FLAGGED, Tally
from dredist.solve.discovery import bin_floors
from dredist.tables.table import Table
from dredist.types import Floats

_FAULTS = ("higher", "lower", "missing", "invalid", "replaced")
"""The kinds of finding whose column is at fault, and not merely a name for the rows."""


@dataclass(frozen=True, eq=False)
class Examined:
    findings: Findings
    worst: pd.DataFrame
    """The rows that were examined, worst first, with their reasons."""
    extreme: pd.DataFrame
    n_extreme: int
    groups: pd.DataFrame
    samples: Samples


@dataclass(frozen=True, eq=False)
class Examiner:
    table: Table
    reference: Table | None
    reference_sample: Sample | None
    fit: Fit
    kept: Sequence[str]
    rules: Rules
    clock: str | None
    is_private: bool

    def examine(self, tally: Tally, threshold: float, n_flagged: int, extreme_from: float) -> Examined:
        samples = self._samples(tally, min(threshold, extreme_from), extreme_from)
        leads = search_leads(samples, self.fit.model, self.clock, is_private=self.is_private)
        alarms = [lead.slice for lead in leads if lead.is_alarm]
        is_alarming = np.any(
            [np.zeros(len(tally.values), bool), *SliceCounter(alarms).masks(tally.values)], axis=0
        )
        marks, stands_for = tally.to_examine(samples.odd_from, is_alarming)
        scorer = None if self.is_private else Rescorer(self.fit.scoring)
        gathered = gather(self.table, tally, marks["position"], leads, scorer)
        items = self._concluded(leads, gathered)
        frame, groups, rows = self._explained(
            gathered.examined, marks, stands_for * (marks["score"] >= threshold), n_flagged, items, samples
        )
        findings = (
            Findings(items, is_private=True) if scorer is None else self._shown(items, leads, gathered, rows)
        )
        is_extreme = (marks["score"] >= extreme_from) | np.isin(
            marks["position"], tally.sampled["position"][is_alarming]
        )
        counted_twice = np.count_nonzero(is_alarming & (tally.sampled["score"] >= extreme_from))
        n_extreme = int(tally.histogram[bin_floors() >= extreme_from].sum() - counted_twice)
        n_extreme += sum(item.rows for item in items if item.slice in alarms)
        return Examined(findings, _worst(frame), _worst(frame[is_extreme]), n_extreme, groups, samples)

    def _shown(
        self, items: list[Finding], leads: Sequence[Lead], gathered: Gathered, worst: Rows | None
    ) -> Findings:
        by_slice = dict(zip((lead.slice for lead in leads), gathered.examples, strict=True))
        found = {item.id: own for item in items if (own := by_slice[item.slice])}
        sets = completed(self.table, [*found.values(), *([worst] if worst else [])])
        examples = dict(zip(found, sets, strict=False)) | self._vanished_rows(items)
        source = RowSource(self.table, self.reference, Rescorer(self.fit.scoring), self.fit.scoring.columns)
        sure = dict(zip((lead.slice for lead in leads), gathered.sure or (), strict=False))
        surely_worst = {item.id: sure[item.slice] for item in items if item.slice in sure}
        return Findings(items, examples, source, sets[-1] if worst else None, True, surely_worst=surely_worst)

    def _samples(self, tally: Tally, odd_from: float, extreme_from: float) -> Samples:
        stands_for, reference = tally.stands_for(odd_from), None
        if self.reference_sample is not None:
            reference = self.reference_sample.data.filter(~self.rules.matching(self.reference_sample.data))
        drawn = stands_for > 0
        scores = tally.sampled["score"][drawn]
        rows = self.reference.rows if self.reference else 0
        return Samples(
            tally.values.filter(drawn), stands_for[drawn], scores, odd_from, extreme_from, reference, rows
        )

    def _concluded(self, leads: Sequence[Lead], gathered: Gathered) -> list[Finding]:
        counter, sample = SliceCounter.of(leads), self.reference_sample
        if sample is None or self.reference is None:
            return conclude(leads, counter, None, gathered.counts, 0, self.table.rows)
        # A companion's column may be the data's alone.
        absent = [name for name in counter.columns if name not in sample.data.column_names]
        rows = pa.table({**dict(zip(sample.data.column_names, sample.data.columns, strict=True))}
                        | {name: pa.nulls(len(sample)) for name in absent})  # fmt: skip
        counts = counter(rows) * (self.reference.rows / len(sample))
        return conclude(leads, counter, counts, gathered.counts, self.reference.rows, self.table.rows)

    def _vanished_rows(self, items: Sequence[Finding]) -> dict[str, Rows]:
        gone = [item for item in items if item.kind == "vanished"]
        if not gone or self.reference is None or self.reference_sample is None:
            return {}
        sets = [Rows.of_sample(self.reference_sample, item.slice, KEPT_ROWS) for item in gone]
        return dict(zip((item.id for item in gone), completed(self.reference, sets), strict=True))

    def _explained(
        self, rows: Rows | None, marks: np.ndarray, stands_for: Floats, n_flagged: int, items: Sequence[Finding],
        samples: Samples,
    ) -> tuple[pd.DataFrame, pd.DataFrame, Rows | None]:  # fmt: skip
        """The rows with their reasons as a frame, the groups, and the worst rows whole."""
        scores = pd.DataFrame({name: marks[name] for name in OUTPUTS})
        if rows is None:
            words = {"top_column": "", "reason": ""}
            worst = scores.assign(**words, group=0, **dict.fromkeys([*self.kept, SOURCE_FILE, SOURCE_ROW]))
            return worst, pd.DataFrame({"group": 0, "rows": 0, **words}, index=[]), None
        rows, names = rows.labelled_by(self.table), self.fit.model.encoder.names
        assert rows.added is not None
        holder, favoured = np.full((2, len(rows)), -1)
        for place, item in reversed(list(enumerate(items))):
            inside = item.slice.mask(rows.data)
            is_blamed = item.kind in _FAULTS and item.column in names
            holder[inside], favoured[inside] = place, names.index(item.column) if is_blamed else -1
        departures = Departures.of(self.fit.model.measures, rows.data)
        reasons = Reasons(departures, samples.ordinary, favoured, self.is_private)
        (labels, groups), words = reasons.groups(holder, stands_for, n_flagged), reasons.frame()
        kept = [exact_frame(rows.given.select(self.kept))] if self.kept else []
        frame = pd.concat([scores, words.assign(group=labels), *kept, rows.added.to_pandas()], axis=1)
        frame.index = marks["position"] if rows.labels is None else rows.labels
        added = {
            "score": marks["score"],
            "p_value": marks["p_value"],
            "reason": pa.array(words["reason"].tolist()),
        }
        whole = replace(
            rows, added=pa.table(added | {name: rows.added[name] for name in (SOURCE_FILE, SOURCE_ROW)})
        )
        return frame, groups, whole.worst(KEPT_ROWS)


def _worst(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sort_values("score", ascending=False, kind="stable")[:MAX_FLAGGED]
