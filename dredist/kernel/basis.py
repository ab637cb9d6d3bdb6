"""Gaussian kernels on fixed centres: phi_l(x) = exp(-|x - c_l|^2 / (2 sigma^2)).

float32 rows take the compiled tile loops; float64 rows take plain NumPy. Both work tile by tile and
never hold a rows-by-centres matrix for a whole block.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dredist.kernel.moments import Moments

_PLAIN_TILE = 2048
# Keeps products of kernels clear of subnormal numbers, which are very slow.
_VANISHED = -300.0


def squared_distances(x: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The (rows, centres) matrix in float64. For samples, not for blocks."""
    origin = centers.mean(axis=0, dtype=np.float64)
    x, centers = x - origin, centers - origin
    distances = x @ (-2 * centers.T)
    distances += np.einsum("ij,ij->i", x, x)[:, None]
    distances += np.einsum("ij,ij->i", centers, centers)
    return np.maximum(distances, 0, out=distances)


def gaussian(distances: np.ndarray, sigma: float | np.ndarray) -> np.ndarray:
    """Kernel values from squared distances."""
    exponent = distances * (-0.5 / sigma**2)
    if exponent.size and exponent.min() > _VANISHED:
        return np.exp(exponent, out=exponent)
    return np.exp(exponent, out=np.zeros_like(exponent), where=exponent > _VANISHED)


def accumulate(x: np.ndarray, centers: np.ndarray, sigmas: Sequence[float]) -> list[Moments]:
    """The Moments of the rows at each width."""
    return [Basis(centers, sigma).moments(x) for sigma in sigmas]


@dataclass(frozen=True, eq=False)
class Basis:
    centers: np.ndarray
    """Shape (b, d), in encoded units."""
    sigma: float
    reach: np.ndarray | float = 1.0
    """Each centre's width as a multiple of sigma."""

    def design(self, x: np.ndarray) -> np.ndarray:
        """The (rows, b) matrix of kernel values in float64. For samples, not for blocks."""
        return gaussian(squared_distances(x, self.centers), self.sigma * self.reach)

    def moments(self, x: np.ndarray) -> Moments:
        size = len(self.centers)
        if x.dtype != np.float32:
            return sum((Moments.of(self.design(tile)) for tile in _plain_tiles(x)), Moments.zeros(size))
        from dredist.kernel import tiles

        s1, s2 = np.zeros(size), np.zeros((size, size))
        tiles.accumulate(columns_of(x), _room_to_skip(x), _padded(self._exponents, tiles.LANES), s1, s2)
        return Moments(len(x), s1, s2 + np.tril(s2, -1).T)

    def project(self, x: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """``phi(x)^T theta`` for each row."""
        if x.dtype != np.float32:
            return np.concatenate([self.design(tile) @ theta for tile in _plain_tiles(x)])
        from dredist.kernel import tiles

        out = np.empty(len(x) + tiles.LANES, np.float32)
        tiles.project(columns_of(x), _strips(self._exponents), _padded(theta[None], tiles.BLOCK)[0], out)
        return out[: len(x)]

    @cached_property
    def _exponents(self) -> np.ndarray:
        return _distance_weights(self.centers) * (-np.log2(np.e) / (2 * np.square(self.sigma * self.reach)))


def least_distance(
    x: np.ndarray, centers: np.ndarray, scales: np.ndarray | float = 1.0, offsets: np.ndarray | float = 0.0
) -> np.ndarray:
    """For each row, the least over the centres of ``scale * squared distance + offset``."""
    if x.dtype != np.float32:
        by_tile = (squared_distances(tile, centers) * scales + offsets for tile in _plain_tiles(x))
        return np.concatenate([distances.min(axis=1) for distances in by_tile])
    from dredist.kernel import tiles

    weights = _distance_weights(centers) * scales
    weights[-1] += offsets
    # Padded with repeats of the centres, which cannot change the least.
    repeats = np.arange(len(centers) + -len(centers) % tiles.BLOCK) % len(centers)
    out = np.empty(len(x) + tiles.LANES, np.float32)
    tiles.least(columns_of(x), _room_to_skip(x), _strips(weights[:, repeats]), bool(np.any(scales != 1)), out)
    return np.maximum(out[: len(x)], 0, out=out[: len(x)])


def transform(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``x @ matrix`` in float32. Unlike BLAS, it rounds a row alike in a batch of any size."""
    from dredist.kernel import tiles

    out = np.empty((matrix.shape[1], len(x)), np.float32)
    tiles.transform(columns_of(x), _room_to_skip(x), _strips(matrix), out)
    return out.T


def float32_suffices(centers: np.ndarray, sigma: float) -> bool:
    """Whether ``|x|^2 - 2 x.c + |c|^2`` in float32 leaves the kernels right to about 1e-4."""
    return bool(np.square(centers).sum(axis=1).max() < 2000 * sigma**2)


def columns_of(x: np.ndarray) -> np.ndarray:
    """The layout that the compiled loops take. It is free for the encoder's output."""
    return np.require(x.T, np.float32, requirements=["C", "W"])


def rows_of(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``x[rows]`` in that layout, several times as quickly."""
    from dredist.kernel.lookups import pick

    out = np.empty((x.shape[1], len(rows)), np.float32)
    pick(columns_of(x), (rows,), (out,))
    return out.T


def _room_to_skip(x: np.ndarray) -> np.ndarray | None:
    """None if the first rows have too few zeros to pay for skipping them. No result depends on that choice."""
    return np.empty(x.shape[1] + 1, np.intp) if np.count_nonzero(x[:16]) < 0.7 * x[:16].size else None


def _plain_tiles(x: np.ndarray) -> Iterator[np.ndarray]:
    return (x[start : start + _PLAIN_TILE] for start in range(0, max(len(x), 1), _PLAIN_TILE))


def _distance_weights(centers: np.ndarray) -> np.ndarray:
    """Shape (d + 2, b). Applied to ``[x, |x|^2, 1]``, column k gives the squared distance to centre k."""
    return np.vstack([-2 * centers.T, np.ones(len(centers)), np.square(centers).sum(axis=1)])


def _strips(matrix: np.ndarray) -> np.ndarray:
    from dredist.kernel.tiles import BLOCK

    return np.ascontiguousarray(_padded(matrix, BLOCK).reshape(len(matrix), -1, BLOCK).transpose(1, 0, 2))


def _padded(matrix: np.ndarray, multiple: int) -> np.ndarray:
    height, width = matrix.shape
    out = np.zeros((height, width + -width % multiple), np.float32)
    out[:, :width] = matrix
    return out
