"""A row's outlier score, from its surprises and the ratio of data to reference in its cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dredist.detector.ferns import Ferns
from dredist.detector.layout import Layout

_FAR_FROM = 10


class Scorer(Protocol):
    @property
    def layout(self) -> Layout: ...

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Each encoded row's ``score`` and ``ratio``, as (2, rows). Neither depends on the rows beside it."""


@dataclass(frozen=True)
class Weights:
    """Of the log ratio and of the isolation, beside the mean surprise."""

    ratio: float
    isolation: float

    @classmethod
    def given(cls, excess: float) -> Weights:
        """``excess`` is by how many standard errors the data has too many of the highest scores.

        Without one, the data may have the same outliers as the reference. Only their isolation then shows them.
        """
        return cls(float(np.interp(excess, [1, 3], [8, 20])), float(np.interp(excess, [1, 3], [1.5, 0])))


@dataclass(frozen=True, eq=False)
class CellScorer:
    layout: Layout
    ferns: Ferns
    squared_ratios: np.ndarray
    """By fern and cell, of the data's share of rows over the reference's."""
    weights: Weights

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.of_surprises(x, self.layout.surprises(x))

    def of_surprises(self, x: np.ndarray, surprises: np.ndarray) -> np.ndarray:
        ratio, mean = np.sqrt(self.ferns.mean(self.squared_ratios, x, surprises)), _mean(surprises)
        evidence = mean + self.weights.ratio * np.log(ratio)
        if self.weights.isolation and self.layout.isolation:
            evidence += self.weights.isolation * self.layout.isolation(x)
        # Made positive and bent down, so that only a row far from the whole reference can be far above its scores.
        bent = 4 * np.log(1 + (evidence + np.sqrt(evidence * evidence + 1)) / 2)
        return np.array([bent + 2 * np.maximum(mean - _FAR_FROM, 0), 2 / (1 + ratio)])


@dataclass(frozen=True, eq=False)
class SurpriseScorer:
    """For a table that is its own reference, which has no ratio."""

    layout: Layout

    def __call__(self, x: np.ndarray) -> np.ndarray:
        assert self.layout.isolation
        score = _mean(self.layout.surprises(x)) + Weights.given(0).isolation * self.layout.isolation(x)
        return np.array([score, np.ones_like(score)])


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
