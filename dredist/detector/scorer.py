"""A row's outlier score, from a layout and from sums over other rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.detector.layout import Layout
from dredist.kernel.basis import columns_of
from dredist.kernel.moments import Moments
from dredist.solve.tails import Part, Tails
from dredist.solve.ulsif import RatioProblem

PARTS = {
    "combined": (
        Part("ratio", 2 / 3, compares=True, misled_by_shift=True),
        Part("distance", 1 / 2),
        Part("whitened distance", 1 / 4, misled_by_shift=True),
        Part("column rarity", 1 / 3),
        Part("column excess", 1 / 4, compares=True, misled_by_shift=True),
    ),
    "ulsif": (Part("ratio", 1.0),),
}
_PSEUDO_ROWS = 10
_PER_BIN_BEYOND = 4.0


@dataclass(frozen=True, eq=False)
class Counts:
    """All that the fit needs from a group of rows."""

    moments: Moments
    bins: np.ndarray
    """Each coordinate's histogram."""

    @classmethod
    def of(cls, layout: Layout, x: np.ndarray) -> Counts:
        from dredist.kernel.lookups import BINS, count_bins

        bins = np.zeros((x.shape[1], BINS), np.int64)
        count_bins(columns_of(x), bins)
        return cls(layout.basis.moments(layout.whiten(x)), bins)

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.moments + other.moments, self.bins + other.bins)


def ratio_problem(method: str, reference: Moments, data: Moments) -> RatioProblem:
    """The published detector fits reference / data; the combined one, data / (their even mixture)."""
    return (
        RatioProblem(reference, data, 0.0, 0) if method == "ulsif" else RatioProblem(data, reference, 0.5, 1)
    )


@dataclass(frozen=True, eq=False)
class Measures:
    """The parts of the score, each in its own units."""

    layout: Layout
    theta: np.ndarray
    intercept: float
    rarity: np.ndarray
    """By coordinate and bin: the log of how much rarer the bin is than the reference's commonest.

    It is raised to the fourth power, so that in the sum a row's rarest value prevails.
    """
    excess: np.ndarray
    """By coordinate and bin: the log of the bin's share in the data over its share in the reference."""

    @classmethod
    def solve(cls, method: str, layout: Layout, reference: Counts, data: Counts, lam: float) -> Measures:
        """``lam`` is relative to H's mean eigenvalue."""
        size, (n, m) = len(layout.basis.centers), (reference.moments.n, data.moments.n)
        theta, intercept, excess = np.zeros(size), 1.0, np.zeros(reference.bins.shape)
        if m > 0:
            problem = ratio_problem(method, reference.moments, data.moments)
            solution = problem.coefficients(lam * problem.mean_eigenvalue)
            theta, intercept = solution[:size], 1 + solution[size] if problem.shrink_to else 0.0
            prior = _PSEUDO_ROWS / min(n, m)
            excess = np.log((data.bins / m + prior) / (reference.bins / n + prior))
        return cls(layout, theta, float(intercept), _rarity(reference.bins), excess.astype(np.float32))

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parts, (parts, rows), higher for stranger rows; and the ``ratio`` output."""
        from dredist.kernel.lookups import sum_tables

        layout, white = self.layout, self.layout.whiten(x)
        fitted = layout.basis.project(white, self.theta) + np.float32(self.intercept)
        if layout.whitened_landmarks is None:
            return -np.log(fitted[None] + np.float32(1e-20)), fitted
        parts = np.empty((len(PARTS["combined"]), len(x)), np.float32)
        parts[0], parts[1], parts[2] = (
            fitted,
            layout.landmarks.distance(x),
            layout.whitened_landmarks.distance(white),
        )
        sum_tables(columns_of(x), self.rarity, self.excess, parts[3:])
        np.sqrt(np.sqrt(parts[3]), out=parts[3])
        return parts, np.clip(2 - fitted, 0, 2)


def _rarity(counts: np.ndarray) -> np.ndarray:
    """It goes on rising past the reference's range, so that far outside counts for more than just outside."""
    seen, steps = counts > 0, np.arange(counts.shape[1])
    first, last = seen.argmax(axis=1)[:, None], steps[-1] - seen[:, ::-1].argmax(axis=1)[:, None]
    beyond = np.maximum(np.maximum(first - steps, steps - last) - 1, 0)
    surprise = np.log((counts.max(axis=1, keepdims=True) + 0.3) / (counts + 0.3)) + _PER_BIN_BEYOND * beyond
    return np.power(surprise, 4).astype(np.float32)


def weigh(tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The score. Summed part by part, as BLAS would round a row differently in batches of other sizes."""
    score = np.zeros(tails.shape[1], np.float32)
    for tail, weight in zip(tails, weights.astype(np.float32), strict=True):
        score += weight * tail
    return score


@dataclass(frozen=True, eq=False)
class Scorer:
    measures: Measures
    tails: Tails
    weights: np.ndarray

    @property
    def layout(self) -> Layout:
        return self.measures.layout

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each encoded row's score and ratio."""
        parts, ratio = self.measures(x)
        return weigh(self.tails(parts), self.weights), ratio
