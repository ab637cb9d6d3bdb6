"""`dredist.performance`."""

from __future__ import annotations

import warnings
from typing import Any

from dredist.api.results import Shown, publish
from dredist.jobs.performance import job, result
from dredist.store.output import output_folder
from dredist.types import Location, Names, Seed, TableLike


class PerformanceResult(Shown, result.PerformanceResult):
    """What ``dredist.performance`` returns."""


def performance(
    reference: TableLike,
    current: TableLike,
    *,
    label: str,
    prediction: str,
    metric: str = "mae",
    positive: object = None,
    out: Location | None = None,
    overwrite: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
) -> PerformanceResult:
    """Estimate how well a model does on rows whose labels are not known yet.

    It sees only what the inputs explain. If the relation between inputs and label has changed, the true figure can
    lie far outside the interval. It warns when the tables overlap poorly.

    Parameters
    ----------
    reference : table
        The model's inputs, its predictions and the labels, for rows that it was not trained on.
    current : table
        Inputs and predictions. Labels, if some rows have them, are compared with the estimate and do not enter it.
    label : str
        The column of true values.
    prediction : str
        The column of predicted numbers, predicted classes, or probabilities of the positive class.
    metric : {"mae", "rmse", "accuracy", "f1", "log_loss", "auc"}, default "mae"
        The last three need two classes. For accuracy and F1, a probability above 0.5 predicts the positive one.
    positive : str, int or bool, optional
        The positive class. By default the later of the two in sorted order, such as 1, True or "yes".
    out : str or path, optional
        A folder for the summary and the report.
    overwrite : bool, default False
        Replace earlier results in ``out``.
    columns, exclude : str or list of str, optional
        Use only these inputs, or all but these.
    random_state : int, Generator or None, default 0
        The seed for sampling and fitting.

    Returns
    -------
    PerformanceResult
        With the ``estimate``, its 95% ``interval``, the ``reference`` figure, ``effective_rows`` and ``warnings``.
        If ``current`` has labels, also the ``actual`` figure, and the change ``explained`` and ``unexplained``.

    Examples
    --------
    The error grows with x, and x has risen.

    >>> import numpy as np
    >>> import pandas as pd
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> reference = pd.DataFrame({"x": rng.uniform(0, 4, 1000), "guess": 0.0})
    >>> reference["y"] = reference["x"] * rng.choice([-1, 1], 1000)
    >>> current = pd.DataFrame({"x": rng.uniform(2, 4, 1000), "guess": 0.0})
    >>> result = dredist.performance(reference, current, label="y", prediction="guess")
    >>> round(result.reference), round(result.estimate)
    (2, 3)
    """
    found = run_performance(
        reference, current, out, overwrite, label=label, prediction=prediction, metric=metric, positive=positive,
        columns=columns, exclude=exclude, random_state=random_state,
    )  # fmt: skip
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    return found


def run_performance(
    reference: TableLike, current: TableLike, out: Location | None, overwrite: bool, **options: Any
) -> PerformanceResult:
    """``performance`` without Python warnings, for callers that show the result's own."""
    with output_folder(out, overwrite) as folder:
        found = job.estimate_performance(reference, current, folder, **options)
        publish(found, folder)
    return PerformanceResult.showing(found)
