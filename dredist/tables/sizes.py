"""How many bytes rows take once decoded, so that batches and samples are bounded whatever the cells hold."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.types import Integers

BATCH_BYTES = 2**24
"""A batch holds about this much text, binary data and list items at most. Other cells are bounded by their count."""
_BYTES = (pa.types.is_string, pa.types.is_large_string, pa.types.is_binary, pa.types.is_large_binary)
_LISTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
_ITEM_BYTES = 4


def row_bytes(data: pa.RecordBatch | pa.Table) -> Integers:
    """Each row's bytes in cells that may be of any size."""
    total = np.zeros(len(data), np.int64)
    for column in data.columns:
        if _may_be_large(column.type):
            total += _value_bytes(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
    return total


def bounded(data: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """The same rows, in slices of about ``BATCH_BYTES``."""
    if most_bytes(data) <= 2 * BATCH_BYTES:
        yield data
        return
    starts = np.flatnonzero(np.diff(np.cumsum(row_bytes(data)) // BATCH_BYTES, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(data)], strict=True):
        yield data.slice(start, stop - start)


def most_bytes(data: pa.RecordBatch) -> int:
    """A quick upper bound of the sum of ``row_bytes``."""
    total = 0
    for column in data.columns:
        if isinstance(column, pa.DictionaryArray):
            total += len(column) * int(_value_bytes(column.dictionary).max(initial=0))
        elif _may_be_large(column.type):
            total += column.nbytes
    return total


def _may_be_large(kind: pa.DataType) -> bool:
    return not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind))


def _value_bytes(array: pa.Array) -> Integers:
    kind = array.type
    if isinstance(array, pa.ExtensionArray):
        return _value_bytes(array.storage)
    if isinstance(array, pa.DictionaryArray):
        sizes = np.append(_value_bytes(array.dictionary), 0)
        return sizes[array.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    if any(test(kind) for test in _BYTES):
        return pc.binary_length(array).fill_null(0).to_numpy().astype(np.int64)
    if any(test(kind) for test in _LISTS):
        lengths, items = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64), array.flatten()
        if not _may_be_large(items.type):
            return lengths * max(items.nbytes // max(len(items), 1), 1)
        before, ends = np.append(0, np.cumsum(_value_bytes(items) + _ITEM_BYTES)), np.cumsum(lengths)
        return before[ends] - before[ends - lengths]
    return np.full(len(array), array.nbytes // max(len(array), 1), np.int64)
