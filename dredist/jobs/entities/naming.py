"""From the oddest entities to findings that name them, with their events."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.wording import spell
from dredist.findings.checks.scores import gap_evidence, rank_evidence
from dredist.findings.collection import Findings
from dredist.findings.examine import timeline_of
from dredist.findings.examples import KEPT_ROWS, RowSource
from dredist.findings.finding import Finding
from dredist.findings.recount import Request, recount
from dredist.findings.roles import Roles
from dredist.findings.rows import SCORE, Wanted, completed, fetch_together
from dredist.findings.select import select
from dredist.findings.slices import OneOf, Range, Slice
from dredist.jobs.entities.deviations import Deviation, UsualRanges
from dredist.jobs.entities.model import Behaviour, EntityModel
from dredist.jobs.entities.profile import Profile
from dredist.jobs.outliers.explaining import Explanation, ScoredTable, worst_first
from dredist.solve.discovery import bin_floors
from dredist.tables.table import Batch, Table
from dredist.tables.values import as_text
from dredist.types import Floats, Integers

_MOST_FINDINGS = 8
_LONGEST_FILTER = 8000
_STANDS_OUT = 3
_NOTABLE, _NOTABLE_ALONE, _MOST_NOTABLE_ALONE = 12, 6, 5
_LIGHTNESS = 1
"""A surprise is minus the log of a share, so its tail is exponential."""


@dataclass(frozen=True, eq=False)
class Suspects:
    """The entities with the highest scores, worst first. With windows, one entity may come several times."""

    rows: pa.Table
    scores: Floats
    deviations: list[list[Deviation]]
    profile: Profile
    ranges: UsualRanges

    def reasons(self) -> list[str]:
        batch = self.rows.combine_chunks().to_batches()[0]
        return [
            "; ".join(self.ranges.in_words(deviation, batch.slice(k, 1)) for deviation in deviations)
            for k, deviations in enumerate(self.deviations)
        ]

    def groups(self, alerting: int) -> list[list[list[int]]]:
        """The first ``alerting`` rows by finding and then by entity. Many entities are grouped by what they did."""
        by_entity: dict[str, list[int]] = {}
        for k, key in enumerate(self.keys[:alerting]):
            by_entity.setdefault(key, []).append(k)
        if len(by_entity) <= _MOST_FINDINGS:
            return [[rows] for rows in by_entity.values()]
        alike: dict[tuple[str, bool], list[list[int]]] = {}
        for rows in by_entity.values():
            deviation = self.deviations[rows[0]][0]
            alike.setdefault((deviation.measure, deviation.is_high), []).append(rows)
        groups = [part for group in alike.values() for part in self._leader_apart(group)]
        return sorted(groups, key=lambda group: group[0][0])

    def _leader_apart(self, group: list[list[int]]) -> list[list[list[int]]]:
        sizes = [max(abs(self.deviations[k][0].value) for k in rows) for rows in group]
        *others, top = np.argsort(sizes, kind="stable")
        if others and sizes[top] > _STANDS_OUT * max(sizes[others[-1]], 1):
            return [[group[top]], group[:top] + group[top + 1 :]]
        return [group]

    @property
    def keys(self) -> list[str]:
        return list(as_text(self.rows[self.profile.entity]).to_pylist())

    def finding(self, group: list[list[int]], reasons: Sequence[str]) -> Finding:
        """Its rows are not counted yet."""
        keys, worst, entity = self.keys, group[0][0], self.profile.entity
        lengths = np.cumsum([len(repr(keys[rows[0]])) + 2 for rows in group])
        named = group[: max(1, int(np.searchsorted(lengths, _LONGEST_FILTER)))]
        found = Finding("entity", entity, Slice((OneOf(entity, tuple(keys[rows[0]] for rows in named)),)))
        who, reason = f"{entity} {spell(keys[worst])}", reasons[worst]
        if len(group) > 1:
            reason += f". {len(group) - 1:,} more did much the same"
        elif self.profile.every and (span := self._span(group[0])):
            during = Range(str(self.profile.time), *(end.isoformat() for end in span))
            found = replace(found, start=span[0].timestamp(), end=span[1].timestamp(), during=during)
            several = f", in the oddest of {len(group[0]):,} windows" * (len(group[0]) > 1)
            who += f" from {span[0]:%Y-%m-%d %H:%M} to {span[1]:%Y-%m-%d %H:%M} UTC{several}"
        expected = self.ranges.usual_events * sum(map(len, named))
        return replace(
            found, expected=expected, text=f"{who}: {reason}", gravity=self.scores[worst], is_listed=True,
            chart=self.ranges.chart(self.deviations[worst][0]),
        )  # fmt: skip

    def _span(self, rows: list[int]) -> tuple[pd.Timestamp, pd.Timestamp] | None:
        starts = self.rows[self.profile.window].take(rows)
        if starts.null_count:
            return None
        count, unit = self.profile.period
        first, last = (pd.Timestamp(end.as_py()) for end in (pc.min(starts), pc.max(starts)))
        return first, last + pd.DateOffset(**{f"{unit}s": count})


@dataclass(frozen=True, eq=False)
class _EntityScore:
    """Gives an event its entity's highest score, so that the worst entity's events come first."""

    entity: str
    keys: pa.Array
    scores: Floats

    def __call__(self, batch: Batch, within: Integers) -> dict[str, np.ndarray]:
        places = pc.index_in(as_text(batch.data.column(self.entity).take(within)), self.keys)
        return {SCORE: self.scores[places.fill_null(0).to_numpy()]}


def explain_entities(
    events: Table, behaviour: Behaviour, summary: dict[str, Any], run: ScoredTable
) -> Explanation:
    """The findings and the reasons in terms of events. ``summary`` has what summary.json says of those."""
    marks, profile = (
        run.tally.to_examine(run.samples.odd_from, np.zeros(len(run.tally.sampled), bool)),
        behaviour.profile,
    )
    rows, order = run.rows_at(marks["position"]), np.argsort(-marks["score"], kind="stable")
    ranges, entities = UsualRanges(profile, behaviour.baseline, behaviour.usual), rows.data.take(order)
    suspects = Suspects(entities, marks["score"][order], ranges.deviations(entities), profile, ranges)
    reasons = suspects.reasons()
    words = pd.DataFrame(
        {"top_column": [own[0].measure for own in suspects.deviations], "reason": reasons}, order
    )
    worst = worst_first(run.frame(marks, rows, words.sort_index()))
    groups = suspects.groups(min(max(run.n_flagged, run.n_extreme, _count_notable(run)), len(worst)))
    tests = _tests(run)
    tested = [
        (
            1 / len(tests),
            replace(found, evidence=max(evidence * (found.gravity >= score) for evidence, score in tests)),
        )
        for found in (suspects.finding(group, reasons) for group in groups[:_MOST_FINDINGS])
    ]
    findings = _with_events(events, suspects, select(tested, run.options.false_alarms))
    model, own = EntityModel.of(run.fit.model, behaviour), {n: v for n, v in summary.items() if n != "notes"}
    return Explanation(findings, worst, worst[: run.n_extreme], run.n_extreme, model, summary["notes"], own)


def _tests(run: ScoredTable) -> list[tuple[float, float]]:
    """Each test's evidence, and the score from which it holds."""
    histogram, calibration = run.tally.histogram, run.fit.scoring.calibration
    if not run.fit.model.has_reference:
        return [gap_evidence(histogram, None, _LIGHTNESS)]
    return [rank_evidence(histogram, calibration), gap_evidence(histogram, calibration, _LIGHTNESS)]


def _count_notable(run: ScoredTable) -> int:
    """A reference that holds attacks itself makes alerts rare. Entities that outdo those are still hints."""
    reference, data = run.fit.scoring.calibration, run.tally.histogram
    if not run.fit.model.has_reference:
        # Several attackers in one table make each other look less rare.
        return min(int(data[bin_floors() >= _NOTABLE_ALONE].sum()), _MOST_NOTABLE_ALONE)
    return int(
        data[(bin_floors() >= _NOTABLE) & (np.arange(len(data)) > np.flatnonzero(reference)[-1])].sum()
    )


def _with_events(events: Table, suspects: Suspects, items: list[Finding]) -> Findings:
    entity, clock, keys = suspects.profile.entity, suspects.profile.time, suspects.keys
    slices = [item.selection for item in items]
    if items:
        (counted,) = recount([events], Request([Slice(), *slices], Roles(clock)))
        items = [
            replace(item, rows=int(rows), **{} if item.during else {"start": first, "end": last})
            for item, rows, (first, last) in zip(items, counted.rows[1:], counted.times[1:], strict=False)
        ]
    scorer = _EntityScore(entity, pa.array(keys, pa.string()), suspects.scores)
    slices.append(Slice((OneOf(entity, tuple(dict.fromkeys(keys[:_MOST_FINDINGS]))),)))
    *found, worst = completed(
        events, fetch_together(events, [Wanted(each, scorer) for each in slices], KEPT_ROWS)
    )
    examples = {item.id: rows for item, rows in zip(items, found, strict=True)}
    sure = {id: len(rows) for id, rows in examples.items()}
    source = RowSource(events, None, scorer)
    return Findings(items, examples, source, worst, surely_worst=sure, timeline=timeline_of(events, clock))
