"""Changes in a table of events: one sketch for each period, from a single pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from dredist.encoding.learn import select_columns
from dredist.errors import InputError, Remark
from dredist.jobs.changes.clocks import FOLLOWS_TIME, event_clocks
from dredist.jobs.changes.result import FEWEST_STEPS, ChangesResult, Timeline
from dredist.kernel.threads import single_threaded_blas
from dredist.sketches.comparison import Comparison, compare
from dredist.sketches.learning import learn_basis
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import sketch_groups
from dredist.solve.change_scores import ChangeScore, choose_window
from dredist.solve.change_search import Found, search_periods
from dredist.solve.seasons import calendar_seasons
from dredist.tables.names import as_names
from dredist.tables.periods import Periods
from dredist.tables.table import Table
from dredist.types import Names

_ENOUGH_ROWS = 30
_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "month": 2_629_746}


def changes_by_period(
    table: Table,
    time: str,
    every: str | timedelta,
    score: str,
    columns: Names | None,
    exclude: Names | None,
    rng: np.random.Generator,
) -> ChangesResult:
    zone = getattr(table.schema.field(time).type, "tz", None)
    clock_zone = zone if zone in available_timezones() else "UTC"
    periods = Periods(time, _spelled(every), clock_zone, option="`{}`", table=table.name)
    clocks = event_clocks(table, time, select_columns([table], columns, exclude))
    exclude = [*as_names(exclude), *clocks]
    basis = learn_basis(table, columns=columns, exclude=exclude, split=[time], sample=False, random_state=rng)
    groups = sketch_groups(table, basis, periods, reads=[time])
    timeless = groups.pop(None, None)
    notes = [f"Skipped {timeless.rows:,} row(s) with no time."] if timeless else []
    occupied, groups = len(groups), _without_thin_periods(groups)
    if len(groups) < occupied:
        notes.append(
            Remark(f"Joined {occupied - len(groups):,} period(s) with very few rows to their neighbours.")
        )
    if len(groups) < FEWEST_STEPS:
        raise InputError(
            f"Column {time!r} of {table.name} has rows in {len(groups)} period(s) of {periods.every}, and at "
            f"least {FEWEST_STEPS} are needed. Choose a shorter `every`."
        )
    labels, sketches = pd.DatetimeIndex(list(map(pd.Timestamp, groups)), name=time), list(groups.values())
    count, unit = periods.length()
    seconds = count * _SECONDS[unit]
    ticks = np.round((labels[1:] - labels[:-1]).total_seconds().to_numpy() / seconds).clip(min=1)
    clock = np.append(0, ticks.cumsum()).astype(np.int64)
    if empty := max(int(clock[-1] + 1 - occupied), 0):
        notes.append(f"Skipped {empty:,} period(s) with no rows.")
    with single_threaded_blas():
        found, segments = _search(sketches, clock, score, calendar_seasons(seconds))
        compared = [compare(*pair) for pair in pairwise(segments)]
        causes = [_cause(each) for each in compared]
    if zone:
        labels = labels.tz_localize(
            clock_zone, ambiguous=np.ones(len(labels), bool), nonexistent="shift_forward"
        )
    traces = pd.DataFrame({"rows": [sketch.rows for sketch in sketches]})
    left_out = {**basis.left_out, **dict.fromkeys(clocks, FOLLOWS_TIME)}
    timeline = Timeline(table, score, "period", labels, traces, basis.names, left_out, notes, compared)
    return ChangesResult.of(found, timeline, causes)


def _without_thin_periods(groups: dict[Any, Sketch]) -> dict[Any, Sketch]:
    """The search weighs all periods alike, so a few stray rows would pass for a change. They join the next period."""
    sizes = np.sort([sketch.rows for sketch in groups.values()])
    if not len(sizes):
        return groups
    # A tenth of the typical row's period has three times its noise.
    fewest = min(sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)] / 10, _ENOUGH_ROWS)
    joined: dict[Any, list[Sketch]] = {}
    waiting: list[Sketch] = []
    for label, sketch in groups.items():
        waiting.append(sketch)
        if sum(each.rows for each in waiting) >= fewest:
            joined[label], waiting = waiting, []
    joined[next(reversed(joined))] += waiting
    return {label: Sketch.total(some) if len(some) > 1 else some[0] for label, some in joined.items()}


def _spelled(every: str | timedelta) -> str:
    if not isinstance(every, timedelta):
        return str(every)
    units = [unit for unit in ("day", "hour", "minute") if every.total_seconds() % _SECONDS[unit] == 0]
    return f"{every.total_seconds() / _SECONDS[units[0]]:.0f} {units[0]}s" if units else str(every)


def _search(
    sketches: Sequence[Sketch], clock: np.ndarray, score_name: str, seasons: list[int]
) -> tuple[Found, list[Sketch]]:
    score, whole = ChangeScore(score_name, sketches[0].basis.kernels(0)), Sketch.total(sketches)
    cells = [sketch.kernel_moments(0) for sketch in sketches]
    pooled = whole.kernel_moments(0)
    parts = list(_histograms(sketches, whole, score_name))
    if pooled.n > 1:
        parts.append(np.array([(cell if cell.n else pooled).mean for cell in cells]) @ score.root(pooled))
    best, season = search_periods(parts, clock, seasons)
    segments = [Sketch.total(sketches[a:b]) for a, b in pairwise([0, *best.cuts, len(sketches)])]
    strengths = score.at_cuts([segment.kernel_moments(0) for segment in segments])
    window = choose_window(len(cells), season)
    curve = score.curve(cells, window)
    found = Found(list(best.cuts), strengths, np.arange(len(cells)), curve, window, season, best.drifts)
    return found, segments


def _histograms(sketches: Sequence[Sketch], whole: Sketch, score: str) -> Iterator[np.ndarray]:
    """Each column's shares by period, in the score's metric. Kernels on many columns dilute a change in one."""
    for column, counts in enumerate(whole.part("column_counts")):
        used = counts > 0
        shares = np.array([sketch.part("column_counts")[column, used] / sketch.rows for sketch in sketches])
        yield shares / np.sqrt(counts[used] / whole.rows + 1e-3) if score == "pearson" else shares


def _cause(compared: Comparison) -> tuple[str, str]:
    top = compared.columns.iloc[0]
    return top["name"], top["change"]
