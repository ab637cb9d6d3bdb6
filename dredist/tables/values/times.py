"""Columns of strings as times, a shape at a time."""

from __future__ import annotations

from collections.abc import Collection
from datetime import date

import numpy as np
import pyarrow as pa

from dredist.tables.values.cells import Group, by_shape
from dredist.tables.values.spelling import SHORT_ISO, TIME_OF_DAY, TIMES, Kind, Spelling
from dredist.tables.values.time_grammar import Stamp
from dredist.types import Integers, Mask

POSIX_LAST_YEAR = 2068
_DAY = 86_400_000_000
_LONGEST_GAP, _FURTHEST_AHEAD = 10, 35


def to_times(
    column: pa.StringArray, type: pa.DataType, *, month_first: bool, last_year: int = POSIX_LAST_YEAR
) -> pa.Array:
    """Null wherever a value is not a real date. A time without a zone is taken as UTC."""
    values, valid = np.zeros(len(column), np.int64), np.zeros(len(column), bool)
    for group in by_shape(column):
        if group.spelling.kind in TIMES:
            found = group_times(group, month_first=month_first, last_year=last_year)
            values[group.rows], valid[group.rows] = found
    return pa.array(values, mask=~valid).cast(type)


def unambiguous_times(column: pa.StringArray) -> tuple[pa.Array, Mask]:
    """The times that have one reading only, in UTC or as written, and which of them name their zone.

    The caller knows that these are times, so ISO 8601's short forms count too: ``2024-01``, ``20240131T10``.
    """
    values, (valid, zoned) = np.zeros(len(column), np.int64), np.zeros((2, len(column)), bool)
    for group in by_shape(column):
        if group.spelling.kind is not Kind.TIME and (parts := SHORT_ISO.fullmatch(group.shape)):
            group = group._replace(spelling=Spelling(Kind.TIME, parts))
        if group.spelling.kind is Kind.TIME:
            values[group.rows], valid[group.rows] = group_times(group, month_first=False)
            zoned[group.rows] = group.spelling.is_zoned
    return pa.array(values, mask=~valid).cast(pa.timestamp("us")), zoned


def times_of_day(column: pa.StringArray) -> pa.Array:
    """Microseconds since midnight of values such as ``02:41:07`` and ``2:41 PM``; null for all others."""
    values, valid = np.zeros(len(column), np.int64), np.zeros(len(column), bool)
    for group in by_shape(column):
        if parts := TIME_OF_DAY.fullmatch(group.shape):
            clocks = group._replace(spelling=Spelling(Kind.TIME, parts))
            values[group.rows], valid[group.rows] = group_times(clocks, month_first=False)
    return pa.array(values, mask=~valid)


def group_times(
    group: Group, *, month_first: bool, last_year: int = POSIX_LAST_YEAR
) -> tuple[Integers, Mask]:
    """Microseconds since 1970, and which of the values are real dates."""
    from dredist.kernel.lines import NO_TIME, read_times

    assert group.spelling.parts is not None
    recipes = np.array([Stamp(group.spelling.parts).recipe("mdy" if month_first else "dmy")])
    data, starts = group.data.view(), group.starts.astype(np.int64)
    data.flags.writeable = False
    out = np.empty(len(starts), np.int64)
    read_times(data, starts, np.zeros_like(out), recipes, _DAY - 1, 1970, last_year, out)
    return np.where(out == NO_TIME, 0, out), out != NO_TIME


def short_years(group: Group) -> set[int]:
    """The years in a group of dates, if they are written with two digits."""
    parts = group.spelling.parts
    if group.spelling.kind not in TIMES or parts is None:
        return set()
    start, end = parts.span("year" if "year" in parts.re.groupindex else "last")
    digits = group.characters([start, start + 1]).astype(int) - ord("0") if end - start == 2 else []
    return set(np.unique(np.reshape(digits, (-1, 2)) @ [10, 1]).tolist())


def choose_last_year(years: Collection[int], *, are_past: bool) -> int:
    """The latest year that these two-digit years mean.

    Dates of expiry run on from the present, for some decades at most. All other years lie in the past.
    """
    now = last = date.today().year
    for ahead in sorted(now + (year - now) % 100 for year in years):
        if ahead - last <= _LONGEST_GAP:
            last = ahead
    return now if are_past or last - now > _FURTHEST_AHEAD else last
