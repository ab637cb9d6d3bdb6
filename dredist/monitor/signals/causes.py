"""Departures as findings. One fault moves many signals, and must give one finding."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dredist.findings.slices import OneOf
from dredist.findings.wording import share_in_words
from dredist.monitor.finding import Signal, SignalFinding
from dredist.monitor.signals.departures import Tuning, departures
from dredist.monitor.signals.kind import Departure, Nature, Words
from dredist.monitor.signals.kinds import KINDS
from dredist.monitor.signals.of_columns import before_and_after
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.signals.window import DAY, TABLE, Window

_MOST_FINDINGS, _MOST_ALSO = 20, 4
# Under this score, a distribution's move beside a graver finding is taken for its side effect.
_MARGINAL = 2.0


@dataclass(eq=False)
class _Cause:
    found: Departure
    words: Words
    twins: list[_Cause] = field(default_factory=list)
    """The same fault in other columns."""
    effects: list[_Cause] = field(default_factory=list)

    @property
    def column(self) -> str:
        return self.found.column

    @property
    def kind(self) -> str:
        return self.found.kind.name

    @property
    def score(self) -> float:
        return float(self.found.scores.max())

    @property
    def excess(self) -> float:
        return self.words.rows - self.words.expected


def find_causes(
    window: Window, tuning: Tuning, lingering: Collection[tuple[str, str]] = ()
) -> list[SignalFinding]:
    """The findings on the window's last snapshot, gravest first."""
    rules = tuning.rules
    by_column: dict[str, list[_Cause]] = {}
    # Until a whole day has been seen, the hour may explain any change in the amount or the mix of rows.
    is_first_day = window.step < DAY and window.times[-1] - window.times[0] < DAY
    for kind in KINDS:
        for found in departures(kind, window, tuning, lingering):
            words = kind.describe(found, window) if kind.name != "rule" or found.column in rules else None
            if words and not (is_first_day and words.nature > Nature.DEFECT):
                by_column.setdefault(found.column, []).append(_Cause(found, words))
    best = {column: _plainest(causes) for column, causes in by_column.items()}
    distinct: list[_Cause] = []
    for cause in sorted(best.values(), key=lambda each: -each.score):
        twin = next((each for each in distinct if _are_twins(each, cause, window)), None)
        (twin.twins if twin else distinct).append(cause)
    leaders: list[_Cause] = []
    for cause in sorted(distinct, key=lambda each: _gravity(each, best.get(TABLE))):
        if leader := next((each for each in leaders if _explains(each, cause, window, rules)), None):
            leader.effects.append(cause)
        elif len(leaders) < _MOST_FINDINGS:
            leaders.append(cause)
        else:
            leaders[-1].effects.append(cause)
    return [_finding(cause, window, rules) for cause in leaders]


def _plainest(causes: list[_Cause]) -> _Cause:
    """Of one column's departures, that of the gravest nature, unless it is faint beside another."""
    faint = max((cause.score for cause in causes if cause.kind != "range"), default=0) / 2.5
    clear = [cause for cause in causes if cause.score >= faint or cause.words.nature == Nature.TABLE]
    if any(cause.words.is_stark for cause in causes):
        # Values that were divided and rounded also pile up on a few numbers.
        clear = [
            cause for cause in causes if cause.words.is_stark or (cause in clear and cause.kind != "default")
        ]
    return min(clear, key=lambda cause: cause.words.nature)


def _gravity(cause: _Cause, table: _Cause | None) -> tuple[float, bool, bool, float]:
    """Lost or extra rows come before a change of categories, unless those categories account for them."""
    nature: float = cause.words.nature
    if cause.kind == "categories" and table and table.kind == "rows":
        share, rows = cause.excess / max(table.words.rows, 1), table.words
        # The mix that would result if every row lost or gained were of these categories.
        before = cause.words.expected / max(rows.rows, 1)
        implied = (before * rows.expected + table.excess) / max(rows.rows, 1) - before
        accounts = share * implied > 0 and abs(share) > abs(implied) / 2
        nature = Nature.MEMBERSHIP if accounts else max(nature, Nature.VOLUME + 0.5)
    return nature, cause.column != TABLE and cause.kind != "rule", not cause.twins, -cause.score


def _are_twins(leader: _Cause, cause: _Cause, window: Window) -> bool:
    if leader.kind != cause.kind:
        return False
    if cause.kind == "missing":
        alike = 0.75 < cause.excess / leader.excess < 1.33 if leader.excess else False
        return alike and leader.found.segments == cause.found.segments
    return cause.kind == "schema" or (cause.kind == "values" and _are_swapped(leader, cause, window))


def _are_swapped(first: _Cause, second: _Cause, window: Window) -> bool:
    (a, a_now), (b, b_now) = (
        before_and_after(window, each.column, first.found.segments) for each in (first, second)
    )
    return max(abs(a_now.mean - b.mean), abs(b_now.mean - a.mean)) < 0.15 * abs(a.mean - b.mean)


def _explains(leader: _Cause, cause: _Cause, window: Window, rules: Mapping[str, Sequence[str]]) -> bool:
    nature, columns = cause.words.nature, {leader.column, cause.column}
    if cause.kind == "rule":
        return False
    if leader.kind == "rule":
        return cause.column in rules.get(leader.column, ())
    if leader.kind in ("duplicates", "keys", "repeats") and cause.kind in (
        "rows",
        "keys",
        "repeats",
        "freshness",
    ):
        return True
    if leader.kind == "duplicates" or (leader.kind == cause.kind == "missing" and leader.twins):
        return cause.kind == leader.kind or cause.score < _MARGINAL
    if leader.kind == "rows":
        return nature >= Nature.MEMBERSHIP or cause.kind == "freshness"
    if leader.kind == "categories" and nature >= Nature.MEMBERSHIP:
        return cause.kind in ("rows", "categories") or not _departs_within(cause, leader, window)
    if nature != Nature.DRIFT:
        return False
    related = any(columns == set(pair) for pair in window.plan.related)
    return related or (cause.score < min(_MARGINAL, leader.score) and not cause.words.is_stark)


def _departs_within(cause: _Cause, mix: _Cause, window: Window) -> bool:
    """A new mix of categories moves every other column, but not among the rows of any one category."""
    within = [k for k, each in enumerate(window.plan.segments) if each and each[0] == mix.column]
    if not within or len(cause.found.scores) == 1:
        return cause.score > mix.score
    return bool(cause.found.scores[within].max() >= 1.3)


def _finding(cause: _Cause, window: Window, rules: Mapping[str, Sequence[str]]) -> SignalFinding:
    found, words, peers = cause.found, cause.words, [cause, *cause.twins]
    segments = [segment for k in found.segments if (segment := window.plan.segments[k])]
    place = OneOf(segments[0][0], tuple(value for _, value in segments)).where if segments else ""
    columns = (
        list(rules.get(cause.column, ())) if cause.kind == "rule" else [p.column for p in peers if p.column]
    )
    text = _text_of_twins(peers) if cause.twins else words.text
    return SignalFinding.of(
        cause.kind, columns, [*words.categories, *(value for _, value in segments)],
        where=" and ".join(filter(None, [place, words.condition])),
        rows=round(words.rows),
        expected=round(float(np.nan_to_num(words.expected)), 1),
        text=f"where {place}, {text}" if place else text,
        also=[each.words.text for each in cause.effects[:_MOST_ALSO]],
        side_effect=words.nature == Nature.DRIFT,
        covers=list(dict.fromkeys([*(each.column for each in (*peers, *cause.effects)), *columns])),
        signal=Signal(
            measure=found.kind.measure, column=cause.column, detail=found.first.detail, segments=found.segments
        ),
    )  # fmt: skip


def _text_of_twins(peers: list[_Cause]) -> str:
    names, first = some_of([each.column for each in peers]), peers[0].found.first
    if peers[0].kind == "missing":
        return f"{names} are missing in {share_in_words(first.value)} of rows, usually {share_in_words(first.usual)}"
    if peers[0].kind == "values":
        return f"{names} look swapped: each has the other's usual values"
    texts = [each.words.text for each in peers]
    return (
        ", and ".join(texts)
        if len(texts) < 4
        else f"{texts[0]}, and {len(texts) - 1} more columns have changed"
    )
