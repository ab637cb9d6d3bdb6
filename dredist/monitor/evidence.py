"""What the report shows of an incident: its signal's history, before and after, and sample rows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.monitor.baselines import Baselines
from dredist.monitor.finding import Signal, SignalFinding
from dredist.monitor.history import History
from dredist.monitor.names import order
from dredist.monitor.signals.departures import Signals
from dredist.monitor.signals.kinds import ARRIVAL, KINDS
from dredist.monitor.signals.of_tables import ROWS
from dredist.monitor.signals.profiles import Profile, profile
from dredist.monitor.signals.window import TABLE, Window
from dredist.monitor.state import Generation, Incident
from dredist.tables.where import parse_where

_OPEN, _RESOLVED = 12, 5
_BEFORE, _AFTER, _LONGEST = 28, 7, 90
_ROWS = 5


class Point(NamedTuple):
    """NaN where there is no value or no band."""

    snapshot: str
    value: float
    low: float = np.nan
    high: float = np.nan
    """The signal alerts beyond these."""


@dataclass
class Evidence:
    measure: str = ""
    is_share: bool = False
    points: list[Point] = field(default_factory=list)
    profile: Profile | None = None
    rows: pa.Table | None = None
    """From the sample that the first snapshot's sketch keeps, as text."""


def gather_evidence(history: History) -> dict[str, Evidence]:
    """By incident, for those that are open and the last few others."""
    state, by_basis = history.state, {}
    held = [each for each in state.incidents if not each.mended]
    chosen = [*[e for e in held if not e.resolved][-_OPEN:], *[e for e in held if e.resolved][-_RESOLVED:]]
    found = {}
    for incident in chosen:
        generation = state.timeline().get(incident.snapshots[0]) or state.generation_for(
            incident.snapshots[0]
        )
        if generation.basis not in by_basis:
            by_basis[generation.basis] = Baselines(history, generation)
        found[incident.id] = evidence = _chart(by_basis[generation.basis], incident)
        first, last = (
            order(evidence.points[end].snapshot if evidence.points else incident.snapshots[0])
            for end in (0, -1)
        )
        gaps = [
            name
            for name in state.missing
            if first <= order(name) <= last or name in incident.snapshots[-_LONGEST:]
        ]
        evidence.points = sorted(
            [*evidence.points, *(Point(n, np.nan) for n in gaps)], key=lambda p: order(p[0])
        )
        if incident.snapshots[0] in generation.entries:
            evidence.rows = _sample_rows(history, generation, incident.snapshots[0], incident.findings[0])
    return found


def _chart(baselines: Baselines, incident: Incident) -> Evidence:
    finding, generation = incident.findings[0], baselines.generation
    start, end = (
        sum(order(name) < order(incident.snapshots[k]) for name in baselines.names) for k in (0, -1)
    )
    places = range(max(0, start - _BEFORE), min(len(baselines.names), end + _AFTER + 1, start + _LONGEST))
    signal = (
        Signal(measure=ROWS.measure, column=TABLE, detail="", segments=[0])
        if finding.kind == ARRIVAL
        else finding.signal
    )
    evidence = None
    if generation.plan and places and (signal is None or finding.kind == ARRIVAL or baselines.tallies(start)):
        evidence = signal and _signal_chart(baselines, signal, places)
    if not evidence:
        points = [
            Point(baselines.names[k], entry.measurement.effect, 0, entry.judgement.threshold or np.nan)
            for k in places
            if (entry := baselines.entries[k]).measurement
        ]
        evidence = Evidence("The joint effect, from 0 to 1", points=points)
    if finding.column and start < len(baselines.names) and baselines.tallies(start):
        evidence.profile = profile(
            baselines.window(start), finding.column, signal.segments if signal else [0]
        )
    return evidence


def _signal_chart(baselines: Baselines, signal: Signal, places: range) -> Evidence | None:
    plan = baselines.generation.plan
    kind = next((kind for kind in KINDS if kind.measure == signal.measure), None)
    first, accepted = max(0, places[0] - _BEFORE), baselines.accepted(places[-1])
    assert plan
    whole = Window(plan, [baselines.observation(k, accepted) for k in range(first, places[-1] + 1)])
    signals = kind and Signals.of(kind, whole, baselines.generation.tuning.sensitivity)
    if not signals or (signal.column, signal.detail) not in signals.series.names:
        return None
    alone = signals.alone(signal.segments[0], signal.column)
    points, own = [], alone.series.names.index((signal.column, signal.detail))
    for count in (place - first + 1 for place in places):
        series = replace(alone.series, values=alone.series.values[:count], noise=alone.noise[:count])
        then = replace(alone, series=series, window=Window(plan, whole.snapshots[:count]))
        ends = [np.nan, np.nan]
        if count > 1:
            band = then.column_band(np.arange(len(series.names))[None])
            reach = band.error * then.limit
            ends = then.unscaled(
                np.array([band.low - reach, band.high + reach])[:, own], np.full(2, own)
            ).tolist()
        points.append(Point(whole.snapshots[count - 1].name, float(series.values[-1, 0, own]), *ends))
    title = signal.measure.format(column=signal.column or "the table", detail=signal.detail)
    place = plan.segments[signal.segments[0]]
    return Evidence(
        title + (f", where {place[0]} is {place[1]}" if place else ""), signals.series.is_share, points
    )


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
