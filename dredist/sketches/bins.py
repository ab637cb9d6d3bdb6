"""How a sketch counts one column: in bins between quantiles, or by category. Slot 0 counts missing values."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.views import Views
from dredist.solve.bins import LARGEST, choose_edges, even_quantiles
from dredist.tables.values import as_text, distinct

SLOTS = 64
NAMED = 31
"""The most categories that have a slot of their own. The rest share the other slots by hash."""
LISTED = 256
"""The most values without a slot of their own that a sketch lists for one column."""
LONGEST_VALUE = 80
COMMON = 10
"""A value that this many rows of the sample hold is a category, and no one row's own."""

_TAILS = np.array([0.001, 0.003, 0.01, 0.02, 0.04])
_QUANTILES = np.concatenate([[0], _TAILS, even_quantiles(14), 1 - _TAILS[::-1], [1]])
_FEW_VALUES = 28


def sketch_edges(values: np.ndarray, blur: float = 0.0) -> np.ndarray:
    """Edges that are dense in the tails, and give each frequent value a bin of its own."""
    return choose_edges(values, _QUANTILES, few=_FEW_VALUES, isolate=True, blur=blur)


def count_between(values: np.ndarray, edges: np.ndarray, counts: np.ndarray) -> None:
    """Fill one histogram. Values above the last edge go to the slot after it."""
    from dredist.kernel.counting import count_bins

    # Always read-only, so that the loop is compiled once for each type.
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    count_bins(values, edges, counts[1:])
    counts[0] = len(values) - counts[1:].sum()


@dataclass(frozen=True)
class NumberBins:
    view: str
    """The axis of the column's encoding, such as "value", "items", "hour" or "year"."""
    edges: tuple[float, ...]

    @classmethod
    def learn(cls, view: str, array: pa.Array) -> NumberBins:
        return cls(view, tuple(sketch_edges(cls(view, ()).read(array)).tolist()))

    def read(self, array: pa.Array) -> np.ndarray:
        return Views(array).numbers(self.view)

    def count(self, values: np.ndarray, counts: np.ndarray) -> None:
        count_between(values, self._edges, counts)

    @property
    def foreign_slot(self) -> int:
        """Where infinity goes, and with it any word that stands where a number should."""
        return len(self.edges) + 2

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.array([*self.edges, LARGEST])


@dataclass(frozen=True)
class Categories:
    """One batch of a categorical column."""

    values: pa.Array
    slots: np.ndarray
    """Of each of the distinct ``values``."""
    positions: np.ndarray
    """Of each row among them."""

    def __getitem__(self, rows: slice | np.ndarray) -> Categories:
        return Categories(self.values, self.slots, self.positions[rows])


@dataclass(frozen=True)
class CategoryBins:
    """Sharing by hash, and not as "seen" and "never seen", keeps the reference from looking special."""

    names: tuple[str, ...]
    longest: int = LONGEST_VALUE
    """Other values are listed by this many characters, or if it is 0, by a hash that stands in for them."""

    @classmethod
    def learn(cls, array: pa.Array, longest: int = LONGEST_VALUE) -> CategoryBins:
        tally = pa.Table.from_struct_array(pc.value_counts(as_text(array).drop_null()))
        tally = tally.sort_by([("counts", "descending"), ("values", "ascending")])
        if len(tally) > NAMED:
            tally = tally.filter(pc.field("counts") >= max(COMMON, 0.015 * len(array)))
        elif not longest:
            tally = tally.filter(pc.field("counts") >= COMMON)
        return cls(tuple(tally["values"][:NAMED].to_pylist()), longest)

    def is_whole(self, listed: str) -> bool:
        """Whether a value in a sketch's counts is the value itself."""
        return listed in self.names or len(listed) < self.longest

    def _listed(self, value: str) -> str:
        return value[: self.longest] if self.longest else f"withheld #{zlib.crc32(value.encode()):08x}"

    def read(self, array: pa.Array) -> Categories:
        from dredist.kernel.counting import hash_texts

        values, positions = distinct(array)
        _, offsets, content = values.buffers()
        bounds = np.frombuffer(offsets, np.int32)[values.offset : values.offset + len(values) + 1]
        hashes = hash_texts(np.frombuffer(content or b"", np.uint8).copy(), bounds.copy())
        shared = 1 + NAMED + (hashes % np.uint64(SLOTS - 1 - NAMED)).astype(np.int64)
        named = pc.index_in(values, value_set=pa.array(self.names, pa.string())).fill_null(-1).to_numpy()
        slots = np.where(named >= 0, 1 + named, shared)
        return Categories(values, np.where(values.is_null(), 0, slots), positions)

    def count(self, column: Categories, counts: np.ndarray) -> dict[str, int]:
        """Fill one histogram, and return the commonest values that have no slot of their own."""
        tally = np.bincount(column.positions, minlength=len(column.slots))
        counts[:] = np.bincount(column.slots, tally, minlength=SLOTS)
        others = np.flatnonzero((tally > 0) & (column.slots > NAMED))
        if len(others) > LISTED:
            others = others[np.argsort(-tally[others], kind="stable")[: LISTED // 8]]
        listed: dict[str, int] = {}
        for value, rows in zip(column.values.take(others).to_pylist(), tally[others].tolist(), strict=True):
            key = self._listed(value)
            listed[key] = listed.get(key, 0) + rows
        return listed


Bins = NumberBins | CategoryBins


def learn_bins(view: str | None, array: pa.Array, longest: int = LONGEST_VALUE) -> Bins:
    return NumberBins.learn(view, array) if view else CategoryBins.learn(array, longest)
