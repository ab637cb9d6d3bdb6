"""P-values and false-discovery control from histograms of scores, which merge across blocks.

A score's bin is the leading bits of its float32 form: 1,024 bins for each doubling. Scores in one
bin count as tied, which can only raise a p-value. Stored models depend on this binning.
"""

from __future__ import annotations

import numpy as np

_LOWEST, _HIGHEST = np.float32(2**-6), np.float32(2**10)
_DROPPED_BITS = 13
_FIRST = int(_LOWEST.view(np.int32)) >> _DROPPED_BITS
SCORE_BINS = (int(_HIGHEST.view(np.int32)) >> _DROPPED_BITS) - _FIRST + 1
_OUTSIDE_CORE = 0.1
_LONE_MARGIN = 1.3
_EXTREME_MARGIN, _LEAST_HIGHEST, _PER_LOG_ROWS = 1.55, 8.0, 3.5


def score_bins(scores: np.ndarray) -> np.ndarray:
    return (np.clip(scores, _LOWEST, _HIGHEST, dtype=np.float32).view(np.int32) >> _DROPPED_BITS) - _FIRST


def bin_floors() -> np.ndarray:
    """The least score of each bin."""
    floors = ((np.arange(SCORE_BINS, dtype=np.int32) + _FIRST) << _DROPPED_BITS).view(np.float32)
    floors[0] = 0
    return floors


def histogram(scores: np.ndarray) -> np.ndarray:
    return np.bincount(score_bins(scores), minlength=SCORE_BINS)


def at_or_above(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts[::-1])[::-1]


def p_values(calibration: np.ndarray) -> np.ndarray:
    """Each bin's p-value: the rank among the reference rows' scores, counting the row itself."""
    return (at_or_above(calibration) + 1) / (calibration.sum() + 1)


def benjamini_hochberg(counts: np.ndarray, p_by_bin: np.ndarray, fdr: float) -> tuple[float, int]:
    """The score from which rows are flagged (infinite if none is), and how many rows reach it."""
    reaching = at_or_above(counts)
    passing = np.flatnonzero((counts > 0) & (p_by_bin * counts.sum() <= fdr * reaching))
    if len(passing) == 0:
        return np.inf, 0
    return float(bin_floors()[passing[0]]), int(reaching[passing[0]])


def counted_once(counts: np.ndarray, copies: float) -> np.ndarray:
    """The histogram that rows would give if each were not there ``copies`` times."""
    return -np.diff(np.ceil(at_or_above(counts) / copies).astype(np.int64), append=0)


def raised_for_one(threshold: float, counts: np.ndarray) -> float:
    """Of two halves of a table, either is as likely to get its one oddest row. So a lone row must lie further out."""
    is_lone = counts[bin_floors() >= threshold].sum() == 1
    return float(bin_floors()[score_bins(np.array([_LONE_MARGIN * threshold]))[0]]) if is_lone else threshold


def core_p_values(counts: np.ndarray, rows: int = 0) -> np.ndarray:
    """For scores that are ranked among themselves: above the ordinary nine tenths, the tail that those would have.

    A score is the sum of two terms with unit exponential tails, so it falls off about as fast as this or faster.
    If the counts are of a sample of so many ``rows``, the tail goes as low as a rank among those would.
    """
    ranks, floors = p_values(counts), bin_floors().astype(np.float64)
    edge = floors[np.argmax(ranks <= _OUTSIDE_CORE)] if ranks[-1] <= _OUTSIDE_CORE else floors[-1]
    tail = _OUTSIDE_CORE * np.exp(np.minimum(edge - floors, 0) / 2)
    least = 1 / (rows + 1) if rows > counts.sum() else ranks[-1]
    return np.where(floors > edge, np.clip(tail, least, ranks), ranks)


def extreme_score(counts: np.ndarray, rows: int, *, spare: int = 0, least: float | None = None) -> float:
    """A score that the highest of so many ordinary rows seldom reaches. It is the floor of a bin.

    ``counts`` is of the reference's scores, whose ``spare`` highest may be anomalies and are passed over. Real
    tails are too uneven for a fitted one: it is a margin above the highest score, which grows for more rows.
    The highest counts as ``least`` if it is lower, by default as high as a few thousand of the detector's scores reach.
    """
    reaching = at_or_above(counts)
    rank = min(spare + 1, reaching[0])
    highest = float(bin_floors()[np.flatnonzero(reaching >= rank)[-1]])
    rarer = np.log(max(rank * rows / reaching[0], 1))
    score = _EXTREME_MARGIN * max(highest, least or _LEAST_HIGHEST) + _PER_LOG_ROWS * rarer
    return float(bin_floors()[score_bins(np.array([score]))[0]])
