"""A table's classes: their labels, their counts and a sample of each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import subsample
from dredist.errors import InputError
from dredist.fitting.supervised import Beside
from dredist.tables.names import listing
from dredist.tables.table import Block, Table
from dredist.tables.values import distinct

Priors: TypeAlias = Mapping[Any, float] | pd.Series | ArrayLike
"""A dict or Series by class, or a sequence in the classes' sorted order."""
MAX_CLASSES = 200
SAMPLED_PER_CLASS = 4000


@dataclass(frozen=True, eq=False)
class _Seen:
    value: Any
    rows: int
    positions: np.ndarray
    """A uniform sample of the class's rows."""


@dataclass(frozen=True, eq=False)
class Classes:
    label: Beside
    spellings: list[str]
    """Labels are matched as text, so that 1 and 1.0 are one class."""
    values: np.ndarray
    counts: np.ndarray
    positions: list[np.ndarray]

    def codes(self, labels: pa.Array) -> np.ndarray:
        values, positions = distinct(labels)
        codes = pc.index_in(values, value_set=pa.array(self.spellings, pa.string()))
        return codes.fill_null(0).to_numpy()[positions]

    def shares(self, priors: Priors) -> np.ndarray:
        """A user's priors, in the classes' order and summing to 1. A dict or a Series is matched by label."""
        labels = self.values.tolist()
        try:
            if isinstance(priors, Mapping | pd.Series) and len(priors) == len(labels):
                by_label = dict(priors.items())
                shares = np.asarray([by_label[label] for label in labels], np.float64)
            else:
                shares = np.asarray(priors, np.float64)
        except (KeyError, TypeError, ValueError):
            shares = np.empty(0)
        if shares.shape != self.counts.shape or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
            raise InputError(
                f"`priors` must hold one share for each of the {len(labels)} classes, {listing(self.spellings)}; "
                f"got {priors!r}."
            )
        return shares / shares.sum()


def find_classes(table: Table, label: Beside) -> Classes:
    """One pass over the labels counts every class and samples each, however rare."""
    seen = reduce_blocks(table, _block_classes, label, label="Counting classes", merge=_merge)
    if None in seen:
        raise InputError(
            f"{label.title} is missing (NaN) in {seen[None].rows:,} of {table.rows:,} rows. Label those rows, or leave "
            'them out with a filter such as "label is not null".'
        )
    _refuse_many(len(seen), label)
    if len(seen) < 2:
        raise InputError(
            f"{label.title} has only one class, {listing(map(str, seen))}. At least two are needed."
        )
    values = [item.value for item in seen.values()]
    is_numeric = all(isinstance(value, int | float) for value in values)
    order = sorted(seen, key=lambda key: seen[key].value if is_numeric else str(key))
    found = [seen[key] for key in order]
    labels = np.array([item.value for item in found]) if is_numeric else np.array(order, dtype=object)
    counts = np.array([item.rows for item in found])
    return Classes(label, [str(key) for key in order], labels, counts, [item.positions for item in found])


def _refuse_many(count: int, label: Beside) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{label.title} has more than {MAX_CLASSES} distinct values, so it looks continuous. "
            "Name the column of classes, or group the values."
        )


def _block_classes(block: Block, label: Beside) -> dict[str | None, _Seen]:
    seen: dict[str | None, _Seen] = {}
    for run in block.runs(label.columns):
        (labels,) = label.read(run.data, run.offset)
        spellings, codes = distinct(labels)
        _refuse_many(len(spellings) - 2, label)
        for code, spelling in enumerate(spellings.to_pylist()):
            if len(rows := np.flatnonzero(codes == code)):
                found = _Seen(
                    labels[int(rows[0])].as_py(), len(rows), subsample(run.offset + rows, SAMPLED_PER_CLASS)
                )
                seen = _merge(seen, {spelling if spelling and spelling.strip() else None: found})
    return seen


def _merge(first: dict[str | None, _Seen], second: dict[str | None, _Seen]) -> dict[str | None, _Seen]:
    merged = first | second
    for key in first.keys() & second.keys():
        a, b = first[key], second[key]
        merged[key] = _Seen(
            a.value, a.rows + b.rows, subsample(np.append(a.positions, b.positions), SAMPLED_PER_CLASS)
        )
    return merged
