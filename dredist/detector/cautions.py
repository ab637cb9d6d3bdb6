"""Where the false-discovery guarantee cannot hold, in sentences for the report."""

from __future__ import annotations

import numpy as np

from dredist.detector.fit import Fit
from dredist.solve.discovery import at_or_above, benjamini_hochberg
from dredist.types import Integers

# Of all rows: by so much may those with large p-values outnumber or fall short of their due.
_DRIFT_FROM = 0.06


class Advice(str):
    """A caution that the user must act on. It is also a note."""


def cautions(fit: Fit, histogram: Integers, fdr: float) -> list[str]:
    """What a reader must know to trust the flags. ``histogram`` is of the data's scores."""
    model, rows = fit.model, int(histogram.sum())
    if not model.has_reference:
        return [
            "There is no reference, so the table was judged against its own ordinary rows. The p-values are only "
            "a guide, and the share of false flags is not controlled."
        ]
    _, n_flagged = benjamini_hochberg(histogram, fit.scoring.p_by_bin, fdr)
    found = _about_size(int(fit.scoring.calibration.sum()), rows, n_flagged, fdr)
    if n_flagged > rows / 2:
        found.append(
            Advice(
                "Most rows are flagged, so the table as a whole differs from the reference. `dredist shift` says "
                "how; --exclude leaves out a column that is expected to differ."
            )
        )
    elif _has_drifted(fit, histogram):
        found.append(
            "Many rows of the data differ from the reference, as happens with drift. The limit on the share of false "
            "flags assumes that ordinary rows are like the reference's, so it may not hold here. `dredist shift` "
            "says what changed."
        )
    if model.copies >= 1.5:
        found.append(
            f"The reference holds its rows about {model.copies:.0f} times over. Copies were counted once, "
            "so it tells less than its size suggests, and the p-values are approximate."
        )
    if model.is_dirty and not n_flagged:
        found.append(
            "The reference seems to hold outliers of its own, and more of them than the data. Rows like them still "
            "score high, but their p-values are too large for them to be flagged. Look at the highest scores, or "
            "clean the reference."
        )
    return found


def guarantee_holds(fit: Fit, histogram: Integers) -> bool:
    """Whether the report may say that at most ``fdr`` of the flags are false. If not, a caution says why."""
    return fit.model.has_reference and fit.model.copies < 1.5 and not _has_drifted(fit, histogram)


def _about_size(calibrating: int, rows: int, n_flagged: int, fdr: float) -> list[str]:
    fewest, least = int(np.ceil(rows / (fdr * (calibrating + 1)))), 1 / (calibrating + 1)
    if fewest > rows:
        return [
            Advice(
                f"The reference is too small to flag anything: with {calibrating:,} calibrating rows, no p-value is "
                f"below {least:.2g}. The scores still rank the rows."
            )
        ]
    if n_flagged == 0 and fewest > 1:
        return [
            f"With {calibrating:,} calibrating rows, no p-value is below {least:.2g}, so outliers are flagged "
            f"only if there are {fewest:,} or more. Rows far beyond the reference are reported as extreme, however few."
        ]
    return []


def _has_drifted(fit: Fit, histogram: Integers) -> bool:
    """The fit found a shift, or the scores show one: that is all there is to go by with a saved model."""
    ours, theirs = at_or_above(fit.scoring.calibration), at_or_above(histogram)
    if not theirs[0]:
        return False
    chance = 1.5 * np.sqrt(1 / ours[0] + 1 / theirs[0])
    return fit.is_shift or bool((theirs / theirs[0] - ours / ours[0]).max() - chance > _DRIFT_FROM)
