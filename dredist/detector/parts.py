"""The parts of the outlier score, and the weight that each gets on the evidence of the two tables."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.detector.layout import Layout
from dredist.solve.evidence import changed_share, mean_excess, top_excess
from dredist.solve.tails import Part, Tails

# A part's weight in each situation. The columns are scaled to one sum. They were fitted on the design half of the
# benchmark's tables; docs/methods/outliers.md has the reasons.
_TABLE = (
    #                                                     quiet faint plain shift alone
    (Part("ratio", unit=0.02, floor=1),                   0.6,  2.5,  1.4,  0,    0),
    (Part("distance", unit=0.02),                         3.3,  1.0,  1.0,  1,    2.0),
    (Part("whitened distance", unit=0.02),                1.1,  1.5,  1.0,  0,    0.3),
    (Part("column rarity", unit=0.2),                     0.5,  0.3,  0.75, 0,    0.3),
    (Part("total rarity", unit=0.2, resists=True),        2.4,  0.4,  1.0,  0,    3.7),
    (Part("core distance", unit=0.05, resists=True),      1.4,  0.3,  0.5,  0,    1.8),
    (Part("regional distance", unit=0.02, resists=True),  0.7,  0.4,  0.5,  1,    1.0),
    (Part("value novelty", unit=1),                       2.5,  2.0,  1.3,  0,    1.1),
    (Part("value excess", unit=0.2, floor=1),             0.4,  2.5,  1.4,  0,    0),
    (Part("box ratio", is_log_ratio=True, floor=-np.inf), 1.0,  8.0,  2.2,  0,    0),
    (Part("box deficit", is_log_ratio=True, floor=1),     0,    0,    0,    0,    0),
)  # fmt: skip
COMBINED = tuple(row[0] for row in _TABLE)
PUBLISHED = (Part("ratio"),)
FORMAT_1 = (*COMBINED[:4], Part("column excess"))
_QUIET, _FAINT, _PLAIN, _SHIFT, _ALONE = np.array([row[1:] for row in _TABLE]).T
_DISTANCE, WHITENED_DISTANCE, RARITY, _TOTAL_RARITY, _CORE, BOXES, _DEFICIT = 1, 2, 3, 4, 5, 9, 10
CHEAP = [WHITENED_DISTANCE, RARITY, _TOTAL_RARITY, 7, 8, BOXES, _DEFICIT]
"""The parts that the cascade measures for every row."""
_FAR_FROM, _MOST_FOR_FAR = 12, 4
_TOTAL_WEIGHT = 2.0
# Each situation takes over from the one before as its evidence goes from the first number to the second.
_FAINT_FROM, _DIRTY_FROM, _PLAIN_FROM, _SHIFT_FROM = (2.0, 6.0), (1.5, 3.2), (3.0, 4.4), (0.06, 0.1)
_SURELY_DIRTY = 3.5


def parts_of(layout: Layout) -> tuple[Part, ...]:
    return COMBINED if layout.core else FORMAT_1 if layout.whitened_landmarks else PUBLISHED


@dataclass(frozen=True, eq=False)
class Evidence:
    """What rows that the parts were not fitted on say about the two tables. No label is needed."""

    excess: np.ndarray
    """For each part, by how many standard errors the data has too many of the highest values."""
    joint: float
    """That, and the same for its mean, of the parts together: it shows outliers that are too faint for any one."""
    dirt: float
    """By how many the reference has too many rows that are both far from its core and rarer in the data."""
    changed: float
    """The share of the data's rows that differ from the reference, at least."""

    @classmethod
    def of(cls, reference: np.ndarray, data: np.ndarray, tails: Tails) -> Evidence:
        """From the measured parts of the combined score, (parts, rows)."""

        scaled = tails(reference), tails(data)
        excess = [top_excess(*pair) for pair in zip(reference[:_DEFICIT], data[:_DEFICIT], strict=True)]
        together = [_FAINT @ side for side in scaled]
        dirtiness = [np.minimum(side[_TOTAL_RARITY] + side[_CORE], 8) / 2 - side[BOXES] for side in scaled]
        return cls(
            np.array([*excess, 0]),
            top_excess(*together) + mean_excess(*together),
            top_excess(*dirtiness[::-1]),
            changed_share(reference[BOXES], data[BOXES]),
        )

    @property
    def is_shift(self) -> bool:
        return self.changed > _SHIFT_FROM[0]

    @property
    def is_dirty(self) -> bool:
        return self.dirt > _SURELY_DIRTY and not self.is_shift

    def weights(self) -> np.ndarray:
        """Outliers are few. Where many rows differ, the parts that compare the tables describe a shift instead."""
        dirty = _scaled(_QUIET * (_ALONE > 0)) / 2
        dirty[_DEFICIT] = _TOTAL_WEIGHT / 2
        earned = _PLAIN * np.square(np.clip(self.excess - 1, 1, 9))
        weights = _scaled(_QUIET)
        for other, evidence, span in (
            (_FAINT, self.joint, _FAINT_FROM),
            (dirty, self.dirt, _DIRTY_FROM),
            (earned, self.excess.max(), _PLAIN_FROM),
            (_SHIFT, self.changed, _SHIFT_FROM),
        ):
            share = np.interp(evidence, span, [0, 1])
            weights = (1 - share) * weights + share * _scaled(other)
        return weights


def weights_without_data() -> np.ndarray:
    """For a table that is its own reference: mostly the parts that its anomalies cannot mislead."""
    return _scaled(_ALONE)


def weighted_sum(tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Part by part, as BLAS would round a row differently in batches of other sizes."""
    from dredist.kernel.lookups import add_weighted

    total = np.zeros(tails.shape[1], np.float32)
    add_weighted(np.ascontiguousarray(tails, np.float32), weights.astype(np.float32), total)
    return total


def bent(score: np.ndarray) -> np.ndarray:
    """A log ratio can be negative. The lowest scores bend toward zero and keep their order. It works in place."""
    low = np.flatnonzero(score < 0.5)
    score[low] = 0.25 / (1 - score[low])
    return score


def weigh(tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The score."""
    score = weighted_sum(tails, weights)
    if len(weights) == len(COMBINED):
        # One wild value among many columns moves few parts, and the mean would hide it.
        farthest = np.maximum(tails[_DISTANCE], tails[RARITY]) if weights[RARITY] else tails[_DISTANCE]
        far = np.flatnonzero(farthest > _FAR_FROM)
        score[far] += np.minimum(farthest[far] - _FAR_FROM, _MOST_FOR_FAR)
        return bent(score)
    return score


def _scaled(weights: np.ndarray) -> np.ndarray:
    return weights * _TOTAL_WEIGHT / weights.sum()
