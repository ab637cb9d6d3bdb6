"""How easily a few random cuts part a row from the reference's bulk. Outliers in the reference hardly lower it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.detector.ferns import Ferns

_LEAST_SHARE = 1 / 256
# Where most rows tie, their spread says little.
_LEAST_UNIT = 0.4
_SCREEN_MARGIN = 0.5


@dataclass(frozen=True, eq=False)
class Isolation:
    ferns: Ferns
    table: np.ndarray
    """Minus the log of each cell's share of the reference, shifted and scaled."""

    @classmethod
    def learn(cls, reference: np.ndarray, rng: np.random.Generator) -> Isolation:
        """On the scale of a surprise: a fifth of the rows reach log 5, and a tenth log 10."""
        ferns = Ferns.isolating(reference, rng)
        shares = ferns.add(ferns.zeros(), reference) / len(reference)
        table = -np.log(shares + _LEAST_SHARE, dtype=np.float32)
        fifth, tenth = np.quantile(ferns.mean(table, reference), [0.8, 0.9])
        unit = max((tenth - fifth) / np.log(2), _LEAST_UNIT)
        return cls(ferns, ((table - tenth) / unit + np.log(10)).astype(np.float32))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.ferns.mean(self.table, x)

    def above(self, least: float, x: np.ndarray) -> np.ndarray:
        """By how much each row's isolation passes ``least``. A row that the first ferns find far below it has 0."""
        means = self.ferns.screened_mean(self.table, lambda rough: rough > least - _SCREEN_MARGIN, x)
        return np.maximum(means - least, 0)
