"""From the oddest entities to findings that name them, with their events."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.wording import spell
from dredist.engine.passes import reduce_blocks
from dredist.findings.collection import KEPT_ROWS, Findings, RowSource
from dredist.findings.finding import Finding
from dredist.findings.rows import SCORE, Rows, batches_with_pieces, completed, joined, whole_columns
from dredist.findings.slices import OneOf, Range, Slice
from dredist.jobs.entities.deeds import Conduct, Deed
from dredist.jobs.entities.profile import Profile
from dredist.tables.table import Batch, Block, Table
from dredist.tables.values import as_text
from dredist.types import Floats, Integers

_MOST_FINDINGS = 8
_LONGEST_FILTER = 8000
_STANDS_OUT = 3
_Examples = list[tuple[int, Rows | None]]


@dataclass(frozen=True, eq=False)
class Suspects:
    """The entities with the highest scores, worst first. With windows, one entity may come several times."""

    rows: pa.Table
    scores: Floats
    deeds: list[list[Deed]]
    profile: Profile
    conduct: Conduct

    def reasons(self) -> list[str]:
        batch = self.rows.combine_chunks().to_batches()[0]
        return [
            "; ".join(self.conduct.in_words(deed, batch.slice(k, 1)) for deed in deeds)
            for k, deeds in enumerate(self.deeds)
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
            deed = self.deeds[rows[0]][0]
            alike.setdefault((deed.measure, deed.is_high), []).append(rows)
        groups = [part for group in alike.values() for part in self._leader_apart(group)]
        return sorted(groups, key=lambda group: group[0][0])

    def _leader_apart(self, group: list[list[int]]) -> list[list[list[int]]]:
        sizes = [max(abs(self.deeds[k][0].value) for k in rows) for rows in group]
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
        inside = Slice((OneOf(entity, tuple(keys[rows[0]] for rows in named)),))
        who, reason = f"{entity} {spell(keys[worst])}", reasons[worst]
        if len(group) > 1:
            reason += f". {len(group) - 1:,} more did much the same"
        elif self.profile.every and (span := self._span(group[0])):
            inside = inside.narrowed(Range(str(self.profile.time), *(end.isoformat() for end in span)))
            several = f", in the oddest of {len(group[0]):,} windows" * (len(group[0]) > 1)
            who += f" from {span[0]:%Y-%m-%d %H:%M} to {span[1]:%Y-%m-%d %H:%M} UTC{several}"
        expected = self.conduct.usual_events * sum(map(len, named))
        return Finding("entity", entity, inside, 0, expected, f"{who}: {reason}")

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


def name_entities(events: Table, suspects: Suspects, alerting: int, reasons: Sequence[str]) -> Findings:
    """One pass over the events counts each finding's, and keeps its first."""
    profile, keys = suspects.profile, suspects.keys
    items = [suspects.finding(group, reasons) for group in suspects.groups(alerting)[:_MOST_FINDINGS]]
    worst = Slice((OneOf(profile.entity, tuple(dict.fromkeys(keys[:_MOST_FINDINGS]))),))
    slices = [*(item.slice for item in items), worst]
    scorer = _EntityScore(profile.entity, pa.array(keys, pa.string()), suspects.scores)
    context = (slices, whole_columns(events, [name for each in slices for name in each.columns]), scorer)
    found = reduce_blocks(events, _examples, context, label="Fetching events", merge=_merge)
    counts, kept = zip(*found, strict=True)
    *examples, worst_rows = completed(events, [rows for rows in kept if rows])
    items = [replace(item, rows=count) for item, count in zip(items, counts, strict=False)]
    by_id = dict(zip((item.id for item in items), examples, strict=True))
    return Findings(items, by_id, RowSource(events, None, scorer), worst_rows, are_examples_worst=True)


def _examples(block: Block, context: tuple[list[Slice], list[str], _EntityScore]) -> _Examples:
    slices, columns, scorer = context
    found: _Examples = [(0, None)] * len(slices)
    for batch, piece in batches_with_pieces(block, columns):
        insides = (np.flatnonzero(each.mask(batch.data)) for each in slices)
        own = [(len(at), Rows.of_batch(batch, piece, at, scorer) if len(at) else None) for at in insides]
        found = _merge(found, own)
    return found


def _merge(first: _Examples, second: _Examples) -> _Examples:
    return [(m + n, joined([a, b], KEPT_ROWS)) for (m, a), (n, b) in zip(first, second, strict=True)]
