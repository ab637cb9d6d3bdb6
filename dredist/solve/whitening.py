"""A linear map under which the columns are uncorrelated, with unit variance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.solve.spectrum import decompose
from dredist.types import Floats

_NEGLIGIBLE = 1e-10


@dataclass(frozen=True, eq=False)
class Whitening:
    mean: Floats
    matrix: Floats
    """Shape (columns, rank). The principal components of the standardised columns, largest first."""
    loadings: Floats
    """Shape (columns, rank): each standardised column as a combination of the white coordinates."""

    @classmethod
    def learn(cls, x: Floats, weights: Floats | None = None) -> Whitening:
        """Directions in which ``x`` does not vary are dropped."""
        mean = np.average(x, axis=0, weights=weights)
        covariance = np.atleast_2d(np.cov(x, rowvar=False, aweights=weights, bias=True))
        spread = np.where(np.ptp(x, axis=0) > 0, np.sqrt(covariance.diagonal()), np.inf)
        variances, axes = decompose(covariance / np.outer(spread, spread))
        kept = np.flatnonzero(variances > _NEGLIGIBLE * max(variances[-1], 1))[::-1]
        roots = np.sqrt(variances[kept])
        return cls(mean, axes[:, kept] / roots / spread[:, None], axes[:, kept] * roots)

    @property
    def rank(self) -> int:
        return self.matrix.shape[1]

    def __call__(self, x: Floats) -> Floats:
        return (x - self.mean) @ self.matrix


def nearest_orthonormal(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right
