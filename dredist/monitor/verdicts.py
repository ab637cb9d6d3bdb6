"""Measurements as verdicts: each effect against the threshold that the effects before it give."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date

from dredist.monitor.names import Range
from dredist.monitor.state import Entry, Era, State
from dredist.monitor.threshold import Slot, Threshold


@dataclass(frozen=True)
class Verdict:
    name: str
    entry: Entry
    basis: int
    """Counts from 1."""
    status: str
    """``ok``, ``alert``, ``warming up``, ``baseline``, ``empty`` or ``damaged``."""
    threshold: float | None


def verdicts(state: State) -> list[Verdict]:
    """One for each snapshot, in order. They depend on the stored history alone, not on when it arrived."""
    judged = {v.name: v for number, era in enumerate(state.eras, 1) for v in _judge(era, number)}
    return [judged[name] for name in state.timeline()]


def _judge(era: Era, number: int) -> list[Verdict]:
    fixed = Range.parse(era.baseline.range) if era.baseline.range else None
    learnt, found = Threshold(), []
    for name in era.names():
        entry, threshold = era.entries[name], None
        measured = entry.measurement
        if entry.rows < 2:
            status = "empty"
        elif measured is None and entry.damaged:
            status = "damaged"
        elif fixed and name in fixed:
            status = "baseline"
        elif measured is None:
            status = "warming up"
        else:
            threshold = learnt.next(_slot(name, entry)) if era.threshold is None else era.threshold
            shifted = measured.p_value < significance(era) and measured.effect > (threshold or 0)
            status = "warming up" if threshold is None else "alert" if shifted else "ok"
        # Against a fixed baseline a lasting shift alerts every time, and must not become the norm.
        if measured and not (fixed and status == "alert"):
            limit = threshold if threshold and status == "alert" else 1.0
            learnt.add(measured.effect, _slot(name, entry), at_most=limit)
        found.append(Verdict(name, entry, number, status, threshold))
    return found


def significance(era: Era) -> float:
    """At 0.05, a lake of small snapshots would alert by chance every few weeks."""
    return 0.001 if era.threshold is None else 0.05


def _slot(name: str, entry: Entry) -> Slot | None:
    hour = re.search(r"\d\d[T /](\d\d)", name)
    return (date.fromisoformat(entry.day).toordinal(), hour[1] if hour else "") if entry.day else None
