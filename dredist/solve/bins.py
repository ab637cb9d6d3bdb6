"""Cutting a numeric column into bins at its quantiles."""

from __future__ import annotations

import numpy as np

from dredist.types import Floats, Integers

LARGEST = float(np.finfo(np.float64).max)


def even_quantiles(bins: int) -> Floats:
    """The quantiles that give ``bins`` bins of equal weight."""
    return np.arange(1, bins) / bins


def choose_edges(
    values: Floats, quantiles: Floats, *, few: int | None = None, isolate: bool = False, blur: float = 0.0
) -> Floats:
    """Increasing bin edges, one just above each quantile of the finite values.

    An edge lies between two values and never on one, so a value stays in its bin when it is rounded, as from
    float64 to float32.

    Parameters
    ----------
    few
        With at most this many distinct values, each gets its own bin. By default, the number of bins.
    isolate
        Enclose each frequent value in a narrow bin, so that a move away from it shows however small it is.
    blur
        Values closer than this count as one.
    """
    values = np.sort(values[np.isfinite(values)].astype(np.float64))
    if len(values) == 0:
        return np.empty(0)
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > blur)
    sizes = np.diff(starts, append=len(values))
    low, high = values[starts], values[starts + sizes - 1]
    picked = np.unique(np.searchsorted(starts, (quantiles * len(values)).astype(int), side="right") - 1)
    if len(starts) <= (len(quantiles) + 1 if few is None else few):
        picked = np.arange(len(starts))
    above, below = np.append(low[1:] - high[:-1], np.inf), np.append(np.inf, low[1:] - high[:-1])
    frequent = isolate & (sizes[picked] >= min(max(5, len(values) / 200), len(values)))
    atoms, others = picked[frequent], picked[~frequent & (picked < len(starts) - 1)]
    rounding = np.maximum(2e-7 * np.abs(low[atoms]), max(blur, 1e-9 * (values[-1] - values[0]), 1e-300))
    whole = np.where(low[atoms] == np.floor(low[atoms]), 0.25, np.inf)
    margin = np.minimum.reduce([rounding, np.maximum(whole, blur), above[atoms] / 4, below[atoms] / 4])
    edges = [
        np.nextafter(low[atoms] - margin, -np.inf),
        high[atoms] + margin,
        high[others] + above[others] / 2,
    ]
    return np.unique(np.concatenate(edges).clip(-LARGEST / 2, LARGEST / 2))


def bin_codes(values: Floats, edges: Floats) -> Integers:
    """Each value's bin: the number of edges below it, or ``len(edges) + 1`` for NaN."""
    values = np.ascontiguousarray(values)
    if len(edges) > 64:
        codes = np.searchsorted(edges, values)
    else:
        # With few edges, counting those below is quicker than a binary search.
        codes = np.zeros(len(values), np.uint8)
        for edge in edges:
            codes += values > edge
    codes[np.isnan(values)] = len(edges) + 1
    return codes
