"""Judging a generation's snapshots in order, by their signals and by the joint effect.

A verdict depends on the stored history alone, not on when each snapshot arrived.
"""

from __future__ import annotations

import re
from datetime import date

from dredist.monitor.baselines import Baselines
from dredist.monitor.finding import SignalFinding
from dredist.monitor.history import History
from dredist.monitor.measuring import Measurer
from dredist.monitor.names import digest
from dredist.monitor.signals.causes import find_causes
from dredist.monitor.signals.kinds import EFFECT
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.signals.window import TABLE, Window
from dredist.monitor.state import Entry, Generation, Judgement, Measurement, Status
from dredist.monitor.threshold import Slot, Threshold

# Effects have a long upper tail, which the threshold never learns from alerts.
_LONG_TAILS, _RELATION_TAILS = 1.8, 1.25


def judge(history: History, generation: Generation, *, measure: bool = True) -> None:
    """Bring each entry's measurement and judgement up to date. Without ``measure``, no sketch is read."""
    baselines, measurer, learnt = Baselines(history, generation), Measurer(history, generation), Threshold()
    settings, inside = (
        digest([generation.baseline.model_dump_json(), repr(generation.threshold)]),
        set(baselines.fixed),
    )
    chain = digest(
        [generation.tuning.model_dump_json(), *(baselines.entries[k].tallies or "" for k in baselines.fixed)]
    )
    for place, (name, entry) in enumerate(zip(baselines.names, baselines.entries, strict=True)):
        accepted = [each.id for each in baselines.accepted(place)]
        chain = digest(
            [chain, name, entry.tallies or str(entry.rows), str(baselines.times[place]), *accepted]
        )
        chain = digest([chain, entry.performance.key]) if entry.performance else chain
        slot = _slot(name, entry)
        if not (entry.frozen and entry.judgement.key == settings):
            if measure and entry.rows >= 2:
                measurer.measure(name, baselines.baseline(place))
            limit = learnt.next(slot, widened=_widening(generation, entry))
            status, threshold = _by_effect(generation, entry, limit, place in inside)
            findings = [] if entry.frozen else _by_signals(baselines, place, chain, place in inside)
            if status == "alert" and entry.measurement and threshold is not None:
                findings += _unexplained(
                    generation, entry, _effect_finding(entry.measurement, threshold, entry.rows), findings
                )
            entry.judgement = Judgement(
                key=settings if entry.frozen else chain, threshold=threshold, findings=findings,
                status="alert" if findings else "ok" if status == "alert" else status,
            )  # fmt: skip
        judged = entry.judgement
        chain = digest([chain, *(column for finding in judged.findings for column in finding.covers)])
        # Before there were signals, an alert counted as its threshold, unless the baseline was fixed.
        if entry.measurement and (not judged.findings or (entry.frozen and not baselines.fixed)):
            learnt.add(entry.measurement.effect, slot, at_most=(judged.findings and judged.threshold) or 1.0)


def significance(generation: Generation) -> float:
    """At 0.05, a lake of small snapshots would alert by chance every few weeks."""
    return 0.001 if generation.threshold is None else 0.05


def _widening(generation: Generation, entry: Entry) -> float:
    """No signal sees a changed relation, so that gets a narrower margin."""
    if entry.frozen:
        return 1.0
    is_relation = entry.measurement and entry.measurement.is_relation
    return (_RELATION_TAILS if is_relation else _LONG_TAILS) / generation.tuning.sensitivity


def _by_effect(
    generation: Generation, entry: Entry, learnt: float | None, is_baseline: bool
) -> tuple[Status, float | None]:
    measured = entry.measurement
    if entry.rows < 2:
        return "empty", None
    if measured is None and entry.damaged:
        return "damaged", None
    if is_baseline:
        return "baseline", None
    threshold = learnt if generation.threshold is None else generation.threshold
    if measured is None or threshold is None:
        return "warming up", None
    return "alert" if measured.p_value < significance(
        generation
    ) and measured.effect > threshold else "ok", threshold


def _by_signals(baselines: Baselines, place: int, key: str, is_baseline: bool) -> list[SignalFinding]:
    generation, entry = baselines.generation, baselines.entries[place]
    # Findings stand if the tallies behind them are lost, or follow an older plan.
    if entry.judgement.key == key or generation.plan is None or baselines.tallies(place) is None:
        return [finding for finding in entry.judgement.findings if finding.kind != EFFECT]
    # A fixed baseline is normal by definition, so only rules apply to it.
    window = (
        Window(generation.plan, [baselines.observation(place, [])])
        if is_baseline
        else baselines.window(place)
    )
    before = baselines.entries[place - 1].judgement.findings if place else []
    lingering = {
        (a.kind, a.signal.column) for a in before if a.signal and a.signal.column not in window.moved
    }
    return find_causes(window, generation.tuning, lingering)


def _unexplained(
    generation: Generation, entry: Entry, effect: SignalFinding, findings: list[SignalFinding]
) -> list[SignalFinding]:
    """Whatever the signals found also moves the joint effect. Only a relation elsewhere is news."""
    assert entry.measurement
    if generation.tuning.mutes(EFFECT, effect.column or "") and not entry.frozen:
        return []
    is_elsewhere = not {column for finding in findings for column in finding.covers} & {
        *effect.columns,
        TABLE,
    }
    return [effect] if not findings or (is_elsewhere and entry.measurement.is_relation) else []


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
        EFFECT, columns, rows=rows, expected=rows, text=text, side_effect=True, covers=columns or [TABLE]
    )


def _slot(name: str, entry: Entry) -> Slot | None:
    hour = re.search(r"\d\d[T /](\d\d)", name)
    return (date.fromisoformat(entry.day).toordinal(), hour[1] if hour else "") if entry.day else None
