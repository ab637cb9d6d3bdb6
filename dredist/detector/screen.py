"""The first stage of the cascade: a rough score from the cheap parts, which decides who gets the full one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.detector.parts import CHEAP, RARITY, WHITENED_DISTANCE, bent, weigh, weighted_sum

_LEAST_PASSED = 0.1
# Of the rows whose full score is as high as the reference's top fiftieth, this share must pass.
_HIGH, _HIGH_PASSED = 0.02, 0.98
# A row that one of these parts alone finds as odd as one in a hundred passes, whatever the others say.
_ALARMING = float(np.log(100))
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Screen:
    weights: np.ndarray
    """Of the cheap parts. Each has its own weight, and a share of the costly parts' that it predicts."""
    base: float
    cut: float
    """Rows whose rough score is above it pass."""

    @classmethod
    def learn(cls, reference: np.ndarray, data: np.ndarray, weights: np.ndarray) -> Screen:
        """From the tails of all parts, (parts, rows), and their weights in the full score."""
        tails = np.hstack([reference, data])
        costly = np.delete(weights, CHEAP) @ np.delete(tails, CHEAP, axis=0).clip(max=2 * _ALARMING)
        cheap = tails[CHEAP].clip(max=2 * _ALARMING).astype(np.float64)
        means = cheap.mean(axis=1)
        cheap -= means[:, None]
        shares = _nonnegative_slopes(cheap @ cheap.T / len(costly), cheap @ costly / len(costly))
        screen = cls(weights[CHEAP] + shares, float(costly.mean() - shares @ means), np.inf)
        (rough, is_alarming), full = screen(tails[CHEAP]), weigh(tails, weights)
        is_high = full >= np.quantile(full[: reference.shape[1]], 1 - _HIGH)
        needed = np.quantile(np.where(is_alarming, np.inf, rough)[is_high], 1 - _HIGH_PASSED, method="lower")
        usual = np.quantile(rough[: reference.shape[1]], 1 - _LEAST_PASSED)
        return cls(screen.weights, screen.base, float(min(usual, needed)))

    def __call__(self, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the cheap parts' tails: each row's rough score, and whether it passes."""
        rough = bent(weighted_sum(tails, self.weights) + np.float32(self.base))
        alone = np.maximum(tails[CHEAP.index(WHITENED_DISTANCE)], tails[CHEAP.index(RARITY)])
        return rough, (rough > self.cut) | (alone > _ALARMING)


def _nonnegative_slopes(covariances: np.ndarray, with_target: np.ndarray) -> np.ndarray:
    """Least squares, less the parts whose slope is negative: no oddness may lower the rough score."""
    slopes, used = np.zeros(len(with_target)), np.arange(len(with_target))
    while True:
        found = np.linalg.solve(
            covariances[np.ix_(used, used)] + _RIDGE * np.eye(len(used)), with_target[used]
        )
        if (found >= 0).all():
            slopes[used] = found
            return slopes
        used = np.delete(used, found.argmin())
