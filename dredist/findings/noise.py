"""What chance can do. Each function gives evidence: minus the log of a bound on a p-value."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import boxcox, kl_div

from dredist.types import Floats

_TOP = 20
_PRIOR_PEERS, _PRIOR_SCALE = 4, 0.3


def count_evidence(observed: ArrayLike, expected: ArrayLike) -> Floats:
    """Half the Poisson deviance of a count."""
    return kl_div(np.maximum(observed, 0), np.maximum(expected, 1e-300))


def split_evidence(inside: ArrayLike, outside: ArrayLike, share: ArrayLike) -> Floats:
    """The same for two counts, of which the first should have this share. It allows for the noise in both."""
    both = np.add(inside, outside)
    return count_evidence(inside, both * share) + count_evidence(outside, both * np.subtract(1, share))


def moderated(evidence: ArrayLike, dispersion: ArrayLike, freedom: ArrayLike) -> Floats:
    """Where the variance is ``dispersion`` times that assumed, as estimated with so many degrees of freedom.

    This bounds Student's t, as in the quasi-likelihood test of edgeR.
    """
    return np.divide(freedom, 2) * np.log1p(2 * np.divide(evidence, np.multiply(dispersion, freedom)))


def before_moderation(evidence: float, freedom: ArrayLike) -> Floats:
    """The inverse of ``moderated``: what is needed for this much to remain."""
    return np.divide(freedom, 2) * np.expm1(np.divide(2 * evidence, freedom))


def tail_evidence(size: float, peers: Floats, draws: float = 1.0, lightness: float = 0.0) -> float:
    """That none of ``draws`` times as many sizes as the positive ``peers`` would be this large.

    Above the peers' 21st largest, the Box-Cox transform with ``lightness`` is exponential: at 0 the tail is a power
    law, and at 1 it is exponential itself. Its scale has a gamma prior, so few peers prove little.
    """
    top = np.sort(peers[peers > 0])[-_TOP - 1 :].astype(np.float64)
    if not len(top) or size <= top[0]:
        return 0.0
    scale = boxcox(top[1:] / top[0], lightness).sum() + _PRIOR_PEERS * _PRIOR_SCALE
    beyond = (len(top) - 1 + _PRIOR_PEERS) * np.log1p(boxcox(size / top[0], lightness) / scale)
    return max(float(beyond - np.log(len(top) * draws)), 0.0)


def outstanding(sizes: Floats, others: Floats, most: int, lightness: float = 0.0) -> Floats:
    """The evidence for each of the ``most`` largest ``sizes``, largest first, against the smaller and the ``others``.

    Several that stand out would hide each other, so each has at least the evidence of the next (Rosner's test).
    """
    ordered = np.sort(sizes)[::-1]
    draws = len(sizes) / max(len(sizes) + len(others), 1)
    own = [
        tail_evidence(size, np.append(ordered[k + 1 : k + _TOP + 2], others), draws, lightness) - k
        for k, size in enumerate(ordered[:most])
    ]
    return np.maximum.accumulate(own[::-1])[::-1] if own else np.zeros(0)


def usual_ratio(before: Floats, now: Floats) -> float:
    """Of two sets of counts: a weighted median, so that one flood does not make all the others seem to shrink."""
    if (shared := (before > 0) & (now > 0)).sum() < 3:
        return float(max(now.sum(), 1) / max(before.sum(), 1))
    weights = np.sqrt(np.minimum(before, now)[shared])
    return float(np.quantile(now[shared] / before[shared], 0.5, weights=weights, method="inverted_cdf"))


def unit_dispersion(inside: Floats, rows: Floats) -> float:
    """How many times a slice's count varies more than if rows were independent, from its rows in each unit."""
    share = inside.sum() / max(rows.sum(), 1e-300)
    return max(float(np.square(inside - share * rows).sum() / max(inside.sum() * (1 - share), 1e-300)), 1.0)
