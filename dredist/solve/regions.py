"""Where two samples of unit vectors differ: a permutation test, and the directions of the regions that changed.

Neighbourhoods are formed without looking at which sample a row is from, so their counts can be tested exactly.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp, xlogy

from dredist.solve.spectrum import decompose
from dredist.types import Floats, Integers, Mask

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FEWEST_ROWS = 16
_MOST_ROWS, _MOST_ITEMS = 8000, 2**22
_CENTERS = 600
_SIZES = (8, 16, 32, 64, 128, 256)
_SHIFTS, _SHIFTED_BY = 2, 32
_PERMUTATIONS = 499
_WIDEST_WHITENED = 1024
_RIDGE = 2.0
_FALSE_REGION = 0.01
_APART = 0.1


def most_rows(length: int) -> int:
    """How many vectors of this length are pooled."""
    return min(_MOST_ROWS, max(_MOST_ITEMS // max(length, 1), 2000))


@dataclass(frozen=True, eq=False)
class Pooled:
    """A bounded, shuffled sample of the distinct rows of both samples."""

    x: Floats
    """Less their ``mean``."""
    mean: Floats
    is_current: Mask

    @classmethod
    def of(cls, reference: Floats, current: Floats) -> Pooled:
        """One copy of a repeated row stays, so that copies are no evidence."""
        rng, most = np.random.default_rng(0), most_rows(reference.shape[1])
        room = max(most - min(len(reference), len(current)), most // 2)
        sides = [side[rng.permutation(len(side))[:room]] for side in (reference, current)]
        x, order = np.concatenate(sides), rng.permutation(sum(map(len, sides)))
        keys = np.einsum("ij,j->i", x, rng.normal(size=x.shape[1]))
        kept = order[np.sort(np.unique(keys[order], return_index=True)[1])]
        mean = x[kept].mean(axis=0, dtype=np.float64).astype(np.float32)
        return cls(x[kept] - mean, mean, kept >= len(sides[0]))

    @property
    def is_testable(self) -> bool:
        return len(self.x) >= FEWEST_ROWS and 0 < self.is_current.sum() < len(self.x)

    @cached_property
    def _sizes(self) -> list[int]:
        return [size for size in _SIZES if size <= len(self.x) // 2]

    @cached_property
    def _neighbours(self) -> Integers:
        """For each centre, the nearest rows in order. A centre is a row, or has moved to its neighbours' mean."""
        x = self.x / (np.linalg.norm(self.x, axis=1, keepdims=True) + np.float32(1e-20))
        centers, found, most = x[:_CENTERS], [], self._sizes[-1]
        for _ in range(_SHIFTS + 1):
            distances = -centers @ x.T
            near = np.argpartition(distances, most, axis=1)[:, :most]
            found.append(np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(axis=1), 1))
            centers = self._members(found[-1][:, : min(_SHIFTED_BY, most)]) @ x
        return np.concatenate(found)

    def _members(self, rows: Integers) -> csr_array:
        from scipy.sparse import csr_array

        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return csr_array((np.ones(rows.size, np.float32), rows.ravel(), starts), (len(rows), len(self.x)))

    def _counts(self, labels: Floats) -> Iterator[tuple[int, Integers]]:
        """For each size, the current rows in each neighbourhood, under each column of labels."""
        counts = np.zeros((len(self._neighbours), labels.shape[1]), np.float32)
        for start, size in zip([0, *self._sizes], self._sizes, strict=False):
            counts += self._members(self._neighbours[:, start:size]) @ labels
            yield size, counts.astype(np.int16)

    def _evidence(self, size: int) -> Floats:
        """The log likelihood ratio of each count of current rows in a neighbourhood of this size."""
        counts, share = np.arange(size + 1), self.is_current.mean()
        rest = size - counts
        return xlogy(counts, counts / (size * share)) + xlogy(rest, rest / (size * (1 - share)))

    def p_value(self) -> float:
        """That the samples have one distribution, by their means, all neighbourhoods and the most changed ones."""
        from scipy.stats import hypergeom, rankdata  # It takes half a second to load.

        if not self.is_testable:
            return 1.0
        rng = np.random.default_rng(1)
        shuffled = (rng.permutation(self.is_current) for _ in range(_PERMUTATIONS))
        labels = np.column_stack([self.is_current, *shuffled]).astype(np.float32)
        overall, peaks, least = [], [], 1.0
        for size, counts in self._counts(labels):
            evidence = self._evidence(size)
            overall.append(evidence[counts].mean(axis=0))
            peaks.append(np.log(np.exp(evidence.clip(max=600))[counts].sum(axis=0)))
            chance = hypergeom(len(self.x), self.is_current.sum(), size)
            least = min(least, chance.sf(counts[:, 0].max() - 1), chance.cdf(counts[:, 0].min()))
        means = np.square(self.x.T @ labels).sum(axis=0)
        ranks = rankdata(-np.array([means, np.sum(overall, axis=0), logsumexp(peaks, axis=0)]), "max", axis=1)
        combined = (1 / ranks).sum(axis=0)
        p_value = float(np.mean(combined >= combined[0]))
        # Beyond every permutation, Bonferroni's bound tells how far.
        bound = least * 2 * len(self._sizes) * len(self._neighbours)
        return min(p_value, float(bound)) if p_value < 1.5 / len(combined) else p_value

    def changed_regions(self, most: int) -> list[Floats]:
        """The directions of those whose neighbourhood passes Bonferroni's bound over all of them."""
        found = self.changed_neighbourhoods(most)
        sure = np.log(len(self._sizes) * len(self._neighbours) / _FALSE_REGION) if found else 0
        return [self.refined(rows) for evidence, rows in found if evidence > sure]

    def separation(self) -> Floats | None:
        """A direction along which many current rows lie beyond every reference row, also among held-out rows."""
        teaches = np.arange(len(self.x)) % 2 == 0
        groups = [
            self.x[half & side]
            for half in (teaches, ~teaches)
            for side in (self.is_current, ~self.is_current)
        ]
        if min(map(len, groups)) < FEWEST_ROWS:
            return None
        direction = self._discriminant(groups[0].mean(axis=0) - groups[1].mean(axis=0))
        return direction if np.mean(groups[2] @ direction > (groups[3] @ direction).max()) > _APART else None

    def plane(self, directions: Sequence[Floats]) -> Floats:
        """Two orthonormal rows: these directions, or the means' difference, and then the widest axis."""
        first, *others = directions or [self.x[self.is_current].sum(axis=0) + 1e-12]
        if not others:
            unit = first / np.linalg.norm(first)
            rest = (x := self.x[:500]) - np.outer(x @ unit, unit)
            others = [rest.T @ decompose(rest @ rest.T)[1][:, -1]]
        basis, triangle = np.linalg.qr(np.column_stack([first, others[0]]))
        return (basis * np.where(triangle.diagonal() < 0, -1, 1)).T

    def changed_neighbourhoods(self, most: int, sign: int = 0) -> list[tuple[float, Integers]]:
        """The evidence and the rows of those that changed most, and hardly overlap. ``sign`` 1 asks for growth."""
        if not self.is_testable:
            return []
        by_size = [
            self._evidence(size)[counts[:, 0]] * (sign * (counts[:, 0] - size * self.is_current.mean()) >= 0)
            for size, counts in self._counts(self.is_current[:, None].astype(np.float32))
        ]
        evidence, found = np.array(by_size), []
        for _ in range(most):
            size, center = np.unravel_index(evidence.argmax(), evidence.shape)
            if evidence[size, center] <= 0:
                break
            rows = self._neighbours[center, : self._sizes[size]]
            found.append((float(evidence[size, center]), rows))
            shared = np.isin(self._neighbours, rows).cumsum(axis=1)[:, np.array(self._sizes) - 1].T
            evidence[shared > np.minimum(self._sizes, len(rows))[:, None] / 4] = 0
        return found

    def direction_of(self, rows: Integers | Mask) -> Floats:
        """The unit vector along which these rows best stand apart from the rest: a ridge discriminant."""
        return self._discriminant(self.x[rows].mean(axis=0, dtype=np.float64))

    def _discriminant(self, direction: Floats) -> Floats:
        if len(direction) <= _WIDEST_WHITENED:
            direction = self._precision @ direction
        return direction / (np.linalg.norm(direction) or 1)

    def refined(self, rows: Integers) -> Floats:
        """The direction of a neighbourhood, once it has gathered the rows that lie as far along it."""
        for _ in range(2):
            rows = np.argsort(-self.x @ self.direction_of(rows).astype(np.float32))[: len(rows)]
        return self.direction_of(rows)

    @cached_property
    def _precision(self) -> Floats:
        covariance = (self.x.T @ self.x).astype(np.float64)
        ridge = _RIDGE * covariance.diagonal().mean() + 1e-30
        return np.linalg.inv(covariance + ridge * np.eye(len(covariance)))
