"""A row's outlier score, from its surprises and the ratio of data to reference in its cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from dredist.detector.ferns import Ferns
from dredist.detector.layout import Layout

_ISOLATED_FROM, _FAR_FROM = 2, 12
# Small log ratios are mostly noise, so large ones count for more than their share.
_CURVATURE = 4
# Below both, a row is plainly ordinary, and the first ferns suffice.
_SCREEN_RATIO, _SCREEN_SURPRISE = 0.1, 1.5


class Scorer(Protocol):
    @property
    def layout(self) -> Layout: ...

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Each encoded row's ``score`` and ``ratio``, as (2, rows). Neither depends on the rows beside it."""


class Weights(NamedTuple):
    """Of the mean surprise, the distance's surprise, the log ratio above and below 0, and the isolation."""

    surprise: float = 1.0
    distance: float = 0.0
    excess: float = 0.0
    deficit: float = 0.0
    isolation: float = 0.0


@dataclass(frozen=True, eq=False)
class CellScorer:
    layout: Layout
    ferns: Ferns
    squared_ratios: np.ndarray
    """By fern and cell, of the data's share of rows over the reference's."""
    weights: Weights

    def __call__(self, x: np.ndarray) -> np.ndarray:
        surprises = self.layout.surprises(x)
        ratio = self.ratio(x, surprises)
        evidence = self.evidence(x, surprises, ratio, self.weights)
        # Bent down, so that only a row far from the whole reference can be far above its scores.
        return np.array([4 * np.log(1 + evidence) + 3 * _farness(surprises), 2 / (1 + ratio)])

    def ratio(self, x: np.ndarray, surprises: np.ndarray) -> np.ndarray:
        """Of data to reference: the root mean square over the ferns, so that a few can tell."""

        def matters(squared: np.ndarray) -> np.ndarray:
            return (np.abs(squared - 1) > _SCREEN_RATIO) | (_mean(surprises) > _SCREEN_SURPRISE)

        return np.sqrt(
            self.ferns.screened_mean(self.squared_ratios, matters, x, self.layout.derived(x, surprises))
        )

    def evidence(
        self, x: np.ndarray, surprises: np.ndarray, ratio: np.ndarray, weights: Weights
    ) -> np.ndarray:
        log_ratio = np.log(ratio)
        lift = np.maximum(weights.excess * log_ratio, -weights.deficit * log_ratio)
        evidence = weights.surprise * _mean(surprises) + weights.distance * surprises[0]
        evidence += lift * (1 + _CURVATURE * np.abs(log_ratio))
        if weights.isolation and self.layout.isolation:
            evidence += weights.isolation * self.layout.isolation.above(_ISOLATED_FROM, x)
        return evidence


@dataclass(frozen=True, eq=False)
class SurpriseScorer:
    """For a table that is its own reference, which has no ratio."""

    layout: Layout

    def __call__(self, x: np.ndarray) -> np.ndarray:
        assert self.layout.isolation
        surprises = self.layout.surprises(x)
        score = _mean(surprises) + np.maximum(self.layout.isolation(x), 0) + 1.5 * _farness(surprises)
        return np.array([score, np.ones_like(score)])


def _farness(surprises: np.ndarray) -> np.ndarray:
    """One wild value among many columns moves only the distance and the rarity, and the mean would hide it."""
    return np.maximum(np.maximum(surprises[0], surprises[1]) - _FAR_FROM, 0)


def _mean(surprises: np.ndarray) -> np.ndarray:
    # One by one, as NumPy may sum a single row in another order.
    return sum(surprises[1:], surprises[0]) / len(surprises)


@dataclass(frozen=True, eq=False)
class Scorers:
    """What a fit gives. No row is scored by anything that it helped to fit."""

    of_reference: Sequence[Scorer]
    of_data: Sequence[Scorer]
    """Both have one for each fold, or one for all."""
    saved: Scorer
    """For new rows."""
    is_shift: bool = False
    is_dirty: bool = False
    """The reference has more outliers than the data."""
