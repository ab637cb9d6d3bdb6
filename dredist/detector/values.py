"""The exact values of numeric columns that repeat, such as prices, codes and counts. Kernels and bins blur them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.engine.folds import repeated_share
from dredist.kernel.basis import columns_of

_MOST_COORDINATES = 128
_MOST_VALUES = 8192
_MOST_CELLS = 2**15
_LEAST_REPEATED = 0.1
_PSEUDO_ROWS = 4
_FEW_VALUES = 12


class _Grid(NamedTuple):
    """Cells that are narrow enough to tell a column's values apart, and wide enough to forgive rounding."""

    low: float
    per_cell: float
    codes: np.ndarray
    """Each cell's value, counting from 1, or 0 for none."""

    @classmethod
    def of(cls, values: np.ndarray) -> _Grid:
        from dredist.kernel.lookups import find_values

        values = values.astype(np.float64)
        width = max(min(np.diff(values).min() / 16, 1e-2), np.ptp(values) / (_MOST_CELLS - 6), 1e-5)
        low, count = float(values[0] - 2.5 * width), int(np.ptp(values) / width) + 6
        codes, cells = np.zeros(count, np.uint16), np.empty(len(values), np.uint16)
        for nudge in (-width / 4, width / 4, 0):
            find_values(
                (values + nudge).astype(np.float32), low, 1 / width, np.arange(count, dtype=np.uint16), cells
            )
            codes[cells] = np.arange(1, len(values) + 1)
        return cls(low, float(1 / width), codes)


@dataclass(frozen=True, eq=False)
class Values:
    coordinates: np.ndarray
    known: np.ndarray
    """For each coordinate in turn: a place that stands for any other value, then its values in rising order."""
    sizes: np.ndarray
    """Each coordinate's number of places."""

    @classmethod
    def learn(cls, encoder: Encoder, reference: np.ndarray, data: np.ndarray) -> Values:
        numbers = [encoder.slices[column.name].start for column in encoder.columns if column.kind == "number"]
        repeating = (
            j
            for j in numbers
            if np.ptp(reference[:, j]) and repeated_share(reference[:, j]) > _LEAST_REPEATED
        )
        coordinates, known = [], [np.empty(0, np.float32)]
        for j, _ in zip(repeating, range(_MOST_COORDINATES), strict=False):
            values, counts = np.unique(np.append(reference[:, j], data[:, j]), return_counts=True)
            coordinates.append(j)
            known.append(
                np.append(np.float32(0), np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_VALUES]]))
            )
        sizes = np.array([len(values) for values in known[1:]], np.int64)
        return cls(np.array(coordinates, np.int64), np.concatenate(known), sizes)

    def __reduce__(self) -> tuple[type[Values], tuple[np.ndarray, ...]]:
        # The grids are large, and quick to make again.
        return Values, (self.coordinates, self.known, self.sizes)

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes)])]

    @cached_property
    def _grids(self) -> list[_Grid]:
        return [_Grid.of(self.known[span][1:]) for span in self._spans]

    @property
    def has_many(self) -> np.ndarray:
        """Which coordinates have too many values for a few splits to tell the common ones from the rare."""
        return self.sizes > _FEW_VALUES

    def _codes(self, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        from dredist.kernel.lookups import find_values

        columns, codes = columns_of(x), np.empty(len(x), np.uint16)
        for j, span, grid in zip(self.coordinates, self._spans, self._grids, strict=True):
            find_values(columns[j], *grid, codes)
            yield span, codes

    def count(self, x: np.ndarray) -> np.ndarray:
        counts = np.zeros(len(self.known), np.int64)
        for span, codes in self._codes(x):
            counts[span] = np.bincount(codes, minlength=span.stop - span.start)
        return counts

    def table(self, reference: np.ndarray, data: np.ndarray) -> np.ndarray:
        """From two tables' counts, each place's novelty, excess and frequency.

        A value that the reference lacks is as surprising as it is unusual for a value there to occur only once
        (Good and Turing). Excess is the log of the data's share over the reference's.
        """
        table = np.zeros((len(self.known), 3), np.float32)
        for span in self._spans:
            ours, theirs, (novelty, excess, frequency) = reference[span], data[span], table[span].T
            n, m = max(ours.sum(), 1), theirs.sum()
            novelty[0] = np.log((n + 0.5) / (ours[0] + np.sum(ours[1:] == 1) + 0.5))
            novelty[ours == 0] = novelty[0]
            if m:
                prior = _PSEUDO_ROWS / min(n, m)
                excess[1:] = np.log((theirs[1:] / m + prior) / (ours[1:] / n + prior))
            frequency[1:] = ours[1:] + theirs[1:]
        return table

    def read(self, x: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's summed novelty and excess, (2, rows), and its values' frequencies, (coordinates, rows)."""
        from dredist.kernel.lookups import read_values

        sums, frequencies = np.zeros((2, len(x)), np.float32), np.empty((len(self.sizes), len(x)), np.float32)
        for (span, codes), kept in zip(self._codes(x), frequencies, strict=True):
            read_values(codes, table[span], sums, kept)
        return sums, frequencies
