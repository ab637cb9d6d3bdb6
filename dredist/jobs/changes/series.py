"""Changes in a series: one row for each step, held in memory."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.kinds import names_a_period
from dredist.encoding.learn import select_columns
from dredist.engine.sampling import take_rows
from dredist.errors import InputError
from dredist.jobs.changes.clocks import is_counter, is_linear_in
from dredist.jobs.changes.result import FEWEST_STEPS, ChangesResult, Timeline
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.change_search import Found, search_series
from dredist.solve.seasons import calendar_seasons
from dredist.tables.names import listing
from dredist.tables.schema import is_instant, is_number
from dredist.tables.table import Table
from dredist.tables.values import as_instants, as_numbers, as_text, decoded, is_missing
from dredist.types import Names

_MOST_STEPS = 1_000_000
_MOST_VALUES = 10_000_000
_USE_PERIODS = "If the rows are events, group them with `time` and `every`, as in --time ts --every 1d."


def changes_in_series(
    table: Table,
    time: str | None,
    score: str,
    columns: Names | None,
    exclude: Names | None,
    rng: np.random.Generator,
) -> ChangesResult:
    selection = select_columns([table], columns, exclude)
    names = [name for name in selection.names if name != time]
    _check_size(table, len(names))
    wanted = names if time is None else [*names, time]
    data = take_rows(table, wanted, np.arange(table.rows), label="Reading").data
    times = None if time is None else _times(table, time, decoded(data[time]))
    frame, left_out = _measurements(table, data.select(names), times, selection.wanted)
    frame, notes = _in_order(table, frame)
    clock, seasons = _clock(frame.index)
    x = frame.reset_index(drop=True).ffill().bfill().to_numpy()
    with single_threaded_blas():
        found = search_series(x, clock, score, rng, seasons)
    left_out = {**selection.left_out, **left_out}
    timeline = Timeline(table, score, "step", frame.index, frame, list(frame.columns), left_out, notes)
    return ChangesResult.of(found, timeline, _causes(x, list(frame.columns), found))


def _check_size(table: Table, width: int) -> None:
    if table.rows > _MOST_STEPS or table.rows * width > _MOST_VALUES:
        raise InputError(
            f"{table.name} has {table.rows:,} rows, and a series holds at most {_MOST_STEPS:,} steps and "
            f"{_MOST_VALUES:,} values. {_USE_PERIODS}"
        )
    _require_steps(table, table.rows)


def _require_steps(table: Table, steps: int) -> None:
    if steps < FEWEST_STEPS:
        raise InputError(
            f"{table.name} has {steps} usable row(s). A series needs at least {FEWEST_STEPS}, one for each step."
        )


def _measurements(
    table: Table, data: pa.Table, times: pd.Index | None, wanted: frozenset[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The numeric columns, with NaN where a value is missing or infinite, and why the others are left out."""
    kept, left_out = {}, {}
    for name in data.column_names:
        column = decoded(data[name])
        values, words = as_numbers(column) if not pa.types.is_nested(column.type) else (np.array([]), None)
        values = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
        if is_instant(column.type):
            left_out[name] = "holds times; name it as `time` to order the rows by it"
        elif np.isnan(values).all() or (words is not None and words.mean() > 0.1):
            left_out[name] = "does not hold numbers"
        elif name not in wanted and data.num_columns > 1 and _is_counter_or_calendar(name, values, times):
            left_out[name] = "a counter or a calendar field"
        else:
            kept[name] = values
        if name in wanted and name in left_out:
            raise InputError(f"Column {name!r} of {table.name} does not hold numbers. {_USE_PERIODS}")
    if not kept:
        raise InputError(
            f"{table.name} has no column of measurements among {listing(table.columns)}. {_USE_PERIODS}"
        )
    return pd.DataFrame(kept, index=times), left_out


def _is_counter_or_calendar(name: str, values: np.ndarray, times: pd.Index | None) -> bool:
    is_calendar = names_a_period(name) and bool(np.all(values == np.round(values)))
    return is_calendar or is_counter(values) or (times is not None and is_linear_in(values, times))


def _times(table: Table, time: str, column: pa.Array) -> pd.Index:
    """Numbers, such as years, stay numbers."""
    if pa.types.is_integer(column.type):
        fits = (pc.max(column).as_py() or 0) < 2**63
        return pd.Index(pd.array(column.to_pylist(), "Int64" if fits else "UInt64"), name=time)
    if is_number(column.type):
        return pd.Index(column.to_pylist(), dtype=float, name=time)
    if pa.types.is_timestamp(column.type):
        return pd.DatetimeIndex(column.to_pandas(), name=time)
    instants = as_instants(column)
    if (unread := np.flatnonzero(is_missing(instants) & ~is_missing(column))).size:
        raise InputError(
            f"Column {time!r} of {table.name} holds {str(column[unread[0]].as_py())[:40]!r}. `time` must name "
            "a column of timestamps, dates, ISO 8601 text or numbers."
        )
    times = pd.DatetimeIndex(instants.to_pandas(), name=time).tz_localize(None)
    # Text with an offset has been moved to UTC, and must not pass for the local time.
    zoned = pc.any(pc.match_substring_regex(as_text(column), r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"))
    return times.tz_localize("UTC") if zoned.as_py() else times


def _in_order(table: Table, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The usable rows by time, and notes on what was skipped or will be filled."""
    usable = frame.notna().any(axis=1).to_numpy() & frame.index.notna()
    notes = [] if usable.all() else [f"Skipped {np.sum(~usable):,} row(s) with no value or no time."]
    frame = frame[usable].sort_index(kind="stable")
    _require_steps(table, len(frame))
    if holes := int(frame.isna().to_numpy().sum()):
        notes.append(f"Filled {holes:,} missing value(s) from the nearest earlier step.")
    if frame.index.nunique() < 0.9 * len(frame):
        raise InputError(
            f"Many rows of {table.name} share a value of {frame.index.name!r}, so they are not one series. "
            + _USE_PERIODS
        )
    return frame, notes


def _clock(times: pd.Index) -> tuple[np.ndarray, list[int]]:
    """Each step's time in whole ticks, and the calendar's cycles in ticks. Uneven steps are just counted."""
    gaps = pd.Series(times[1:] - times[:-1])
    usual = gaps.median()
    ticks = (gaps / usual).to_numpy(float)
    if np.mean(np.abs(ticks - 1) < 0.15) < 0.6:
        return np.arange(len(times)), []
    seasons = calendar_seasons(usual.total_seconds()) if isinstance(usual, pd.Timedelta) else []
    return np.append(0, np.round(ticks).clip(1, 1e9).cumsum()).astype(np.int64), seasons


def _causes(x: np.ndarray, names: list[str], found: Found) -> list[tuple[str, str]]:
    """For each cut, the column whose mean or spread moved the most, and how."""
    values = np.vstack([x[1] - x[0], np.diff(x, axis=0)]) if found.on_increments else x
    scale = np.abs(values).max(axis=0).clip(min=1e-300)
    per = " per step" if found.on_increments else ""
    causes = []
    for before, after in pairwise(np.split(values / scale, found.cuts)):
        means, spreads = (np.array([f(before, axis=0), f(after, axis=0)]) for f in (np.mean, np.std))
        moved = np.hypot(means[1] - means[0], spreads[1] - spreads[0]) / (spreads.sum(axis=0) + 1e-12)
        j = int(moved.argmax())
        (m0, m1), (s0, s1) = means[:, j] * scale[j], spreads[:, j] * scale[j]
        # Enough digits to tell the two means apart.
        digits = int(np.clip(2 + np.log10(abs(means[0, j]) / (abs(np.ptp(means[:, j])) + 1e-12) + 1), 4, 12))
        causes.append(
            (names[j], f"mean{per} {m0:.{digits}g} to {m1:.{digits}g}, spread {s0:.3g} to {s1:.3g}")
        )
    return causes
