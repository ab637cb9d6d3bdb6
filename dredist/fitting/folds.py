"""Cross-validation folds that depend on a row's position alone, so not on how the table is cut."""

from __future__ import annotations

import numpy as np

FOLDS = 5


def scrambled(positions: np.ndarray) -> np.ndarray:
    """A fixed pseudo-random uint64 for each position, so that no period in the rows lines up with it."""
    bits = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


def folds_of(positions: np.ndarray) -> np.ndarray:
    """Every run of five rows is dealt to the five folds, from a fold that changes from run to run."""
    turn = (scrambled(positions // FOLDS) >> np.uint64(40)).astype(np.int64)
    return (positions + turn) % FOLDS


def fold_rows(positions: np.ndarray) -> list[np.ndarray]:
    """For each fold, which of these rows are in it."""
    folds = folds_of(positions)
    return [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
