"""Which columns' relations changed, from the Moments of the encoded columns themselves."""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy.special import ndtr

from dredist.kernel.moments import Moments
from dredist.solve import histograms
from dredist.solve.bins import bin_codes, choose_edges, even_quantiles

_RIDGE = 1e-3
_FLOOR = 0.06
_QUANTILES = even_quantiles(4)
_PAIRED_FEATURES = 40


def precision(x: np.ndarray) -> np.ndarray:
    """A ridged inverse covariance. Row j of it, times a centred row, is what the others fail to predict of j."""
    covariance = Moments.of(x).covariance
    scale = np.sqrt(np.where(covariance.diagonal() > 1e-8, covariance.diagonal(), 1))
    ridge = _RIDGE + (x.shape[1] / len(x)) ** 2
    scales = np.outer(scale, scale)
    return np.linalg.inv(covariance / scales + ridge * np.eye(len(scale))) / scales


def blame(p: Moments, q: Moments, owners: np.ndarray) -> dict[int, float]:
    """For each owner of features, how much of the divergence between two fitted Gaussians goes if it is dropped.

    When one column changes and the rest keep their joint distribution, dropping it removes all of the
    divergence, and dropping any other removes less, however tightly the two are related.
    """
    scale = np.sqrt(np.maximum((p + q).covariance.diagonal(), 1e-8))
    ridge = np.diag(_RIDGE + (1 / p.n + 1 / q.n) / np.maximum(scale, 0.05) ** 2)
    first, second = (side.covariance / np.outer(scale, scale) + ridge for side in (p, q))
    gap = (p.mean - q.mean) / scale
    lost = dict.fromkeys(owners.tolist(), 0.0)
    for own, other in ((first, second), (second, first)):
        inverse = np.linalg.inv(own)
        misfit = inverse @ (other + np.outer(gap, gap)) @ inverse
        for owner in lost:
            block = np.ix_(owners == owner, owners == owner)
            lost[owner] += np.trace(np.linalg.solve(inverse[block], misfit[block])) - len(block[0])
    return lost


def residual_effects(p: Moments, q: Moments, owners: np.ndarray) -> dict[int, float]:
    """For each owner, the effect of a change in how well the others predict it, where that is beyond doubt.

    Each side's linear model is tried on both sides, and its residuals are taken as normal. They have heavy tails
    in truth, so their variance must change by far more than normal theory asks.
    """
    scale = np.sqrt(np.maximum((p + q).covariance.diagonal(), 0.05))
    sides = [side.covariance / np.outer(scale, scale) + _FLOOR * np.eye(len(scale)) for side in (p, q)]
    overfit = len(scale) * (1 / p.n + 1 / q.n)
    ratios = np.ones(len(scale))
    for own, other in (sides, sides[::-1]):
        inverse = np.linalg.inv(own)
        ratios = np.maximum(
            ratios, np.einsum("ij,jk,ki->i", inverse, other, inverse, optimize=True) / inverse.diagonal()
        )
    is_sure = np.log(ratios) > max(2 * overfit + 15 * np.sqrt(1 / p.n + 1 / q.n), 0.3)
    effects: dict[int, float] = {}
    for owner, ratio in zip(owners[is_sure].tolist(), ratios[is_sure], strict=True):
        effects[owner] = max(effects.get(owner, 0.0), _widening_effect(np.sqrt(ratio)))
    return effects


def _widening_effect(factor: float) -> float:
    """The effect between two normal densities, one ``factor`` times as wide as the other."""
    edges = np.append(0, np.geomspace(0.05, 6 * factor, 100))
    narrow, wide = np.diff(ndtr(edges)), np.diff(ndtr(edges / factor))
    return float((np.square(narrow - wide) / (narrow + wide + 1e-300)).sum())


def correlations(moments: Moments) -> np.ndarray:
    """NaN for a feature that does not vary."""
    covariance = moments.covariance
    varies = covariance.diagonal() > 1e-5 * (1 + np.square(moments.mean))
    scale = np.sqrt(np.where(varies, covariance.diagonal(), np.nan))
    return np.clip(covariance / np.outer(scale, scale), -1, 1)


def most_changed_pair(
    a: np.ndarray, b: np.ndarray, owners: np.ndarray
) -> tuple[int, int, float, float] | None:
    """The two features whose joint histogram differs most between two small samples, its effect and its p-value.

    This sees relations that leave correlations as they were.
    """
    pooled = np.concatenate([a, b])[:, :_PAIRED_FEATURES]
    pairs = [(j, k) for j, k in combinations(range(pooled.shape[1]), 2) if owners[j] != owners[k]]
    if not pairs or min(len(a), len(b)) < 2:
        return None
    bins = np.column_stack([bin_codes(column, choose_edges(column, _QUANTILES)) for column in pooled.T])
    side = len(_QUANTILES) + 1
    cells = np.array([bins[:, j] * side + bins[:, k] for j, k in pairs])[..., None] == np.arange(side**2)
    counts = cells[:, : len(a)].sum(axis=1, dtype=float), cells[:, len(a) :].sum(axis=1, dtype=float)
    p_values = np.nan_to_num(histograms.all_bins_test(*counts), nan=1)
    best = int(p_values.argmin())
    return *pairs[best], float(histograms.effects(*counts)[best]), min(float(p_values[best]) * len(pairs), 1)
