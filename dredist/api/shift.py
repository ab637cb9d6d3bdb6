"""`dredist.shift`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dredist.api.results import Shown, publish
from dredist.findings.select import FALSE_ALARMS
from dredist.jobs import shift as job
from dredist.sketches.sketch import Sketch
from dredist.store.ledger import MODEL
from dredist.store.output import output_folder
from dredist.types import Location, Names, Seed, TableLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ShiftResult(Shown, job.ShiftResult):
    def plot(self, column: str | None = None) -> Figure:
        """Before and after, as a matplotlib figure: for this column, or by default for those that changed most."""
        from dredist.report import shift as view

        return view.figure(self, column)


def shift(
    reference: TableLike | Sketch,
    current: TableLike | Sketch,
    *,
    out: Location | None = None,
    false_alarms: float = FALSE_ALARMS,
    threshold: float | None = None,
    by: Names | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    ignore: Location | None = None,
    sample: bool = True,
    overwrite: bool = False,
    random_state: Seed = 0,
) -> ShiftResult:
    """Say whether ``current`` has the distribution of ``reference``, and if not, what changed and where.

    Parameters
    ----------
    reference, current : table, Sketch or path
        Tables, sketches from ``dredist.sketch``, or the paths of saved sketches. Every row of both counts.
    out : str or path, optional
        A folder for report.html, summary.json, the findings' rows, and model.zarr, the reference's sketch.
    false_alarms : float
        The chance of an alert when nothing is wrong.
    threshold : float, optional
        Nothing alerts unless the effect is above this. By default a shift of the whole table must pass 0.02,
        and a slice that at least doubled or halved alerts whatever the effect.
    by : str or list of str, optional
        Also compare the rows with each value of these columns. Any such segment can alert, as does one that
        has vanished.
    columns, exclude : str or list of str, optional
        The columns to compare, or to leave out.
    ignore : str or path, optional
        A file of rules from ``dredist ignore``. The rows that match one are left out of both tables.
    sample : bool
        False shows and keeps no rows, and names only values that are common in the reference.
    overwrite : bool
        Replace finished results in ``out``.
    random_state : int, Generator or None
        Seeds the sample of the reference.

    Returns
    -------
    ShiftResult
        ``findings``, gravest first, and ``rows_of``; ``alert``, ``effect``, ``effect_interval``, ``p_value``
        and ``l2``; ``columns``, worst first; and with ``by``, ``segments``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, dredist
    >>> rng = np.random.default_rng(0)
    >>> trips = pd.DataFrame({"city": rng.choice(["Oslo", "Rome"], 2000), "minutes": rng.uniform(20, 40, 2000)})
    >>> trips.loc[(trips.index >= 1000) & (trips.city == "Rome"), "minutes"] *= 60
    >>> result = dredist.shift(trips[:1000], trips[1000:])
    >>> result.alert, result.findings["text"][0]
    (True, "minutes is about 60 times its usual value where city = 'Rome': ... rows, 0 expected")
    """
    with output_folder(out, overwrite, [MODEL]) as folder:
        result = job.find_shift(
            reference, current, folder, false_alarms=false_alarms, threshold=threshold, by=by,
            columns=columns, exclude=exclude,
            ignore=ignore, sample=sample, random_state=random_state,
        )  # fmt: skip
        publish(result, folder)
    return ShiftResult.showing(result)
