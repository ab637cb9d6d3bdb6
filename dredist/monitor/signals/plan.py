"""What is counted in every snapshot: each column's bins, the segments and the keys. It is learnt on a sample."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from dredist.encoding.views import Views
from dredist.solve.bins import choose_edges
from dredist.tables.values import as_numbers, as_seconds, as_text, decoded, is_missing
from dredist.tables.vectors import usual_length
from dredist.types import Floats

SLOTS = 16
MISSING, FOREIGN, FIRST_BIN, ZERO, NEGATIVE = 0, 1, 2, 14, 15
"""A row counts in one slot below ``ZERO``, and may count in the last two as well. Categories use them all."""

IDENTIFIER = "identifier"
View = Literal["value", "items", "length", "norm", "time", "category", "presence"]
Segment = tuple[str, str]
"""A column and one of its values."""

_VIEWS: dict[str, View] = {
    "number": "value", "length": "items", "text": "length", "ip": "length", "time": "time",
    "category": "category", "vector": "norm",
}  # fmt: skip
_QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_SEGMENT_COLUMNS, _SEGMENT_VALUES, _CHOSEN_VALUES, _MOST_CELLS = 4, 24, 100, 3000
_SEGMENT_SHARE, _SEGMENT_ROWS = 0.005, 10
_MOST_KEYS = 2
_RELATED_FROM, _RANKED_ROWS = 0.6, 5000


class ColumnPlan(BaseModel):
    name: str
    view: View
    cuts: list[float] = []
    """The first and the last enclose the whole sample."""
    items: int = 0
    """How many numbers a sound vector has."""
    center: float = 0.0
    scale: float = 1.0
    continuous: bool = False
    """Most values are distinct, so two snapshots never hold the same ones by chance."""
    is_code: bool = False
    """Its numbers name things, and new ones come all the time. Of its distribution, only the mean is watched."""
    is_identifier: bool = False
    """Not even the mean."""
    categories: list[str] = []
    """Those that are also counted within each segment."""
    was: str | None = None
    """The column that was renamed to this one, and whose history it takes over."""

    def is_outside(self, value: float) -> bool:
        """Beyond all that the sample held."""
        return bool(self.cuts) and not self.cuts[0] <= value <= self.cuts[-1]

    def numbers(self, array: pa.Array) -> Floats:
        """NaN for a missing value, and infinity for one that is not of the column's kind."""
        if self.view == "time":
            return np.where(np.isnan(seconds := as_seconds(array)) & ~is_missing(array), np.inf, seconds)
        if self.view == "length":
            return pc.utf8_length(as_text(array)).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return Views(array).numbers(f"norm {self.items}" if self.view == "norm" else self.view)


class Plan(BaseModel):
    columns: list[ColumnPlan]
    segmented: dict[str, list[str]]
    """The values that make segments, by column."""
    keys: list[list[str]]
    """Sets of columns whose values should not repeat."""
    related: list[tuple[str, str]]
    """Columns that rise and fall together."""
    added_columns: int = 0
    added_segments: list[Segment] = []
    """A plan grows only at its ends, so that earlier tallies keep their meaning."""

    @cached_property
    def segments(self) -> list[Segment | None]:
        """None, which comes first, is the whole snapshot."""
        first = ((name, value) for name, values in self.segmented.items() for value in values)
        return [None, *first, *self.added_segments]

    @cached_property
    def segment_places(self) -> dict[str, dict[str, int]]:
        """By column and value."""
        places: dict[str, dict[str, int]] = {name: {} for name in self.segmented}
        for place, (name, value) in enumerate(filter(None, self.segments), 1):
            places.setdefault(name, {})[value] = place
        return places

    def names_of(self, name: str) -> list[str]:
        """A column's name, and then those that it had before or was given later."""
        names = [name]
        for column in (*self.columns[::-1], *self.columns):
            if column.was and {column.name, column.was} & set(names):
                names += [each for each in (column.was, column.name) if each not in names]
        return names

    def grown(self, columns: Sequence[ColumnPlan] = (), segments: Sequence[Segment] = ()) -> Plan:
        return Plan(
            columns=[*self.columns, *columns], segmented=self.segmented, keys=self.keys, related=self.related,
            added_columns=self.added_columns + len(columns), added_segments=[*self.added_segments, *segments],
        )  # fmt: skip

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: index for index, column in enumerate(self.columns)}


def learn_plan(
    sample: pa.Table,
    kinds: Mapping[str, str],
    identifiers: Sequence[str],
    by: Sequence[str] | None,
    key: Sequence[str] | None,
) -> Plan:
    """``kinds`` has the watched columns. Without ``by`` and ``key``, segments and keys are chosen here."""
    arrays = {name: decoded(sample[name]) for name in sample.column_names}
    keys = [[name] for name in identifiers if _is_unique(arrays[name])][:_MOST_KEYS]
    kinds = dict.fromkeys([*identifiers, *(key or ())], IDENTIFIER) | dict(kinds)
    columns = [learn_column(name, kind, arrays[name]) for name, kind in kinds.items()]
    if by is None:
        segmented = _choose_segments(columns, arrays)
    else:
        segmented = {name: list(_frequencies(arrays[name]))[:_CHOSEN_VALUES] for name in by}
    related = _related(ranks := _ranks(columns, arrays))
    measured = {name for pair in related for name in pair}
    for column in (each for each in columns if each.view == "value" and each.name not in measured):
        column.is_code = column.is_code or _is_code(column, arrays[column.name], ranks)
    return Plan(
        columns=columns,
        segmented=segmented,
        keys=keys if key is None else [list(key)] * bool(key),
        related=related,
    )


def learn_column(name: str, kind: str, array: pa.Array) -> ColumnPlan:
    """``kind`` is an encoding's, or ``IDENTIFIER``."""
    column = ColumnPlan(name=name, view=_VIEWS.get(kind, "presence"))
    if kind == IDENTIFIER and not pa.types.is_nested(array.type):
        is_numeric = bool(np.isfinite(as_numbers(array)[0]).sum() > 0.9 * (~is_missing(array)).sum())
        column.view, column.is_code, column.is_identifier = (
            "value" if is_numeric else "length",
            is_numeric,
            True,
        )
    if column.view == "category":
        column.categories = list(_frequencies(array))[: SLOTS - FIRST_BIN]
    if column.view in ("category", "presence", "time"):
        return column
    return _with_cuts(column, array)


def _with_cuts(column: ColumnPlan, array: pa.Array) -> ColumnPlan:
    column.items = usual_length(array) if column.view == "norm" else 0
    values = column.numbers(array).astype(np.float64)
    if len(values := values[np.abs(values) < 1e150]):
        low, q05, middle, q95, high = np.quantile(values, [0, 0.05, 0.5, 0.95, 1]).tolist()
        column.center, column.scale = middle, (q95 - q05) / 3.3 or high - low or abs(middle) or 1.0
        column.scale = max(column.scale, 1e-100)
        # Findings quote the cuts, so they get no more digits than the column's spread calls for.
        digits = 3 - math.floor(math.log10(column.scale))
        cuts = [low - 10.0**-digits, *choose_edges(values, _QUANTILES).tolist(), high + 10.0**-digits]
        column.cuts = sorted({round(cut, digits) for cut in cuts})
        column.continuous = not column.is_identifier and len(np.unique(values)) > max(50, len(values) / 4)
    return column


def could_be_renamed(old: ColumnPlan, array: pa.Array) -> bool:
    """Whether a new column holds about the values that one which is gone did."""
    if old.view == "category":
        return 2 * len(_frequencies(array).keys() & set(old.categories)) >= max(len(old.categories), 1)
    if old.view in ("time", "presence") or not old.cuts or old.is_identifier:
        return True
    new = _with_cuts(old.model_copy(update={"cuts": []}), array)
    return bool(new.cuts) and abs(new.center - old.center) <= old.scale and 0.5 < new.scale / old.scale < 2


def _frequencies(array: pa.Array) -> dict[str, float]:
    """Each value's share of the rows, commonest first."""
    tally = pa.Table.from_struct_array(pc.value_counts(as_text(array).drop_null()))
    tally = tally.sort_by([("counts", "descending"), ("values", "ascending")])[: 2 * _CHOSEN_VALUES]
    return {row["values"]: row["counts"] / len(array) for row in tally.to_pylist()}


def _choose_segments(columns: list[ColumnPlan], arrays: dict[str, pa.Array]) -> dict[str, list[str]]:
    """The categorical columns that a few values cover, those with the fewest first."""
    candidates = {}
    for name in (column.name for column in columns if column.view == "category"):
        shares = list(_frequencies(arrays[name]).items())[:_SEGMENT_VALUES]
        common = {value: share for value, share in shares if share >= _SEGMENT_SHARE}
        if len(common) > 1 and sum(common.values()) >= 0.8:
            candidates[name] = list(common)
    chosen: dict[str, list[str]] = {}
    for name in sorted(candidates, key=lambda name: len(candidates[name]))[:_SEGMENT_COLUMNS]:
        if (sum(map(len, chosen.values())) + len(candidates[name])) * len(columns) <= _MOST_CELLS:
            chosen[name] = candidates[name]
    return chosen


def new_segments(plan: Plan, counts: Mapping[str, Mapping[str, int]], rows: int) -> list[Segment]:
    """Of a snapshot's values that are in no segment, those that have become common, while there is room."""
    found = []
    for name, own in counts.items():
        places = plan.segment_places[name]
        common = [v for v in own if v not in places and own[v] >= max(_SEGMENT_SHARE * rows, _SEGMENT_ROWS)]
        room = len(plan.segmented.get(name, places)) + _SEGMENT_VALUES - len(places)
        found += [(name, value) for value in sorted(common, key=lambda v: -own[v])[:room]]
    return found


def _is_unique(array: pa.Array) -> bool:
    return pc.count_distinct(as_text(array)).as_py() >= 0.9 * len(array)


def _ranks(columns: list[ColumnPlan], arrays: dict[str, pa.Array]) -> pd.DataFrame:
    """Of the numeric columns' first rows, from 0 to 1."""
    numeric = {
        c.name: c.numbers(arrays[c.name][:_RANKED_ROWS])
        for c in columns
        if c.view == "value" and not c.is_identifier
    }
    return pd.DataFrame(numeric).rank(pct=True).fillna(0.5)


def _related(ranks: pd.DataFrame) -> list[tuple[str, str]]:
    if ranks.shape[1] < 2:
        return []
    with np.errstate(invalid="ignore", divide="ignore"):
        strength = np.triu(np.nan_to_num(np.abs(np.corrcoef(ranks.to_numpy().T))), 1)
    pairs = sorted(np.argwhere(strength > _RELATED_FROM).tolist(), key=lambda pair: -strength[*pair])
    return [(ranks.columns[a], ranks.columns[b]) for a, b in pairs[: 10 * ranks.shape[1]]]


def _is_code(column: ColumnPlan, array: pa.Array, ranks: pd.DataFrame) -> bool:
    """Rows with one value are alike in another column, and rows with the next value are not like them."""
    values = column.numbers(array[:_RANKED_ROWS])
    # Ties are shuffled, or rows would be alike merely by lying close together in the table.
    order = np.lexsort([np.random.default_rng(0).random(len(values)), values])[: np.isfinite(values).sum()]
    same = np.diff(values[order]) == 0
    if (values[order] != np.floor(values[order])).any() or min(same.sum(), (~same).sum()) < 100:
        return False
    steps = np.abs(np.diff(ranks.drop(columns=column.name).to_numpy()[order], axis=0))
    return bool((steps[same].mean(axis=0) < 0.4 * steps[~same].mean(axis=0)).any())
