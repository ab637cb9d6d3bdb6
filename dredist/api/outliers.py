"""`dredist.outliers`."""

from __future__ import annotations

import os
from typing import Any

from dredist.api.results import Shown, publish
from dredist.jobs.outliers import job
from dredist.store.ledger import FLAGGED_SCORES, MODEL, SCORES
from dredist.store.output import output_folder


class OutlierResult(Shown, job.OutlierResult):
    pass


def outliers(
    reference: Any,
    data: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    fdr: float = 0.05,
    keep: Any = None,
    method: str = "combined",
    columns: Any = None,
    exclude: Any = None,
    flagged_only: bool = False,
    overwrite: bool = False,
    random_state: Any = 0,
) -> OutlierResult:
    """Score every row of ``data`` against ``reference``, and flag those worth a look.

    Parameters
    ----------
    reference
        A table of ordinary rows; or a fitted model, to score and flag without fitting again.
    data
        The table to examine.
    out
        A folder for the scores, the flagged rows, the model and the report.
    fdr
        The share of flagged rows that may be false alarms, on average.
    keep
        Columns to copy beside each row's score.
    method
        "combined", or "ulsif" for the published detector alone.
    columns, exclude
        Use only these columns, or all but these.
    flagged_only
        Write every flagged row's scores to ``flagged_scores/``, and no ``scores/``.
    overwrite
        Replace earlier results in ``out``, once the new ones are complete. A run that did not finish
        is resumed by the same call, without this option.
    """
    with output_folder(out, overwrite, [MODEL, SCORES, FLAGGED_SCORES, "flagged.parquet"]) as folder:
        result = job.find_outliers(
            reference, data, folder, fdr=fdr, keep=keep, method=method, columns=columns, exclude=exclude,
            flagged_only=flagged_only, random_state=random_state,
        )  # fmt: skip
        publish(result, folder)
    return OutlierResult.showing(result)
