"""Random partitions of the rows. A fern is ten cuts, each on one feature, and so 1,024 cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dredist.kernel.basis import columns_of, rows_of

_DEPTH = 10
_RATIO_FERNS, _ISOLATING_FERNS = 128, 64
_CANDIDATES = 24
_SCREENING_SHARE = 1 / 8
_ON_SURPRISES = 0.2
# How often a frequency is cut, beside a coordinate.
_FREQUENCY_ODDS = 1 / 3
_DRAWS = 5
_ROWS_IN_RANGE = 256


@dataclass(frozen=True, eq=False)
class Ferns:
    """The features are a row's coordinates, and after them any ``more``, which is (features, rows)."""

    features: np.ndarray
    cuts: np.ndarray
    """In the whole steps of ``in_steps``. Both are of shape (ferns, depth)."""

    @classmethod
    def around_suspects(
        cls, x: np.ndarray, derived: np.ndarray, surprises: int, growth: np.ndarray, rng: np.random.Generator
    ) -> Ferns:
        """Each cut lies near the value of a suspect, the most surprising of some rows, on the way to that of any row.

        The first rows of ``derived`` are so many ``surprises``, and the others are frequencies. Every third fern
        takes any row for a suspect, since a group that is too frequent need not be surprising. Half of the cuts on
        coordinates go by their ``growth``.
        """
        columns, shape = np.vstack([in_steps(x.T), in_steps(derived)]), (_RATIO_FERNS, _DEPTH)
        odds = np.append(np.zeros(x.shape[1] + surprises), np.full(len(derived) - surprises, _FREQUENCY_ODDS))
        leads = np.square(growth[varying := _varying(x)]) + 1e-12
        odds[varying] = (1 + leads / leads.mean()) / 2
        odds *= (1 - _ON_SURPRISES) / odds.sum()
        odds[x.shape[1] :][:surprises] = _ON_SURPRISES / surprises
        features = rng.choice(len(odds), shape, p=odds)
        candidates = rng.integers(len(x), size=(_CANDIDATES, *shape))
        best = derived[:surprises].sum(axis=0)[candidates].argmax(axis=0)
        best[::3] = 0
        rows = np.take_along_axis(candidates, best[None], axis=0)[0]
        own = other = columns[features, rows].astype(float)
        for _ in range(_DRAWS):
            other = np.where(other == own, columns[features, rng.integers(len(x), size=shape)], other)
        return cls(features, np.floor(own + rng.random(shape) ** 3 * (other - own)).astype(np.int16))

    @classmethod
    def isolating(cls, x: np.ndarray, rng: np.random.Generator) -> Ferns:
        """Each cut lies anywhere in the range of a few rows, as in an isolation forest, so most fall in gaps."""
        features = rng.choice(_varying(x), (_ISOLATING_FERNS, _DEPTH))
        values = x[rng.integers(len(x), size=(_ROWS_IN_RANGE, *features.shape)), features]
        # The encoder's asinh has narrowed the gaps.
        low, high = np.sinh([values.min(axis=0), values.max(axis=0)], dtype=float)
        return cls(features, in_steps(np.arcsinh(rng.uniform(low, high))))

    def zeros(self) -> np.ndarray:
        return np.zeros((len(self.cuts), 2 ** self.cuts.shape[1]), np.int64)

    def add(self, counts: np.ndarray, x: np.ndarray, more: np.ndarray | None = None) -> np.ndarray:
        """Add the rows to each cell's count, in place."""
        from dredist.kernel.ferns import count_cells

        count_cells(*self._arguments(x, more), counts)
        return counts

    def mean(self, table: np.ndarray, x: np.ndarray, more: np.ndarray | None = None) -> np.ndarray:
        """For each row, the mean over the ferns of its cell's entry in ``table``."""
        from dredist.kernel.ferns import sum_cells

        out = np.empty(len(x), np.float32)
        sum_cells(*self._arguments(x, more), table, out)
        return out / np.float32(len(table))

    def screened_mean(
        self, table: np.ndarray, matters: Callable[[np.ndarray], np.ndarray], x: np.ndarray, *more: np.ndarray
    ) -> np.ndarray:
        """The mean over the first few ferns, and over all of them for the rows in which that one ``matters``."""
        first, rest = self._parts
        means = first.mean(table[: len(first.cuts)], x, *more)
        rows = np.flatnonzero(matters(means))
        others = rest.mean(
            table[len(first.cuts) :], rows_of(x, rows), *(rows_of(each.T, rows).T for each in more)
        )
        means[rows] = _SCREENING_SHARE * means[rows] + (1 - _SCREENING_SHARE) * others
        return means

    @cached_property
    def _parts(self) -> list[Ferns]:
        count = int(_SCREENING_SHARE * len(self.cuts))
        return [Ferns(self.features[some], self.cuts[some]) for some in (slice(count), slice(count, None))]

    @cached_property
    def _used(self) -> tuple[np.ndarray, np.ndarray]:
        used, places = np.unique(self.features, return_inverse=True)
        return used, places.reshape(self.features.shape)

    def _arguments(self, x: np.ndarray, more: np.ndarray | None) -> tuple[np.ndarray, ...]:
        more = np.empty((0, len(x))) if more is None else more
        return columns_of(x), columns_of(more.T), *self._used, self.cuts


def in_steps(values: np.ndarray) -> np.ndarray:
    """As the ferns compare them: in whole 2,048ths, between -16 and 16."""
    from dredist.kernel.ferns import to_steps

    out = np.empty(values.shape, np.int16)
    to_steps(np.ascontiguousarray(values, np.float32).ravel(), out.ravel())
    return out


def _varying(x: np.ndarray) -> np.ndarray:
    varies = np.ptp(x, axis=0) > 0
    return np.flatnonzero(varies if varies.any() else ~varies)
