"""The log ratio of data to reference as a sum over boxes: boosted trees that tell the two tables' rows apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.kernel.basis import columns_of
from dredist.solve.bins import bin_codes, choose_edges, even_quantiles

_TREES = 60
_STEP = 0.15
_RIDGE = 10.0
# Each tree chooses its splits from some of the rows, features and cuts, which smooths the sum.
_ROW_SHARE, _MOST_ROWS = 0.7, 16_000
_MOST_FEATURES = 16
_CUT_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Boxes:
    features: np.ndarray
    edges: np.ndarray
    """Both of shape (trees, splits)."""
    leaves: np.ndarray

    @classmethod
    def grow(
        cls, columns: np.ndarray, usable: np.ndarray, is_data: np.ndarray, rng: np.random.Generator
    ) -> Boxes:
        """Newton steps on the logistic loss. ``columns`` is (features, rows); only the ``usable`` ones are split."""
        from dredist.kernel.trees import CODES, LEAVES, NO_SPLIT, SPLITS, choose_splits, find_leaves

        rows, data_rows = len(is_data), int(is_data.sum())
        trees = _TREES if 0 < data_rows < rows and len(usable) else 0
        features, cuts = np.zeros((trees, SPLITS), np.int64), np.full((trees, SPLITS), NO_SPLIT)
        leaves, reached = np.zeros((trees, LEAVES), np.float32), np.empty(rows, np.intp)
        if not trees:
            return cls(features, cuts.astype(np.float32), leaves)
        edges, codes = _binned(columns, usable)
        odds = np.full(rows, data_rows / (rows - data_rows))
        chances = np.maximum(_CUT_SHARE, 2 / np.maximum(np.isfinite(edges).sum(axis=1), 1))
        tried = min(max(2, len(usable) // 2), _MOST_FEATURES)
        for tree in range(trees):
            expected = odds / (1 + odds)
            slopes, curvatures = is_data - expected, expected * (1 - expected)
            some = np.flatnonzero(rng.random(rows) < min(_ROW_SHARE, _MOST_ROWS / rows))
            candidates = np.array([rng.permutation(len(usable))[:tried] for _ in range(3)])
            allowed = rng.random((*candidates.shape, CODES)) < chances[candidates][..., None]
            splits = features[tree], cuts[tree]
            choose_splits(codes, some, slopes[some], curvatures[some], candidates, allowed, _RIDGE, *splits)
            find_leaves(codes, *splits, reached)
            slope, curvature = (np.bincount(reached, each, LEAVES) for each in (slopes, curvatures))
            leaves[tree] = _STEP * np.clip(slope / (curvature + _RIDGE), -3, 3)
            odds *= np.exp(leaves[tree].astype(np.float64)).take(reached)
        return cls(usable[features], edges[features, cuts], leaves)

    def __call__(self, x: np.ndarray, more: np.ndarray) -> np.ndarray:
        """The log ratio of encoded rows. ``more`` is their further features, (features, rows)."""
        from dredist.kernel.trees import sum_trees

        out = np.empty(len(x), np.float32)
        sum_trees(columns_of(x), more, self.features, self.edges, self.leaves, out)
        return out


def _binned(columns: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each usable feature's edges, padded with one that no value passes, and its rows' bins."""
    from dredist.kernel.trees import CODES

    edges = np.full((len(usable), CODES), np.inf, np.float32)
    codes = np.empty((len(usable), columns.shape[1]), np.uint8)
    for j, feature in enumerate(usable):
        found = choose_edges(columns[feature], even_quantiles(CODES - 1), blur=1e-5).astype(np.float32)
        edges[j, : len(found)], codes[j] = found, bin_codes(columns[feature], found)
    return edges, codes
