"""What the scoring pass brings back: histograms, the worst rows, and a sample that leans toward them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dredist.detector.scoring import OUTPUTS, Scoring
from dredist.engine.folds import scrambled
from dredist.engine.sampling import SOURCE_ROW, stack
from dredist.findings.rules import Rules
from dredist.solve.discovery import histogram
from dredist.tables.names import own_name
from dredist.tables.sizes import row_bytes
from dredist.tables.table import Run
from dredist.tables.values import decoded
from dredist.types import Floats, Integers, Mask

MAX_FLAGGED = 10_000
ALWAYS_KEPT = 100
"""So many of the worst rows are examined and written, flagged or not."""
IGNORED = "ignored"
_RARE_P = 1e-3
_SEARCHED_ROWS, _SEARCHED_WORST = 40_000, 1000
_SEARCHED_CELLS, _SEARCHED_BYTES = 2_000_000, 32 * 2**20
_ROW = np.dtype(
    [
        ("position", "i8"),
        (SOURCE_ROW, "i8"),
        ("score", "f4"),
        ("ratio", "f4"),
        ("p_value", "f8"),
        ("priority", "f8"),
    ]
)
_TABLES, _NUMBERS = ("values", "worst_values"), ("limit", "least_score")


@dataclass(frozen=True, eq=False)
class Judge:
    """The function that workers apply: the scores, and by rule the rows to ignore."""

    scoring: Scoring
    rules: Rules

    def __call__(self, data: pa.RecordBatch, offset: int) -> dict[str, np.ndarray]:
        return {**self.scoring(data, offset), IGNORED: self.rules.masks(data)}


def leaning(p_values: Floats) -> Floats:
    """A row is sampled with a chance in inverse proportion to this."""
    return np.minimum(10 * np.sqrt(p_values), 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """Its content does not depend on how the rows were grouped or in what order they were added.

    Ignored rows take no part, but for their own counts.
    """

    histogram: Integers
    ignored: Integers
    """The histogram of the ignored rows' scores."""
    by_rule: Integers
    worst: np.ndarray
    """The very worst rows, and up to ``MAX_FLAGGED`` of those from ``least_score``."""
    worst_values: pa.Table
    """Their columns, which saves reading them again. It has none if they would take too much room."""
    least_score: float
    sampled: np.ndarray
    """The very worst rows, and those whose priority, a uniform draw times ``leaning``, is below ``limit``.

    The threshold is unknown while scoring, and the worst rows may all be one finding. This sample
    reaches every finding, gives each one's size, and has ordinary rows to set beside them.
    """
    values: pa.Table
    """The columns of ``sampled``."""
    limit: float

    @classmethod
    def of(cls, outputs: Mapping[str, np.ndarray], run: Run, *, table_rows: int, least_score: float) -> Tally:
        score, is_ignored = outputs["score"], np.asarray(outputs[IGNORED].any(axis=0))
        ranked = np.where(is_ignored, -np.inf, score) if is_ignored.any() else score
        high = np.flatnonzero(ranked >= least_score)
        if len(high) < ALWAYS_KEPT:
            high = np.flatnonzero(
                ranked >= np.partition(ranked, -min(ALWAYS_KEPT, len(ranked)))[-ALWAYS_KEPT:][0]
            )
            high = high[~is_ignored[high]]
        names = [name for name in run.data.schema.names if name == own_name(name)]
        limit, source_rows = _sample_size(len(names)) / table_rows, run.positions()

        def rows_at(places: Integers) -> np.ndarray:
            rows = np.empty(len(places), _ROW)
            rows["position"], rows[SOURCE_ROW] = run.offset + places, source_rows[places]
            for name in OUTPUTS:
                rows[name] = outputs[name][places]
            rows["priority"] = scrambled(rows["position"]) / 2.0**64 * leaning(rows["p_value"])
            return rows

        def values_at(places: Integers) -> pa.Table:
            return pa.table(list(map(decoded, run.data.select(names).take(places).columns)), names=names)

        high = high[_is_kept(rows_at(high), least_score)]
        worst, drawn = rows_at(high), _may_be_drawn(outputs["p_value"], run.offset, limit)
        drawn = drawn[(rows_at(drawn)["priority"] < limit) & ~is_ignored[drawn]]
        chosen, ignored = (
            np.union1d(high[_is_worst(worst, _SEARCHED_WORST)], drawn),
            histogram(score[is_ignored]),
        )
        return cls(
            histogram(score) - ignored, ignored, outputs[IGNORED].sum(axis=1), worst, values_at(high), least_score,
            rows_at(chosen), values_at(chosen), limit,
        )._pruned()  # fmt: skip

    def __add__(self, other: Tally) -> Tally:
        both = [self.worst_values, other.worst_values]
        return Tally(
            self.histogram + other.histogram, self.ignored + other.ignored, self.by_rule + other.by_rule,
            _joined(self.worst, other.worst), stack(both) if all(t.num_columns for t in both) else pa.table({}),
            self.least_score, _joined(self.sampled, other.sampled), stack([self.values, other.values]),
            min(self.limit, other.limit),
        )._pruned()  # fmt: skip

    def _pruned(self) -> Tally:
        priority, limit = self.sampled["priority"], self.limit
        most = 3 * _sample_size(self.values.num_columns) // 2
        if len(priority) > most or self.values.nbytes > _SEARCHED_BYTES:
            order = np.argsort(priority)
            room = int(np.searchsorted(row_bytes(self.values)[order].cumsum(), _SEARCHED_BYTES))
            if (room := min(most, max(room, ALWAYS_KEPT))) < len(order):
                limit = min(limit, float(priority[order[room]]))
        is_searched = (priority < limit) | _is_worst(self.sampled, _SEARCHED_WORST)
        sampled, values = _filtered(self.sampled, self.values, is_searched)
        worst, own = _filtered(self.worst, self.worst_values, _is_kept(self.worst, self.least_score))
        own = own if own.nbytes <= _SEARCHED_BYTES else pa.table({})
        return replace(self, worst=worst, worst_values=own, sampled=sampled, values=values, limit=limit)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            name: _packed(each) if name in _TABLES else np.asarray(each) for name, each in vars(self).items()
        }

    @classmethod
    def from_arrays(cls, **arrays: Any) -> Tally:
        tables = {name: pa.ipc.open_stream(arrays[name].tobytes()).read_all() for name in _TABLES}
        numbers: dict[str, Any] = {name: float(arrays[name]) for name in _NUMBERS}
        return cls(**arrays | tables | numbers)

    def with_values(self) -> tuple[np.ndarray, pa.Table] | None:
        """The worst and the sampled rows by position, with their columns. None unless all have them."""
        if not self.worst_values.num_columns:
            return None
        rows = _joined(self.worst, self.sampled)
        first = np.unique(rows["position"], return_index=True)[1]
        return rows[first], stack([self.worst_values, self.values]).take(first)

    def stands_for(self, threshold: float) -> Floats:
        """For each sampled row, how many of the table's. Rows from ``threshold`` are the odd ones."""
        # Only high scores are sure to have been offered as the worst, wherever the batches were cut.
        is_sure = _is_worst(self.sampled, _SEARCHED_WORST) & (
            self.sampled["score"] >= max(threshold, self.least_score)
        )
        is_sure |= _is_worst(self.sampled, ALWAYS_KEPT)
        drawn = (self.sampled["priority"] < self.limit) / _chance(self.sampled, self.limit)
        return np.where(is_sure, 1, drawn)

    def to_examine(self, threshold: float, wanted: Mask) -> np.ndarray:
        """By position: the worst rows, from ``threshold``, and the sampled rows that are ``wanted``."""
        worst = self.worst[(self.worst["score"] >= threshold) | _is_worst(self.worst, ALWAYS_KEPT)]
        more = self.sampled[wanted & ~np.isin(self.sampled["position"], worst["position"])][:MAX_FLAGGED]
        rows = _joined(worst, more)
        return rows[np.argsort(rows["position"])]


def with_marks(marks: np.ndarray, positions: Integers, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """The rows to examine and some more, by position."""
    more = np.zeros(len(positions), _ROW)
    for name, values in {"position": positions, **outputs}.items():
        more[name] = values
    rows = _joined(marks, more)
    return rows[np.unique(rows["position"], return_index=True)[1]]


def _sample_size(columns: int) -> int:
    return min(_SEARCHED_ROWS, max(2000, _SEARCHED_CELLS // max(columns, 1)))


def _may_be_drawn(p_values: Floats, offset: int, limit: float) -> Integers:
    """A few more rows than those whose priority is below the limit, which are quicker to find."""
    if (chance := 1.001 * limit / leaning(np.array(_RARE_P))) >= 1:
        return np.arange(len(p_values))
    is_low = scrambled(np.arange(offset, offset + len(p_values))) <= np.uint64(chance * 2.0**64)
    return np.flatnonzero(is_low | (p_values < _RARE_P))


def _filtered(rows: np.ndarray, values: pa.Table, kept: Mask) -> tuple[np.ndarray, pa.Table]:
    if kept.all():
        return rows, values
    return rows.compress(kept), values.filter(kept) if values.num_columns else values


def _packed(table: pa.Table) -> np.ndarray:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _is_kept(rows: np.ndarray, least_score: float) -> Mask:
    return _is_worst(
        rows, int(np.clip(np.count_nonzero(rows["score"] >= least_score), ALWAYS_KEPT, MAX_FLAGGED))
    )


def _chance(rows: np.ndarray, limit: float) -> Floats:
    return np.minimum(limit / leaning(rows["p_value"]), 1)


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # As bytes, since NumPy would copy field by field.
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(_ROW)


def _is_worst(rows: np.ndarray, count: int) -> Mask:
    """The rows with the highest scores; among equal scores, the earliest."""
    if len(rows) <= count:
        return np.ones(len(rows), bool)
    limit = np.partition(rows["score"], -count)[-count]
    chosen, tied = rows["score"] > limit, np.flatnonzero(rows["score"] == limit)
    chosen[tied[np.argsort(rows["position"][tied])[: count - chosen.sum()]]] = True
    return chosen
