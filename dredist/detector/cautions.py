"""Where the false-discovery guarantee cannot hold, in sentences for the report."""

from __future__ import annotations

import numpy as np

from dredist.detector.fit import Fit
from dredist.solve.discovery import benjamini_hochberg
from dredist.types import Integers


def cautions(fit: Fit, histogram: Integers, fdr: float) -> list[str]:
    """What a reader must know to trust the flags. ``histogram`` is of the data's scores."""
    scoring, rows = fit.scoring, int(histogram.sum())
    _, n_flagged = benjamini_hochberg(histogram, scoring.p_by_bin, fdr)
    if not fit.model.has_reference:
        return [
            "There is no reference, so the table was judged against its own ordinary rows. The p-values are only "
            "a guide, and the share of false flags is not controlled."
        ]
    calibrating = int(scoring.calibration.sum())
    fewest = int(np.ceil(rows / (fdr * (calibrating + 1))))
    found = []
    if fewest > rows:
        found.append(
            f"The reference is too small to flag anything: with {calibrating:,} calibrating rows, no p-value is "
            f"below {1 / (calibrating + 1):.2g}. The scores still rank the rows."
        )
    elif n_flagged == 0 and fewest > 1:
        found.append(
            f"With {calibrating:,} calibrating rows, no p-value is below {1 / (calibrating + 1):.2g}, so fewer than "
            f"{fewest:,} outliers cannot be flagged, however strange. Look at the highest scores, "
            "or use a larger reference."
        )
    if n_flagged > rows / 2:
        found.append(
            "Most rows are flagged, so the table as a whole differs from the reference. `dredist shift` says how; "
            "--exclude leaves out a column that is expected to differ."
        )
    return found


def guarantee_holds(fit: Fit, histogram: Integers) -> bool:
    """Whether the report may say that at most ``fdr`` of the flags are false. If not, a caution says why."""
    return fit.model.has_reference
