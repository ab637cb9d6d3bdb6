"""Which fold a row is in. It depends on the row's position, time or values, never on how the table is cut."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.tables.schema import is_number, is_text
from dredist.tables.strings import Strings
from dredist.tables.values import as_numbers, as_seconds, decoded, distinct, is_missing
from dredist.tables.vectors import holds_number_lists, weighted_sums

FOLDS = 5
_DAY = 86_400
_SHORT_STRETCHES = 5
_COMMON_SHARE = 0.02


def scrambled(positions: np.ndarray) -> np.ndarray:
    """A fixed pseudo-random uint64 for each position, so that no period in the rows lines up with it."""
    bits = positions.astype(np.uint64)
    bits += np.uint64(1)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def folds_of(positions: np.ndarray, count: int = FOLDS) -> np.ndarray:
    """Every run of ``count`` rows is dealt to the folds, from a fold that changes from run to run."""
    return (positions + _turns(positions // count)) % count


def _turns(runs: np.ndarray) -> np.ndarray:
    return (scrambled(runs) >> np.uint64(40)).astype(np.int64)


def fold_rows(positions: np.ndarray) -> list[np.ndarray]:
    """For each fold, which of these rows are in it."""
    folds = folds_of(positions)
    return [np.flatnonzero(folds == fold) for fold in range(FOLDS)]


def row_keys(data: pa.RecordBatch | pa.Table) -> np.ndarray:
    """A uint64 for each row that depends on its values alone, so that copies of a row share it."""
    keys = np.zeros(len(data), np.uint64)
    for column in data.columns:
        keys = scrambled(keys ^ (keys >> np.uint64(32)) ^ _value_keys(column))
    return keys


def _value_keys(array: pa.Array) -> np.ndarray:
    if not (isinstance(array, pa.DictionaryArray) and is_text(array.type.value_type)):
        array = decoded(array)
    if pa.types.is_timestamp(array.type):
        ticks = array.cast(pa.timestamp("ns", array.type.tz), safe=False).cast(pa.int64())
        return pd.util.hash_array(ticks.fill_null(-1).to_numpy())
    if is_number(array.type):
        # Adding zero makes -0.0 and 0.0 one value.
        return pd.util.hash_array(as_numbers(array)[0].astype(np.float64) + 0.0)
    if holds_number_lists(array.type):
        return pd.util.hash_array(weighted_sums(array) + 0.0)
    from dredist.kernel.counting import hash_texts

    values, places = distinct(array)
    data, bounds = Strings.of(values)
    keys = hash_texts(data.copy(), bounds)
    keys[is_missing(values)] = np.iinfo(np.uint64).max
    return keys[places]


def repeated_share(keys: np.ndarray) -> float:
    """The share of rows that have a copy."""
    counts = np.unique(keys, return_counts=True)[1]
    return float(counts[counts > 1].sum() / max(len(keys), 1))


def copied_share(keys: np.ndarray, other: np.ndarray) -> float:
    """The share of a sample's rows that repeat for some reason other than chance.

    Where values tie naturally, a row of the ``other`` table finds its like in the sample as often as the sample's
    own rows do. Duplication raises only the second share. Two standard errors are taken off the difference.
    """
    if not len(keys) or not len(other):
        return 0.0
    own, found = repeated_share(keys), float(np.isin(other, keys).mean())
    error = np.sqrt(2 * own * (1 - own) / len(keys) + found * (1 - found) / len(other))
    return max(own - found - 2 * float(error), 0.0)


@dataclass(frozen=True, eq=False)
class FoldRule:
    """Rows are dealt to folds by position, unless they must stay together as copies or as a stretch of time."""

    count: int = FOLDS
    copies: Sequence[str] = ()
    """Rows that agree in these columns share a fold."""
    common: Sequence[int] | np.ndarray = ()
    """The keys of rows that are dealt by position all the same."""
    clock: str | None = None
    """Rows between two ``cuts`` of this column, in seconds, share a fold."""
    cuts: Sequence[float] = ()

    @classmethod
    def of_copies(cls, count: int, columns: Sequence[str], keys: np.ndarray, other: np.ndarray) -> FoldRule:
        """From the keys of a sample, and of the other table's.

        A row that recurs in the other table, or is a good share of this one, ties by nature. It stays in every
        fold, or the others would find it odd.
        """
        (ours, our_counts), (theirs, their_counts) = (np.unique(k, return_counts=True) for k in (keys, other))
        recurring = np.intersect1d(ours, theirs[their_counts > 1])
        common = np.union1d(recurring, ours[our_counts > _COMMON_SHARE * len(keys)])
        return cls(count, list(columns), common)

    @classmethod
    def of_time(cls, count: int, clock: str, seconds: np.ndarray, *, is_cyclic: bool) -> FoldRule | None:
        """From a sample's times. None if they are too few to fill the folds about evenly.

        Each fold is one stretch, unless that would take a time of day or a weekday from all the other folds.
        """
        seconds = seconds[np.isfinite(seconds)]
        stretches = count * (_SHORT_STRETCHES if is_cyclic and np.ptp(seconds) < 14 * _DAY else 1)
        cuts = np.unique(np.quantile(seconds, np.arange(1, stretches) / stretches, method="higher"))
        sizes = np.bincount(folds_of(np.searchsorted(cuts, seconds, side="right"), count), minlength=count)
        return (
            cls(count, clock=clock, cuts=cuts.tolist()) if sizes.min() > len(seconds) / (3 * count) else None
        )

    @property
    def columns(self) -> list[str]:
        return [self.clock] if self.clock else list(self.copies)

    def of_sample(self, data: pa.Table, positions: np.ndarray) -> np.ndarray:
        return self._kept_together(data, folds_of(positions, self.count))

    def of_batch(self, data: pa.RecordBatch, offset: int) -> np.ndarray:
        """The same for consecutive rows, with the arithmetic done once for each run."""
        first, skip = divmod(offset, self.count)
        turns = _turns(np.arange(first, first + len(data) // self.count + 2)) % self.count
        deals = np.add.outer(*[np.arange(self.count, dtype=np.int8)] * 2) % self.count
        return self._kept_together(data, deals.take(turns, axis=0).ravel()[skip : skip + len(data)])

    def _kept_together(self, data: pa.RecordBatch | pa.Table, by_position: np.ndarray) -> np.ndarray:
        if self.clock:
            seconds = as_seconds(decoded(data.column(self.clock)))
            stretches = np.searchsorted(self.cuts, seconds, side="right")
            return np.where(np.isnan(seconds), by_position, folds_of(stretches, self.count))
        if self.copies:
            keys = row_keys(data.select(self.copies))
            by_key = (keys >> np.uint64(40)).astype(np.int64) % self.count
            return np.where(np.isin(keys, np.asarray(self.common, np.uint64)), by_position, by_key)
        return by_position
