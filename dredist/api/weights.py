"""`dredist.importance_weights`."""

from __future__ import annotations

import warnings
from typing import Any

from dredist.api.results import publish
from dredist.jobs import weights as job
from dredist.store.ledger import MODEL, SCORES
from dredist.store.output import output_folder
from dredist.types import Location, Names, Seed, TableLike


def importance_weights(
    train: TableLike,
    target: TableLike,
    *,
    flatten: float = 1.0,
    clip: float | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    keep: Names | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
) -> Any:
    """Weigh the rows of a training table so that it resembles a target.

    Columns that only one table has, such as the label, are left out. It warns if the target has rows outside the
    training data or if few effective rows remain, and refuses tables that do not overlap.

    Parameters
    ----------
    train : table
        The rows to weigh.
    target : table
        The rows that they should resemble.
    flatten : float, default 1
        A power from 0 to 1 that the weights are raised to. Lower values give steadier weights that balance less.
    clip : float, optional
        The largest weight allowed.
    out : str or path, optional
        A folder for the weights, the fitted ratio, the summary and a report on the balance.
    overwrite : bool, default False
        Replace earlier results in ``out``.
    keep : str or list of str, optional
        Columns to write beside the weights in ``out``.
    columns, exclude : str or list of str, optional
        Use only these columns, or all but these.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Returns
    -------
    ndarray, Series or Dask collection
        One positive weight for each row of ``train``, with mean 1. It is lazy unless the table is in memory.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> train, target = rng.normal(0, 1, (1000, 1)), rng.normal(0.5, 0.7, (1000, 1))
    >>> weights = dredist.importance_weights(train, target)
    >>> print(round(np.average(train[:, 0], weights=weights), 1))
    0.5
    """
    result = run_weights(
        train, target, out, overwrite, flatten=flatten, clip=clip, keep=keep, columns=columns, exclude=exclude,
        random_state=random_state,
    )  # fmt: skip
    for caution in result.weighting.cautions:
        warnings.warn(caution, stacklevel=2)
    return result.weights


def run_weights(
    train: TableLike, target: TableLike, out: Location | None, overwrite: bool, **options: Any
) -> job.WeightsResult:
    """The whole result, of which ``importance_weights`` returns the weights."""
    with output_folder(out, overwrite, [MODEL, SCORES]) as folder:
        result = job.weigh(train, target, folder, **options)
        publish(result, folder)
    return result
