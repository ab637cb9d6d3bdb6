"""The loops that cut up log lines. Strings are Arrow's: bytes, and the bounds between them."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dredist.kernel.compiling import compiled

LONGEST_SHAPE = 400
NO_TIME = np.iinfo(np.int64).min
TIME_PARTS = (
    "year",
    "month",
    "day",
    "hour",
    "minute",
    "second",
    "fraction",
    "zone_hour",
    "zone_minute",
    "epoch",
)
"""A time's recipe has a start and a length for each of these, and then the ``TIME_CONSTANTS``."""
TIME_CONSTANTS = ("has_time", "month", "half_of_day", "zone_sign", "zone_minutes")
_CONSTANTS_AT = 2 * len(TIME_PARTS)
_SECOND, _DAY = 1_000_000, 86_400_000_000


_as_instruction: Any = intrinsic
"""Its own annotation keeps the first argument, which callers do not give."""


def among(characters: bytes) -> np.ndarray:
    return np.isin(np.arange(256), list(characters))


DIGITS, LETTERS = b"0123456789", bytes([*range(65, 91), *range(97, 123)])
_IS_DIGIT, _IS_HEX = among(DIGITS), among(DIGITS + b"abcdefABCDEF")
IS_LETTER, IS_ALPHANUMERIC = among(LETTERS + b"_"), among(DIGITS + LETTERS + b"_")
SHAPE_OF = np.arange(256, dtype=np.uint8)
"""Bytes beyond ASCII become letters that no number or level has, so that a month's name keeps its identity."""
SHAPE_OF[list(DIGITS)], SHAPE_OF[128:] = ord("9"), list(b"ghjklnqrstuvwxyz" * 8)
_AS_NINE = np.where(_IS_DIGIT, ord("9"), np.arange(256)).astype(np.uint8)


@_as_instruction
def find(typing_context: Any, data: Any, start: Any, stop: Any, byte: Any) -> Any:
    """Where a byte first stands from ``start`` on, or else ``stop``, which is no less. C's ``memchr`` does it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first, last, wanted = arguments
        base = context.make_array(signature.args[0])(context, builder, array).data
        kind = ir.FunctionType(base.type, [base.type, wanted.type, first.type])
        memchr = cgutils.get_or_insert_function(builder.module, kind, "memchr")
        found = builder.call(memchr, [builder.gep(base, [first]), wanted, builder.sub(last, first)])
        place = builder.sub(builder.ptrtoint(found, first.type), builder.ptrtoint(base, first.type))
        return builder.select(cgutils.is_null(builder, found), last, place)

    return types.intp(data, types.intp, types.intp, types.int32), generate


@_as_instruction
def _copy(typing_context: Any, out: Any, to: Any, data: Any, start: Any, count: Any) -> Any:
    """C's ``memcpy``, which is several times quicker on short strings than the loop that numba makes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, source = (
            builder.gep(
                context.make_array(signature.args[k])(context, builder, arguments[k]).data, [arguments[k + 1]]
            )
            for k in (0, 2)
        )
        cgutils.raw_memcpy(builder, target, source, arguments[4], 1)
        return context.get_dummy_value()

    return types.none(out, types.intp, data, types.intp, types.intp), generate


@compiled
def line_bounds(data: np.ndarray, bounds: np.ndarray) -> int:
    """Each line's start, and the last one's end. Returns the number of lines, which is at least one."""
    count, bounds[0] = 0, 0
    while not count or bounds[count] < len(data):
        bounds[count + 1] = min(find(data, bounds[count], len(data), 10) + 1, len(data))
        count += 1
    return count


@compiled
def has_odd_bytes(data: np.ndarray) -> bool:
    """Any but printable ASCII, line feeds and tabs."""
    found = np.uint8(0)
    for at in range(len(data)):
        byte = data[np.uint64(at)]
        found |= np.uint8((np.int8(byte) < np.int8(32)) & (byte != np.uint8(10)) & (byte != np.uint8(9)))
    return bool(found)


@compiled
def line_shapes(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    words: int,
    out: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
) -> int:
    """The first words of each line, with 9 for each digit and x for each byte of a hash.

    A line that starts like the one before shares its shape. ``places`` says which of the shapes each line has, and
    their number is returned.
    """
    to, count, seen, model = 0, 0, 0, np.empty(LONGEST_SHAPE, np.uint8)
    for row in range(len(starts)):
        if 0 < seen <= ends[row] - starts[row]:
            differs = np.uint8(0)
            for step in range(seen):
                differs |= _AS_NINE[data[np.uint64(starts[row] + step)]] ^ model[np.uint64(step)]
            if not differs:
                places[row] = count - 1
                continue
        bounds[count], places[row] = to, count
        count, seen = count + 1, 0
        left, run, digits, was_space = words, 0, 0, True
        for at in range(starts[row], min(ends[row], starts[row] + LONGEST_SHAPE)):
            model[at - starts[row]] = _AS_NINE[data[at]]
            byte = data[at]
            if _IS_HEX[byte]:
                run, digits = run + 1, digits + (byte < 58)
            else:
                # Not at the line's start, where glog writes E0315 for an error on 15 March.
                if 4 <= run < at - starts[row] and 0 < digits < run and not IS_LETTER[byte]:
                    for back in range(to - run, to):
                        out[back] = 120
                run, digits = 0, 0
            left -= was_space and byte > 32
            if byte == 10 or left < 0:
                seen = at + 1 - starts[row]
                break
            was_space = byte <= 32
            out[to] = SHAPE_OF[byte]
            to += 1
    bounds[count] = to
    return count


@compiled
def gather(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray, bounds: np.ndarray
) -> None:
    """Copy each stretch as it is."""
    to = 0
    for row in range(len(starts)):
        bounds[row] = to
        _copy(out, to, data, starts[row], ends[row] - starts[row])
        to += ends[row] - starts[row]
    bounds[-1] = to


@compiled
def trim(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    for row in range(len(starts)):
        ends[row] = max(ends[row], starts[row])
        while ends[row] > starts[row] and data[ends[row] - 1] <= 32:
            ends[row] -= 1
        while starts[row] < ends[row] and data[starts[row]] <= 32:
            starts[row] += 1


@compiled
def cut_out(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    codes: np.ndarray,
    spans: np.ndarray,
    out: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Join each row's ``spans[codes[row]]`` with spaces. A span that stops at -1 runs to the row's end."""
    to = 0
    for row in range(len(starts)):
        bounds[row] = to
        for piece in range(spans.shape[1]):
            first, stop = starts[row] + spans[codes[row], piece, 0], spans[codes[row], piece, 1]
            stop = ends[row] if stop < 0 else starts[row] + stop
            while stop > first and data[stop - 1] <= 32:
                stop -= 1
            while first < stop and data[first] <= 32:
                first += 1
            if stop > first and to > bounds[row]:
                out[to] = 32
                to += 1
            _copy(out, to, data, first, max(stop - first, 0))
            to += max(stop - first, 0)
    bounds[-1] = to


@compiled
def _days(year: int, month: int, day: int) -> int:
    """Days since 1970, counting years from March so that the leap day comes last."""
    year -= month <= 2
    day_of_year = (153 * (month + (-3 if month > 2 else 9)) + 2) // 5 + day - 1
    return year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - 719_468


@compiled
def read_times(
    data: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
    recipes: np.ndarray,
    latest: int,
    latest_year: int,
    last_year: int,
    out: np.ndarray,
) -> None:
    """Microseconds since 1970, or ``NO_TIME``. A missing year or date is the last that is not after ``latest``.

    A year of two digits is the last that is not after ``last_year``.
    """
    parts = np.zeros(_CONSTANTS_AT // 2, np.int64)
    for row in range(len(starts)):
        code = codes[row]
        out[row] = NO_TIME
        if not recipes[code, _CONSTANTS_AT]:
            continue
        for part in range(len(parts)):
            value, first = 0, starts[row] + recipes[code, 2 * part]
            for at in range(first, first + recipes[code, 2 * part + 1]):
                value = value * 10 + data[at] - 48
            parts[part] = value
        year, month, day, hour = parts[0], parts[1] + recipes[code, _CONSTANTS_AT + 1], parts[2], parts[3]
        fraction = parts[6]
        for _ in range(6 - recipes[code, 13]):
            fraction *= 10
        if recipes[code, 19]:
            out[row] = parts[9] * _SECOND + fraction
            continue
        if hour > 23 or parts[4] > 59 or parts[5] > 60 or parts[7] > 23 or parts[8] > 59:
            continue
        if recipes[code, _CONSTANTS_AT + 2] and hour <= 12:
            hour = hour % 12 + 12 * (recipes[code, _CONSTANTS_AT + 2] - 1)
        zone = (
            recipes[code, _CONSTANTS_AT + 3] * (parts[7] * 60 + parts[8]) + recipes[code, _CONSTANTS_AT + 4]
        )
        clock = ((hour * 60 + parts[4] - zone) * 60 + parts[5]) * _SECOND + fraction
        day += recipes[code, 1] > 0 and not recipes[code, 5]  # As in 2024-03.
        if not recipes[code, 5] and not recipes[code, 1]:
            out[row] = latest - (latest - clock) % _DAY
        elif 1 <= month <= 12 and 1 <= day <= 31:
            if recipes[code, 1] == 2:
                year = last_year - (last_year - year) % 100
            elif not recipes[code, 1]:
                year = latest_year - (_days(latest_year, month, day) * _DAY + clock > latest)
            days = _days(year, month, day)
            is_real = day <= 28 or days < _days(year + month // 12, month % 12 + 1, 1)
            if (is_real and year > 0) or (not recipes[code, 1] and day == 29):
                out[row] = days * _DAY + clock


@compiled
def first_addresses(data: np.ndarray, bounds: np.ndarray, spans: np.ndarray) -> None:
    """Where each string's first line has its first IPv4 or IPv6 address: its start, and its end."""
    for row in range(len(bounds) - 1):
        at, stop = np.int64(bounds[row]), np.int64(bounds[row + 1])
        stop = find(data, at, stop, 10)
        while at < stop:
            byte = data[np.uint64(at)]
            at += 1
            if byte != 46 and byte != 58:
                continue
            # Each dot or colon is tried as the first of an address.
            first, lowest = at - 1, max(np.int64(bounds[row]), at - 6)
            while first > lowest and _IS_HEX[data[first - 1]]:
                first -= 1
            if first > bounds[row] and (IS_ALPHANUMERIC[data[first - 1]] or data[first - 1] == byte):
                continue
            end, marks, size, value, doubled, digits, is_sound = first, 0, 0, 0, False, 0, True
            while end < stop and is_sound:
                is_last = end + 1 == stop or not (_IS_HEX[data[end + 1]] or data[end + 1] == 58)
                if data[end] == byte and not (is_last and (doubled or data[end - 1] != 58)):
                    doubled |= size == 0 and marks > 0
                    is_sound = marks < 8 and (size > 0 or byte == 58)
                    marks, size, value = marks + 1, 0, 0
                elif _IS_DIGIT[data[end]] or (byte == 58 and _IS_HEX[data[end]]):
                    size, value, digits = size + 1, value * 10 + data[end] - 48, digits + (data[end] < 58)
                    is_sound = size <= 4 if byte == 58 else size <= 3 and value <= 255
                else:
                    break
                end += 1
            goes_on = end < stop and (
                IS_ALPHANUMERIC[data[end]]
                or (data[end] == 46 and end + 1 < stop and _IS_DIGIT[data[end + 1]])
            )
            is_whole = marks == 3 and size > 0 if byte == 46 else doubled or marks == 7
            if is_sound and is_whole and digits and not goes_on:
                spans[0, row], spans[1, row] = first, end
                break
