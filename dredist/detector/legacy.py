"""The default score of stored formats 1 and 2, a weighted sum of five or eleven parts. It is only evaluated."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.detector.layout import Landmarks, Layout, table_sums
from dredist.kernel.basis import Basis, least_distance, transform
from dredist.store.stored import Stored

_DISTANCE, _WHITENED, _RARITY, _TREES = 1, 2, 3, 9
_SCREENING = [2, 3, 4, 7, 8, 9, 10]
_SPLITS = 7


@dataclass(frozen=True, eq=False)
class LegacyScorer:
    layout: Layout
    stored: Stored
    """As it was read, and as it is saved again."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        assert self.layout.tails
        stored, parts = self.stored, self._parts(x)
        tails = self.layout.tails(parts)
        score, ratio = _weighted(tails, stored["weights"]), np.clip(2 - parts[0], 0, 2)
        if "tree_leaves" in stored.arrays:
            farthest = np.maximum(tails[_DISTANCE], tails[_RARITY] * (stored["weights"][_RARITY] != 0))
            score = _bent(score + np.clip(farthest - 12, 0, 4))
        if "screen_weights" in stored.arrays:
            # Rows that a screen of the cheap parts found ordinary kept its rough score.
            rough = _bent(_weighted(tails[_SCREENING], stored["screen_weights"]) + stored.meta["screen_base"])
            is_odd = np.maximum(tails[_WHITENED], tails[_RARITY]) > np.log(100)
            passes = is_odd | (rough > stored.meta["screen_cut"])
            score, ratio = np.where(passes, [score, ratio], [rough, 2 / (1 + np.exp(parts[_TREES]))])
        return np.array([score, ratio], np.float32)

    def _parts(self, x: np.ndarray) -> np.ndarray:
        layout, stored, white = self.layout, self.stored, self.layout.whiten(x)
        assert layout.whitened_landmarks
        kernels = Basis(stored["centers"], stored.meta["sigma"], stored["reach"])
        parts = [
            stored.meta["intercept"] + kernels.project(white, stored["theta"]),
            layout.landmarks.distance(x),
            layout.whitened_landmarks.distance(white),
            table_sums(x, stored["rarity"]) ** 0.25,
        ]
        if layout.values is None:
            return np.array([*parts, table_sums(x, layout.excess)], np.float32)
        center, regions = stored["core_center"], stored["regions"]
        forgiven = sum(np.square(transform(x - center, stored["core_axes"]).T))
        core = least_distance(x, center[None]) / stored.meta["core_thinnest"] - forgiven
        trees = self._trees([*x.T, *layout.values.entries(x, 2)])
        parts += [
            table_sums(x, layout.rarity),
            np.sqrt(np.maximum(core, 0)),
            Landmarks(regions, np.ones(len(regions)), stored["region_offsets"]).distance(x),
            layout.values.total(x, 0),
            layout.values.total(x, 1),
        ]
        return np.array([*parts, trees, -trees], np.float32)

    def _trees(self, columns: list[np.ndarray]) -> np.ndarray:
        """Each tree has three levels, so the outcomes of its seven splits tell the leaf."""
        outcomes, nodes = np.arange(2**_SPLITS), np.zeros(2**_SPLITS, int)
        for _ in range(3):
            nodes = 2 * nodes + 1 + (outcomes >> nodes & 1)
        total, stored = np.zeros(len(columns[0]), np.float32), self.stored
        for features, edges, leaves in zip(
            *(stored[f"tree_{name}"] for name in ("features", "edges", "leaves")), strict=True
        ):
            bits = ((columns[j] > edges[k]) * np.uint8(1 << k) for k, j in enumerate(features))
            total += leaves[nodes - _SPLITS].take(sum(bits))
        return total


def _weighted(tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sum(tails * weights.astype(np.float32)[:, None], axis=0)


def _bent(score: np.ndarray) -> np.ndarray:
    return np.where(score < 0.5, 0.25 / (1 - np.minimum(score, 0.5)), score)
