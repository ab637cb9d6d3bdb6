"""Raking: a factor for each bin of each coordinate that a set of weights has left unbalanced.

A ratio that is smooth in all coordinates together misses fine detail in any one of them. The log factors f
are found by coordinate ascent on ``mean_target(f) - log mean_train(w exp f) - ridge |f|^2 / 2``, whose optimum
without the ridge matches every bin's share. Only coordinates that differ by more than chance take part.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from dredist.solve.bins import bin_codes, choose_edges, even_quantiles

_QUANTILES = even_quantiles(20)
_ROUNDS, _SWEEPS = 3, 10
_FALSE_ALARMS = 0.01
# How large a log factor is expected to be. It sets the ridge, which so fades as rows grow.
_USUAL_LOG_FACTOR = 0.15


@dataclass(frozen=True, eq=False)
class Factors:
    """Of one coordinate."""

    coordinate: int
    edges: np.ndarray
    values: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.values[bin_codes(x[:, self.coordinate], self.edges)]


def rake(target: np.ndarray, train: np.ndarray, weights: np.ndarray) -> Sequence[Factors]:
    """The factors that bring the weighted ``train`` rows nearer to ``target``, coordinate by coordinate."""
    edges = [choose_edges(np.append(a, b), _QUANTILES) for a, b in zip(target.T, train.T, strict=True)]
    codes = [bin_codes(values, cuts) for values, cuts in zip(train.T, edges, strict=True)]
    wanted = [
        np.bincount(bin_codes(values, cuts), minlength=len(cuts) + 1) / len(target)
        for values, cuts in zip(target.T, edges, strict=True)
    ]
    weights = weights / weights.sum()
    ridge = (1 / len(target) + weights @ weights) / _USUAL_LOG_FACTOR**2
    logs: dict[int, np.ndarray] = {}
    # Balancing one coordinate can upset another, so they are all tested again.
    for _ in range(_ROUNDS):
        for k, shares in enumerate(wanted):
            if k in logs:
                continue
            if _p_value(shares, len(target), codes[k], weights) * len(wanted) < _FALSE_ALARMS:
                logs[k] = np.zeros(len(shares))
        for k in list(logs) * _SWEEPS:
            held = np.bincount(codes[k], weights, len(wanted[k]))
            step = (wanted[k] - held - ridge * logs[k]) / (np.maximum(held, wanted[k]) + ridge)
            logs[k] += step
            weights = weights * (np.exp(step) / (held @ np.exp(step)))[codes[k]]
    # Scaled to keep the weights' mean, about, as the caller has a floor under them.
    return [Factors(k, edges[k], np.exp(log) * (wanted[k] @ np.exp(-log))) for k, log in logs.items()]


def _p_value(wanted: np.ndarray, rows: int, codes: np.ndarray, weights: np.ndarray) -> float:
    """Of a chi-square test that the weighted shares are the wanted ones, which came from ``rows`` rows."""
    held, squares = (np.bincount(codes, values, len(wanted)) for values in (weights, np.square(weights)))
    shares = (held + wanted) / 2
    variances = shares / rows + np.maximum(squares, shares * squares.sum())
    return float(chdtrc(max(len(wanted) - 1, 1), np.sum(np.square(held - wanted) / variances)))
