"""`dredist.class_priors`."""

from __future__ import annotations

import warnings
from typing import Any

from dredist.api.results import Shown, publish
from dredist.fitting.supervised import Values
from dredist.jobs import priors as job
from dredist.store.output import output_folder
from dredist.types import Location, Names, Seed, TableLike


class PriorsResult(Shown, job.PriorsResult):
    """What ``dredist.class_priors`` returns."""


def class_priors(
    train: TableLike,
    target: TableLike,
    *,
    label: Values,
    out: Location | None = None,
    overwrite: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
) -> PriorsResult:
    """Estimate each class's share of a table that has no labels.

    It assumes that only the shares changed. It warns if no mixture of the classes fits the target, or if the columns
    cannot tell the classes apart.

    Parameters
    ----------
    train : table
        Labelled rows.
    target : table
        The rows whose class shares are wanted. Their own labels, if they have any, are never used.
    label : str or array
        The column of ``train`` that holds the classes, or a label for each of its rows.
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
    PriorsResult
        With ``priors``, their 95% ``intervals``, ``train_priors``, ``misfit`` and ``alert``.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> labels = np.repeat([0, 1], 200)
    >>> train, target = rng.normal(4 * labels), rng.normal(4 * np.repeat([0, 1], [320, 80]))
    >>> dredist.class_priors(train[:, None], target[:, None], label=labels).priors.round(1).tolist()
    [0.8, 0.2]
    """
    result = run_priors(
        train,
        target,
        out,
        overwrite,
        label=label,
        columns=columns,
        exclude=exclude,
        random_state=random_state,
    )
    for caution in result.summary()["warnings"]:
        warnings.warn(caution, stacklevel=2)
    return result


def run_priors(
    train: TableLike, target: TableLike, out: Location | None, overwrite: bool, **options: Any
) -> PriorsResult:
    """``class_priors`` without the warnings, for callers that show the result's cautions themselves."""
    with output_folder(out, overwrite) as folder:
        result = job.estimate_priors(train, target, folder, **options)
        publish(result, folder)
    return PriorsResult.showing(result)
