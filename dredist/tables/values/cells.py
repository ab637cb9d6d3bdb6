"""Columns of strings as numbers and tidy text, a shape at a time."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.values.spelling import (
    ALWAYS_MISSING,
    NINES,
    NUMBERS,
    PADDING,
    PLAIN_CHARACTERS,
    Kind,
    Spelling,
    spelling_of_shape,
)
from dredist.tables.values.units import factor

_MAY_BE_PADDING = np.isin(np.arange(256), [*range(33), 0xC2, 0xA0, 0xEF, 0xBF])
_STARTS_MISSING = np.isin(np.arange(256), [ord(word[0]) for word in ALWAYS_MISSING if word])
_LONGEST_MISSING = max(map(len, ALWAYS_MISSING))
_TYPOGRAPHIC = "[" + "".join(PLAIN_CHARACTERS) + "]"


def buffers(column: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value starts and ends, and the bytes. Both are views."""
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    return bounds, np.frombuffer(data or b"", np.uint8)[: bounds[-1]]


def has_leading_zero(column: pa.StringArray) -> bool:
    """Whether Arrow would drop a zero, or read ``0x1F`` as 31, in casting these to integers."""
    bounds, data = buffers(column)
    if not len(data):
        return False
    zeros = np.flatnonzero(data.take(bounds[:-1], mode="clip") == ord("0"))
    return bool((bounds[zeros + 1] - bounds[zeros] > 1).any())


def try_cast(column: pa.StringArray, type: pa.DataType) -> pa.Array | None:
    """Arrow's own conversion, or ``None`` if some value needs more care."""
    try:
        if len(column) > 256:
            column[:32].cast(type)  # A cast that fails goes on to the end, and slowly.
        typed = column.cast(type)
    except pa.ArrowInvalid:
        return None
    if pa.types.is_floating(type) and (nan := pc.is_nan(typed)).true_count:
        return pc.if_else(nan, pa.scalar(None, type), typed)
    return typed


def trimmed(column: pa.StringArray) -> pa.StringArray:
    bounds, data = buffers(column)
    if not len(data) or data.view(np.int8).min() > 32:
        return column
    edges = data.take(bounds[:-1], mode="clip"), data.take(bounds[1:] - 1, mode="clip")
    return pc.utf8_trim(column, PADDING) if any(_MAY_BE_PADDING.take(e).any() for e in edges) else column


def blanked(column: pa.StringArray, words: list[str]) -> pa.StringArray:
    found = pc.is_in(column, pa.array(words, pa.string()))
    return pc.if_else(found, pa.scalar(None, pa.string()), column) if found.true_count else column


def to_text(column: pa.StringArray, *, keeps_na: bool) -> pa.StringArray:
    """Text without the differences that come from where it was typed or saved."""
    column = trimmed(column)
    data = buffers(column)[1]
    if len(data) and data.view(np.int8).min() <= 13:  # Bytes beyond ASCII count as negative.
        column = _rewrite(column, r"[\pM\x{1100}-\x{11FF}\x{A0}\r]")
    if _may_hold_missing(column):
        column = blanked(column, [*ALWAYS_MISSING, *([] if keeps_na else ["NA"])])
    return column


def unmapped(column: pa.StringArray) -> pa.StringArray:
    """A server that listens on IPv6 writes the address 192.0.2.1 as ``::ffff:192.0.2.1``."""
    bounds, data = buffers(column)
    if not len(data) or ord(":") not in data.take(bounds[:-1], mode="clip"):
        return column
    return pc.replace_substring_regex(column, r"(?i)^::ffff:(\d+\.\d+\.\d+\.\d+)$", r"\1")


def _may_hold_missing(column: pa.StringArray) -> bool:
    bounds, data = buffers(column)
    lengths = np.diff(bounds)
    if not lengths.all():
        return True
    if lengths.min(initial=_LONGEST_MISSING + 1) > _LONGEST_MISSING:
        return False
    return bool(_STARTS_MISSING.take(data.take(bounds[:-1], mode="clip")).any())


def _rewrite(column: pa.StringArray, pattern: str) -> pa.StringArray:
    unusual = pc.match_substring_regex(column, pattern).fill_null(False)
    if not unusual.true_count:
        return column
    found = column.filter(unusual).dictionary_encode()
    plain = [
        unicodedata.normalize("NFC", value).replace("\xa0", " ").replace("\r\n", "\n")
        for value in found.dictionary.to_pylist()
    ]
    return pc.replace_with_mask(column, unusual, pa.array(plain, pa.string()).take(found.indices))


class Group(NamedTuple):
    """The values of a column that have one shape."""

    shape: str
    spelling: Spelling
    rows: np.ndarray
    starts: np.ndarray
    data: np.ndarray

    def characters(self, positions: list[int]) -> np.ndarray:
        """These bytes of each value, as a matrix."""
        return self.data[self.starts[:, None] + np.array(positions, np.intp)]


def by_shape(column: pa.StringArray) -> Iterator[Group]:
    """Group the values that are not null."""
    column = _plain(trimmed(column))
    bounds, data = buffers(column)
    nines = np.frombuffer(data.tobytes().translate(NINES), np.uint8).copy()
    leading = np.concatenate([bounds[:-1], (bounds[:-1] + 1)])
    leading = leading[leading < len(data)]
    nines[leading[data[leading] == ord("0")]] = ord("0")
    shapes = pa.StringArray.from_buffers(len(column), pa.py_buffer(bounds), pa.py_buffer(nines))
    shapes = shapes.dictionary_encode()
    rows = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False))
    codes = shapes.indices.to_numpy()[rows].astype(np.min_scalar_type(len(shapes.dictionary)))
    rows = rows[np.argsort(codes, kind="stable")]
    ends = np.cumsum(np.bincount(codes, minlength=len(shapes.dictionary))).tolist()
    for shape, start, end in zip(shapes.dictionary.to_pylist(), [0, *ends], ends, strict=False):
        if end > start:
            yield Group(shape, spelling_of_shape(shape), rows[start:end], bounds[rows[start:end]], data)


def _plain(column: pa.StringArray) -> pa.StringArray:
    data = buffers(column)[1]
    if len(data) and data.max() >= 128:
        for character in set(re.findall(_TYPOGRAPHIC, data.tobytes().decode(errors="ignore"))):
            column = pc.replace_substring(column, character, PLAIN_CHARACTERS[character])
    return column


def to_numbers(column: pa.StringArray, type: pa.DataType, decimal: str, unit: str | None = None) -> pa.Array:
    """Null wherever a value is not a number with this decimal mark. With a ``unit``, all are converted to it."""
    whole = pa.types.is_integer(type)
    kinds = {Kind.WHOLE} if whole else NUMBERS - {Kind.COMMA if decimal == "." else Kind.POINT}
    values, valid = np.zeros(len(column), np.int64 if whole else np.float64), np.zeros(len(column), bool)
    for group in by_shape(column):
        scale = 1 if unit is None else factor(group.spelling.unit, unit)
        if scale and (group.spelling.kind in kinds or group.spelling.kind is Kind.DIGITS):
            try:
                values[group.rows] = group_numbers(group, type, decimal) * scale
            except pa.ArrowInvalid:  # Beyond 64 bits. The survey makes such a column text.
                continue
            valid[group.rows] = True
    return pa.array(values, mask=~valid)


def group_numbers(group: Group, type: pa.DataType, decimal: str) -> np.ndarray:
    parts = group.spelling.parts
    if parts is None:
        return np.full(len(group.rows), float(group.shape))
    start, end = parts.start("body"), max(parts.end("body"), parts.end("exponent"))
    shift = len(group.shape[:start].encode()) - start
    kept = [i + shift for i in range(start, end) if group.shape[i] in "0123456789eE+-" + decimal]
    negative = parts["open"] or parts["inner"] or parts["minus"] or parts["sign"] == "-"
    text = group.characters([0, *kept] if negative else kept)
    text[text == ord(",")] = ord(".")
    if negative:
        text[:, 0] = ord("-")
    return from_matrix(text).cast(type).to_numpy()


def from_matrix(characters: np.ndarray) -> pa.StringArray:
    """Each row of ASCII codes as a string."""
    bounds = np.arange(len(characters) + 1, dtype=np.int32) * np.int32(characters.shape[1])
    return pa.StringArray.from_buffers(
        len(characters), pa.py_buffer(bounds), pa.py_buffer(characters.ravel())
    )
