"""How much a slice did to the mean, and how sure that is, from sums over its rows.

A slice moves the mean in two ways: its own mean changes (``Rates``), or it becomes a larger or smaller share of
the rows while its mean is unlike the rest's (``Mix``).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, stdtr, xlogy

from dredist.jobs.explain.observations import STRETCHES, Observations
from dredist.types import Floats, Mask

_TINY = 1e-300
_AGAINST_THE_MOVE = 0.5
_SURE_SQUARE = 16.0
_FEWEST_ROWS = 4.5


def _over(a: Floats, b: Floats | float) -> Floats:
    """Zero where nothing is left but rounding."""
    return np.where(b > 1e-9, a / np.maximum(b, 1e-9), 0)


@dataclass(frozen=True, eq=False)
class Rates:
    rows: Observations

    @cached_property
    def unit(self) -> float:
        """Residuals are in this unit, so that the metric's own does not matter."""
        rows = self.rows
        return (
            float(np.sqrt(np.average(np.square(rows.values - rows.baselines), weights=rows.weights))) or 1.0
        )

    @cached_property
    def stats(self) -> Floats:
        """The current weight, amount and residual; each stretch's weight; each stretch's residual; the noise's sums."""
        rows = self.rows
        (now, before), residuals = rows.sides, (rows.values - rows.baselines) / self.unit
        stretches = before * (rows.stretches == np.arange(STRETCHES)[:, None])
        if rows.counted:
            noise = [rows.counted.amount_variances * (side > 0) / self.unit**2 for side in (now, before)]
        else:
            noise = [side**2 * residuals**power for side in (now, before) for power in range(3)]
        return np.vstack(
            [now, now * rows.values / self.unit, now * residuals, stretches, stretches * residuals, *noise]
        )

    @cached_property
    def whole(self) -> RateSums:
        return self.of(self.stats.sum(axis=1, keepdims=True))

    def of(self, sums: Floats) -> RateSums:
        return RateSums(sums, self.rows.is_signed)

    def within(self, rows: Mask) -> RateSums:
        return self.of((self.stats @ rows)[:, None])

    @cached_property
    def per_size(self) -> float:
        """The variance of an excess for each unit of a slice's size, which puts scores on a log-likelihood scale."""
        whole = self.whole
        if counted := self.rows.counted:
            imbalance = 1 + whole.now[0] / whole.before[0]
            return counted.dispersion * imbalance / self.unit ** (2 if self.rows.is_signed else 1)
        return max(float(_over(whole.variance, whole.size)[0]), _TINY)

    def __call__(self, sums: Floats) -> Floats:
        """For a metric that is never negative: the triangular discrimination of observed and expected amounts.

        Unlike the deviance, it rises with any part that has tripled, even beside one that rose tenfold. So it
        names the whole of a cause, and not just the part where that cause was worst.
        """
        own = self.of(sums)
        squares = np.square(own.excess)
        score = _over(np.maximum(squares - own.swing, 0), own.size) / (2 * self.per_size)
        sureness = np.minimum(_over(squares, own.variance) / _SURE_SQUARE, 1)
        if not self.rows.counted:
            # A mean of few reference rows is a poor guide to many current ones, and a few rows show no spread.
            thinness = _over(own.now, own.before) * self.whole.before[0] / self.whole.now[0]
            sureness *= (np.minimum(*own.counts) >= _FEWEST_ROWS) / np.maximum(thinness / 2, 1)
        return score * sureness * np.where(own.excess * self.whole.excess[0] < 0, _AGAINST_THE_MOVE, 1)


@dataclass(frozen=True, eq=False)
class RateSums:
    """The sums of ``Rates.stats`` over each of some slices."""

    sums: Floats
    is_signed: bool

    @property
    def now(self) -> Floats:
        return self.sums[0]

    @cached_property
    def before(self) -> Floats:
        return self.sums[3 : 3 + STRETCHES].sum(axis=0)

    @cached_property
    def _usual(self) -> Floats:
        return _over(self.sums[3 + STRETCHES : 3 + 2 * STRETCHES].sum(axis=0), self.before)

    @cached_property
    def excess(self) -> Floats:
        """The current amount, less what the reference's mean in this slice would give."""
        return np.where(self.before > 1e-9, self.sums[2] - self.now * self._usual, 0)

    @property
    def size(self) -> Floats:
        return self.now if self.is_signed else self.sums[1] - np.minimum(self.excess, self.sums[1]) / 2

    @property
    def move(self) -> Floats:
        """The difference of the means, or for a metric that is never negative, the log of their ratio."""
        if self.is_signed:
            return _over(self.excess, self.now)
        return 2 * np.arctanh(np.clip(_over(self.excess, 2 * self.size), -0.999, 0.999))

    @property
    def swing(self) -> Floats:
        """The variance of the excess, going by the reference's stretches."""
        weights, residuals = np.split(self.sums[3 : 3 + 2 * STRETCHES], 2)
        squares = _over(np.square(residuals - weights * self._usual), weights).sum(axis=0)
        return (
            squares
            / np.maximum((weights > 1e-9).sum(axis=0) - 1, 1)
            * (self.now + _over(self.now**2, self.before))
        )

    @property
    def _noise(self) -> Floats:
        return self.sums[3 + 2 * STRETCHES :]

    @property
    def _is_counted(self) -> bool:
        return len(self._noise) == 2

    @property
    def counts(self) -> tuple[Floats, Floats]:
        """The effective number of current rows, and of the reference's."""
        return _over(self.now**2, self._noise[0]), _over(self.before**2, self._noise[3])

    @cached_property
    def _pooled_variance(self) -> Floats:
        mean = _over(self.sums[2] + self._usual * self.before, self.now + self.before)
        both = self._noise[:3] + self._noise[3:]
        return _over(_squares_about(both, mean), both[0]) * (self._noise[0] + self._noise[3] * self._ratio**2)

    @property
    def _ratio(self) -> Floats:
        return _over(self.now, self.before)

    @cached_property
    def _own_variances(self) -> tuple[Floats, Floats]:
        now = _squares_about(self._noise[:3], _over(self.sums[2], self.now))
        return now, _squares_about(self._noise[3:], self._usual) * self._ratio**2

    @cached_property
    def variance(self) -> Floats:
        """Of the excess, by sampling alone. The larger of two estimates, as each fails on some small slices."""
        if self._is_counted:
            return self._noise[0] + self._noise[1] * self._ratio**2
        return np.maximum(self._pooled_variance, sum(self._own_variances))

    @property
    def surprise(self) -> Floats:
        """Minus the log of the excess's p-value. Means of few rows are far from normal, so the least of three."""
        squares = np.square(self.excess)
        surprise = _normal_surprise(_over(squares, self.variance))
        if self._is_counted:
            return surprise
        counts = [np.maximum(count - 1, 1e-3) for count in self.counts]
        variances = [
            own * (1 + 1 / count) + 1e-12 for own, count in zip(self._own_variances, counts, strict=True)
        ]
        degrees = sum(variances) ** 2 / sum(v**2 / count for v, count in zip(variances, counts, strict=True))
        welch = -np.log(2 * stdtr(degrees, -np.sqrt(squares / sum(variances))) + _TINY)
        surprise = np.minimum(surprise, welch)
        return surprise if self.is_signed else np.minimum(surprise, _normal_surprise(self._deviance))

    @property
    def _deviance(self) -> Floats:
        """Quasi-Poisson, which allows for the skew of rare events."""
        ratio, now = np.maximum(self._ratio, 1e-9), self.sums[1]
        before = np.maximum(now - self.excess, 0) / ratio
        expected = np.maximum((now + before) * ratio / (1 + ratio), _TINY)
        deviance = 2 * (xlogy(now, now / expected) + xlogy(before, before * ratio / expected))
        return np.maximum(deviance, 0) * _over(expected * (1 + ratio), self._pooled_variance)


def _squares_about(moments: Floats, mean: Floats) -> Floats:
    return np.maximum(moments[2] - 2 * mean * moments[1] + mean**2 * moments[0], 0)


def _normal_surprise(squares: Floats) -> Floats:
    return -log_ndtr(-np.sqrt(squares)) - np.log(2)


@dataclass(frozen=True, eq=False)
class Mix:
    rows: Observations

    @cached_property
    def stats(self) -> Floats:
        """For the current rows and then the reference's: shares of the weight, amounts, and the shares' variances."""
        rows = self.rows
        totals = rows.sides.sum(axis=1, keepdims=True)
        shares = rows.sides / totals
        variances = (
            (rows.counted.weight_variances if rows.counted else rows.weights**2) * (shares > 0) / totals**2
        )
        return np.vstack([shares, shares * (rows.values - self._center), variances])

    @cached_property
    def _center(self) -> float:
        return float(np.average(self.rows.values, weights=self.rows.sides[1]))

    @cached_property
    def _whole(self) -> Floats:
        return self.stats.sum(axis=1, keepdims=True)

    @property
    def move(self) -> float:
        """Of the mean of all these rows."""
        return float(self._whole[2, 0] - self._whole[3, 0])

    def moved(self, sums: Floats) -> Floats:
        """What the change in the slice's share alone would do to the mean."""
        # A slice that the reference lacks has only its current mean to go by.
        inside, outside = (_over(s[3] + 0.02 * s[2], s[1] + 0.02 * s[0]) for s in (sums, self._whole - sums))
        return (sums[0] - sums[1]) * (inside - outside)

    def surprise(self, sums: Floats) -> Floats:
        """Of the change in share, as a Poisson likelihood ratio in effective rows."""
        scales = self._whole[4:]
        rows = np.maximum(sums[:2], 0) / scales
        share = np.maximum(rows.sum(axis=0) / (1 / scales).sum(), _TINY)
        heaviness = np.maximum(_over((sums[4:] / scales**2).sum(axis=0), rows.sum(axis=0)), 0.1)
        return xlogy(rows, rows * scales / share).sum(axis=0) / heaviness

    def __call__(self, sums: Floats) -> Floats:
        part = self.moved(sums) / (self.move or np.inf)
        return np.maximum(self.surprise(sums), 0) * np.clip(part, 0, 1)
