"""What chance can do. Each function gives evidence: minus the log of a bound on a p-value."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kl_div

from dredist.types import Floats

_TOP = 20
_PRIOR_PEERS, _PRIOR_HEAVINESS = 4, 0.3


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


def tail_evidence(size: float, peers: Floats, draws: float = 1.0) -> float:
    """That none of ``draws`` times as many sizes as the positive ``peers`` would be this large.

    Above the peers' 21st largest the tail is a power law. Its exponent has a gamma prior, so few peers prove little.
    """
    top = np.sort(peers[peers > 0])[-_TOP - 1 :]
    if not len(top) or size <= top[0]:
        return 0.0
    excess = np.log(top[1:] / top[0]).sum() + _PRIOR_PEERS * _PRIOR_HEAVINESS
    beyond = (len(top) - 1 + _PRIOR_PEERS) * np.log1p(np.log(size / top[0]) / excess)
    return max(float(beyond - np.log(len(top) * draws)), 0.0)
