"""Choosing each table's folds, so that a reference row is as new to the other folds as a row of the data is."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.encoding.learn import Selection
from dredist.engine.folds import FoldRule, copied_share, row_keys
from dredist.tables.names import find_name, require_name
from dredist.tables.schema import is_instant
from dredist.tables.table import Table
from dredist.tables.values import as_seconds, decoded

FOLDS = 4
BY_POSITION = FoldRule(FOLDS)
# Outliers in the data are rows without their like too, so a few of those are no sign of copies.
_SOME_COPIES = 0.1
# A burst of one row in the data is something to find. Only duplication of much of the table is not.
_MOSTLY_COPIES = 0.3


@dataclass(frozen=True, eq=False)
class Folding:
    reference: FoldRule = BY_POSITION
    data: FoldRule = BY_POSITION
    copies: float = 1.0
    """How many times over the reference holds its rows."""


def find_clock(reference: Table, data: Table, time: str | None) -> str | None:
    """The column that was named, or the first column of timestamps that both tables have."""
    if time is not None:
        return require_name(time, dict.fromkeys(reference.columns), reference.name, "`time`")
    shared = dict.fromkeys(data.columns)
    return next((c.name for c in reference.schema if is_instant(c.type) and find_name(c.name, shared)), None)


def choose_folding(
    selection: Selection, clock: str | None, reference: pa.Table, data: pa.Table, reference_rows: int
) -> Folding:
    """From a sample of each table."""
    ours, theirs = (row_keys(sample.select(selection.names)) for sample in (reference, data))
    copied, folding = copied_share(ours, theirs), Folding()
    if copied_share(theirs, ours) > _MOSTLY_COPIES:
        folding = Folding(data=FoldRule.of_copies(FOLDS, selection.names, theirs, ours))
    if copied > _SOME_COPIES:
        rule = FoldRule.of_copies(FOLDS, selection.names, ours, theirs)
        folding = replace(
            folding,
            reference=rule,
            copies=_copies(ours[~np.isin(ours, rule.common)], len(ours) / reference_rows),
        )
    clock = clock or next((name for name, kind in selection.kinds.items() if kind == "time"), None)
    is_encoded = clock in selection.names
    # Copies share their time if it is among the columns, so stretches keep them together too.
    if clock is None or (copied > _MOSTLY_COPIES and not is_encoded):
        return folding
    before, after = (as_seconds(decoded(sample[clock])) for sample in (reference, data))
    if not _lies_outside(after[np.isfinite(after)], before[np.isfinite(before)]):
        return folding
    return replace(
        folding, reference=FoldRule.of_time(FOLDS, clock, before, is_cyclic=is_encoded) or folding.reference
    )


def _copies(keys: np.ndarray, sampled_share: float) -> float:
    """How often the typical one of these rows occurs in the whole table."""
    counts = np.unique(keys, return_counts=True)[1]
    return 1 + float(np.median(np.repeat(counts - 1, counts))) / sampled_share if len(keys) else 1.0


def _lies_outside(times: np.ndarray, known: np.ndarray) -> bool:
    if not len(times) or not len(known):
        return False
    first, last = np.quantile(known, [0.005, 0.995])
    return bool(np.mean((times < first) | (times > last)) > 0.5)
