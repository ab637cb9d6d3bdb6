"""A column's settled type, and the conversion of any batch to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import VERBATIM
from dredist.tables.values import cells, times
from dredist.tables.values.columns import as_text, decoded
from dredist.tables.values.spelling import WITH_PORT

_TRUTHS = pa.array(["false", "true", "0", "1", "no", "yes", "f", "t", "n", "y", "0.0", "1.0"])
_HEX = np.frombuffer(bytes(range(256)).hex().encode(), np.uint8).reshape(256, 2)


class Reading(NamedTuple):
    """How one column of one source is read."""

    type: pa.DataType
    decimal: str = "."
    month_first: bool = False
    last_year: int = times.POSIX_LAST_YEAR
    keeps_na: bool = False
    unit: str | None = None
    """If given, each number is converted from the unit written beside it to this one, or else is missing."""

    def accepts(self, cast: pa.DataType) -> bool:
        """Whether strings that the survey cast to this type can stand in for the strings themselves."""
        if self.unit is not None:
            return False
        if cast == pa.int64():
            return self.type in (pa.int64(), pa.float64())
        return cast == self.type and self.decimal == "."


class Conversion(NamedTuple):
    """What a table does to a column after its source has yielded it."""

    given: pa.DataType
    """The type that the source yields."""
    reading: Reading | None = None
    scale: float = 1.0
    """From the source's unit to that of the table or model that it is compared with."""
    drops_port: bool = False

    def apply(self, array: pa.Array) -> pa.Array:
        if isinstance(array, pa.DictionaryArray) and len(array.dictionary) <= len(array):
            converted = self.apply(array.dictionary)
            return array if converted.equals(array.dictionary) else converted.take(array.indices)
        array = decoded(array)
        if self.reading and holds_uuids(self.given):
            return uuids_as_text(array)
        if self.reading and self.reading.type == pa.bool_():
            return to_truths(as_strings(array))
        if self.reading:
            array = _from_strings(as_strings(array), self.reading)
        if self.drops_port:
            array = pc.replace_substring_regex(as_text(array), WITH_PORT, r"\1\2")
        return array if self.scale == 1 else pc.multiply(array.cast(pa.float64(), safe=False), self.scale)


def as_strings(array: pa.Array) -> pa.StringArray:
    """Text in a buffer of its own. The parser works on whole buffers, and a slice shares a larger one."""
    return pa.concat_arrays([as_text(array)])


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
        return to_truths(column, _TRUTHS[:2])
    if pa.types.is_timestamp(type):
        if (typed := cells.try_cast(column, type)) is not None:
            return typed
        return times.to_times(column, type, month_first=reading.month_first, last_year=reading.last_year)
    is_plain = not cells.has_leading_zero(column) if type == pa.int64() else reading.decimal == "."
    typed = cells.try_cast(column, type) if is_plain and reading.unit is None else None
    return cells.to_numbers(column, type, reading.decimal, reading.unit) if typed is None else typed


def to_truths(column: pa.StringArray, words: pa.Array = _TRUTHS) -> pa.BooleanArray:
    """Null wherever a value is none of the words, which alternate between false and true."""
    places = pc.index_in(pc.ascii_lower(cells.trimmed(column)), words)
    return pc.bit_wise_and(places, 1).cast(pa.bool_())


def _to_lists(column: pa.Array, type: pa.ListType) -> pa.Array:
    if pa.types.is_list(column.type):
        return column.cast(type, safe=False)
    bounds = pa.array(np.arange(len(column) + 1, dtype=np.int32))
    return pa.ListArray.from_arrays(bounds, column.cast(type.value_type), mask=column.is_null())


def holds_uuids(type: pa.DataType) -> bool:
    """Many writers of Parquet store a UUID as 16 bytes, and do not say what they are."""
    return getattr(type, "storage_type", type) == pa.binary(16)


def uuids_as_text(array: pa.Array) -> pa.Array:
    if array.null_count == len(array):
        return pa.nulls(len(array), pa.string())
    raw = np.frombuffer(array.buffers()[1], np.uint8, 16 * len(array), 16 * array.offset)
    text = np.insert(_HEX[raw].reshape(-1, 32), [8, 12, 16, 20], ord("-"), axis=1)
    return pc.if_else(array.is_valid(), cells.from_matrix(text), None)
