"""Independent components, by minimising the squared-loss mutual information between every pair of them.

Each component z_i gets white kernel features f_i. With C_ij the covariance of f_i and f_j, the least-squares
estimate of the pair's mutual information is ``|C_ij|^2 / 2``. Adding e_ij z_j to z_i, and the reverse, moves C_ij by

    e_ij a_i b_j^T + e_ji b_i a_j^T,    where a_i = mean(f_i') and b_i = mean(f_i z_i)

if the two are nearly independent. So a Gauss-Newton step solves a 2-by-2 system for each pair, from sums over rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.kernel.moments import Moments
from dredist.solve.spectrum import decompose
from dredist.solve.whitening import nearest_orthonormal
from dredist.types import Floats

_SEARCH_ROWS = 4000
_TILE_CELLS = 2**18
_ANGLES = np.arange(12) * np.pi / 24
_ESCAPES = 4
_LONGEST_STEP = 0.5
# Without it, the angle between two Gaussian components would take unbounded steps.
_DAMPING = 0.02


@dataclass(frozen=True, eq=False)
class Features:
    """For each component, itself and Gaussian kernels at its quantiles. Both arrays are (components, kernels)."""

    centers: Floats
    widths: Floats

    @classmethod
    def learn(cls, z: Floats) -> Features:
        count = int(np.clip(0.6 * len(z) ** (1 / 3), 5, 12))
        knots = np.quantile(z[:: max(1, len(z) // _SEARCH_ROWS)], np.linspace(0.02, 0.98, count), axis=0).T
        # Where values repeat, so do the quantiles.
        narrowest = np.maximum(0.3 * np.ptp(knots, axis=1, keepdims=True) / count, 1e-3)
        return cls(knots, np.maximum(np.gradient(knots, axis=1), narrowest))

    @classmethod
    def smooth(cls, z: Floats) -> Features:
        """A few wide kernels, under which the objective has few local minima."""
        centers = np.tile(np.linspace(-2, 2, 5), (z.shape[1], 1))
        return cls(centers, np.full_like(centers, 0.8))

    def zeros(self) -> FeatureSums:
        components, kernels = self.centers.shape
        return FeatureSums(Moments.zeros(components * (kernels + 1)), np.zeros((components, kernels + 1)))

    def sums(self, z: Floats) -> FeatureSums:
        (components, kernels), total = self.centers.shape, self.zeros()
        for tile in np.array_split(z, 1 + z.size * kernels // _TILE_CELLS):
            # In float32 the exponentials take a fraction of the time.
            u = ((tile[:, :, None] - self.centers) / self.widths).astype(np.float32).clip(-9, 9)
            values = np.exp(-0.5 * u * u)
            slopes = -(u * values).sum(axis=0, dtype=np.float64) / self.widths
            design = np.concatenate([tile[:, :, None], values], axis=2).reshape(len(tile), -1)
            total += FeatureSums(
                Moments.of(design), np.column_stack([np.full(components, len(tile)), slopes])
            )
        return total


@dataclass(frozen=True, eq=False)
class FeatureSums:
    moments: Moments
    slopes: Floats
    """The sum of each feature's derivative; shape (components, features)."""

    def __add__(self, other: FeatureSums) -> FeatureSums:
        return FeatureSums(self.moments + other.moments, self.slopes + other.slopes)


class Dependence:
    """How the components depend on each other, and the step that lessens it."""

    def __init__(self, sums: FeatureSums) -> None:
        count, size = sums.slopes.shape
        blocks = sums.moments.covariance.reshape(count, size, count, size).transpose(0, 2, 1, 3)
        own = blocks[np.arange(count), np.arange(count)]
        ridge = 1e-4 + 1 / sums.moments.n
        roots = np.array([axes / np.sqrt(values.clip(0) + ridge) for values, axes in map(decompose, own)])
        cross = roots.transpose(0, 2, 1)[:, None] @ blocks @ roots[None]
        self.apart = 1 - np.eye(count)
        self.a = np.einsum("if,ifg->ig", sums.slopes / sums.moments.n, roots)
        self.b = np.einsum("if,ifg->ig", own[:, 0], roots)
        self.gradient = np.einsum("if,ijfg,jg->ij", self.a, cross, self.b) * self.apart
        self.pairs = np.square(cross).sum(axis=(2, 3)) * self.apart / 2
        """Each pair's mutual information, sampling noise included."""
        self.noise = size**2 / (2 * sums.moments.n)
        """At most what that noise adds, on average."""
        self.spreads = np.sqrt(own[:, 0, 0])

    def step(self, *, rotate_only: bool) -> Floats:
        """The matrix that takes the components, as columns, to better ones."""
        own = np.outer(np.square(self.a).sum(axis=1), np.square(self.b).sum(axis=1)) + _DAMPING
        shared = np.outer(*[(self.a * self.b).sum(axis=1)] * 2)
        if rotate_only:
            e = (self.gradient.T - self.gradient) / (own + own.T - 2 * shared)
        else:
            e = (shared * self.gradient.T - own.T * self.gradient) / (own * own.T - shared**2)
        move = np.eye(len(e)) + e.T * _LONGEST_STEP / max(np.linalg.norm(e, 2), _LONGEST_STEP)
        return nearest_orthonormal(move) if rotate_only else move / self.spreads


def dependence_of(z: Floats, *, smooth: bool = False) -> Dependence:
    return Dependence((Features.smooth(z) if smooth else Features.learn(z)).sums(z))


def unmix(x: Floats, rng: np.random.Generator) -> Floats:
    """The matrix that takes white rows to independent components."""
    some = x[rng.permutation(len(x))[:_SEARCH_ROWS]]
    unmixing = nearest_orthonormal(rng.normal(size=(x.shape[1],) * 2))
    for _ in range(_ESCAPES):
        unmixing = _descend(some, unmixing, 30, 5e-3, rotate_only=True)
        if (turn := _escape(some @ unmixing)) is None:
            break
        unmixing = unmixing @ turn
    # Independent sources are not exactly uncorrelated in a sample, so the last steps need not be rotations.
    return _descend(x, unmixing, 25, 2e-4, rotate_only=False)


def _descend(x: Floats, unmixing: Floats, steps: int, tolerance: float, *, rotate_only: bool) -> Floats:
    identity, last, rate = np.eye(len(unmixing)), np.zeros_like(unmixing), 1.0
    for _ in range(steps):
        step = dependence_of(x @ unmixing, smooth=rotate_only).step(rotate_only=rotate_only) - identity
        # Sources that are not independent make the steps overshoot, and swing back.
        rate = rate / 2 if np.vdot(step, last) < -0.5 * np.vdot(last, last) else min(1.0, 1.3 * rate)
        unmixing, last = unmixing @ (identity + rate * step), step
        unmixing = nearest_orthonormal(unmixing) if rotate_only else unmixing
        if np.abs(step).max() < tolerance:
            break
    return unmixing


def _escape(z: Floats) -> Floats | None:
    """Out of a local minimum: the pairs that still depend on each other are tried at every angle."""
    found, count = dependence_of(z, smooth=True), z.shape[1]
    pairs = np.triu(found.pairs)
    worst = np.argsort(-pairs, axis=None)[: min(2 * count, int((pairs > 1.5 * found.noise).sum()))]
    turn, has_turned = np.eye(count), False
    rotations = [np.array([[c, -s], [s, c]]) for c, s in zip(np.cos(_ANGLES), np.sin(_ANGLES), strict=True)]
    for pair in np.column_stack(np.unravel_index(worst, pairs.shape)):
        both = z @ turn[:, pair]
        left = np.array([dependence_of(both @ rotation, smooth=True).pairs[0, 1] for rotation in rotations])
        if left.min() < 0.8 * left[0]:
            turn[:, pair], has_turned = turn[:, pair] @ rotations[left.argmin()], True
    return turn if has_turned else None
