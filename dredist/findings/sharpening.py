"""Moving the ends of a slice's ranges from the grid's edges to the best places between single values."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dredist.findings.beam import Cuts, Search
from dredist.findings.grid import Bins, Grid
from dredist.findings.wording import roundest

_LEAST_GAIN = 2.0


def sharpened(search: Search, cuts: Cuts) -> tuple[Grid, Cuts]:
    """A grid with the edges that suit the search's score best, and the same slice on it."""
    for place in [*range(len(cuts))] * 2:
        cut, axis = cuts[place], search.grid.axes[cuts[place].axis]
        if not isinstance(axis, Bins) or axis.kind == "time" or cut.codes[0] == axis.missing:
            continue
        others = search.grid.mask(other for other in cuts if other.axis != cut.axis) & ~np.isnan(axis.numbers)
        rows = np.flatnonzero(others if search.rows is None else others & search.rows)
        bounds = [-np.inf, *axis.edges, np.inf]
        low, high = _best_ends(search, axis, rows, bounds[cut.codes[0]], bounds[cut.codes[-1] + 1])
        grid, sharper = search.grid.with_range(cut.axis, low, high)
        search = replace(search, grid=grid)
        cuts = (*cuts[:place], sharper, *cuts[place + 1 :])
    return search.grid, cuts


def _best_ends(search: Search, axis: Bins, rows: np.ndarray, low: float, high: float) -> tuple[float, float]:
    values, places = np.unique(axis.numbers[rows], return_inverse=True)
    sums = np.stack([np.bincount(places, each[rows], len(values)) for each in search.stats])
    running = np.concatenate([np.zeros((len(sums), 1)), sums.cumsum(axis=1)], axis=1)
    ends, inner = [low, high], np.arange(1, len(values))
    for side in (0, 1):
        at = np.searchsorted(values, np.array(ends, values.dtype))
        at[1] = len(values) if np.isinf(ends[1]) else at[1]
        if np.isinf(ends[side]) or not len(inner):
            continue
        moved = (
            running[:, at[1:]] - running[:, inner] if side == 0 else running[:, inner] - running[:, at[:1]]
        )
        scores = np.where(inner < at[1] if side == 0 else inner > at[0], search.score(moved), 0)
        if scores.max() > search.score(running[:, at[1:]] - running[:, at[:1]])[0] + _LEAST_GAIN:
            best = inner[scores.argmax()]
            ends[side] = roundest(float(values[best - 1]), float(values[best]))
    return ends[0], ends[1]
