"""Columns that only tell which snapshot a row is in, such as a load date. They would shift every time."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dredist.encoding.kinds import names_a_period
from dredist.encoding.views import DAY
from dredist.engine.passes import map_items
from dredist.monitor.names import order
from dredist.monitor.signals.roles import advances
from dredist.tables.periods import Periods
from dredist.tables.schema import is_instant
from dredist.tables.table import Block, Table
from dredist.tables.values import as_numbers, as_seconds, as_text, decoded

RISING = "rises from snapshot to snapshot"
_SAMPLE_ROWS, _SAMPLED_PARTS = 2000, 16


def label_columns(
    table: Table, owners: dict[str, str], periods: Periods | None
) -> tuple[list[str], list[str]]:
    """Those columns, and those that rise. A row's snapshot is its period, or what ``owners`` gives for its file."""
    parts = [(block, part) for block in table.blocks for part in block.parts]
    spread = [parts[i] for i in np.unique(np.linspace(0, len(parts) - 1, _SAMPLED_PARTS).astype(int))]
    groups = defaultdict(list)
    samples = map_items(_some_rows, [replace(block, parts=(part,)) for block, part in spread])
    for (_, part), rows in zip(spread, samples, strict=True):
        if periods:
            names = periods(rows).to_numpy(zero_copy_only=False)
            for name in set(names):
                groups[name].append(rows.filter(names == name))
        else:
            groups[owners[part.piece.source]].append(rows)
    seen = [groups[name] for name in sorted(groups, key=order) if sum(map(len, groups[name])) >= 10]
    columns = {
        name: [[decoded(batch.column(name)) for batch in batches] for batches in seen]
        for name in table.columns
        if seen
    }
    return [n for n, own in columns.items() if _is_label(n, own)], [
        n for n, own in columns.items() if _rises(own)
    ]


def _rises(by_snapshot: list[list[pa.Array]]) -> bool:
    """Whole numbers, as those of orders are."""
    if is_instant(kind := by_snapshot[0][0].type) or pa.types.is_nested(kind):
        return False
    values = [np.concatenate([as_numbers(array)[0] for array in arrays]) for arrays in by_snapshot]
    numbers = [each[np.isfinite(each)] for each in values]
    is_whole = all(
        2 * len(own) > len(each) and not (own % 1).any() for own, each in zip(numbers, values, strict=True)
    )
    return is_whole and advances(np.array([[own.min(), own.max()] for own in numbers], float))


def _some_rows(block: Block) -> pa.RecordBatch:
    data = next(block.batches(block.schema.names)).data
    return data.take(np.arange(0, len(data), -(-len(data) // _SAMPLE_ROWS)))


def _is_label(name: str, by_snapshot: list[list[pa.Array]]) -> bool:
    values = [
        {v for array in arrays for v in as_text(array).unique()[:4].to_pylist()} for arrays in by_snapshot
    ]
    most, distinct = max(map(len, values)), set().union(*values)
    if distinct == {None}:
        return False
    if is_instant(by_snapshot[0][0].type):
        times = (np.concatenate([as_seconds(array) for array in arrays]) for arrays in by_snapshot)
        return all(np.fmax.reduce(seconds) - np.fmin.reduce(seconds) < 0.9 * DAY for seconds in times)
    if names_a_period(name) or re.search(r"(?i)(^|[\W_])(hour|weekday|dow|batch|run|load)(_id)?$", name):
        # A day on one clock spans two on another.
        return most == 1 or (most == 2 and len(distinct) > 2)
    return most == 1 and len(distinct) == len(values) >= 3
