"""`dredist.importance_weights`."""

from __future__ import annotations

import os
import warnings
from typing import Any

from dredist.api.results import publish
from dredist.jobs import weights as job
from dredist.store.ledger import MODEL, SCORES
from dredist.store.output import output_folder


def importance_weights(
    train: Any,
    target: Any,
    *,
    flatten: float = 1.0,
    clip: float | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    keep: Any = None,
    columns: Any = None,
    exclude: Any = None,
    random_state: Any = 0,
) -> Any:
    """One weight for each row of ``train``, with mean 1, under which it resembles ``target``.

    Columns that only one table has, such as the label, are left out. It warns if the target has rows
    outside the training data or if few effective rows remain, and refuses tables that do not overlap.

    Parameters
    ----------
    flatten
        A power from 0 to 1 that the weights are raised to. Lower is steadier, and balances less.
    clip
        The largest weight allowed.
    out
        A folder for the weights, the summary with the effective sample size, and the balance report.
    keep
        Columns to write beside the weights in that folder.

    Returns
    -------
    A NumPy array or a pandas Series for a table in memory, else a lazy Dask collection.
    """
    result = run_weights(
        train, target, out, overwrite, flatten=flatten, clip=clip, keep=keep, columns=columns, exclude=exclude,
        random_state=random_state,
    )  # fmt: skip
    for caution in result.weighting.cautions:
        warnings.warn(caution, stacklevel=2)
    return result.weights


def run_weights(
    train: Any, target: Any, out: str | os.PathLike[str] | None, overwrite: bool, **options: Any
) -> job.WeightsResult:
    """The whole result, of which ``importance_weights`` returns the weights."""
    with output_folder(out, overwrite, [MODEL, SCORES]) as folder:
        result = job.weigh(train, target, folder, **options)
        publish(result, folder)
    return result
