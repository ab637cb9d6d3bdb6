"""A row's outlier score, from a layout and from sums over other rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dredist.detector.boxes import Boxes
from dredist.detector.core import few_of
from dredist.detector.layout import Layout
from dredist.detector.parts import DISTANCE, WHITENED_DISTANCE, parts_of, weigh
from dredist.kernel.basis import columns_of
from dredist.kernel.moments import Moments
from dredist.solve.tails import Tails
from dredist.solve.ulsif import RatioProblem

_PSEUDO_ROWS = 10
_LOOKED_AT_CLOSELY = 0.25
_PER_BIN_BEYOND = 4.0


@dataclass(frozen=True, eq=False)
class Counts:
    """All that the fit needs from a group of rows."""

    moments: Moments
    bins: np.ndarray
    """Each coordinate's histogram."""
    values: np.ndarray
    """The count of each of the layout's exact values."""

    @classmethod
    def of(cls, layout: Layout, x: np.ndarray) -> Counts:
        from dredist.kernel.lookups import BINS, count_bins

        bins = np.zeros((x.shape[1], BINS), np.int64)
        count_bins(columns_of(x), bins)
        values = layout.values.count(x) if layout.values else np.empty(0, np.int64)
        return cls(layout.basis.moments(layout.whiten(x)), bins, values)

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.moments + other.moments, self.bins + other.bins, self.values + other.values)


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
    value_table: np.ndarray | None = None
    boxes: Boxes | None = None
    """Both are None where the layout has no exact values."""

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
        rarity = _rarity(reference.bins, 0 if m else few_of(n))
        table = layout.values.table(reference.values, data.values) if layout.values else None
        return cls(layout, theta, float(intercept), rarity, excess.astype(np.float32), table)

    def with_boxes(self, x: np.ndarray, is_data: np.ndarray, rng: np.random.Generator) -> Measures:
        """Grown on encoded rows that the counts include. A value's frequency is a feature beside the value."""
        values = self.layout.values
        if values is None or self.value_table is None:
            return self
        # Less the row itself, which a row from another fold would not find counted.
        frequencies = np.maximum(values.read(x, self.value_table)[1] - 1, 0)
        usable = np.flatnonzero(np.append(np.ptp(x, axis=0) > 0, values.has_many))
        return replace(self, boxes=Boxes.grow(np.vstack([x.T, frequencies]), usable, is_data, rng))

    @cached_property
    def _plain_rarity(self) -> np.ndarray:
        return np.sqrt(np.sqrt(self.rarity))

    def __call__(self, x: np.ndarray, *, skips_distance: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The parts in the order of ``parts.py``, (parts, rows), higher for stranger rows; and the ``ratio`` output."""
        from dredist.kernel.lookups import sum_tables

        layout, white = self.layout, self.layout.whiten(x)
        fitted = layout.basis.project(white, self.theta) + np.float32(self.intercept)
        if layout.whitened_landmarks is None:
            return -np.log(fitted[None] + np.float32(1e-20)), fitted
        parts = np.empty((len(parts_of(layout)), len(x)), np.float32)
        parts[0], parts[1] = fitted, 0 if skips_distance else layout.landmarks.distance(x)
        parts[2] = layout.whitened_landmarks.distance(white)
        sum_tables(columns_of(x), self.rarity, self._plain_rarity if layout.core else self.excess, parts[3:5])
        np.sqrt(np.sqrt(parts[3]), out=parts[3])
        if layout.core and layout.regions and layout.values and self.boxes and self.value_table is not None:
            parts[5], parts[6] = layout.core.distance(x), layout.regions.distance(x)
            parts[7:9], frequencies = layout.values.read(x, self.value_table)
            parts[9] = self.boxes(x, frequencies)
            np.negative(parts[9], out=parts[10])
        return parts, np.clip(2 - fitted, 0, 2)


def _rarity(counts: np.ndarray, spare: int) -> np.ndarray:
    """It goes on rising past the reference's range, so that far outside counts for more than just outside.

    The range leaves out ``spare`` rows at each end, and is then given more room.
    """
    steps = np.arange(counts.shape[1])
    first, from_end = (
        (side.cumsum(axis=1) > spare).argmax(axis=1)[:, None] for side in (counts, counts[:, ::-1])
    )
    beyond = np.maximum(np.maximum(first - steps, steps - (steps[-1] - from_end)) - (3 if spare else 1), 0)
    surprise = np.log((counts.max(axis=1, keepdims=True) + 0.3) / (counts + 0.3)) + _PER_BIN_BEYOND * beyond
    return np.power(surprise, 4).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Scorer:
    """The distance to the landmarks costs most, so only rows whose rough score is above ``cut`` are measured by it.

    In the rough score the whitened distance stands in for it. The result is still one fixed function of a row.
    """

    measures: Measures
    tails: Tails
    weights: np.ndarray
    cut: float | None = None
    """None if every row is measured in full."""

    @property
    def layout(self) -> Layout:
        return self.measures.layout

    def with_cut(self, reference: np.ndarray) -> Scorer:
        """From the measured parts of reference rows."""
        rough = self._rough(self.tails(reference))
        return replace(self, cut=float(np.quantile(rough, 1 - _LOOKED_AT_CLOSELY)))

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each encoded row's score and ratio."""
        measured, ratio = self.measures(x, skips_distance=self.cut is not None)
        return self._score(
            measured, lambda rows: self.layout.landmarks.distance(x.T.take(rows, axis=1).T)
        ), ratio

    def of_measured(self, measured: np.ndarray) -> np.ndarray:
        """The same score, from parts that were measured in full."""
        return self._score(measured, measured[DISTANCE].take)

    def _score(self, measured: np.ndarray, distance_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        tails = self.tails(measured)
        if self.cut is None:
            return weigh(tails, self.weights)
        score = self._rough(tails)
        rows = np.flatnonzero(score > self.cut)
        closer = tails.take(rows, axis=1)
        self.tails.fill(DISTANCE, distance_of(rows), closer[DISTANCE])
        score[rows] = weigh(closer, self.weights)
        return score

    def _rough(self, tails: np.ndarray) -> np.ndarray:
        tails[DISTANCE] = tails[WHITENED_DISTANCE]
        return weigh(tails, self.weights)
