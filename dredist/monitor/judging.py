"""Judging an era's snapshots in order, by their signals and by the joint effect.

A verdict depends on the stored history alone, not on when each snapshot arrived.
"""

from __future__ import annotations

import re
from datetime import date

from dredist.monitor.alarm import Alarm, digest
from dredist.monitor.history import History
from dredist.monitor.measuring import Measurer
from dredist.monitor.recall import Recall
from dredist.monitor.signals.causes import find_causes
from dredist.monitor.signals.kinds import EFFECT
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.signals.window import TABLE, Window
from dredist.monitor.state import Entry, Era, Judgement, Measurement, Status
from dredist.monitor.threshold import Slot, Threshold

# Effects have a long upper tail, which the threshold never learns from alerts.
_LONG_TAILS, _RELATION_TAILS = 1.8, 1.25


def judge(history: History, era: Era, *, measure: bool = True) -> None:
    """Bring each entry's measurement and judgement up to date. Without ``measure``, no sketch is read."""
    recall, measurer, learnt = Recall(history, era), Measurer(history, era), Threshold()
    settings, inside = digest([era.baseline.model_dump_json(), repr(era.threshold)]), set(recall.fixed)
    chain = digest([era.tuning.model_dump_json(), *(recall.entries[k].tallies or "" for k in recall.fixed)])
    for place, (name, entry) in enumerate(zip(recall.names, recall.entries, strict=True)):
        accepted = [each.id for each in recall.accepted(place)]
        chain = digest([chain, name, entry.tallies or str(entry.rows), str(recall.times[place]), *accepted])
        chain = digest([chain, entry.performance.key]) if entry.performance else chain
        slot = _slot(name, entry)
        if not (entry.frozen and entry.judgement.key == settings):
            if measure and entry.rows >= 2:
                measurer.measure(name, recall.baseline(place))
            limit = learnt.next(slot, widened=_widening(era, entry))
            status, threshold = _by_effect(era, entry, limit, place in inside)
            alarms = [] if entry.frozen else _by_signals(recall, place, chain, place in inside)
            if status == "alert" and entry.measurement and threshold is not None:
                alarms += _unexplained(
                    era, entry, _effect_alarm(entry.measurement, threshold, entry.rows), alarms
                )
            entry.judgement = Judgement(
                key=settings if entry.frozen else chain, threshold=threshold, alarms=alarms,
                status="alert" if alarms else "ok" if status == "alert" else status,
            )  # fmt: skip
        judged = entry.judgement
        chain = digest([chain, *(column for alarm in judged.alarms for column in alarm.covers)])
        # Before there were signals, an alert counted as its threshold, unless the baseline was fixed.
        if entry.measurement and (not judged.alarms or (entry.frozen and not recall.fixed)):
            learnt.add(entry.measurement.effect, slot, at_most=(judged.alarms and judged.threshold) or 1.0)


def significance(era: Era) -> float:
    """At 0.05, a lake of small snapshots would alert by chance every few weeks."""
    return 0.001 if era.threshold is None else 0.05


def _widening(era: Era, entry: Entry) -> float:
    """No signal sees a changed relation, so that gets a narrower margin."""
    if entry.frozen:
        return 1.0
    is_relation = entry.measurement and entry.measurement.is_relation
    return (_RELATION_TAILS if is_relation else _LONG_TAILS) / era.tuning.sensitivity


def _by_effect(
    era: Era, entry: Entry, learnt: float | None, is_baseline: bool
) -> tuple[Status, float | None]:
    measured = entry.measurement
    if entry.rows < 2:
        return "empty", None
    if measured is None and entry.damaged:
        return "damaged", None
    if is_baseline:
        return "baseline", None
    threshold = learnt if era.threshold is None else era.threshold
    if measured is None or threshold is None:
        return "warming up", None
    return "alert" if measured.p_value < significance(
        era
    ) and measured.effect > threshold else "ok", threshold


def _by_signals(recall: Recall, place: int, key: str, is_baseline: bool) -> list[Alarm]:
    era, entry = recall.era, recall.entries[place]
    # Findings stand if the tallies behind them are lost, or follow an older plan.
    if entry.judgement.key == key or era.plan is None or recall.tallies(place) is None:
        return [alarm for alarm in entry.judgement.alarms if alarm.kind != EFFECT]
    # A fixed baseline is normal by definition, so only rules apply to it.
    window = Window(era.plan, [recall.seen(place, [])]) if is_baseline else recall.window(place)
    before = recall.entries[place - 1].judgement.alarms if place else []
    lingering = {
        (a.kind, a.signal.column) for a in before if a.signal and a.signal.column not in window.moved
    }
    return find_causes(window, era.tuning, lingering)


def _unexplained(era: Era, entry: Entry, effect: Alarm, alarms: list[Alarm]) -> list[Alarm]:
    """Whatever the signals found also moves the joint effect. Only a relation elsewhere is news."""
    assert entry.measurement
    if era.tuning.mutes(EFFECT, effect.column or "") and not entry.frozen:
        return []
    is_elsewhere = not {column for alarm in alarms for column in alarm.covers} & {*effect.columns, TABLE}
    return [effect] if not alarms or (is_elsewhere and entry.measurement.is_relation) else []


def _effect_alarm(measured: Measurement, threshold: float, rows: int) -> Alarm:
    columns = measured.worst()
    change = measured.changes.get(columns[0], "values") if columns else "values"
    if change == "relation":
        others = "the other columns" if len(columns) == 1 else "each other"
        what = f"the relation of {some_of(columns)} to {others} has changed"
    else:
        what = "the rows differ from the baseline" + (f", most in {some_of(columns)}" if columns else "")
        what += "" if change == "values" else f" ({change})"
    text = f"{what}: effect {measured.effect:.2g}, threshold {threshold:.2g}"
    return Alarm.of(
        EFFECT, columns, rows=rows, expected=rows, text=text, side_effect=True, covers=columns or [TABLE]
    )


def _slot(name: str, entry: Entry) -> Slot | None:
    hour = re.search(r"\d\d[T /](\d\d)", name)
    return (date.fromisoformat(entry.day).toordinal(), hour[1] if hour else "") if entry.day else None
