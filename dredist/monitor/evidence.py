"""What the report shows of an incident: its signal's history, before and after, and sample rows."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.findings.finding import Chart
from dredist.findings.select import needed
from dredist.monitor.baselines import Baselines
from dredist.monitor.history import History
from dredist.monitor.names import order, short
from dredist.monitor.signals.departures import Signals
from dredist.monitor.signals.finding import Signal, SignalFinding
from dredist.monitor.signals.kind import Kind
from dredist.monitor.signals.kinds import ARRIVAL, KINDS, SHARE, UNREADABLE
from dredist.monitor.signals.of_tables import ROWS
from dredist.monitor.signals.profiles import profile
from dredist.monitor.signals.window import TABLE
from dredist.monitor.state import Entry, Generation, Incident
from dredist.tables.where import parse_where

_OPEN, _RESOLVED = 12, 5
_BEFORE, _AFTER, _LONGEST = 21, 5, 42
_ROWS = 5
Point = tuple[float, float, float, float]
"""Observed, expected, and the band's ends."""
_UNKNOWN = np.nan, np.nan, np.nan, np.nan


@dataclass
class Evidence:
    chart: Chart | None = None
    """The first finding's signal, with the band by which each snapshot was judged."""
    holidays: dict[int, str] = field(default_factory=dict)
    """By place in that chart, those that excuse a point outside its band."""
    profile: Chart | None = None
    rows: pa.Table | None = None
    """From the sample that the first snapshot's sketch keeps, as text."""


def gather_evidence(history: History) -> dict[str, Evidence]:
    """By incident, for those that are open and the last few others."""
    state, by_basis, found = history.state, {}, {}
    held = [each for each in state.incidents if not each.mended]
    chosen = [*[e for e in held if not e.resolved][-_OPEN:], *[e for e in held if e.resolved][-_RESOLVED:]]
    for incident in chosen:
        name, finding = incident.snapshots[0], incident.findings[0]
        generation = state.timeline().get(name) or state.generation_for(name)
        if generation.basis not in by_basis:
            by_basis[generation.basis] = Baselines(history, generation)
        baselines = by_basis[generation.basis]
        found[incident.id] = evidence = _charted(baselines, incident, state.missing | state.unreadable)
        # One snapshot's sample shows nothing of a count, a renamed column, or a change from the snapshot before.
        is_in_values = bool(finding.column) and finding.test not in ("schema", "changes")
        if name in baselines.names and (is_in_values or finding.where):
            evidence.rows = _sample_rows(history, generation, name, finding)
            if is_in_values and baselines.tallies(place := baselines.names.index(name)):
                segments = finding.signal.segments if finding.signal else [0]
                evidence.profile = profile(baselines.window(place), finding.column, segments)
    return found


def _charted(baselines: Baselines, incident: Incident, missing: Collection[str]) -> Evidence:
    finding, names = incident.findings[0], baselines.names
    start, end = (sum(order(name) < order(incident.snapshots[k]) for name in names) for k in (0, -1))
    places = range(max(0, start - _BEFORE), min(len(names), end + _AFTER + 1, start + _LONGEST))
    signal = Signal(ROWS.measure, TABLE, "", [0]) if finding.test in (ARRIVAL, UNREADABLE) else finding.signal
    kind = next((kind for kind in KINDS if signal and kind.measure == signal.measure), None)
    if kind and signal and (plan := baselines.generation.plan):
        points = {names[k]: _signal_point(baselines, k, kind, signal) for k in places}
        segment = plan.segments[signal.segments[0]] if signal.segments[0] < len(plan.segments) else None
        measure = signal.measure.format(column=signal.column or "the table", detail=signal.detail)
        measure = (
            measure[0].lower() + measure[1:] + (f", where {segment[0]} is {segment[1]}" if segment else "")
        )
    else:
        points, measure = (
            {names[k]: _effect_point(baselines.entries[k]) for k in places},
            "joint effect, from 0 to 1",
        )
    if not any(np.isfinite(point[0]) for point in points.values()):
        return Evidence()
    first, last = order(names[places[0]]), order(names[places[-1]])
    gaps = [name for name in missing if first <= order(name) <= last or name in incident.snapshots[:_LONGEST]]
    x = tuple(sorted({*points, *gaps}, key=order))
    observed, expected, low, high = zip(*(points.get(name, _UNKNOWN) for name in x), strict=True)
    is_outside = [observed[k] < low[k] or observed[k] > high[k] or name in gaps for k, name in enumerate(x)]
    marked = tuple(k for k, name in enumerate(x) if is_outside[k] and name in incident.snapshots)
    days = {names[k]: baselines.holidays[k] for k in places}
    holidays = {
        k: day for k, name in enumerate(x) if is_outside[k] and k not in marked and (day := days.get(name))
    }
    return Evidence(Chart(measure, tuple(map(short, x)), observed, expected, low, high, marked), holidays)


def _signal_point(baselines: Baselines, place: int, kind: Kind, signal: Signal) -> Point:
    tuning, window = baselines.generation.tuning, baselines.window(place)
    if (series := kind.read(window)) is None or signal.segments[0] >= series.values.shape[1]:
        return _UNKNOWN
    signals = Signals.of(kind, window, needed(tuning.false_alarms, SHARE), tuning.sensitivity)
    if signals and (own := signals.reading(signal.column, signal.detail, signal.segments[0])):
        return own.value, own.usual, own.least if np.isfinite(own.least) else np.nan, own.most
    if (name := (signal.column, signal.detail)) not in series.names:
        return _UNKNOWN
    return float(series.values[-1, signal.segments[0], series.names.index(name)]), np.nan, np.nan, np.nan


def _effect_point(entry: Entry) -> Point:
    if entry.measurement is None:
        return _UNKNOWN
    threshold = entry.judgement.threshold
    return entry.measurement.effect, np.nan, *((np.nan, np.nan) if threshold is None else (0.0, threshold))


def _sample_rows(
    history: History, generation: Generation, name: str, finding: SignalFinding
) -> pa.Table | None:
    """A filter on a column that the sample lacks, or a damaged sketch, gives none."""
    with suppress(InputError):
        sample = next(history.sketches(generation, [name])).sample
        cells = zip(*map(sample.cells, range(len(sample.lines))), strict=True)
        data = pa.record_batch(
            {n: pa.array(c, pa.string()) for n, c in zip(generation.columns, cells, strict=False)}
        )
        if finding.where and len(data):
            data = data.filter(parse_where(finding.where, generation.columns, name).mask(data))
        return pa.table(data[:_ROWS]) if len(data) else None
    return None
