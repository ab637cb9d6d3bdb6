"""A log's rows repeat, so each distinct one is measured once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from dredist.kernel.basis import columns_of, rows_of

_PROBED = 2048
_MOST_DISTINCT = 0.7


def once_for_each(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """``function(x)``, which is (outputs, rows). The first rows tell whether finding the copies will pay."""
    if len(x) < _PROBED or len(pd.unique(_hashes(x[:_PROBED]))) > _MOST_DISTINCT * _PROBED:
        return function(x)
    places, distinct = pd.factorize(_hashes(x))
    examples = np.empty(len(distinct), np.intp)
    examples[places] = np.arange(len(x))
    return function(rows_of(x, examples)).take(places, axis=1)


def _hashes(x: np.ndarray) -> np.ndarray:
    from dredist.kernel.counting import hash_rows

    return hash_rows(columns_of(x).view(np.uint32))
