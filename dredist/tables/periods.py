"""Periods of a time column, on the clock of one time zone."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.tables.schema import is_text
from dredist.tables.values import text_as_times
from dredist.tables.values.spelling import ALWAYS_MISSING

_UNITS = {"min": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month"}
_WORDS = {word: unit for unit in _UNITS.values() for word in (unit, f"{unit}s")} | _UNITS
_FORMATS = {"minute": "%Y-%m-%dT%H:%M", "hour": "%Y-%m-%dT%H", "month": "%Y-%m"}
# A Unix time in seconds, milliseconds, microseconds or nanoseconds, from 1973 to 2286.
_EPOCH_SCALES = ((1e8, 1e10, 1e6), (1e11, 1e13, 1e3), (1e14, 1e16, 1.0), (1e17, 1e19, 1e-3))


@dataclass(frozen=True)
class Periods:
    column: str
    every: str
    timezone: str
    option: str = "source.{}"
    """How messages spell the options `time`, `every` and `timezone`."""
    table: str = "the data"

    def __post_init__(self) -> None:
        self.length()
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                f"{self.option.format('timezone')} {self.timezone!r} is not a time zone. "
                'Write one as "Europe/Paris" or "UTC".'
            ) from None

    def length(self) -> tuple[int, str]:
        found = re.fullmatch(r"([1-9]\d{0,3})? ?([a-z]+)", self.every.strip().lower())
        if not found or found[2] not in _WORDS:
            raise InputError(
                f"{self.option.format('every')} cannot be {self.every!r}. Write it as 15min, 6h, 1d, 1w or 1mo."
            )
        return int(found[1] or 1), _WORDS[found[2]]

    def __call__(self, batch: pa.RecordBatch) -> pa.Array:
        """The name of each row's period, or null for a row without a time."""
        return self._names(self._wall_clock(batch.column(self.column)))

    def current(self) -> str:
        """The period that has not ended yet."""
        return self._names(self._wall_clock(pa.array([datetime.now(UTC)])))[0].as_py()

    def _names(self, times: pa.Array) -> pa.Array:
        count, unit = self.length()
        starts = pc.floor_temporal(times, count, unit).cast(pa.timestamp("s")).dictionary_encode()
        return pc.strftime(starts.dictionary, _FORMATS.get(unit, "%Y-%m-%d")).take(starts.indices)

    def _wall_clock(self, values: pa.Array) -> pa.Array:
        """Times without a zone are taken to be on that clock already."""
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        kind = values.type
        if pa.types.is_null(kind) or pa.types.is_date(kind):
            return values.cast(pa.timestamp("s"))
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            values = self._from_numbers(values)
        elif is_text(kind):
            values = self._from_text(values.cast(pa.string()))
        elif not pa.types.is_timestamp(kind):
            raise self._not_times(f"values of type {kind}")
        if values.type.tz is None:
            return values
        return pc.local_timestamp(values.cast(pa.timestamp(values.type.unit, self.timezone)))

    def _from_numbers(self, values: pa.Array) -> pa.Array:
        numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        known = numbers[~np.isnan(numbers)]
        if len(known) and known.min() >= 1000_01_01 and known.max() <= 9999_12_31:
            return self._from_text(pa.array(numbers, from_pandas=True).cast(pa.int64(), False).cast("string"))
        for low, high, to_microseconds in _EPOCH_SCALES:
            if np.all((low <= known) & (known < high)):
                whole = pa.array(np.floor(numbers * to_microseconds), from_pandas=True)
                return whole.cast(pa.int64(), safe=False).cast(pa.timestamp("us", "UTC"))
        raise self._not_times(f"numbers from {known.min():g} to {known.max():g}")

    def _from_text(self, values: pa.Array) -> pa.Array:
        times, zoned = text_as_times(values)
        unread = pc.utf8_trim_whitespace(values.filter(times.is_null())).drop_null()
        if len(unread := unread.filter(pc.invert(pc.is_in(unread, pa.array(ALWAYS_MISSING))))):
            raise self._not_times(repr(unread[0].as_py()[:40]))
        if not zoned.any():
            return times
        return pc.if_else(zoned, pc.local_timestamp(times.cast(pa.timestamp("us", self.timezone))), times)

    def _not_times(self, found: str) -> InputError:
        return InputError(
            f"Column {self.column!r} of {self.table} holds {found}. {self.option.format('time')} must name "
            "a column of timestamps, dates, ISO 8601 text or Unix times."
        )
