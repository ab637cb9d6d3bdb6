"""The rows that an update or a merge wrote anew, without those that it only copied from the files it replaced."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.tables.piece import Mapper
from dredist.tables.some_rows import some_rows
from dredist.tables.table import Block, Part, Table
from dredist.tables.values import as_numbers, as_text, is_missing

MOST_ROWS = 20_000_000
"""The client matches rows by a hash of each, which takes about a gigabyte for this many."""


def without_copies(written: Table, replaced: Table, mapper: Mapper) -> Table:
    """Each replaced row cancels one equal written row, so a new row that repeats an old one still counts."""
    blocks = [*written.blocks, *(replace(block, schema=written.schema) for block in replaced.blocks)]
    hashes = np.concatenate(mapper(partial(_row_hashes, columns=written.columns), blocks))
    new, old = hashes[: written.rows], np.sort(hashes[written.rows :])
    by_hash = np.argsort(new, kind="stable")
    new = new[by_hash]
    earlier_equals = np.arange(len(new)) - np.searchsorted(new, new)
    kept = np.empty(len(new), dtype=bool)
    kept[by_hash] = earlier_equals >= np.searchsorted(old, new, "right") - np.searchsorted(old, new)
    parts, start = [], 0
    for part in (part for block in written.blocks for part in block.parts):
        piece = some_rows(part.piece, kept[start : start + part.rows])
        parts.append(Part(piece, piece.rows, part.constants))
        start += part.rows
    return written.regrouped(parts)


def _row_hashes(block: Block, columns: list[str]) -> np.ndarray:
    found = []
    for batch in block.batches(columns):
        hashes = np.zeros(len(batch.data), dtype=np.uint64)
        for array in batch.data.columns:
            hashes = hashes * np.uint64(1_000_003) + _value_hashes(array)
        found.append(hashes)
    return np.concatenate(found)


def _value_hashes(array: pa.Array) -> np.ndarray:
    if pa.types.is_floating(array.type):
        values = as_numbers(array)[0]
    elif pa.types.is_integer(array.type):
        values = array.fill_null(0).to_numpy()
    else:
        values = as_text(array).fill_null("").to_numpy(zero_copy_only=False)
    return np.where(is_missing(array), np.uint64(1), pd.util.hash_array(values))
