"""The compiled loops that grow and apply trees of three levels.

A tree is seven splits and eight leaves. Split k has children 2k + 1 and 2k + 2, and a row goes to the second
if its value is above the split's edge. ``columns`` and ``codes`` are (features, rows).
"""

from __future__ import annotations

import numpy as np
from numpy import uint32

from dredist.kernel.compiling import compiled

SPLITS, LEAVES = 7, 8
CODES = 256
NO_SPLIT = CODES - 1
"""No code is above it, so every row goes to the first child."""
_LEVELS = 3
_CHUNK = 256
_LEAST_ROWS = 5


@compiled
def choose_splits(
    codes: np.ndarray, rows: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray, candidates: np.ndarray,
    allowed: np.ndarray, ridge: float, features: np.ndarray, cuts: np.ndarray,
) -> None:  # fmt: skip
    """Fill one tree's ``features`` and ``cuts`` with the splits of ``rows`` that most lower a quadratic loss.

    ``candidates`` is (levels, some features), and ``allowed``, (levels, some features, CODES), marks their cuts.
    """
    nodes, sums = np.zeros(len(rows), uint32), np.empty((LEAVES // 2, CODES, 3))
    for level in range(_LEVELS):
        count = 1 << level
        first, best = count - 1, np.zeros(count)
        for c, feature in enumerate(candidates[level]):
            sums[:count] = 0
            for i in range(len(rows)):
                node, code = nodes[i], codes[feature, rows[i]]
                sums[node, code, 0] += slopes[i]
                sums[node, code, 1] += curvatures[i]
                sums[node, code, 2] += 1
            for k in range(count):
                gain, cut = _best_cut(sums[k], allowed[level, c], ridge)
                # The margin keeps rounding from choosing between features that split the rows alike.
                if gain > best[k] * (1 + 1e-9) + 1e-12:
                    best[k], features[first + k], cuts[first + k] = gain, feature, cut
        for i in range(len(rows)):
            split = first + nodes[i]
            nodes[i] = 2 * nodes[i] + (codes[features[split], rows[i]] > cuts[split])


@compiled
def _best_cut(sums: np.ndarray, allowed: np.ndarray, ridge: float) -> tuple[float, int]:
    slope = curvature = rows = 0.0
    for code in range(CODES):
        slope, curvature, rows = slope + sums[code, 0], curvature + sums[code, 1], rows + sums[code, 2]
    unsplit = slope**2 / (curvature + ridge)
    best, chosen, g, h, n = unsplit, NO_SPLIT, 0.0, 0.0, 0.0
    for code in range(NO_SPLIT):
        g, h, n = g + sums[code, 0], h + sums[code, 1], n + sums[code, 2]
        if allowed[code] and _LEAST_ROWS <= n <= rows - _LEAST_ROWS:
            fit = g**2 / (h + ridge) + (slope - g) ** 2 / (curvature - h + ridge)
            if fit > best:
                best, chosen = fit, code
    return best - unsplit, chosen


@compiled
def find_leaves(codes: np.ndarray, features: np.ndarray, cuts: np.ndarray, out: np.ndarray) -> None:
    """Each row's leaf in one tree."""
    for i in range(len(out)):
        split = 0
        for _ in range(_LEVELS):
            split = 2 * split + 1 + (codes[features[split], i] > cuts[split])
        out[i] = split - SPLITS


@compiled
def sum_trees(
    columns: np.ndarray, more: np.ndarray, features: np.ndarray, edges: np.ndarray, leaves: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    """Each row's leaves, summed over the trees. Features past those in ``columns`` are in ``more``."""
    total = np.empty(_CHUNK, np.float32)
    tile, used = (
        np.zeros((len(columns) + len(more), _CHUNK + 16), np.float32),
        np.zeros(len(columns) + len(more)),
    )
    for feature in features.ravel():
        used[feature] = 1
    for start in range(0, len(out), _CHUNK):
        count = min(_CHUNK, len(out) - start)
        for j in range(len(tile)):
            if used[j]:
                source, target = (
                    columns[j, start:] if j < len(columns) else more[j - len(columns), start:],
                    tile[j],
                )
                for i in range(count):
                    target[i] = source[i]
        total[:] = 0
        for t in range(len(features)):
            f0, f1, f2, f3, f4, f5, f6 = features[t]
            e0, e1, e2, e3, e4, e5, e6 = edges[t]
            v0, v1, v2, v3, v4, v5, v6, v7 = leaves[t]
            # Every split is tried on every row: without branches, the loop is vectorised.
            for i in range(_CHUNK):
                a, b = v1 if tile[f3, i] > e3 else v0, v3 if tile[f4, i] > e4 else v2
                c, d = v5 if tile[f5, i] > e5 else v4, v7 if tile[f6, i] > e6 else v6
                first, second = b if tile[f1, i] > e1 else a, d if tile[f2, i] > e2 else c
                total[i] += second if tile[f0, i] > e0 else first
        for i in range(count):
            out[start + i] = total[i]
