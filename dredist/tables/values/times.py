"""Columns of strings as times, a shape at a time."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import date

import numpy as np
import pyarrow as pa

from dredist.tables.values.cells import Group, by_shape
from dredist.tables.values.spelling import MONTHS, SHORT_ISO, TIME_OF_DAY, TIMES, Kind, Spelling
from dredist.types import Integers, Mask

POSIX_LAST_YEAR = 2068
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
            values[group.rows], valid[group.rows] = _clock(group, parts)
    return pa.array(values % 86_400_000_000, mask=~valid)


def group_times(
    group: Group, *, month_first: bool, last_year: int = POSIX_LAST_YEAR
) -> tuple[Integers, Mask]:
    """Microseconds since 1970, and which of the values are real dates."""
    parts = group.spelling.parts
    assert parts is not None
    year, day = _digits(group, parts, "year"), _digits(group, parts, "day") + (not parts["day"])
    if name := parts.groupdict().get("name"):
        month = np.full_like(day, 1 + MONTHS.index(name[:3].lower()))
    else:
        month = _digits(group, parts, "month") + (not parts["month"])
    if month_first and group.spelling.kind is not Kind.TIME:
        day, month = month, day
    if len(parts["year"]) == 2:
        year = last_year - (last_year - year) % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first, after = (m.astype("datetime64[D]").astype(np.int64) for m in (months, months + 1))
    clock, valid = _clock(group, parts)
    valid &= (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= after - first)
    return (first + day - 1) * 86_400_000_000 + clock, valid


def short_years(group: Group) -> set[int]:
    """The years in a group of dates, if they are written with two digits."""
    parts = group.spelling.parts
    if group.spelling.kind not in TIMES or parts is None or len(parts["year"]) != 2:
        return set()
    return set(np.unique(_digits(group, parts, "year")).tolist())


def choose_last_year(years: Collection[int], *, are_past: bool) -> int:
    """The latest year that these two-digit years mean.

    Dates of expiry run on from the present, for some decades at most. All other years lie in the past.
    """
    now = last = date.today().year
    for ahead in sorted(now + (year - now) % 100 for year in years):
        if ahead - last <= _LONGEST_GAP:
            last = ahead
    return now if are_past or last - now > _FURTHEST_AHEAD else last


def _clock(group: Group, parts: re.Match[str]) -> tuple[Integers, Mask]:
    hour, minute, second = (_digits(group, parts, name) for name in ("hour", "minute", "second"))
    valid = (hour <= (12 if parts["half"] else 23)) & (minute < 60) & (second <= 60)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    zone = _digits(group, parts, "zone_hour") * 60 + _digits(group, parts, "zone_minute")
    minutes = hour * 60 + minute + (zone if parts["east"] == "-" else -zone)
    fraction = _digits(group, parts, "fraction") * 10 ** max(6 - len(parts["fraction"] or ""), 0)
    return (minutes * 60 + second) * 1_000_000 + fraction, valid


def _digits(group: Group, parts: re.Match[str], name: str) -> Integers:
    """One part of each date, to six digits at most; zero if the dates lack that part."""
    total = np.zeros(len(group.rows), np.int64)
    for position in range(*parts.span(name))[:6]:
        total = total * 10 + (group.data[group.starts + position] - ord("0"))
    return total
