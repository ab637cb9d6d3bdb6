"""A row's outlier score, from its surprises and the ratio of data to reference in its cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy import float32

from dredist.detector.ferns import Ferns
from dredist.detector.layout import Layout

_PER_LOG_RATIO = 16
_FAR_FROM = 10
_WEIGHTS_ALONE = (0.25, 0.5, 0.25, 1.0)


class Scorer(Protocol):
    @property
    def layout(self) -> Layout: ...

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Each encoded row's ``score`` and ``ratio``, as (2, rows). Neither depends on the rows beside it."""


@dataclass(frozen=True, eq=False)
class CellScorer:
    layout: Layout
    ferns: Ferns
    ratios: np.ndarray
    """By fern and cell: the data's share of rows over the reference's."""
    is_shift: bool = False
    """Outliers are few. Where many rows differ, the ratio describes a shift, and takes no part in the score."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        surprises = self.layout.surprises(x)
        ratio = self.ferns.mean(self.ratios, x, surprises)
        mean = sum(surprises) / float32(len(surprises))
        evidence = mean if self.is_shift else mean + _PER_LOG_RATIO * np.log(np.maximum(ratio, 1))
        # The ratio's part is bent down, so that only a row far from the whole reference can be far above its scores.
        score = 4 * np.arcsinh(evidence / 2) + 2 * np.maximum(mean - _FAR_FROM, 0)
        return np.array([score, 2 / (1 + ratio)])


@dataclass(frozen=True, eq=False)
class SurpriseScorer:
    """For a table that is its own reference, which has no ratio."""

    layout: Layout

    def __call__(self, x: np.ndarray) -> np.ndarray:
        surprises = self.layout.surprises(x)
        score = sum(float32(weight) * each for weight, each in zip(_WEIGHTS_ALONE, surprises, strict=True))
        return np.array([score, np.ones(len(x), float32)])


@dataclass(frozen=True, eq=False)
class Scorers:
    """What a fit gives. No row is scored by anything that it helped to fit."""

    of_reference: Sequence[Scorer]
    of_data: Sequence[Scorer]
    """Both have one for each fold, or one for all."""
    saved: Scorer
    """For new rows."""
    is_shift: bool = False
