"""One incident on the monitor's page. Its chart is laid out here and drawn by the template, as inline SVG.

A page may hold many such charts, and matplotlib would take longer over them than a daily run does.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from dredist.findings.wording import share_in_words
from dredist.monitor.evidence import Evidence
from dredist.monitor.signals.phrases import number
from dredist.monitor.state import Incident

# Within the template's view box of 640 by 200.
WIDTH, LEFT, TOP, BOTTOM = 640, 58, 8, 178


class Mark(NamedTuple):
    """One snapshot. ``y`` is None where it has no value."""

    x: float
    y: float | None
    band: tuple[float, float] | None
    """The top and the height."""
    style: str
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    step: float
    marks: list[Mark]
    lines: list[str]
    levels: list[tuple[float, str]]
    names: list[tuple[float, str]]


@dataclass(frozen=True, eq=False)
class IncidentView:
    incident: Incident
    chart: Chart | None = None
    profile: str = ""
    bars: list[tuple[str, str, float, str, float]] | None = None
    """A label, then before and after, each in words and as a percentage of the longest bar."""
    rows: pd.DataFrame | None = None


def incident_view(incident: Incident, evidence: Evidence | None, missing: Container[str]) -> IncidentView:
    if evidence is None:
        return IncidentView(incident)
    shares = evidence.profile.shares if evidence.profile else []
    longest = max((max(each[1:]) for each in shares), default=1) / 100
    bars = [(label, share_in_words(a), a / longest, share_in_words(b), b / longest) for label, a, b in shares]
    rows = evidence.rows
    if rows is not None:
        named = [name for name in incident.findings[0].columns if name in rows.column_names]
        rows = rows.select([*dict.fromkeys([*named, *rows.column_names])][:30]).to_pandas()
    title = evidence.profile.title if evidence.profile else ""
    return IncidentView(incident, _chart(evidence, incident, missing), title, bars, rows)


def _chart(evidence: Evidence, incident: Incident, missing: Container[str]) -> Chart | None:
    figures = np.array([point[1:] for point in evidence.points], float).reshape(-1, 3)
    if not np.isfinite(figures[:, 0]).any():
        return None
    # The first bands come from little history and are very wide, so they do not set the axis.
    ends = np.append(figures[:, 0], np.median(bands, axis=0) if len(bands := _known(figures[:, 1:])) else [])
    least, most = float(np.nanmin(ends)), float(np.nanmax(ends))
    room = 0.08 * (most - least or abs(most) or 1)
    step, words = (WIDTH - LEFT) / len(figures), share_in_words if evidence.is_share else number

    def height(value: float) -> float:
        return round(float(np.interp(value, [least - room, most + room], [BOTTOM, TOP])), 1)

    marks = []
    for place, (name, value, low, high) in enumerate(evidence.points):
        style = "gap" if name in missing else "alert" if name in incident.snapshots else "usual"
        label = (
            f"{name}: {'missing' if name in missing else 'not known' if np.isnan(value) else words(value)}"
        )
        band = None if np.isnan(low + high) else (height(high), round(height(low) - height(high), 1))
        label += f", expected {words(low)} to {words(high)}" if band else ""
        y = None if np.isnan(value) else height(value)
        marks.append(Mark(round(LEFT + (place + 0.5) * step, 1), y, band, style, label))
    runs = (run for is_known, run in groupby(marks, lambda mark: mark.y is not None) if is_known)
    named = np.unique(np.linspace(0, len(marks) - 1, 9)[1::2].round().astype(int))
    return Chart(
        evidence.measure, round(step, 2), marks, [" ".join(f"{m.x},{m.y}" for m in run) for run in runs],
        [(height(value), words(value)) for value in dict.fromkeys([least, (least + most) / 2, most])],
        [(marks[place].x, evidence.points[place].snapshot[:22]) for place in named],
    )  # fmt: skip


def _known(lines: np.ndarray) -> np.ndarray:
    return lines[np.isfinite(lines).all(axis=1)]
