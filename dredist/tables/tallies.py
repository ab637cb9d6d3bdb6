"""A worker's look at the text columns of a block that did not come from a text file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from dredist.tables.schema import is_text, plain_type
from dredist.tables.table import Block
from dredist.tables.values import as_text, cells
from dredist.tables.values.evidence import Evidence, examine
from dredist.tables.values.reading import as_strings, to_truths

T = TypeVar("T", Evidence, list[str])
Tallies: TypeAlias = dict[str, T]
_FIRST_VALUES, _LONGEST_VALUE = 32, 100


def first_values(block: Block, names: Sequence[str]) -> Tallies[list[str]]:
    """A few values of each column of text, from across the first batch."""
    data = next(block.batches(names)).data
    values = {}
    for name, array in zip(names, data.columns, strict=True):
        if is_text(plain_type(array.type)):
            array = array.drop_null() if array.null_count * 2 > len(array) else array
            rows = np.arange(0, len(array), max(len(array) // _FIRST_VALUES, 1))
            some = as_text(array.cast(pa.string()) if array.type == pa.string_view() else array.take(rows))
            values[name] = [
                value[:_LONGEST_VALUE] for value in some[: 2 * _FIRST_VALUES].to_pylist() if value
            ]
    return values


def tally_block(block: Block, names: Sequence[str]) -> Tallies[Evidence]:
    tallies = {name: Evidence() for name in names}
    for batch in block.batches(names):
        rows = np.asarray(batch.positions)
        for name, array in zip(names, batch.data.columns, strict=True):
            tallies[name].absorb(
                examine(pa.field(name, pa.string()), as_strings(array), rows)[0], 0, batch.source
            )
    return tallies


def add_tallies(first: Tallies[T], second: Tallies[T]) -> Tallies[T]:
    return {name: first[name] + second[name] for name in first}


def count_non_truths(block: Block, names: Sequence[str]) -> int:
    """The values that are neither missing nor a way to write true or false."""
    arrays = (array for batch in block.batches(names) for array in batch.data.columns)
    texts = (cells.to_text(as_strings(array), keeps_na=False) for array in arrays)
    return sum(to_truths(text).null_count - text.null_count for text in texts)
