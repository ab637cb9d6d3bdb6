"""Judging a generation's snapshots in order, by their signals and by the joint effect.

A verdict depends on the stored history alone, not on when each snapshot arrived.
"""

from __future__ import annotations

import math
import re
from dataclasses import replace
from datetime import date

import numpy as np

from dredist.findings.select import select
from dredist.monitor.baselines import Baselines
from dredist.monitor.history import History
from dredist.monitor.measuring import Measurer
from dredist.monitor.names import digest
from dredist.monitor.signals.calendar import in_monthly_phase
from dredist.monitor.signals.causes import find_causes
from dredist.monitor.signals.describing import describe_table
from dredist.monitor.signals.finding import SignalFinding
from dredist.monitor.signals.kinds import EFFECT, EFFECT_SHARE
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.signals.repairs import Repairs, repairs
from dredist.monitor.signals.roles import has_no_level, is_steady
from dredist.monitor.signals.window import TABLE
from dredist.monitor.state import Entry, Generation, Judgement, Measurement, Status
from dredist.monitor.threshold import Slot, Threshold

# Effects have a long upper tail, which the threshold never learns from alerts.
_LONG_TAILS, _RELATION_TAILS = 1.8, 1.25


def judge(history: History, generation: Generation, *, measure: bool = True) -> None:
    """Bring each entry's measurement and judgement up to date. Without ``measure``, no sketch is read."""
    baselines, measurer, learnt = Baselines(history, generation), Measurer(history, generation), Threshold()
    of_effect, settings = (
        digest([generation.baseline.model_dump_json(), repr(generation.threshold)]),
        generation.judged_by,
    )
    chain, is_new = digest([settings, *(baselines.entries[k].tallies or "" for k in baselines.fixed)]), False
    for place, (name, entry) in enumerate(zip(baselines.names, baselines.entries, strict=True)):
        parts = [name, entry.tallies or str(entry.rows), str(baselines.times[place])]
        parts += [
            entry.performance.key if entry.performance else "",
            *(entry.changes.inputs if entry.changes else ()),
        ]
        chain, slot = (
            digest([chain, *parts, *(each.id for each in baselines.accepted(place))]),
            _slot(name, entry),
        )
        if entry.judgement.key != (of_effect if entry.frozen else settings):
            if measure and entry.rows >= 2:
                measurer.measure(name, baselines.baseline(place))
            key = (
                of_effect
                if entry.frozen
                else digest([chain, entry.measurement.key if entry.measurement else ""])
            )
            if entry.judgement.key != key:
                entry.judgement, is_new = _judgement(baselines, place, key, learnt, slot), True
        judged = entry.judgement
        chain = digest([chain, judged.key, *(finding.id for finding in judged.findings)])
        # Before there were signals, an alert counted as its threshold, unless the baseline was fixed.
        if (
            entry.measurement
            and not judged.holiday
            and (not judged.findings or (entry.frozen and not baselines.fixed))
        ):
            learnt.add(entry.measurement.effect, slot, at_most=(judged.findings and judged.threshold) or 1.0)
    if is_new and generation.plan:
        generation.learnt = describe_table(baselines.window(len(baselines.names) - 1))


def significance(generation: Generation) -> float:
    """The p-value that a joint effect must be under, besides passing its threshold."""
    return generation.tuning.false_alarms * EFFECT_SHARE if generation.threshold is None else 0.05


def _judgement(baselines: Baselines, place: int, key: str, learnt: Threshold, slot: Slot | None) -> Judgement:
    generation, entry = baselines.generation, baselines.entries[place]
    threshold, evidence, is_peak = _by_effect(baselines, place, learnt, slot)
    status: Status = "warming up" if threshold is None else "ok"
    if entry.rows < 2 or (entry.measurement is None and entry.damaged):
        status = "empty" if entry.rows < 2 else "damaged"
    elif place in baselines.fixed:
        status = "baseline"
    findings, (repaired, unmended) = _by_signals(baselines, place)
    if status == "ok" and entry.measurement and threshold is not None:
        effect = replace(_effect_finding(entry.measurement, threshold, entry.rows), evidence=evidence)
        chosen = select([(EFFECT_SHARE, effect)], generation.tuning.false_alarms)
        if chosen and chosen[0].alert and (entry.frozen or _is_news(baselines, place, effect, findings)):
            findings.append(replace(effect, alert=True))
    findings = [each for each in findings if each.alert]
    return Judgement(
        key=key, status="alert" if findings else status, threshold=threshold if status == "ok" else None,
        is_peak=is_peak and not findings, holiday=baselines.holidays[place], findings=findings,
        repaired=sorted({name for name, _ in repaired}),
        unmended=list(dict.fromkeys([*unmended, *(step for each in findings for step in each.steps)])),
    )  # fmt: skip


def _by_effect(
    baselines: Baselines, place: int, learnt: Threshold, slot: Slot | None
) -> tuple[float | None, float, bool]:
    """The threshold if there is one yet, the evidence for an effect beyond it, and whether it is a monthly peak."""
    generation, entry = baselines.generation, baselines.entries[place]
    if (measured := entry.measurement) is None:
        return None, 0.0, False
    threshold, p_value = generation.threshold, significance(generation)
    if threshold is None:
        # No signal sees a changed relation, so that gets a narrower margin.
        widened = (_RELATION_TAILS if measured.is_relation else _LONG_TAILS) / generation.tuning.sensitivity
        if (limit := learnt.next(slot, widened=1.0 if entry.frozen else widened)) is None:
            return None, 0.0, False
        if not entry.frozen:
            is_peak = min(monthly := _monthly_effect(baselines, place), measured.effect) > limit.at(p_value)
            limit = limit.above(monthly)
            evidence = min(limit.evidence(measured.effect), -math.log(max(measured.p_value, 1e-300)))
            return limit.at(p_value), evidence, is_peak
        threshold, p_value = limit.in_format_1, 0.001
    return threshold, math.inf if measured.p_value < p_value and measured.effect > threshold else 0.0, False


def _monthly_effect(baselines: Baselines, place: int) -> float:
    """What this day of the month has had at least twice, or once without alerting. None of a lasting fault."""
    peers = [
        baselines.entries[k]
        for k in np.flatnonzero(in_monthly_phase(baselines.times, baselines.times[place]))
    ]
    effects = sorted(each.measurement.effect for each in peers if each.measurement)
    if not effects or baselines.entries[place - 1].judgement.findings:
        return 0.0
    return (
        effects[-2] if len(effects) > 1 else effects[0] * (not any(each.judgement.findings for each in peers))
    )


def _by_signals(baselines: Baselines, place: int) -> tuple[list[SignalFinding], Repairs]:
    generation, entry = baselines.generation, baselines.entries[place]
    # Findings stand if the tallies behind them are lost, or follow an older plan.
    if entry.frozen or generation.plan is None or baselines.tallies(place) is None:
        findings = [each for each in entry.judgement.findings if each.test != EFFECT and not entry.frozen]
        return findings, Repairs(set(), entry.judgement.unmended)
    window = baselines.window(place)
    return find_causes(window, generation.tuning), repairs(window)


def _is_news(baselines: Baselines, place: int, effect: SignalFinding, findings: list[SignalFinding]) -> bool:
    """Whatever the signals found also moves the joint effect. Only a relation elsewhere is news."""
    generation, measured = baselines.generation, baselines.entries[place].measurement
    if generation.tuning.mutes(EFFECT, effect.column):
        return False
    if generation.threshold is None and generation.plan:
        window = baselines.window(place)
        is_standing = any(each.test == EFFECT for each in window.standing)
        if not is_standing and (
            window.is_unfamiliar or is_steady(window, effect.column) or has_no_level(window, effect.column)
        ):
            return False
    explained = {column for finding in findings for column in (*finding.covers, *finding.columns)}
    return not findings or bool(
        measured and measured.is_relation and not explained & {*effect.columns, TABLE}
    )


def _effect_finding(measured: Measurement, threshold: float, rows: int) -> SignalFinding:
    columns = measured.worst()
    change = measured.changes.get(columns[0], "values") if columns else "values"
    if change == "relation":
        others = "the other columns" if len(columns) == 1 else "each other"
        what = f"the relation of {some_of(columns)} to {others} has changed"
    else:
        what = "the rows differ from the baseline" + (f", most in {some_of(columns)}" if columns else "")
        what += "" if change == "values" else f" ({change})"
    text = f"{what}: effect {measured.effect:.2g}, threshold {threshold:.2g}"
    return SignalFinding.of(
        EFFECT,
        columns,
        rows=rows,
        expected=rows,
        text=text,
        side_effect=True,
        covers=tuple(columns or [TABLE]),
    )


def _slot(name: str, entry: Entry) -> Slot | None:
    hour = re.search(r"\d\d[T /](\d\d)", name)
    return (date.fromisoformat(entry.day).toordinal(), hour[1] if hour else "") if entry.day else None
