"""The default score of stored formats 1 and 2, a weighted sum of five or eleven parts. It is only evaluated."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dredist.detector.ferns import DEPTH, Ferns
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
        center, regions, (ferns, leaves) = stored["core_center"], stored["regions"], self._trees
        forgiven = sum(np.square(transform(x - center, stored["core_axes"]).T))
        core = least_distance(x, center[None]) / stored.meta["core_thinnest"] - forgiven
        frequencies = np.reshape(list(layout.values.entries(x, 2)), (len(layout.values.sizes), len(x)))
        trees = len(leaves) * ferns.mean(leaves, x, frequencies)
        parts += [
            table_sums(x, layout.rarity),
            np.sqrt(np.maximum(core, 0)),
            Landmarks(regions, np.ones(len(regions)), stored["region_offsets"]).distance(x),
            layout.values.total(x, 0),
            layout.values.total(x, 1),
        ]
        return np.array([*parts, trees, -trees], np.float32)

    @cached_property
    def _trees(self) -> tuple[Ferns, np.ndarray]:
        """A tree of three levels is a fern of its seven splits, in which each cell lies within one leaf."""
        cells, nodes = np.arange(2**DEPTH), np.zeros(2**DEPTH, int)
        for _ in range(3):
            nodes = 2 * nodes + 1 + (cells >> (DEPTH - 1 - nodes) & 1)
        features, cuts = (
            np.pad(self.stored[f"tree_{name}"], [(0, 0), (0, DEPTH - _SPLITS)])
            for name in ("features", "edges")
        )
        return Ferns(features, cuts), self.stored["tree_leaves"].take(nodes - _SPLITS, axis=1)


def _weighted(tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sum(tails * weights.astype(np.float32)[:, None], axis=0)


def _bent(score: np.ndarray) -> np.ndarray:
    return np.where(score < 0.5, 0.25 / (1 - np.minimum(score, 0.5)), score)
