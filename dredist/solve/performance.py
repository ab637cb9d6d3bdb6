"""A model's metric on rows that have no labels, by the doubly robust estimator.

Every metric here is a function of two shares for each group of rows: the group's rows, and its total of a per-row
outcome t, such as the absolute error. With m(x) a model of t, and w the importance weights, a total is estimated as

    mean_current(m in group) + mean_reference(w (t - m) in group)

which is right if either m or w is. The interval comes from the delta method.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dredist.types import Floats, Integers

Formula = Callable[[Floats, Floats], float]
"""From each group's share of the rows and its total outcome, both over all rows, to the metric."""


def mean_outcome(rows: Floats, totals: Floats) -> float:
    return float(totals.sum())


def root_mean_outcome(rows: Floats, totals: Floats) -> float:
    return float(np.sqrt(max(totals.sum(), 0)))


def f1(rows: Floats, positives: Floats) -> float:
    """The groups are the rows predicted negative, and those predicted positive."""
    return float(2 * positives[1] / max(rows[1] + positives.sum(), 1e-12))


def auc(rows: Floats, positives: Floats) -> float:
    """The groups are bins of rising score. Rows in one bin are ties."""
    negatives = rows - positives
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs > 1e-12 else np.nan


@dataclass(frozen=True, eq=False)
class GroupSums:
    """For each group, sums over its rows of powers of a weight w and a value v."""

    sums: Floats
    """Shape (6, groups): w, w v, w v^2, and the same with w^2."""

    @classmethod
    def zeros(cls, count: int) -> GroupSums:
        return cls(np.zeros((6, count)))

    @classmethod
    def of(cls, groups: Integers, count: int, values: Floats, weights: Floats | float = 1.0) -> GroupSums:
        terms = (weights**a * values**b for a in (1, 2) for b in (0, 1, 2))
        return cls(np.array([np.bincount(groups, term, count) for term in terms], np.float64))

    def __add__(self, other: GroupSums) -> GroupSums:
        return GroupSums(self.sums + other.sums)

    @property
    def weight(self) -> float:
        return float(self.sums[0].sum())

    @property
    def rows(self) -> Floats:
        return self.sums[0] / self.weight

    @property
    def totals(self) -> Floats:
        return self.sums[1] / self.weight

    def spread(self, by_rows: Floats, by_totals: Floats) -> float:
        """The weighted variance over the rows of ``by_rows[group] + by_totals[group] * v``."""
        return self._centred_squares(self.sums[:3], by_rows, by_totals) / self.weight

    def variance_of_mean(self, by_rows: Floats, by_totals: Floats) -> float:
        """The sampling variance of its weighted mean."""
        return self._centred_squares(self.sums[3:], by_rows, by_totals) / self.weight**2

    def _centred_squares(self, sums: Floats, by_rows: Floats, by_totals: Floats) -> float:
        centred = by_rows - (by_rows @ self.rows + by_totals @ self.totals)
        return max(
            float(centred**2 @ sums[0] + 2 * (centred * by_totals) @ sums[1] + by_totals**2 @ sums[2]), 0.0
        )


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """How far from it, as a standard deviation, the metric of these very rows may lie."""
    row_spread: float
    """The standard deviation of one row's effect on the metric, times the number of rows."""


def measured(formula: Formula, outcomes: GroupSums) -> float:
    return formula(outcomes.rows, outcomes.totals)


def doubly_robust(formula: Formula, modelled: GroupSums, residuals: GroupSums) -> Estimate:
    """``modelled`` sums m over the current rows, and ``residuals`` sums t - m over the weighted reference rows."""
    rows, totals = modelled.rows, modelled.totals + residuals.totals
    value = formula(rows, totals)
    by_rows, by_totals = (
        _gradient(lambda moved: formula(moved, totals), rows),
        _gradient(lambda moved: formula(rows, moved), totals),
    )
    zeros = np.zeros_like(rows)
    spread = modelled.spread(by_rows, by_totals) + residuals.spread(zeros, by_totals)
    variance = residuals.variance_of_mean(zeros, by_totals) + spread / modelled.weight
    # Fitted weights are too smooth, so they find only a part of the model's bias. As much again is allowed for.
    correction = value - formula(rows, modelled.totals)
    return Estimate(value, float(np.sqrt(variance + correction**2)), float(np.sqrt(spread)))


def _gradient(function: Callable[[Floats], float], at: Floats) -> Floats:
    step = 1e-6 * (np.abs(at).sum() or 1.0)
    return np.array([function(at + move) - function(at - move) for move in step * np.eye(len(at))]) / (
        2 * step
    )
