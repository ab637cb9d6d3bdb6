"""The loops that find an access log's fields, and the numbers with units in a message."""

from __future__ import annotations

import numpy as np

from dredist.kernel.compiling import compiled
from dredist.kernel.lines import DIGITS, LETTERS, among, find

ACCESS_FIELDS = (
    "client", "ident", "user", "time", "method", "path", "protocol", "status", "bytes", "referer", "user_agent",
    "extra",
)  # fmt: skip
# The byte that ends each of the first nine, and how far behind it the next one starts.
_ENDS, _GAPS = np.array(list(b'   ]  "  '), np.uint8), np.array([1, 1, 2, 3, 1, 1, 2, 1, 1])
_IS_DIGIT, _IS_IN_METHOD, _IS_IN_VERSION = among(DIGITS), among(LETTERS + b"_-"), among(DIGITS + b".")
_IS_CAPITAL = among(LETTERS[:26])
_IS_BEFORE_NUMBER, _IS_AFTER_UNIT = among(b" (["), among(b" \t\n\f\r,.;:)]")
_LONGEST_UNIT = 7


@compiled
def _run_end(data: np.ndarray, start: int, stop: int, allowed: np.ndarray) -> int:
    while start < stop and allowed[data[np.uint64(start)]]:
        start += 1
    return start


@compiled
def find_access_fields(data: np.ndarray, bounds: np.ndarray, spans: np.ndarray, is_usual: np.ndarray) -> None:
    """Where the ``ACCESS_FIELDS`` start and end in each line of the usual shape. A dash is an empty field.

    A line with a virtual host, a proxy, an escape or an odd request is not usual, and its fields are empty.
    """
    own = np.zeros((len(ACCESS_FIELDS), 2), np.int64)
    for row in range(len(bounds) - 1):
        at, stop = np.int64(bounds[row]), np.int64(bounds[row + 1])
        fits = find(data, at, stop, 92) == stop and find(data, at, stop, 10) == stop
        for field in range(len(_ENDS)):
            end = find(data, at, stop, _ENDS[field])
            own[field, 0], own[field, 1] = at, end
            fits, at = fits and end > at, min(end + _GAPS[field], stop)
        fits = (
            fits
            and data[own[3, 0] - 1] == 91
            and data[own[4, 0] - 2] == 32
            and data[own[4, 0] - 1] == 34
            and data[own[7, 0] - 1] == 32
            and find(data, own[0, 0], own[0, 1], 44) == own[0, 1]
            and _run_end(data, own[4, 0], own[4, 1], _IS_IN_METHOD) == own[4, 1]
            and find(data, own[5, 0], own[5, 1], 34) == own[5, 1]
            and own[7, 1] - own[7, 0] == 3
            and _run_end(data, own[7, 0], own[7, 1], _IS_DIGIT) == own[7, 1]
        )
        if fits:
            slash, size = _run_end(data, own[6, 0], own[6, 1], _IS_CAPITAL), own[8, 1] - own[8, 0]
            fits = own[6, 0] < slash < own[6, 1] - 1 and data[slash] == 47 and size <= 18
            fits &= _run_end(data, slash + 1, own[6, 1], _IS_IN_VERSION) == own[6, 1]
            fits &= _run_end(data, own[8, 0], own[8, 1], _IS_DIGIT) == own[8, 1] or (
                size == 1 and data[own[8, 0]] == 45
            )
        own[9, 1], own[10, 1] = own[9, 0], own[10, 0]
        if fits and at < stop and data[at] == 34:
            middle = find(data, at + 1, stop, 34)
            end = find(data, min(middle + 3, stop), stop, 34)
            fits = end < stop and data[middle + 1] == 32 and data[middle + 2] == 34
            fits = fits and (end + 1 == stop or data[end + 1] == 32)
            own[9, 0], own[9, 1], own[10, 0], own[10, 1] = at + 1, middle, middle + 3, end
            at = min(end + 2, stop)
        own[11, 0], own[11, 1], is_usual[row] = at, stop, fits
        for field in range(len(own)):
            first, end = own[field, 0], own[field, 1]
            is_empty = not fits or (end == first + 1 and data[first] == 45)
            spans[field, 0, row], spans[field, 1, row] = (0, 0) if is_empty else (first, end)


@compiled
def find_measures(
    data: np.ndarray, bounds: np.ndarray, units: np.ndarray, kinds: np.ndarray, out: np.ndarray
) -> None:
    """For each kind of unit and each string: where the first number with such a unit starts and ends, and the unit.

    ``units`` holds each one's bytes as an integer. ``out`` starts as -1.
    """
    for row in range(len(bounds) - 1):
        at, stop, is_free = np.int64(bounds[row]), np.int64(bounds[row + 1]), True
        while at < stop:
            byte = data[np.uint64(at)]
            if not (is_free & _IS_DIGIT[byte]):
                at, is_free = at + 1, _IS_BEFORE_NUMBER[byte]
                continue
            start, is_free = at, False
            at = _run_end(data, at, stop, _IS_DIGIT)
            if at + 1 < stop and data[at] == 46 and _IS_DIGIT[data[at + 1]]:
                at = _run_end(data, at + 1, stop, _IS_DIGIT)
            end = first = at + (at < stop and data[at] == 32)
            word = 0
            while end < stop and end - first <= _LONGEST_UNIT and not _IS_AFTER_UNIT[data[end]]:
                word, end = word * 256 + data[end], end + 1
            for unit in range(len(units) if 0 < end - first <= _LONGEST_UNIT else 0):
                if units[unit] == word and out[kinds[unit], row, 0] < 0:
                    out[kinds[unit], row, 0], out[kinds[unit], row, 1] = start - bounds[row], at - bounds[row]
                    out[kinds[unit], row, 2] = unit
