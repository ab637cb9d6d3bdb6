"""Cross-validation folds that depend on a row's position alone, so not on how the table is cut."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.tables.schema import is_number
from dredist.tables.values import as_numbers, as_text, decoded, distinct

FOLDS = 5


def scrambled(positions: np.ndarray) -> np.ndarray:
    """A fixed pseudo-random uint64 for each position, so that no period in the rows lines up with it."""
    bits = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


def folds_of(positions: np.ndarray, count: int = FOLDS) -> np.ndarray:
    """Every run of ``count`` rows is dealt to the folds, from a fold that changes from run to run."""
    turn = (scrambled(positions // count) >> np.uint64(40)).astype(np.int64)
    return (positions + turn) % count


def fold_rows(positions: np.ndarray) -> list[np.ndarray]:
    """For each fold, which of these rows are in it."""
    folds = folds_of(positions)
    return [np.flatnonzero(folds == fold) for fold in range(FOLDS)]


def row_keys(data: pa.RecordBatch | pa.Table) -> np.ndarray:
    """A uint64 for each row that depends on its values alone, so that copies of a row share it."""
    keys = np.zeros(len(data), np.uint64)
    for column in data.columns:
        keys = scrambled(keys ^ (keys >> np.uint64(32)) ^ _value_keys(decoded(column)))
    return keys


def _value_keys(array: pa.Array) -> np.ndarray:
    if is_number(array.type):
        # Adding zero makes -0.0 and 0.0 one value.
        return pd.util.hash_array(as_numbers(array)[0].astype(np.float64) + 0.0)
    values, places = distinct(array)
    return pd.util.hash_array(as_text(values).to_numpy(zero_copy_only=False))[places]


def repeated_share(keys: np.ndarray) -> float:
    """The share of rows that have a copy."""
    counts = np.unique(keys, return_counts=True)[1]
    return float(counts[counts > 1].sum() / max(len(keys), 1))


def copied_share(keys: np.ndarray, other: np.ndarray) -> float:
    """The share of a sample's rows that repeat for some reason other than chance.

    Where values tie naturally, a row of the ``other`` table finds its like in the sample as often as the sample's
    own rows do. Duplication raises only the second share. Two standard errors are taken off the difference.
    """
    if not len(keys) or not len(other):
        return 0.0
    own, found = repeated_share(keys), float(np.isin(other, keys).mean())
    error = np.sqrt(2 * own * (1 - own) / len(keys) + found * (1 - found) / len(other))
    return max(own - found - 2 * float(error), 0.0)
