"""How easily a few random cuts part a row from the reference's bulk. Outliers in the reference hardly lower it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.detector.ferns import Ferns

_LEAST_SHARE = 1 / 256
_LEAST_UNIT = 0.1


@dataclass(frozen=True, eq=False)
class Isolation:
    ferns: Ferns
    table: np.ndarray
    """Minus the log of each cell's share of the reference, shifted and scaled."""

    @classmethod
    def learn(cls, reference: np.ndarray, rng: np.random.Generator) -> Isolation:
        """The scale is a surprise's, less 1: the top fifth of the rows reach 0.6, and the top tenth 1.3."""
        ferns = Ferns.isolating(reference, rng)
        shares = ferns.add(ferns.zeros(), reference) / len(reference)
        table = -np.log(shares + _LEAST_SHARE, dtype=np.float32)
        fifth, tenth = np.quantile(ferns.mean(table, reference), [0.8, 0.9])
        unit = max((tenth - fifth) / np.log(2), _LEAST_UNIT)
        return cls(ferns, ((table - tenth) / unit + np.log(10) - 1).astype(np.float32))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(self.ferns.mean(self.table, x), 0)
