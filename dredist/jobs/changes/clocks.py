"""Columns that only say when a row came, such as an epoch number or a running id. They differ in every period."""

from __future__ import annotations

import numpy as np
import pandas as pd

from dredist.encoding.learn import Selection
from dredist.engine.sampling import sample_rows
from dredist.tables.schema import is_number
from dredist.tables.table import Table
from dredist.tables.values import as_numbers, as_seconds, decoded

FOLLOWS_TIME = "a clock or a counter: it runs with the time column"
_SAMPLE_ROWS = 2000


def event_clocks(table: Table, time: str, selection: Selection) -> list[str]:
    """The numeric columns that put the events in the same order as ``time`` does, unless the user asked for them.

    A column that moves in fewer than about twenty steps cannot reach this rank correlation, so it is still watched.
    """
    unasked = (name for name in selection.names if name != time and name not in selection.wanted)
    names = [name for name in unasked if is_number(table.schema.field(name).type)]
    if not names:
        return []
    rows = sample_rows(table, [time, *names], _SAMPLE_ROWS, np.random.default_rng(0)).data
    values = pd.DataFrame({name: as_numbers(decoded(rows[name]))[0] for name in names})
    seconds = pd.Series(as_seconds(decoded(rows[time])))
    complete = values.loc[:, (values.notna().all() & (values.nunique() > 1)).to_numpy()]
    with np.errstate(invalid="ignore", divide="ignore"):
        agreement = complete[seconds.notna()].rank().corrwith(seconds.dropna().rank())
    return agreement.index[agreement > 0.999].tolist()


def is_counter(values: np.ndarray) -> bool:
    """Whether whole numbers rise in equal steps, but for a few gaps."""
    steps = np.diff(values)
    usual, is_whole = np.median(steps), np.all(values == np.round(values))
    gaps = np.flatnonzero(steps != usual)
    # A run of longer steps is a change of rate.
    are_gaps = np.all(steps >= usual) and len(gaps) <= 0.05 * len(steps) and np.all(np.diff(gaps) > 1)
    return bool(is_whole and usual > 0 and are_gaps)


def is_linear_in(values: np.ndarray, times: pd.Index) -> bool:
    """Whether a column is the time itself in other units."""
    known = times.notna() & np.isfinite(values)
    if known.sum() < 3 or np.ptp(values[known]) == 0:
        return False
    ticks = times[known].to_numpy("datetime64[us]" if isinstance(times, pd.DatetimeIndex) else np.float64)
    ticks = (ticks - ticks.min()).astype(np.float64)
    return bool(
        ticks.any() and np.corrcoef(ticks, values[known] / np.abs(values[known]).max())[0, 1] > 1 - 1e-9
    )
