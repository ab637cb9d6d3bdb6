"""Holding both samples whole, for the methods that cannot work block by block."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dredist.encoding.encoder import Encoder
from dredist.engine.folds import FOLDS
from dredist.errors import InputError
from dredist.tables.table import Table

SLAB = 1000


def require_size(table: Table, max_rows: int, method: str, instead: str) -> None:
    # The second bound is what a sample can hold of a very wide table.
    most = min(max_rows, max(2000, 8_000_000 // len(table.schema)))
    limits = f"{method} takes {FOLDS} to {most:,} rows a side, and {table.name} has {table.rows:,}."
    if table.rows < FOLDS:
        raise InputError(limits)
    if table.rows > most:
        raise InputError(f"{limits} Pass a sample, or use {instead}, which takes any size.")


def in_slabs(
    encoder: Encoder, function: Callable[[np.ndarray], np.ndarray], data: pa.RecordBatch
) -> np.ndarray:
    """``function`` of the encoded rows, a few at a time, as it holds their distances to every training row."""
    slabs = (data.slice(start, SLAB) for start in range(0, len(data), SLAB))
    return np.concatenate([function(encoder.encode(slab, np.float64)) for slab in slabs])


def random_folds(rows: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(rows) % FOLDS
