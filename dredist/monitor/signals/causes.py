"""Departures as findings. One fault moves many signals, and must give one finding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dredist.findings.finding import Finding
from dredist.findings.select import needed, select
from dredist.findings.slices import OneOf
from dredist.findings.wording import share_in_words
from dredist.monitor.signals.changes import Step
from dredist.monitor.signals.departures import Tuning, departures
from dredist.monitor.signals.finding import Signal, SignalFinding, sort_of
from dredist.monitor.signals.ignoring import is_ignored
from dredist.monitor.signals.kind import SWITCH, Departure, Description, Severity
from dredist.monitor.signals.kinds import KINDS, SHARE
from dredist.monitor.signals.of_columns import before_and_after
from dredist.monitor.signals.of_keys import FALLS
from dredist.monitor.signals.of_tables import ROWS
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.signals.repairs import repairs
from dredist.monitor.signals.roles import is_steady
from dredist.monitor.signals.window import TABLE, Window

_MOST_FINDINGS, _MOST_ALSO = 20, 4
# Under this score, a distribution's move beside a graver finding is taken for its side effect.
_MARGINAL = 2.0
_RELOADS = ("duplicates", "keys", "repeats")
_EFFECTS_OF_RELOADS = ("rows", "keys", "repeats", "freshness", "steps")


@dataclass(eq=False)
class _Cause:
    found: Departure
    words: Description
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
    def is_switch(self) -> bool:
        return self.found.kind.floor == SWITCH

    @property
    def is_plain(self) -> bool:
        """Too clear a defect to be another fault's side effect."""
        return self.score >= _MARGINAL and (self.words.severity <= Severity.DEFECT or self.words.is_stark)

    @property
    def is_further(self) -> bool:
        """A distribution that drifts may well leap, with no other cause."""
        return self.found.is_further and (self.words.severity < Severity.DRIFT or self.words.is_stark)

    @property
    def excess(self) -> float:
        return self.words.rows - self.words.expected


def find_causes(window: Window, tuning: Tuning) -> list[SignalFinding]:
    """The findings on the window's last snapshot, gravest first. Those that are ignored follow, and do not alert."""
    rules, by_column = tuning.rules, _candidates(window, tuning)
    best = [cause for causes in by_column.values() for cause in _distinct(causes, window)]
    distinct: list[_Cause] = []
    for cause in sorted(best, key=lambda each: (not each.words.renamed_to, -each.score)):
        twin = next((each for each in distinct if _are_twins(each, cause, window)), None)
        (twin.twins if twin else distinct).append(cause)
    table = next((each for each in best if each.column == TABLE), None)
    ranked = {
        -float(k): each for k, each in enumerate(sorted(distinct, key=lambda each: _gravity(each, table)))
    }

    def leader_of(finding: Finding, graver: Sequence[Finding]) -> int | None:
        cause, leaders = ranked[finding.gravity], [ranked[each.gravity] for each in graver]
        explaining = (k for k, leader in enumerate(leaders) if _explains(leader, cause, window, rules))
        place = next(explaining, None if len(leaders) < _MOST_FINDINGS else len(leaders) - 1)
        if place is not None:
            leaders[place].effects.append(cause)
        return place

    candidates = [(SHARE, _finding(cause, window, rules, gravity)) for gravity, cause in ranked.items()]
    ignored = [each for _, each in candidates if is_ignored(each.where, tuning.ignore, window)]

    def follows_from_ignored(finding: Finding) -> bool:
        cause, leaders = ranked[finding.gravity], (ranked[each.gravity] for each in ignored)
        return any(each is cause or _explains(each, cause, window, rules) for each in leaders)

    chosen = select(
        candidates, tuning.false_alarms, cause=leader_of, is_ignored=follows_from_ignored, most=_MOST_FINDINGS
    )

    def completed(finding: SignalFinding) -> SignalFinding:
        covers = _covers(cause := ranked[finding.gravity], finding)
        steps = _steps(cause, by_column.get(TABLE, []) if TABLE in covers else [])
        return replace(finding, also=finding.also[:_MOST_ALSO], covers=covers, steps=steps)

    return [
        completed(each)
        for each in (*(each for each in chosen if each.alert), *ignored)
        if isinstance(each, SignalFinding)
    ]


def _candidates(window: Window, tuning: Tuning) -> dict[str, list[_Cause]]:
    by_column: dict[str, list[_Cause]] = {}
    for kind in KINDS:
        for found in departures(kind, window, needed(tuning.false_alarms, SHARE), tuning):
            is_told = found.column in tuning.rules if kind.name == "rule" else not _is_repair(found, window)
            if is_told and (words := kind.describe(found, window)):
                by_column.setdefault(found.column, []).append(_Cause(found, words))
    kept = {
        column: [each for each in causes if _standing(each, window) or not _is_ordinary(each, causes, window)]
        for column, causes in by_column.items()
    }
    return {column: causes for column, causes in kept.items() if causes}


def _is_repair(found: Departure, window: Window) -> bool:
    measures = {measure for column, measure in repairs(window).made if column == found.column}
    return found.kind.name == "changes" and ("falls" in measures if found.kind is FALLS else bool(measures))


def _steps(cause: _Cause, in_table: list[_Cause]) -> tuple[Step, ...]:
    """Wrong values that show in their level end with that. Lost rows do not, as a table may outgrow the loss."""
    return tuple(dict.fromkeys(step for each in (cause, *in_table) for step in each.words.steps))


def _is_ordinary(cause: _Cause, in_column: list[_Cause], window: Window) -> bool:
    """The calendar accounts for it, or rows that came and went in a keyed table, which have their own signals."""
    is_mix = cause.words.severity > Severity.DEFECT and not cause.words.is_stark
    # A day off changes what happens on it, and not what a table has kept from before.
    is_kept = (window.is_keyed and cause.column == TABLE) or any(each.words.steps for each in in_column)
    if window.is_unfamiliar and not is_kept and (is_mix or cause.kind in ("freshness", "steps")):
        return True
    if cause.kind == "changes" and not any(each.kind != "changes" for each in in_column):
        # Values that are put right change too.
        return any(cause.column in each.covers for each in window.standing)
    is_borne_out = cause.column == TABLE or any(each.kind == "changes" for each in in_column)
    return (is_mix or cause.kind == "freshness") and not is_borne_out and is_steady(window, cause.column)


def _standing(cause: _Cause, window: Window) -> SignalFinding | None:
    """The finding that it goes on from."""
    is_in_rows = cause.column != TABLE and cause.kind != "changes"
    for each in window.standing:
        is_alike = each.test == cause.kind or (
            is_in_rows and each.test != "rule" and sort_of(each.test) == sort_of(cause.kind)
        )
        if is_alike and each.signal and cause.column in (each.signal.column, *each.columns):
            return each
    return None


def _distinct(causes: list[_Cause], window: Window) -> list[_Cause]:
    """One column's departures are one fault, unless they began apart, or some values are missing and others wrong."""
    further = [_plainest(own)] if (own := [each for each in causes if each.is_further]) else []
    tests = {each.test for each in window.standing if each.signal and each.signal.column == causes[0].column}
    if further or len(tests) > 1:
        rest = [
            _Cause(replace(each.found, is_further=False), each.words)
            for each in causes
            if not any(
                each.kind == new.kind or (each.is_further and not _is_wider(each, further)) for new in further
            )
        ]
        going = filter(None, ([each for each in rest if each.kind == test] for test in sorted(tests)))
        if found := [*further, *map(_plainest, going)]:
            return [_apart(each, found, window) for each in found]
    first = _plainest(causes)
    others = [each for each in causes if {sort_of(each.kind), sort_of(first.kind)} == {"missing", "values"}]
    plain = [each for each in others if each.is_plain and each.kind != "changes"]
    return [first, _plainest(plain)] if plain and first.is_plain else [first]


def _apart(cause: _Cause, in_column: list[_Cause], window: Window) -> _Cause:
    """Less the segments that have a finding of their own."""
    inner = next(
        (own for each in in_column if {*(own := each.found.segments)} < {*cause.found.segments}), None
    )
    found = cause.found.without(inner) if inner and cause.found.without else None
    words = found and found.kind.describe(found, window)
    return _Cause(replace(found, is_further=cause.found.is_further), words) if found and words else cause


def _plainest(causes: list[_Cause]) -> _Cause:
    """Of one column's departures, that of the gravest severity, unless it is faint beside another."""
    telling = [cause for cause in causes if cause.kind not in ("range", "changes") and not cause.is_switch]
    faint = max((cause.score for cause in telling), default=0) / 2.5
    clear = [c for c in causes if c.score >= faint or c.words.severity == Severity.TABLE or c.is_switch]
    # Zeros in one place are told better by their share than by the level of every place that is wrong.
    if any(each.words.is_stark and not _is_wider(each, causes) for each in causes):
        # Values that were divided and rounded also pile up on a few numbers, and totals fall.
        clear = [
            c for c in causes if c.words.is_stark or (c in clear and c.kind not in ("default", "changes"))
        ]
    return min(clear, key=lambda cause: cause.words.severity)


def _is_wider(cause: _Cause, causes: list[_Cause]) -> bool:
    return cause.is_further and any({*each.found.segments} < {*cause.found.segments} for each in causes)


def _gravity(cause: _Cause, table: _Cause | None) -> tuple[float, bool, bool, float]:
    """Lost or extra rows come before a change of categories, unless those categories account for them."""
    severity: float = cause.words.severity
    if cause.kind == "categories" and table and table.found.kind is ROWS:
        share, rows = cause.excess / max(table.words.rows, 1), table.words
        # The mix that would result if every row lost or gained were of these categories.
        before = cause.words.expected / max(rows.rows, 1)
        implied = (before * rows.expected + table.excess) / max(rows.rows, 1) - before
        accounts = share * implied > 0 and abs(share) > abs(implied) / 2
        severity = Severity.MEMBERSHIP if accounts else max(severity, Severity.VOLUME + 0.5)
    return severity, cause.column != TABLE and cause.kind != "rule", not cause.twins, -cause.score


def _are_twins(leader: _Cause, cause: _Cause, window: Window) -> bool:
    if leader.kind != cause.kind or bool(_standing(leader, window)) != bool(_standing(cause, window)):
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
    severity, columns = cause.words.severity, {leader.column, cause.column}
    if cause.kind == "rule":
        return False
    if leader.kind == "rule":
        return cause.column in rules.get(leader.column, ())
    # A side effect begins with its cause.
    earlier = _standing(leader, window)
    if _standing(cause, window) or (
        earlier and cause.column not in earlier.covers and cause.score >= _MARGINAL
    ):
        return False
    if leader.kind == "schema":
        return cause.kind == "duplicates" and leader.words.kind == "vanished"
    if leader.kind in _RELOADS and cause.kind in _EFFECTS_OF_RELOADS:
        return True
    if leader.kind == "duplicates" or (leader.kind == cause.kind == "missing" and leader.twins):
        return cause.kind == leader.kind or cause.score < _MARGINAL
    if cause.kind == "changes":
        return leader.kind == "repeats" or (cause.score < _MARGINAL and severity == Severity.DRIFT)
    if leader.kind == "rows":
        return not _outgrows(cause, leader) and (
            severity >= Severity.MEMBERSHIP or cause.kind in ("freshness", "steps")
        )
    if leader.kind == "categories" and severity >= Severity.MEMBERSHIP:
        return cause.kind in ("rows", "categories") or not _departs_within(cause, leader, window)
    if severity != Severity.DRIFT:
        return False
    related = any(columns == set(pair) for pair in window.plan.related)
    return related or (cause.score < min(_MARGINAL, leader.score) and not cause.words.is_stark)


def _outgrows(cause: _Cause, volume: _Cause) -> bool:
    """Lost rows raise the share of those that remain, but not their number."""
    words, kept = cause.words, volume.words.rows / max(volume.words.expected, 1)
    is_beyond = volume.found.kind is ROWS and kept < 1 and words.rows * kept > 1.5 * words.expected > 0
    return cause.score >= _MARGINAL and (is_beyond or words.is_stark)


def _departs_within(cause: _Cause, mix: _Cause, window: Window) -> bool:
    """A new mix of categories moves every other column, but not among the rows of any one category."""
    within = list(window.plan.segment_places.get(mix.column, {}).values())
    if not within or len(cause.found.scores) == 1:
        return cause.score > mix.score
    return bool(cause.found.scores[within].max() >= 1.3)


def _finding(
    cause: _Cause, window: Window, rules: Mapping[str, Sequence[str]], gravity: float
) -> SignalFinding:
    found, words, peers = cause.found, cause.words, [cause, *cause.twins]
    places = list(words.segments) or found.segments
    segments = [segment for k in places if (segment := window.plan.segments[k])]
    place = [OneOf(segments[0][0], tuple(value for _, value in segments))] if segments else []
    named = [name for each in peers for name in (each.column, each.words.renamed_to) if name]
    charted = list(dict.fromkeys([found.deciding, *places]))
    text = _text_of_twins(peers) if cause.twins else words.text
    return SignalFinding.of(
        words.kind or cause.kind, rules[cause.column] if cause.kind == "rule" else list(dict.fromkeys(named)),
        [*place, *words.terms], " and ".join(filter(None, [*(each.where for each in place), words.condition])),
        rows=round(words.rows), expected=round(float(np.nan_to_num(words.expected)), 1),
        text=f"where {place[0].where}, {text}" if place else text, evidence=found.evidence, gravity=gravity,
        test=cause.kind, side_effect=words.severity == Severity.DRIFT and cause.kind != "changes",
        is_further=cause.is_further, signal=Signal(found.kind.measure, cause.column, found.first.detail, charted),
    )  # fmt: skip


def _covers(cause: _Cause, finding: SignalFinding) -> tuple[str, ...]:
    """The values of a column that was added or renamed are sound, and go on making its history."""
    explained = [each for own in (cause, *cause.effects) for each in (own, *own.twins)]
    sound = [
        each
        for each in explained
        if each.kind == "schema" and (each.words.renamed_to or each.words.kind == "new")
    ]
    columns = [each.column for each in explained if each not in sound]
    return tuple(dict.fromkeys([*columns, *(finding.columns if cause.kind == "rule" else ())]))


def _text_of_twins(peers: list[_Cause]) -> str:
    names, first = some_of([each.column for each in peers]), peers[0].found.first
    if peers[0].kind == "missing":
        return f"{names} are missing in {share_in_words(first.value)} of rows, usually {share_in_words(first.usual)}"
    if peers[0].kind == "values":
        return f"{names} look swapped: each has the other's usual values"
    renamed = {each.words.renamed_to for each in peers}
    texts = [each.words.text for each in peers if each.words.renamed_to or each.column not in renamed]
    return (
        ", and ".join(texts)
        if len(texts) < 4
        else f"{texts[0]}, and {len(texts) - 1} more columns have changed"
    )
