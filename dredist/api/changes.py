"""`dredist.changes`."""

from __future__ import annotations

from typing import Any

from dredist.api.results import Shown, publish
from dredist.jobs import changes as job
from dredist.store.output import output_folder


class ChangesResult(Shown, job.ChangesResult):
    pass


def changes(
    series: Any,
    time: str | None = None,
    every: Any = None,
    *,
    score: str = "l2",
    out: Any = None,
    overwrite: bool = False,
    columns: Any = None,
    exclude: Any = None,
    random_state: Any = 0,
) -> ChangesResult:
    """Find the points at which the data's distribution changed and stayed changed. There is no threshold.

    Parameters
    ----------
    series
        Any table. Without ``every``, each row is one step of a series, and its numeric columns are watched.
    time
        The column or pandas index that orders the rows. Change points are then its values, not positions.
    every
        A period, such as "15min", "6h", "1d", "1w" or "1mo", or a timedelta. The rows are then events: they
        are read once, in any order and any number, and the periods' distributions are compared.
    score
        "l2", or "pearson" for the relative Pearson divergence, which gives more weight to rare values.
    out, overwrite
        A folder for the report and the summary, and whether to replace earlier results there.
    columns, exclude
        The columns to watch, or to leave out.
    """
    with output_folder(out, overwrite) as folder:
        result = job.find_changes(
            series,
            time,
            every,
            folder,
            score=score,
            columns=columns,
            exclude=exclude,
            random_state=random_state,
        )
        publish(result, folder)
    return ChangesResult.showing(result)
