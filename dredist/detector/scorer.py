"""A row's outlier score, from a layout and from sums over other rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dredist.detector.boxes import Boxes
from dredist.detector.core import few_of
from dredist.detector.layout import Layout
from dredist.detector.parts import BOXES, CHEAP, parts_of, weigh
from dredist.detector.screen import Screen
from dredist.kernel.basis import columns_of
from dredist.kernel.moments import Moments
from dredist.solve.tails import Tails
from dredist.solve.ulsif import RatioProblem

_PSEUDO_ROWS = 10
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
    def of(cls, layout: Layout, x: np.ndarray, *, has_ratio: bool = True) -> Counts:
        """A table that is its own reference has no ratio, so its kernels need no summing."""
        from dredist.kernel.lookups import BINS, count_bins

        bins = np.zeros((x.shape[1], BINS), np.int64)
        count_bins(columns_of(x), bins)
        values = layout.values.count(x) if layout.values else np.empty(0, np.int64)
        if has_ratio:
            return cls(layout.basis.moments(layout.whiten(x)), bins, values)
        return cls(replace(Moments.zeros(len(layout.basis.centers)), n=len(x)), bins, values)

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

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parts in the order of ``parts.py``, (parts, rows), higher for stranger rows; and the ``ratio`` output."""
        white = self.layout.whiten(x)
        if self.layout.whitened_landmarks is None:
            fitted = self._fitted(white)
            return -np.log(fitted[None] + np.float32(1e-20)), fitted
        return self.completed(self.cheap(x, white), x, white)

    def _fitted(self, white: np.ndarray) -> np.ndarray:
        fitted = np.full(len(white), self.intercept, np.float32)
        if self.theta.any():
            fitted += self.layout.basis.project(white, self.theta)
        return fitted

    def completed(self, parts: np.ndarray, x: np.ndarray, white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same, from the ``cheap`` parts, whose array it fills."""
        layout = self.layout
        parts[0], parts[1] = self._fitted(white), layout.landmarks.distance(x)
        if layout.core and layout.regions:
            parts[5], parts[6] = layout.core.distance(x), layout.regions.distance(x)
        return parts, np.clip(2 - parts[0], 0, 2)

    def cheap(self, x: np.ndarray, white: np.ndarray) -> np.ndarray:
        """The same array with only the ``CHEAP`` parts filled."""
        from dredist.kernel.lookups import sum_tables

        layout = self.layout
        assert layout.whitened_landmarks is not None
        parts = np.empty((len(parts_of(layout)), len(x)), np.float32)
        parts[2] = layout.whitened_landmarks.distance(white)
        sum_tables(columns_of(x), self.rarity, self._plain_rarity if layout.core else self.excess, parts[3:5])
        np.sqrt(np.sqrt(parts[3]), out=parts[3])
        if layout.values and self.boxes and self.value_table is not None:
            parts[7:9], frequencies = layout.values.read(x, self.value_table)
            parts[9] = self.boxes(x, frequencies)
            np.negative(parts[9], out=parts[10])
        return parts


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
    """With a screen it is a cascade: only the rows that pass are measured in full, and the others keep a rough score.

    The result is still one fixed function of a row.
    """

    measures: Measures
    tails: Tails
    weights: np.ndarray
    screen: Screen | None = None

    @property
    def layout(self) -> Layout:
        return self.measures.layout

    def screened(self, reference: np.ndarray, data: np.ndarray) -> Scorer:
        """From the measured parts of each table's rows."""
        return replace(self, screen=Screen.learn(self.tails(reference), self.tails(data), self.weights))

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each encoded row's score and ratio."""
        (score,), ratio = self.with_variants(x, [])
        return score, ratio

    def with_variants(self, x: np.ndarray, others: Sequence[Scorer]) -> tuple[list[np.ndarray], np.ndarray]:
        """The same, and after this scorer's scores those that the others' weights and screens would give."""
        scorers, screens = [self, *others], [each.screen for each in (self, *others) if each.screen]
        if len(screens) < len(scorers):
            measured, ratio = self.measures(x)
            tails = self.tails(measured)
            return [each._of_tails(tails) for each in scorers], ratio
        white, cheap = self.layout.whiten(x), np.empty((len(CHEAP), len(x)), np.float32)
        parts = self.measures.cheap(x, white)
        for number, out in zip(CHEAP, cheap, strict=True):
            self.tails.fill(number, parts[number], out)
        scores, passing = zip(*(screen(cheap) for screen in screens), strict=True)
        # The trees estimate the same ratio as the kernels.
        ratio = 2 / (1 + np.exp(parts[BOXES]))
        rows = np.flatnonzero(np.logical_or.reduce(passing))
        own, own_white = (each.T.take(rows, axis=1).T for each in (x, white))
        measured, closer = self.measures.completed(parts.take(rows, axis=1), own, own_white)
        tails = self.tails(measured)
        for each, score, passes in zip(scorers, scores, passing, strict=True):
            score[rows] = np.where(passes[rows], weigh(tails, each.weights), score[rows])
        ratio[rows] = np.where(passing[0][rows], closer, ratio[rows])
        return list(scores), ratio

    def _of_tails(self, tails: np.ndarray) -> np.ndarray:
        full = weigh(tails, self.weights)
        if self.screen is None:
            return full
        rough, passes = self.screen(tails[CHEAP])
        return np.where(passes, full, rough)
