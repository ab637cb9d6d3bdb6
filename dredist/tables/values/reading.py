"""A column's settled type, and the conversion of any chunk to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import VERBATIM
from dredist.tables.values import cells


class Reading(NamedTuple):
    """How one column of one file is read."""

    type: pa.DataType
    decimal: str = "."
    month_first: bool = False
    keeps_na: bool = False

    def accepts(self, cast: pa.DataType) -> bool:
        """Whether strings that the survey cast to this type can stand in for the strings themselves."""
        if cast == pa.int64():
            return self.type in (pa.int64(), pa.float64())
        return cast == self.type and self.decimal == "."


def convert(about: pa.Field, column: pa.Array, reading: Reading) -> pa.Array:
    """Values that do not fit the reading become null: the survey has counted and reported them."""
    type = reading.type
    if column.null_count == len(column) or type == pa.null():
        return pa.nulls(len(column), type)
    if pa.types.is_list(type):
        return _to_lists(column, type)
    if column.type == pa.string():
        verbatim = type == pa.string() and VERBATIM in (about.metadata or {})
        return column if verbatim else _from_strings(column, reading)
    if column.type == type or type == pa.string() or _family(column.type) == _family(type):
        return column.cast(type, safe=False)
    return pa.nulls(len(column), type)


def _family(type: pa.DataType) -> object:
    return pa.float64().id if type == pa.int64() else type.id


def _from_strings(column: pa.StringArray, reading: Reading) -> pa.Array:
    type = reading.type
    if type == pa.string():
        return cells.to_text(column, keeps_na=reading.keeps_na)
    if type == pa.bool_():
        words = pc.ascii_lower(cells.trimmed(column))
        return pc.index_in(words, pa.array(["false", "true"])).cast(type)
    if pa.types.is_timestamp(type):
        typed = cells.try_cast(column, type)
        return cells.to_times(column, type, month_first=reading.month_first) if typed is None else typed
    is_plain = not cells.has_leading_zero(column) if type == pa.int64() else reading.decimal == "."
    typed = cells.try_cast(column, type) if is_plain else None
    return cells.to_numbers(column, type, reading.decimal) if typed is None else typed


def _to_lists(column: pa.Array, type: pa.ListType) -> pa.Array:
    if pa.types.is_list(column.type):
        return column.cast(type, safe=False)
    bounds = pa.array(np.arange(len(column) + 1, dtype=np.int32))
    return pa.ListArray.from_arrays(bounds, column.cast(type.value_type), mask=column.is_null())
