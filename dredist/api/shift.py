"""`dredist.shift`."""

from __future__ import annotations

import os
from typing import Any

from dredist.api.results import Shown, publish
from dredist.jobs import shift as job
from dredist.store.ledger import MODEL
from dredist.store.output import output_folder


class ShiftResult(Shown, job.ShiftResult):
    pass


def shift(
    reference: Any,
    current: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    threshold: float = 0.02,
    by: str | None = None,
    columns: Any = None,
    exclude: Any = None,
    sample: bool = True,
    overwrite: bool = False,
    random_state: Any = 0,
) -> ShiftResult:
    """Compare the distribution of ``current`` with that of ``reference``. Every row of both counts.

    Parameters
    ----------
    reference, current
        Tables, sketches from ``dredist.sketch``, or the paths of saved sketches.
    out
        A folder for report.html, summary.json and model.zarr, which is the reference's sketch.
    threshold
        The result is an alert if p < 0.05 and the effect is above this.
    by
        A column. The rows with each of its values are also compared, and any of these segments can alert.
    columns, exclude
        The columns to compare, or to leave out.
    sample
        False keeps typical rows out of the report and of model.zarr.
    overwrite
        Replace finished results in ``out``.
    """
    with output_folder(out, overwrite, [MODEL]) as folder:
        result = job.find_shift(
            reference, current, folder, threshold=threshold, by=by, columns=columns, exclude=exclude,
            sample=sample, random_state=random_state,
        )  # fmt: skip
        publish(result, folder)
    return ShiftResult.showing(result)
