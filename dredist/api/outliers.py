"""`dredist.outliers`."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

from dredist.api.results import Shown, publish
from dredist.detector.model import OutlierModel
from dredist.errors import InputError
from dredist.findings.select import FALSE_ALARMS
from dredist.jobs.entities.job import find_odd_entities
from dredist.jobs.entities.model import EntityModel
from dredist.jobs.outliers import job, result
from dredist.jobs.outliers.options import Options
from dredist.store.ledger import FLAGGED_SCORES, MODEL, SCORES
from dredist.store.output import output_folder
from dredist.types import Location, Names, Seed, TableLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class OutlierResult(Shown, result.OutlierResult):
    """What :func:`outliers` returns. In a notebook it shows itself.

    Attributes
    ----------
    findings : pandas.DataFrame
        What happened and where, gravest first. ``rows_of`` gives the rows of each.
    scores : pandas.DataFrame or dask.dataframe.DataFrame
        For each row in input order: ``score``, ``p_value``, ``ratio`` and the kept columns.
    flagged, extreme : pandas.DataFrame
        The worst rows of each sort, 10,000 at most, with their reasons.
    n_flagged, n_extreme, n_ignored : int
        How many rows there are of each sort.
    threshold, extreme_threshold : float
        The scores from which a row is flagged, and extreme.
    alert : bool
        Whether any finding alerts.
    model : OutlierModel
        The frozen detector, for new rows.

    Examples
    --------
    >>> import numpy as np, dredist
    >>> rows = np.random.default_rng(0).normal(size=(600, 2))
    >>> rows[-1] = 50
    >>> result = dredist.outliers(rows[:300], rows[300:])
    >>> result.alert, result.extreme.index.tolist()
    (True, [299])
    """

    def plot(self, column: str | None = None) -> Figure:
        """Plot the scores, or one column's values, in both tables.

        Parameters
        ----------
        column : str, optional
            The column to draw, with the flagged and extreme rows marked.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np, pandas as pd, dredist
        >>> rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)})
        >>> dredist.outliers(rows[:200], rows[200:]).plot("x").axes[0].get_xlabel()
        'x'
        """
        from dredist.report.outlier_plots import column_figure

        return super().plot() if column is None else column_figure(self, column)


def outliers(
    reference: TableLike | OutlierModel | None,
    data: TableLike | None = None,
    *,
    out: Location | None = None,
    false_alarms: float = FALSE_ALARMS,
    fdr: float = 0.05,
    keep: Names | None = None,
    method: str = "combined",
    columns: Names | None = None,
    exclude: Names | None = None,
    entity: str | None = None,
    every: str | None = None,
    time: str | None = None,
    ignore: Location | None = None,
    sample: bool = True,
    flagged_only: bool = False,
    overwrite: bool = False,
    random_state: Seed = 0,
) -> OutlierResult:
    """Score every row, flag those worth a look, and say what happened and where.

    Parameters
    ----------
    reference : table or OutlierModel
        Ordinary rows; or a fitted model, to score and flag without fitting again. If it is the only table
        given, it is the one to examine, and is judged against itself.
    data : table, optional
        The table to examine.
    out : path, optional
        A folder for the scores, the findings' rows, the model and the report.
    false_alarms : float
        The chance of an alert when nothing is wrong.
    fdr : float
        The share of flagged rows that may be false alarms, on average.
    keep : str or list of str, optional
        Columns to copy beside each row's score.
    method : {"combined", "ulsif"}
        "ulsif" is the published detector alone.
    columns, exclude : str or list of str, optional
        Use only these columns, or all but these.
    entity : str, optional
        Judge each value of this column, such as an address, by all its rows together. ``scores`` then has a
        row for each entity, and the findings name entities.
    every : str, optional
        With ``entity``, judge each window of this length apart, as in "15min", "1h" or "1d".
    time : str, optional
        The column that holds each row's time. By default, the table's one time column.
    ignore : path, optional
        A TOML file of rules, as ``dredist ignore`` writes it. Rows that match one raise no alert.
    sample : bool
        With False, no row's values are shown or kept, but for the columns of ``keep``.
    flagged_only : bool
        Write every flagged row's scores to ``flagged_scores/``, and no ``scores/``.
    overwrite : bool
        Replace earlier results in ``out``, once the new ones are complete. A run that did not finish
        is resumed by the same call, without this option.
    random_state : int, numpy.random.Generator or None
        Seeds the sampling.

    Returns
    -------
    OutlierResult
        The findings, each row's score, and the flagged and extreme rows with their reasons.

    Examples
    --------
    >>> import numpy as np, pandas as pd, dredist
    >>> rng = np.random.default_rng(0)
    >>> rows = pd.DataFrame({"ms": rng.uniform(20, 30, 1200), "host": np.tile(list("abcdefghij"), 120)})
    >>> reference, data = rows[:600], rows[600:].copy()
    >>> data.loc[data["host"] == "c", "ms"] *= 1000
    >>> print(dredist.outliers(reference, data).findings["text"][0])
    ms is about 1000 times its usual value where host = 'c': 60 rows, 0 expected
    """
    given = locals()
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    if data is None:
        if reference is None or isinstance(reference, OutlierModel):
            raise InputError("There is no table to examine. Give one, as in outliers(model, data).")
        data = reference
        reference = None
    writes = [MODEL, job.FLAGGED_FILE, job.EXTREME_FILE, FLAGGED_SCORES if flagged_only else SCORES]
    with output_folder(out, overwrite, writes) as folder:
        is_by_entity = entity is not None or every is not None or isinstance(reference, EntityModel)
        found = (find_odd_entities if is_by_entity else job.find_outliers)(reference, data, folder, options)
        publish(found, folder)
    return OutlierResult.showing(found)
