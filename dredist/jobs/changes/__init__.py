"""When a series, or a table of events, changed."""

from __future__ import annotations

from datetime import timedelta

import pandas as pd

from dredist.engine.inputs import open_table
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.jobs.changes.events import changes_by_period
from dredist.jobs.changes.result import ChangesResult
from dredist.jobs.changes.series import changes_in_series
from dredist.solve.change_scores import SCORES
from dredist.store.output import OutputFolder
from dredist.tables.names import require_name
from dredist.types import Names, Seed, TableLike


def find_changes(
    series: TableLike,
    time: str | None,
    every: str | timedelta | None,
    folder: OutputFolder | None,
    *,
    score: str,
    columns: Names | None,
    exclude: Names | None,
    random_state: Seed,
) -> ChangesResult:
    if score not in SCORES:
        raise InputError(f"`score` cannot be {score!r}. Choose 'l2' or 'pearson'.")
    if time is not None and isinstance(series, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(series)
        series = frame.reset_index(time) if time in frame.index.names and time not in frame else series
    table, rng = open_table(series, "the series"), random_generator(random_state)
    if table.templates is not None:
        if every is None and columns is None:
            raise InputError(
                f"{table.name} is a log, whose lines are events and not the steps of a series. "
                "Name the periods to compare, as in --every 1h."
            )
        time = "time" if time is None and every is not None else time
    if every is not None and time is None:
        raise InputError("`every` needs `time`, the column that says which period a row is in.")
    time = None if time is None else require_name(time, table.columns, table.name, "`time`")
    if time is None or every is None:
        result = changes_in_series(table, time, score, columns, exclude, rng)
    else:
        result = changes_by_period(table, time, every, score, columns, exclude, rng)
    if folder:
        folder.begin([table])
    return result
