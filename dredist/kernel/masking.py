"""The loop that replaces the values in log messages with ``<*>``."""

from __future__ import annotations

from typing import Any

import numpy as np

from dredist.kernel.compiling import compiled
from dredist.kernel.pairs import NESTING, payload_end

LONGEST = 400
"""A masked message ends at the first word beyond this many bytes."""
_LONGEST_WORD = 64
ROOM = LONGEST + 2 * _LONGEST_WORD
"""No masked message is longer than this."""
_LONGEST_GROUP = 200

_DIGIT, _UPPER, _LOWER, _NOT_HEX, _PATH, _DOT, _COLON, _UNDERSCORE, _BREAK = (1 << bit for bit in range(9))
_LETTER = _UPPER | _LOWER
# Neighbouring values merge if they have the same punctuation. These two stand for "any" and "none".
_MERGES, _STANDS_ALONE = -1, -2


def _classes() -> np.ndarray:
    classes = np.full(256, _NOT_HEX, np.int32)
    classes[ord("a") : ord("z") + 1] |= _LOWER
    classes[ord("A") : ord("Z") + 1] |= _UPPER
    classes[list(b"abcdefABCDEF")] &= ~_NOT_HEX
    classes[list(b"0123456789")] = _DIGIT
    for characters, flag in ((b"/\\@#", _PATH), (b".", _DOT), (b":", _COLON), (b"_", _UNDERSCORE)):
        classes[list(characters)] |= flag
    # Scripts of three bytes a character, such as Chinese, put no spaces around their numbers.
    classes[[*range(33), 127, *b",;=()[]{}\"'|", *range(0xE0, 256)]] = _BREAK
    return classes


def _packed(words: str) -> np.ndarray:
    return np.array([int.from_bytes(word.encode()) for word in words.split()], np.int64)


_CLASSES = _classes()
_IS_QUOTE, _IS_GAP = (np.isin(np.arange(256), list(characters)) for characters in (b"'\"", b" ,"))
_IS_DIGIT = (_CLASSES & _DIGIT).astype(np.uint8)
_NINES = np.where(_IS_DIGIT, ord("9"), np.arange(256)).astype(np.uint8)
_CALENDAR = _packed("mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec")
_CONSTANTS = _packed("true false null nil")
_UNITS = _packed(
    "b kb mb gb tb kib mib gib tib byte bytes ns us ms s sec secs second seconds min mins minute minutes "
    "hour hours utc gmt"
)


@compiled
def _is_among(data: np.ndarray, start: int, end: int, words: np.ndarray) -> bool:
    if end - start > 7:
        return False
    packed = 0
    for at in range(start, end):
        packed = packed * 256 + (data[at] | 32)
    for word in words:  # noqa: SIM110 (numba does not compile `any` over a generator)
        if word == packed:
            return True
    return False


@compiled
def _assigned_end(data: np.ndarray, start: int, end: int, folds: bool) -> int:
    """Where the value of ``key=value`` ends. Quotes and brackets may hold spaces."""
    far = min(end, start + _LONGEST_GROUP)
    if start < end and _IS_QUOTE[data[start]]:
        for at in range(start + 1, far):
            if data[at] == data[start] and data[at - 1] != 92:
                return at + 1
            if data[at] == 10:
                break
    depth, first_space, at = 0, -1, start
    while at < end and data[at] != 10 and (at < far or first_space < 0):
        byte = data[at]
        if _CLASSES[byte] == _BREAK and byte < 128:
            if byte == 40 or byte == 91 or byte == 123:
                payload = payload_end(data, at, start - 1, end, depth) if folds else at
                depth, at = depth + (payload == at), max(at, payload - 1)
            elif byte == 41 or byte == 93 or byte == 125:
                if depth == 0:
                    return at
                depth -= 1
            elif depth == 0 and (byte <= 32 or byte == 44 or byte == 59 or (byte == 39 and at > start)):
                return at
            elif byte <= 32 and first_space < 0:
                first_space = at
        at += 1
    return first_space if depth and first_space >= 0 else at


@compiled
def _ends_in_value(out: np.ndarray, first: int, at: int) -> bool:
    return at - first >= 3 and out[at - 3] == 60 and out[at - 2] == 42 and out[at - 1] == 62


@compiled
def _without_aside(out: np.ndarray, first: int, at: int) -> int:
    """The end of ``<*>`` if ``<*> (<*>`` or ``<*> (`` was just written, and otherwise -1."""
    at -= 3 * _ends_in_value(out, first, at)
    if at - first < 5 or out[at - 1] != 40 or out[at - 2] != 32:
        return -1
    return at - 2 if _ends_in_value(out, first, at - 2) else -1


@compiled
def _label_end(data: np.ndarray, start: int, end: int) -> int:
    """Just past the colon of ``label:value``, or ``start`` if there is no such label."""
    at, seen = start, 0
    while at < min(end, start + _LONGEST_WORD) and _CLASSES[data[at]] & (_LETTER | _UNDERSCORE):
        seen |= _CLASSES[data[at]]
        at += 1
    is_label = start + 1 < at < end - 1 and data[at] == 58 and data[at + 1] != 47 and seen & _NOT_HEX
    return at + 1 if is_label else start


@compiled
def _word_end(data: np.ndarray, start: int, end: int) -> int:
    """Without the mark that ends a clause, and without a word after ``number:``."""
    at = end
    while at > max(start + 1, end - 3) and (data[at - 1] == 46 or data[at - 1] == 58):
        at -= 1
    word = at
    while word > start and _CLASSES[data[word - 1]] & _LETTER:
        word -= 1
    follows_number = word > start + 1 and data[word - 1] == 58 and _CLASSES[data[word - 2]] & _DIGIT
    return word - 1 if follows_number and at - word > 2 and _CLASSES[data[at - 1]] & _NOT_HEX else at


@compiled
def _is_value(data: np.ndarray, start: int, end: int, stop: int, seen: int, first: int) -> bool:
    """Whether a word without digits is a value. The message runs from ``first`` to ``stop``."""
    length = end - start
    if length > _LONGEST_WORD or (length >= 7 and not seen & _NOT_HEX):
        return True
    if (seen & _PATH and length > 1) or (seen & _DOT and seen & _LOWER and not seen & _UPPER and length > 3):
        return True
    if start > first and end < stop and data[end] == data[start - 1] and _IS_QUOTE[data[end]]:
        return True
    return 3 <= length <= 5 and _is_among(data, start, end, _CONSTANTS)


@compiled
def mask_messages(
    data: np.ndarray, bounds: np.ndarray, folds: bool, out: np.ndarray, out_bounds: np.ndarray
) -> None:
    """Mask the first line of each string. With ``folds``, all that a printed object holds is one value."""
    to: Any = np.int64(0)  # With a literal, numba would compile each helper twice.
    for row in range(len(bounds) - 1):
        at, stop, first = np.int64(bounds[row]), np.int64(bounds[row + 1]), to
        out_bounds[row] = to
        value_end, value_sort, depth = to - 9, _STANDS_ALONE, np.int64(0)
        while at < stop and to - first < LONGEST:
            byte, sort = data[at], _STANDS_ALONE
            if _CLASSES[byte] == _BREAK:
                at += 1
                if byte <= 32 or byte == 127:
                    if byte == 10 and to > first:
                        break
                    if to > first and out[to - 1] != 32:
                        out[to] = 32
                        to += 1
                    continue
                if folds and NESTING[byte] > 0:
                    payload = payload_end(data, at - 1, np.int64(bounds[row]), stop, depth)
                    if payload >= at:
                        out[to], out[to + 1], out[to + 2], out[to + 3] = byte, 60, 42, 62
                        out[to + 4] = 41 if byte == 40 else byte + 2
                        to, at = to + 5, payload
                        continue
                depth += NESTING[byte]
                earlier = _without_aside(out, first, to) if byte == 41 else -1
                if earlier >= 0:
                    to, value_end = earlier, earlier
                    continue
                out[to] = byte
                to += 1
                while byte >= 0xE0 and at < stop and data[at] & 0xC0 == 0x80:
                    out[to] = data[at]
                    to, at = to + 1, at + 1
                if byte != 61 or to - first < 2 or not _CLASSES[out[to - 2]] & _LETTER:
                    continue
                assigned = _assigned_end(data, at, stop, folds)
                sort = _MERGES if assigned == at else _STANDS_ALONE
                at = assigned
            else:
                start, seen = at, _CLASSES[byte] + 0
                while at < stop and _CLASSES[data[at]] != _BREAK:
                    seen |= _CLASSES[data[at]]
                    at += 1
                if seen & (_DOT | _COLON):
                    end = at
                    at = _word_end(data, start, end)
                    seen = seen if at == end else 0
                    for inner in range(start, at if at < end else start):
                        seen |= _CLASSES[data[inner]]
                follows_value = to == value_end + 1 and out[value_end] == 32
                is_key = at < stop and data[at] == 61
                if seen & _DIGIT or _is_value(data, start, at, stop, seen, bounds[row]):
                    label_end = _label_end(data, start, at) if seen & _COLON else start
                    for inner in range(start, label_end):
                        out[to] = data[inner]
                        to += 1
                    sort = seen & (_PATH | _COLON | _UNDERSCORE | _DOT)
                    if is_key:
                        at, sort = _assigned_end(data, at + 1, stop, folds), _STANDS_ALONE
                elif at - start == 3 and seen & _UPPER and _is_among(data, start, at, _CALENDAR):
                    sort = _MERGES
                elif follows_value and not is_key and _is_among(data, start, at, _UNITS):
                    to = value_end
                    continue
                else:
                    for inner in range(start, at):
                        out[to] = data[inner]
                        to += 1
                    continue
                is_next = 0 < to - value_end <= 2 and _IS_GAP[out[value_end]] and _IS_GAP[out[to - 1]]
                merges = sort == _MERGES or value_sort == _MERGES
                is_clock = folds and value_sort == 0 and sort & ~_DOT == _COLON  # After a date.
                if is_next and sort != _STANDS_ALONE and (merges or is_clock or sort == value_sort):
                    to, value_sort = value_end, _MERGES if merges else value_sort
                    continue
            out[to], out[to + 1], out[to + 2] = 60, 42, 62
            to += 3
            value_end, value_sort = to, sort
        if to > first and out[to - 1] == 32:
            to -= 1
    out_bounds[-1] = to


@compiled
def shorten_numbers(
    data: np.ndarray, bounds: np.ndarray, out: np.ndarray, out_bounds: np.ndarray, origins: np.ndarray
) -> None:
    """Write each run of digits as one 9. It has no branches, so it is far quicker than masking.

    ``origins`` gets the place in ``data`` of each byte that is written, and of the end.
    """
    to = np.uint64(0)
    for row in range(len(bounds) - 1):
        out_bounds[row] = to
        before = np.uint8(0)
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            is_digit = _IS_DIGIT[data[at]]
            out[to], origins[to] = _NINES[data[at]], at
            to += np.uint64(1) - np.uint64(is_digit & before)
            before = is_digit
    out_bounds[-1], origins[to] = to, bounds[-1]
