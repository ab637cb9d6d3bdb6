"""How two samples of one measure differ: at the very top, and in bulk."""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

from dredist.types import Floats

_FEWEST, _GROWTH, _LARGEST_SHARE = 6, 1.5, 0.12


def top_excess(base: Floats, other: Floats) -> float:
    """By about how many standard errors ``other`` has too many of the pooled highest values.

    It is the largest signed root of the binomial deviance among the top 6, 9, 13, ... values, so ten outliers show
    as well as a thousand. For samples of one distribution it is about 1.
    """
    pooled, share = np.sort(np.append(base, other)), len(other) / (len(base) + len(other))
    sizes = (_FEWEST * _GROWTH ** np.arange(40)).astype(int)
    cuts = pooled[-1 - sizes[sizes <= min(max(_LARGEST_SHARE * len(pooled), _FEWEST), len(pooled) - 1)]]
    a, b = (len(side) - np.searchsorted(np.sort(side), cuts, side="right") for side in (base, other))
    above = np.maximum(a + b, 1)
    deviance = 2 * (xlogy(a, a / (above * (1 - share))) + xlogy(b, b / (above * share)))
    return float(np.max(np.sign(b - above * share) * np.sqrt(np.maximum(deviance, 0)), initial=0))


def changed_share(base: Floats, other: Floats) -> float:
    """The least share of ``other`` that must be raised for it to differ so from ``base``.

    It is the one-sided Kolmogorov-Smirnov distance, less what chance reaches once in twenty.
    """
    base, other = np.sort(base), np.sort(other)
    gaps = np.searchsorted(base, other) / len(base) - np.searchsorted(other, other) / len(other)
    return max(float(gaps.max() - 1.22 * np.sqrt(1 / len(base) + 1 / len(other))), 0.0)
