"""`dredist.explain`."""

from __future__ import annotations

from dredist.api.results import Shown, publish
from dredist.findings.select import FALSE_ALARMS
from dredist.jobs.explain import job
from dredist.store.output import output_folder
from dredist.types import Location, Names, Seed, TableLike


class ExplainResult(Shown, job.ExplainResult):
    pass


def explain(
    reference: TableLike,
    current: TableLike,
    *,
    metric: str,
    weight: str | None = None,
    false_alarms: float = FALSE_ALARMS,
    out: Location | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    ignore: Location | None = None,
    sample: bool = True,
    overwrite: bool = False,
    random_state: Seed = 0,
) -> ExplainResult:
    """Find the slices of the rows that moved a column's mean.

    Parameters
    ----------
    reference, current : table
        The usual rows, and those in which the mean has moved.
    metric : str
        A column of numbers or truth values. Rows in which it is missing count in no mean.
    weight : str, optional
        A column of weights, such as the number of requests behind each row's error rate.
    out : str or path, optional
        A folder for report.html, summary.json and the findings' rows.
    columns, exclude : str or list of str, optional
        The columns that may define a slice, or that may not.
    false_alarms : float
        The chance of an alert when nothing is wrong.
    ignore : str or path, optional
        A file of rules from ``dredist ignore``. The rows that match one are left out of both tables.
    sample : bool
        False shows and keeps no rows, and names only values that are common in the reference.
    overwrite : bool
        Replace finished results in ``out``.
    random_state : int, Generator or None
        Seeds the sample of a large table.

    Returns
    -------
    ExplainResult
        ``findings``, gravest first, and ``rows_of``; the means ``before`` and ``after``; and ``alert``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, dredist
    >>> rng = np.random.default_rng(0)
    >>> calls = pd.DataFrame({"region": rng.choice(["eu", "us"], 4000), "app": rng.choice(["ios", "web"], 4000)})
    >>> broken = (calls.index >= 2000) & (calls.region == "eu") & (calls.app == "ios")
    >>> calls["failed"] = rng.random(4000) < np.where(broken, 0.3, 0.02)
    >>> result = dredist.explain(calls[:2000], calls[2000:], metric="failed")
    >>> sorted(result.findings["where"][0].split(" and "))
    ["app = 'ios'", "region = 'eu'"]
    """
    with output_folder(out, overwrite) as folder:
        result = job.explain_mean(
            reference, current, folder, metric=metric, weight=weight, columns=columns, exclude=exclude,
            false_alarms=false_alarms, ignore=ignore, sample=sample, random_state=random_state,
        )  # fmt: skip
        publish(result, folder)
    return ExplainResult.showing(result)
