"""The loops that find ``key=value`` pairs and printed objects in log messages."""

from __future__ import annotations

import numpy as np

from dredist.kernel.compiling import compiled
from dredist.kernel.lines import DIGITS, IS_ALPHANUMERIC, IS_LETTER, LETTERS, among, find

_LONGEST_KEY = 40
_DEEPEST = 32
"""Brackets nested deeper count as never closed, which keeps the time linear."""
_IS_IN_KEY, _IS_BEFORE_KEY = among(DIGITS + LETTERS + b"_.-"), among(b" \t([{,;'\"|\x1d")
_ENDS_VALUE, _ENDS_KEY = among(bytes(range(33)) + b")]}'\""), among(bytes(range(33)) + b'="')
_IS_QUOTE, _IS_MARK = among(b"\"'"), among(b"=([{}])")
_IS_PLAIN = ~(_ENDS_VALUE | _IS_MARK)
NESTING = among(b"([{").astype(np.int64) - among(b")]}")


@compiled
def _quote_end(data: np.ndarray, start: int, stop: int) -> int:
    """Where the quote at ``start`` closes, or else the end of the line."""
    at = start + 1
    while at < stop and data[at] != data[start] and data[at] != 10:
        at += 1 + (data[at] == 92)
    return min(at, stop)


@compiled
def payload_end(data: np.ndarray, start: int, first: int, stop: int, depth: int) -> int:
    """Just past the printed object, map or list that the bracket at ``start`` opens; ``start`` if it is none.

    The message runs from ``first`` to ``stop``, and ``depth`` brackets are open. Brackets around words, as
    in ``[Errno 2]``, or around a line's own pairs, as in ``[user=ann, id=7]``, hold no payload.
    """
    key_end = start + 1
    while key_end < stop and IS_ALPHANUMERIC[data[key_end]]:
        key_end += 1
    before = start - 1 - (start > first + 1 and data[start - 1] == 32)
    is_named = start > first and IS_ALPHANUMERIC[data[start - 1]]
    is_labelled = start > first and (data[before] == 58 or data[before] == 61)
    is_object = is_named and start + 1 < key_end < stop and data[key_end] == 61
    is_quoted = start + 1 < stop and _IS_QUOTE[data[start + 1]]
    is_map = data[start] == 123 and start > first and (is_object or is_labelled or is_quoted or depth > 0)
    is_list = data[start] == 91 and not is_named
    if not (is_object or is_map or is_list):
        return start
    at, level, has_items, has_groups = start + 1, 1, False, False
    while at < stop and level and data[at] != 10:
        byte = data[at]
        if level == 1 and byte == 32 and data[at - 1] == 44:
            has_items = True
        elif level == 1 and is_list and (byte == 32 or byte == 61):
            return start
        elif byte == 34:
            at = _quote_end(data, at, stop)
            at -= at == stop or data[at] == 10
        level += NESTING[byte] * (level <= _DEEPEST)
        has_groups, has_items = has_groups or level > 1, has_items or level > _DEEPEST
        at += 1
    if is_list:
        return at if has_items or (is_labelled and (depth > 0 or has_groups or at == start + 2)) else start
    return at if is_map or has_items or has_groups else start


@compiled
def _bare_value_end(data: np.ndarray, start: int, first: int, stop: int, folds: bool) -> int:
    end, depth = start, 0
    while end < stop and data[end] > 32 and (depth or not _ENDS_VALUE[data[end]]):
        payload = payload_end(data, end, first, stop, depth) if folds and NESTING[data[end]] > 0 else end
        depth += NESTING[data[end]] * (payload == end)
        end = max(payload, end + 1)
    far = end
    while folds and depth and far < min(stop, start + 200) and data[far] != 10:  # As in at=(1, 2).
        depth, far = depth + NESTING[data[far]], far + 1
    return end if depth else far


@compiled
def find_pairs(
    data: np.ndarray, bounds: np.ndarray, chosen: np.ndarray, folds: bool, found: np.ndarray
) -> int:
    """Each ``key=value`` in the chosen first lines: its row, and where its key and its value start and end.

    With ``folds``, the pairs within printed objects are passed over.
    """
    count = 0
    for row in range(len(bounds) - 1):
        start, stop, depth = np.int64(bounds[row]), np.int64(bounds[row + 1]), 0
        at, line_end = start, find(data, start, stop, 10) if chosen[row] else start
        while at < line_end:
            byte = data[np.uint64(at)]
            if not _IS_MARK[byte]:
                at += 1
                continue
            if folds and NESTING[byte]:
                payload = payload_end(data, at, start, stop, depth) if NESTING[byte] > 0 else at
                depth, at = depth + NESTING[byte] * (payload == at), max(payload, at + 1)
                continue
            at += 1
            if byte != 61 or (at < stop and data[at] == 61):  # Base64 ends so, and is no key.
                continue
            key, lowest = at - 1, max(start, at - 1 - _LONGEST_KEY)
            while key > lowest and _IS_IN_KEY[data[key - 1]]:
                key -= 1
            if not IS_LETTER[data[key]] or (key > start and not _IS_BEFORE_KEY[data[key - 1]]):
                continue
            if at < stop and _IS_QUOTE[data[at]]:
                first, end = at + 1, _quote_end(data, at, stop)
                if data[at] == 39 and (data[first:end] == 61).any():  # More pairs, as auditd writes them.
                    continue
            else:
                first = end = at
                while end < stop and _IS_PLAIN[data[np.uint64(end)]]:
                    end += 1
                if end < stop and data[end] > 32:
                    end = _bare_value_end(data, at, start, stop, folds)
                while end > first and (data[end - 1] == 44 or data[end - 1] == 59):
                    end -= 1
            found[count, 0], found[count, 1], found[count, 2] = row, key, at - 1
            found[count, 3], found[count, 4] = first, end
            count, at = count + 1, end
    return count


@compiled
def find_logfmt(data: np.ndarray, bounds: np.ndarray, found: np.ndarray) -> int:
    """The same for lines of logfmt, where only spaces part the pairs. A key alone has its value at 0."""
    count = 0
    for row in range(len(bounds) - 1):
        at, stop = bounds[row] + 0, bounds[row + 1] + 0
        while at < stop and data[at] != 10:
            key, first, end = at, 0, 0
            while at < stop and not _ENDS_KEY[data[at]]:
                at += 1
            key_end = at
            if at < stop and data[at] == 61:
                first = end = at + 1
                closing = _quote_end(data, first, stop) if first < stop and _IS_QUOTE[data[first]] else -1
                if closing >= 0 and (data[first] == 34 or (closing < stop and data[closing] == 39)):
                    first, end = first + 1, closing
                    at = end + (end < stop and data[end] != 10)
                else:
                    while end < stop and data[end] > 32:
                        end += 1
                    at, end = end, end - (end > first and end < stop and data[end - 1] == 44)
            elif at < stop and data[at] == 34:
                at = _quote_end(data, at, stop) + 1
                continue
            if key_end > key and not (first == key_end + 1 < end and data[first] == 61):
                found[count, 0], found[count, 1], found[count, 2] = row, key, key_end
                found[count, 3], found[count, 4] = first, end
                count += 1
            at += at == key
    return count
