"""The exact values of numeric columns that repeat, such as prices, codes and counts. Kernels and bins blur them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.kernel.basis import columns_of

_MOST_COORDINATES = 128
_MOST_VALUES = 8192
_MOST_CELLS = 2**15
_LEAST_REPEATED = 0.1
_STANDARD_ERRORS, _EXCESS_POWER = 3, 4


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
    table: np.ndarray
    """Shape (places, measures): novelty, and the log of the count in the samples. Format 2 has other measures."""

    @classmethod
    def learn(
        cls, encoder: Encoder, reference: np.ndarray, data: np.ndarray, *, is_shared: bool = False
    ) -> Values:
        """If one layout ``is_shared`` by all folds, these rows of the data are among those that the ferns count, and
        the reference's are not. Frequencies are then of the reference alone, or the data's would look too high.
        """
        coordinates, known, table = [], [np.empty(0, np.float32)], [np.empty((0, 2), np.float32)]
        for j in (encoder.slices[column.name].start for column in encoder.columns if column.kind == "number"):
            values, ours = np.unique(reference[:, j], return_counts=True)
            if len(values) < 2 or ours[ours > 1].sum() <= _LEAST_REPEATED * len(reference):
                continue
            values, places = np.unique(np.append(reference[:, j], data[:, j]), return_inverse=True)
            both, ours = np.bincount(places), np.bincount(places[: len(reference)], minlength=len(values))
            # A value that one row of the data has alone is like any other new value.
            kept = np.sort(
                np.argsort(-both - ours, kind="stable")[: min(np.sum(both + ours > 1), _MOST_VALUES)]
            )
            coordinates.append(j)
            known.append(np.append(np.float32(0), values[kept]))
            novelty = _novelty(ours[kept], (both - ours)[kept], len(reference), len(data))
            table.append(
                np.log(
                    [novelty, np.append(1, np.maximum(ours if is_shared else both, 1)[kept])],
                    dtype=np.float32,
                ).T
            )
            if len(coordinates) == _MOST_COORDINATES:
                break
        sizes = np.array([len(values) for values in known[1:]], np.int64)
        return cls(np.array(coordinates, np.int64), np.concatenate(known), sizes, np.concatenate(table))

    def __reduce__(self) -> tuple[type[Values], tuple[np.ndarray, ...]]:
        # The grids are large, and quick to make again.
        return Values, (self.coordinates, self.known, self.sizes, self.table)

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes)])]

    @cached_property
    def _grids(self) -> list[_Grid]:
        return [_Grid.of(self.known[span][1:]) for span in self._spans]

    def entries(self, x: np.ndarray, measure: int) -> Iterator[np.ndarray]:
        """For each coordinate, that measure of each row's value."""
        from dredist.kernel.lookups import find_values

        columns, codes = columns_of(x), np.empty(len(x), np.uint16)
        for j, span, grid in zip(self.coordinates, self._spans, self._grids, strict=True):
            find_values(columns[j], *grid, codes)
            yield self.table[span, measure].take(codes)

    def total(self, x: np.ndarray, measure: int = 0) -> np.ndarray:
        return sum(self.entries(x, measure), np.zeros(len(x), np.float32))


def _novelty(ours: np.ndarray, theirs: np.ndarray, rows: int, their_rows: int) -> np.ndarray:
    """Of any other value, then of those that the reference and the data have so many times; before the log.

    A new value is as surprising as it is rare for a reference row's to be single (Good and Turing). Any value is the
    more surprising if it is surely commoner in the data, as when a sensor sticks.
    """
    new = (rows + 0.5) / (rows - ours[ours > 1].sum() + 0.5)
    least = (theirs - _STANDARD_ERRORS * np.sqrt(theirs)) / max(their_rows, 1)
    most = np.maximum(ours + np.sqrt(ours), 1) / rows
    return np.append(new, np.where(ours > 0, 1, new) * np.maximum(least / most, 1) ** _EXCESS_POWER)
