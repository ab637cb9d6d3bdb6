"""Tests and intervals for a quadratic form h^T M h in a noisy difference of means h.

With V the covariance of h, the form is distributed as sum_k w_k (z_k + delta_k)^2 for standard normal z,
where the weights w are the eigenvalues of M V. That is nearly normal far from zero, and skewed close to it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, log_ndtr

from dredist.solve.spectrum import decompose


@dataclass(frozen=True, eq=False)
class QuadraticForm:
    """``|u|^2`` for an observed vector u = M^(1/2) h with covariance ``noise``."""

    u: np.ndarray
    noise: np.ndarray

    @property
    def observed(self) -> float:
        return float(self.u @ self.u)

    @property
    def unbiased(self) -> float:
        """The estimate less what sampling alone adds to it. It can be negative."""
        return self.observed - float(np.trace(self.noise))

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The true values that a two-sided test would not reject, from the first three cumulants."""
        unit = float(np.trace(self.noise))
        if unit <= 1e-14 * self.observed:
            return self.observed, self.observed
        # In units of the noise, whose cube could underflow.
        weights, vectors = decompose(self.noise / unit)
        weights = np.maximum(weights, 0)
        # How the signal is spread over the weights decides how much noise it brings with it.
        signal = np.maximum(np.square(self.u @ vectors) / unit - weights, 0) + 1e-9 * weights
        first, second = signal @ weights / signal.sum(), signal @ weights**2 / signal.sum()
        squares, cubes = np.sum(weights**2), np.sum(weights**3)

        def cumulants(truth: float) -> tuple[float, float]:
            return 2 * squares + 4 * first * truth, 8 * cubes + 24 * second * truth

        low, high = invert(self.unbiased / unit, cumulants, 2 * self.observed / unit + 100, level)
        return low * unit, high * unit


def invert(
    estimate: float, cumulants: Callable[[float], tuple[float, float]], reach: float, level: float = 0.95
) -> tuple[float, float]:
    """The interval within [0, reach] for an unbiased estimate, given its variance and third cumulant by truth."""

    def bound(seen: float, tail: float) -> float:
        return _crossing(lambda truth: float(skewed_tail(seen - truth, *cumulants(truth))), tail, reach)

    # Samples that are closer than chance would have them must not give an empty interval.
    return bound(estimate, (1 - level) / 2), bound(max(estimate, 0), (1 + level) / 2)


def skewed_tail(
    excess: np.ndarray | float, variance: np.ndarray | float, third: np.ndarray | float
) -> np.ndarray:
    """P(X - E X >= excess) for the shifted gamma with this variance and (positive) third cumulant."""
    scale = third / (2 * variance)
    shape = variance / scale**2
    return gammaincc(shape, np.maximum(shape + excess / scale, 0))


def weighted_chi_square_tail(weights: np.ndarray, x: float) -> float:
    """P(sum_k w_k z_k^2 >= x), by the saddlepoint approximation, which stays accurate far into the tail."""
    from scipy.optimize import brentq  # Slow to load, and few jobs need it.

    largest = weights.max(initial=0)
    if largest <= 0 or x <= 1e-9 * largest:
        return 1.0
    weights, x = np.maximum(weights, 0) / largest, x / largest
    t = brentq(lambda t: np.sum(weights / (1 - 2 * t * weights)) - x, -len(weights) / x, 0.5 - 0.25 / (x + 1))
    if abs(t) < 1e-4:
        return float(skewed_tail(x - weights.sum(), 2 * np.sum(weights**2), 8 * np.sum(weights**3)))
    w = np.sign(t) * np.sqrt(2 * t * x + np.log1p(-2 * t * weights).sum())
    v = t * np.sqrt(2 * np.square(weights / (1 - 2 * t * weights)).sum())
    return float(np.exp(log_ndtr(-w - np.log(v / w) / w)))


def _crossing(rising: Callable[[float], float], value: float, reach: float) -> float:
    from scipy.optimize import brentq

    if rising(0.0) >= value:
        return 0.0
    if rising(reach) <= value:
        return reach
    return float(brentq(lambda x: rising(x) - value, 0, reach, xtol=1e-12 * reach))
