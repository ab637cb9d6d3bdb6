"""Change points, over the data and the change score."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from dredist.jobs.changes.result import ChangesResult
from dredist.report.inputs import input_notes
from dredist.report.overview import Overview
from dredist.report.plots import ALERT, DATA, INK, new_figure
from dredist.report.shift_words import what_changed
from dredist.report.text import count_of, plot_label

_MOST_TRACES = 4
_MOST_DRAWN = 1500
_LISTED = 20
_SCORE_NAMES = {"l2": "L2 distance", "pearson": "Pearson effect"}


def overview(result: ChangesResult) -> Overview:
    timeline, changes = result.timeline, _changes(result)
    return Overview(
        _headline(result),
        alert=bool(result.change_points),
        details=_allowances(result),
        facts={
            "Data": f"{timeline.table.name} ({count_of(timeline.table.rows, 'row')})",
            "Searched": count_of(len(timeline.labels), timeline.unit),
            "Watched": count_of(len(timeline.watched), "column"),
        },
        table=changes.loc[result.details["score"].nlargest(_LISTED).index].sort_index(),
        notes=input_notes(result.summary()),
    )


def _headline(result: ChangesResult) -> str:
    timeline, places = result.timeline, _places(result)
    if not places:
        return f"No lasting change in {count_of(len(timeline.labels), timeline.unit)}."
    where = "at position" if timeline.labels.name is None else "at"
    if len(places) == 1:
        return f"The data changed once, {where} {places[0]}."
    largest = places[int(result.details["score"].fillna(0).argmax())]
    return f"The data changed {len(places):,} times, most of all {where} {largest}."


def _allowances(result: ChangesResult) -> list[str]:
    found, unit = result.found, result.timeline.unit
    lines = []
    if found.season:
        lines.append(f"It repeats every {found.season:,} {unit}s; that cycle does not count as a change.")
    if found.drifts:
        lines.append("It drifts steadily; that drift does not count as a change.")
    if found.on_increments:
        lines.append("The changes are in how it moves from step to step, more than in its level.")
    return lines


def _places(result: ChangesResult) -> list[str]:
    labels = result.timeline.labels
    if isinstance(labels, pd.DatetimeIndex) and (labels.hour + labels.minute + labels.second == 0).all():
        return [f"{point:%Y-%m-%d}" for point in result.change_points]
    return [str(point) for point in result.change_points]


def _changes(result: ChangesResult) -> pd.DataFrame:
    changes = result.details.assign(at=_places(result))
    if compared := result.timeline.comparisons:
        causes = zip(compared, changes["column"], changes["change"], strict=True)
        changes["change"] = [what_changed(*cause) or "no single column stands out" for cause in causes]
    return changes


def figure(result: ChangesResult) -> Figure:
    timeline, found = result.timeline, result.found
    named = [name for name in result.details["column"] if name in timeline.traces]
    shown = list(dict.fromkeys([*named, *timeline.traces.columns]))[:_MOST_TRACES]
    drawn, axes = new_figure(10, 2.2 + 1.5 * len(shown), len(shown) + 1, sharex=True)
    dated = isinstance(timeline.labels, pd.DatetimeIndex)
    x = timeline.labels.tz_localize(None).to_numpy() if dated else timeline.labels.to_numpy(float)
    for panel, name in zip(axes, shown, strict=False):
        _draw_trace(panel, x, timeline.traces[name].to_numpy(float))
        panel.set_ylabel(plot_label(name, 20), fontsize=9)
    axes[-1].plot(x[found.steps], found.curve, color=INK, linewidth=1)
    axes[-1].set_ylabel(_SCORE_NAMES[timeline.score], fontsize=9)
    axes[-1].set_ylim(bottom=0)
    axes[-1].set_xlabel(plot_label(timeline.labels.name or "position"), fontsize=9)
    if dated:
        axes[-1].xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    for panel in axes if found.cuts else ():
        panel.vlines(x[found.cuts], 0, 1, transform=panel.get_xaxis_transform(), color=ALERT, linewidth=1)
    return drawn


def _draw_trace(panel: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """A long series is drawn as the band between its least and greatest values, to keep the page small."""
    if len(x) <= _MOST_DRAWN:
        panel.plot(x, y, color=DATA, linewidth=0.9)
        return
    starts = np.linspace(0, len(x), _MOST_DRAWN // 2, endpoint=False).astype(int)
    panel.fill_between(x[starts], np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts), color=DATA)


def page_context(result: ChangesResult) -> dict[str, Any]:
    timeline = result.timeline
    return {
        "timeline": figure(result),
        "window": count_of(result.found.window, timeline.unit),
        "changes": _changes(result),
        "left_out": pd.DataFrame(list(timeline.left_out.items()), columns=["column", "why"]),
    }
