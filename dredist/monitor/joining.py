"""Two snapshots compared by key. Every row counts, and the workers match them by a 64-bit hash."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pyarrow as pa

from dredist.engine.shuffle import shuffle_blocks
from dredist.monitor.signals.changes import EXAMPLES, Changes, ColumnChanges, Keys, Moves
from dredist.monitor.signals.counting import value_bits
from dredist.tables.table import Block, Table
from dredist.tables.values import as_numbers, as_text, decoded, is_missing
from dredist.types import Floats, Integers, Mask

# Larger tables are read in several passes, each for a share of the keys, which bounds the memory.
_CELLS_IN_A_PASS, _CELLS_IN_A_TASK = 200_000_000, 10_000_000
_KEY_CELLS = 4


@dataclass(frozen=True)
class _Side:
    key: Sequence[str]
    columns: Sequence[str]
    is_number: Sequence[bool]
    keep_examples: bool
    partitions: int
    passes: int
    number: int = 0
    listed: int = 0
    """How many keys' hashes a task gives for each measure."""


@dataclass(frozen=True, eq=False)
class _Rows:
    hashes: Integers
    keys: pa.Table
    """As text. It has no columns if no examples may be kept."""
    values: list[np.ndarray]

    @classmethod
    def joined(cls, parts: Sequence[_Rows]) -> _Rows:
        values = [np.concatenate(each) for each in zip(*(part.values for part in parts), strict=True)]
        return cls(np.concatenate([p.hashes for p in parts]), pa.concat_tables(p.keys for p in parts), values)

    def take(self, rows: Integers) -> _Rows:
        keys = self.keys.take(rows) if self.keys.num_columns else self.keys
        return _Rows(self.hashes[rows], keys, [each[rows] for each in self.values])

    def keys_at(self, rows: Integers) -> Keys:
        named = (
            self.keys.take(np.sort(rows)[:EXAMPLES]).to_pylist()
            if self.keys.num_columns and len(rows)
            else []
        )
        return Keys(count=len(rows), examples=[list(each.values()) for each in named])


def compare_by_key(
    current: Table,
    before: Table | None,
    key: Sequence[str],
    numbers: Mapping[str, bool],
    earlier_names: Mapping[str, str],
    *,
    keep_examples: bool,
    listed: int = 0,
) -> Changes:
    """``numbers`` has the columns to compare, and whether each holds numbers. Rows with no key are left out."""
    cells = (current.rows + (before.rows if before else 0)) * (len(numbers) + _KEY_CELLS)
    passes = -(-cells // _CELLS_IN_A_PASS)
    partitions = -(-cells // (passes * _CELLS_IN_A_TASK))
    side = _Side(key, list(numbers), list(numbers.values()), keep_examples, partitions, passes, listed=listed)
    old_key, old_columns = ([earlier_names.get(name, name) for name in each] for each in (key, numbers))
    old = replace(side, key=old_key, columns=old_columns)
    found: list[Changes] = []
    for number in range(passes):
        sides = [(t, replace(s, number=number)) for t, s in ((current, side), (before, old)) if t]
        found += shuffle_blocks(sides, _split, partial(_compare, side), partitions, label="Matching keys")
    return reduce(add, found)


def key_hashes(keys: Sequence[pa.Array]) -> Integers:
    from dredist.monitor.signals.loops import fold_in

    hashes = np.zeros(len(keys[0]), np.uint64)
    for array in keys:
        fold_in(hashes, comparable(array, is_number=False))
    return hashes


def comparable(array: pa.Array, *, is_number: bool) -> np.ndarray:
    """Numbers, or else hashes. A text file's column may be read as whole numbers one day and as text the next."""
    if is_number and not pa.types.is_nested(array.type):
        return as_numbers(array)[0].astype(np.float64)
    bits = value_bits(array if pa.types.is_nested(array.type) else as_text(array))
    return bits.astype(np.float64) if is_number else bits


def _split(block: Block, side: _Side) -> list[_Rows]:
    parts = []
    for batch in block.batches(list(dict.fromkeys([*side.key, *side.columns]))):
        keys = [decoded(batch.data.column(name)) for name in side.key]
        hashes = key_hashes(keys)
        is_own = ~np.all([is_missing(each) for each in keys], axis=0) & (hashes % side.passes == side.number)
        texts = {str(k): as_text(each).fill_null("") for k, each in enumerate(keys) if side.keep_examples}
        values = [
            comparable(decoded(batch.data.column(name)), is_number=is_number)
            for name, is_number in zip(side.columns, side.is_number, strict=True)
        ]
        parts.append(_Rows(hashes, pa.table(texts), values).take(np.flatnonzero(is_own)))
    rows = _Rows.joined(parts)
    places = rows.hashes // side.passes % side.partitions
    return [rows.take(np.flatnonzero(places == k)) for k in range(side.partitions)]


def _compare(side: _Side, parts: list[list[_Rows]]) -> Changes:
    now = _Rows.joined(parts[0])
    hashes, firsts, copies = np.unique(now.hashes, return_index=True, return_counts=True)
    repeated = Keys(count=len(now.hashes) - len(hashes), examples=now.keys_at(firsts[copies > 1]).examples)
    changes = Changes(key=list(side.key), repeated=repeated)

    def note(column: str, measure: str, keys: Integers) -> None:
        if side.listed:
            changes.hashes[column, measure] = keys[: side.listed].tolist()

    note("", "repeated", hashes[copies > 1])
    if len(parts) == 1:
        return changes
    before = _Rows.joined(parts[1])
    old_hashes, old_firsts, old_copies = np.unique(before.hashes, return_index=True, return_counts=True)
    _, new, old = np.intersect1d(hashes, old_hashes, assume_unique=True, return_indices=True)
    changes.added, changes.lost = (
        now.keys_at(np.delete(firsts, new)),
        before.keys_at(np.delete(old_firsts, old)),
    )
    note("", "added", np.delete(hashes, new))
    note("", "lost", np.delete(old_hashes, old))
    # A key that repeats has no one value.
    is_single = (copies[new] == 1) & (old_copies[old] == 1)
    rows, old_rows = firsts[new[is_single]], old_firsts[old[is_single]]
    changes.kept = len(rows)
    for name, after, earlier in zip(side.columns, now.values, before.values, strict=True):
        a, b = earlier[old_rows], after[rows]
        differs: Mask = (a != b) & ~(np.isnan(a) & np.isnan(b))
        if differs.any():
            own = changes.columns[name] = ColumnChanges(changed=now.keys_at(rows[differs]))
            note(name, "changed", now.hashes[rows[differs]])
            if a.dtype.kind == "f":
                note(name, "falls", now.hashes[rows[b < a]])
                steps = np.where(np.abs(a) + np.abs(b) < 1e150, np.nan_to_num(b) - np.nan_to_num(a), 0)
                own.rises, own.falls = _moves(steps, rows, now), _moves(-steps, rows, now)
    return changes


def _moves(steps: Floats, rows: Integers, now: _Rows) -> Moves:
    if not (moved := steps[steps > 0]).size:
        return Moves()
    at = next(iter(now.keys_at(rows[[steps.argmax()]]).examples), [])
    return Moves(count=len(moved), total=float(moved.sum()), largest=float(moved.max()), largest_at=at)
