"""An Arrow column of any type as numbers, text or instants."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import is_number, is_text, plain_type
from dredist.tables.values.cells import try_cast
from dredist.tables.values.times import times_of_day, unambiguous_times

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UTC = pa.timestamp("us", "UTC")


def decoded(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One plain array, without dictionary or extension wrapping."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    return array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array


def each_value(function: Callable[[pa.Array], pa.Array], array: pa.Array) -> pa.Array:
    """A function of single values, applied to a dictionary's values only. Text stays encoded."""
    if not isinstance(array, pa.DictionaryArray):
        return function(array)
    given = array.dictionary
    if (values := function(given)) is given:
        return array
    return (values.dictionary_encode() if values.type == pa.string() else values).take(array.indices)


def is_missing(array: pa.Array) -> np.ndarray:
    if (
        isinstance(array, pa.DictionaryArray)
        and is_text(array.type.value_type)
        and not array.dictionary.null_count
    ):
        array = array.indices
    return pc.is_null(decoded(array), nan_is_null=True).to_numpy(zero_copy_only=False)


def as_numbers(array: pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
    """Floats with NaN for missing, and a mask of the values that are not numbers (None if there are none)."""
    array = decoded(array)
    kind = array.type
    if kind in (pa.float32(), pa.float64()):
        return array.to_numpy(zero_copy_only=False), None
    if pa.types.is_duration(kind):
        return _floats(array.cast(pa.int64())) / _TICKS_PER_SECOND[kind.unit], None
    if pa.types.is_temporal(kind):
        return as_seconds(array), None
    if is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return _floats(array), None
    text = pc.utf8_trim_whitespace(as_text(array))
    parses = pc.match_substring_regex(text, _NUMBER)
    foreign = (
        pc.and_(pc.invert(parses), pc.not_equal(text, "")).fill_null(False).to_numpy(zero_copy_only=False)
    )
    return _floats(pc.if_else(parses, text, None)), foreign if foreign.any() else None


def _floats(array: pa.Array) -> np.ndarray:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def as_text(array: pa.Array) -> pa.Array:
    """Each value's spelling. 80 and 80.0 are spelled alike, so a category survives a change of type."""
    array = decoded(array)
    if pa.types.is_floating(array.type):
        values = _floats(array)
        whole = (np.abs(values) < 2**53) & (values == np.floor(values))
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(np.isnan(values), None, pc.if_else(whole, integers, array.cast(pa.string())))
    try:
        return array.cast(pa.string())
    except pa.ArrowException:
        spelled = (value.hex() if isinstance(value, bytes) else value for value in array.to_pylist())
        return pa.array([None if value is None else str(value) for value in spelled], pa.string())


def as_instants(array: pa.Array) -> pa.Array:
    """UTC timestamps; null where a value is not a time.

    A time with no zone is taken as UTC. Text must have one reading only, as ISO 8601 has. Numbers count
    seconds since 1970, or milli-, micro- or nanoseconds if they are too large for that.
    """
    array = decoded(array)
    if is_number(array.type):
        values = _floats(array)
        per_second = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(values)).clip(max=3)
        micros = np.round(values / per_second * 1e6)
        known = np.abs(micros) < 2**62
        return pa.array(np.where(known, micros, 0).astype(np.int64), mask=~known).cast(_UTC)
    if is_text(plain_type(array.type)):
        array = text_as_times(array)[0]
    try:
        return array.cast(_UTC, safe=False)
    except pa.ArrowException:
        return pa.nulls(len(array), _UTC)


def text_as_times(array: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Timestamps with no zone, and a mask of those whose text named one. These are in UTC."""
    text = as_text(array)
    for zone in (None, "UTC"):
        if (typed := try_cast(text, pa.timestamp("us", zone))) is not None:
            return typed.cast(pa.timestamp("us")), np.full(len(text), zone is not None)
    values, places = distinct(text)
    found, zoned = unambiguous_times(values)
    return found.take(places), zoned[places]


def as_seconds(array: pa.Array) -> np.ndarray:
    """Seconds since 1970 in UTC, or since midnight for a time of day; NaN where missing."""
    array = decoded(array)
    times = array.cast(pa.time64("us"), safe=False) if pa.types.is_time(array.type) else as_instants(array)
    micros = times.cast(pa.int64())
    if is_text(array.type) and micros.null_count > array.null_count:
        values, places = distinct(array)
        micros = pc.coalesce(micros, times_of_day(values).take(places))
    return _floats(micros) / 1e6


def distinct(array: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values as text, with null last, and each row's position among them."""
    if not isinstance(array, pa.DictionaryArray) or len(array.dictionary) > len(array):
        array = decoded(array)
        hashable = is_text(array.type) or pa.types.is_integer(array.type) or array.type == pa.float64()
        array = (array if hashable else as_text(array)).dictionary_encode()
    values = pa.concat_arrays([as_text(array.dictionary), pa.nulls(1, pa.string())])
    return values, filled(array.indices, len(values) - 1)


def filled(indices: pa.Array, missing: int) -> np.ndarray:
    indices = indices if indices.type == pa.int32() else indices.cast(pa.int32())
    if not indices.null_count:
        return indices.to_numpy()
    # Several times as quick as Arrow's fill_null.
    valid, values = indices.buffers()
    held = np.unpackbits(
        np.frombuffer(valid, np.uint8), count=indices.offset + len(indices), bitorder="little"
    )
    places = np.frombuffer(values, np.int32, len(indices), 4 * indices.offset).copy()
    places[np.flatnonzero(held[indices.offset :] == 0)] = missing
    return places
