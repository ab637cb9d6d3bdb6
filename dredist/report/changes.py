"""Change points, over the data and the change score."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from dredist.jobs.changes.result import ChangesResult
from dredist.report.charts import Line, Picture, chart_of
from dredist.report.distributions import most_moved
from dredist.report.overview import Overview, Section, input_notes, left_out
from dredist.report.text import count_of
from dredist.sketches.comparison import Comparison

_MOST_TRACES = 4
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
        changes["change"] = [_cause(*cause) for cause in causes]
    return changes


def _cause(found: Comparison, name: str, change: str) -> str:
    if change == "relation":
        return f"its relation to {found.partner(name) or 'the other columns'}"
    if change in ("", "added", "dropped"):
        return f"the column was {change}" if change else "no single column stands out"
    return most_moved(found, name)


def pictures(result: ChangesResult) -> list[Picture]:
    timeline, found = result.timeline, result.found
    named = [name for name in result.details["column"] if name in timeline.traces]
    shown = list(dict.fromkeys([*named, *timeline.traces.columns]))[:_MOST_TRACES]
    dated = isinstance(timeline.labels, pd.DatetimeIndex)
    x = timeline.labels.as_unit("ms").asi8 / 1000 if dated else timeline.labels.to_numpy(float)
    curve = np.full(len(x), np.nan)
    curve[found.steps] = found.curve
    series = [(name, timeline.traces[name].to_numpy(float)) for name in shown]
    series.append(
        (_SCORE_NAMES[timeline.score], pd.Series(curve).interpolate(limit_area="inside").to_numpy())
    )
    return [
        Line(replace(chart_of("", x, y), marked=tuple(found.cuts)), name, marked="a change", is_time=dated)
        for name, y in series
    ]


def sections(result: ChangesResult) -> list[Section]:
    window = count_of(result.found.window, result.timeline.unit)
    method = (
        f"The last chart compares the {window} before each point with as many from it on. A peak there is not marked "
        "unless the change lasts and stands out from the usual ups and downs. A change in a single column may be "
        "marked though it barely moves this score, which is of all columns together."
    )
    scores = "Each score compares the whole stretch before the change with the whole stretch after it."
    return [
        Section("The changes", scores, table=_changes(result), is_open=True),
        Section("Over time", method, pictures(result), is_open=True),
        left_out(result.timeline.left_out),
    ]
