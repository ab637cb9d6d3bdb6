"""`dredist.changes`."""

from __future__ import annotations

from datetime import timedelta

from dredist.api.results import Shown, publish
from dredist.jobs import changes as job
from dredist.store.output import output_folder
from dredist.types import Location, Names, Seed, TableLike


class ChangesResult(Shown, job.ChangesResult):
    """What ``dredist.changes`` returns."""


def changes(
    series: TableLike,
    time: str | None = None,
    every: str | timedelta | None = None,
    *,
    score: str = "l2",
    out: Location | None = None,
    overwrite: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
) -> ChangesResult:
    """Find the points at which the data's distribution changed and stayed changed.

    There is no threshold to set.

    Parameters
    ----------
    series : table
        Without ``every``, each row is one step of a series, and its numeric columns are watched.
    time : str, optional
        The column or pandas index that orders the rows. Change points are then its values, not positions.
    every : str or timedelta, optional
        A period, such as "15min", "6h", "1d", "1w" or "1mo". The rows are then events: they are read once, in any
        order and any number, and the periods' distributions are compared.
    score : {"l2", "pearson"}, default "l2"
        The L2 distance, or the relative Pearson divergence, which gives more weight to rare values.
    out : str or path, optional
        A folder for the summary and the report.
    overwrite : bool, default False
        Replace earlier results in ``out``.
    columns, exclude : str or list of str, optional
        Use only these columns, or all but these.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Returns
    -------
    ChangesResult
        With ``change_points``, a table of their ``details``, and the ``scores`` along the series.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> dredist.changes(rng.normal(size=120) + 5 * (np.arange(120) >= 70)).change_points
    [70]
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
