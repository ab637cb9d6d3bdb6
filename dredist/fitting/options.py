"""The options that most estimators take: ``sigma``, ``lam`` and ``centers``."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.engine.sampling import sample_rows
from dredist.errors import InputError
from dredist.fitting.pair import open_for
from dredist.kernel.centers import place_centers
from dredist.types import TableLike

Grid = float | Sequence[float] | None
Centers = int | TableLike
"""A count, or rows in the input's units."""
MAX_CENTERS = 4096


def as_grid(value: Grid, name: str, *, allow_zero: bool = False) -> np.ndarray | None:
    """An option that takes a number, a list of them, or None for the default grid."""
    if value is None:
        return None
    try:
        grid = np.unique(np.asarray(value, dtype=np.float64))
    except (TypeError, ValueError):
        grid = np.empty(0)
    if len(grid) == 0 or not np.isfinite(grid).all() or grid[0] < 0 or (grid[0] == 0 and not allow_zero):
        raise InputError(f"`{name}` must be a positive number, a list of them, or None; got {value!r}.")
    return grid


def resolve_centers(
    centers: Centers, encoder: Encoder, x: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The ``centers`` option in encoded units: a count to place among ``x``, or rows in the input's units."""
    table = (
        None if isinstance(centers, int) or np.isscalar(centers) else open_for(encoder, centers, "`centers`")
    )
    count = centers if table is None else table.rows
    if not isinstance(count, Integral) or not 1 <= int(count) <= MAX_CENTERS:
        raise InputError(
            f"`centers` must be a count from 1 to {MAX_CENTERS:,}, or as many rows; got {count!r}."
        )
    if table is None:
        return place_centers(x, int(count), rng)
    return np.ascontiguousarray(
        encoder.encode(sample_rows(table, encoder.names, MAX_CENTERS, rng).data, np.float64)
    )
