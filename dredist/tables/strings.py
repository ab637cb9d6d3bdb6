"""Arrow strings as the arrays that compiled loops take and give."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import VERBATIM
from dredist.types import Integers, Mask

COLOUR = r"\x1b\[[0-9;]*[mK]"
_UNAMBIGUOUS = (
    r"^(?:[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+| ?[a-zA-Zµ%]{1,3})?"
    r"|(?i:true|false|null|none)|-|\d{4}-\d\d-\d\d.*)$"
)


class Strings(NamedTuple):
    data: Integers
    """The bytes of all the strings."""
    bounds: Integers
    """String ``i`` is ``data[bounds[i] : bounds[i + 1]]``."""

    @classmethod
    def of(cls, array: pa.StringArray) -> Strings:
        """Always with the same flags and types, so that each loop is compiled once."""
        _, offsets, data = array.buffers()
        codes = np.frombuffer(data or b"", np.uint8)
        codes.flags.writeable = False
        bounds = np.frombuffer(offsets or bytes(4), np.int32, len(array) + 1, 4 * array.offset)
        return cls(codes, bounds.copy())

    @classmethod
    def empty(cls, count: int, room: int) -> Strings:
        """For a loop to fill with ``count`` strings of at most ``room`` bytes in all."""
        return cls(np.empty(room, np.uint8), np.empty(count + 1, np.int32))

    def to_arrow(self, valid: Mask | None = None) -> pa.StringArray:
        bits = None if valid is None or valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))
        data = pa.py_buffer(self.data[: self.bounds[-1]])
        return pa.StringArray.from_buffers(len(self.bounds) - 1, pa.py_buffer(self.bounds), data, bits)

    def to_bytes(self) -> bytes:
        return self.data[self.bounds[0] : self.bounds[-1]].tobytes()

    def to_arrow_or_null(self) -> pa.StringArray:
        """Empty strings become null."""
        return self.to_arrow(np.diff(self.bounds) > 0)


def lines_of(data: bytes) -> pa.StringArray:
    """The lines of some UTF-8, with their line ends, and without a copy."""
    from dredist.kernel.lines import line_bounds

    room = np.empty(len(data) + 2, np.int32)
    count = line_bounds(np.frombuffer(data, np.uint8), room)
    return pa.StringArray.from_buffers(count, pa.py_buffer(room[: count + 1].copy()), pa.py_buffer(data))


def stretches(data: Integers, starts: Integers, ends: Integers) -> Strings:
    from dredist.kernel.lines import gather

    out = Strings.empty(len(starts), int((ends - starts).sum()))
    gather(data, starts, ends, *out)
    return out


def loosely_typed(name: str, column: pa.Array) -> pa.Field:
    """A field that the survey types only if every value is a plain number, date or truth value.

    A value that can be read in two ways, such as 1,234 or 01/02/24, must not stop a log from being read.
    """
    is_text = column.type == pa.string() and (
        pc.match_substring_regex(column[:32], _UNAMBIGUOUS).false_count > 0
        or not (
            _are_digits(column) or pc.match_substring_regex(column.unique(), _UNAMBIGUOUS).false_count == 0
        )
    )
    return pa.field(name, column.type, metadata={VERBATIM: b""} if is_text else None)


def _are_digits(column: pa.StringArray) -> bool:
    return pc.ascii_is_decimal(column).false_count == 0


def as_mask(flags: pa.BooleanArray) -> Mask:
    """False where null."""
    if not isinstance(flags, pa.BooleanArray) or not len(flags):
        return flags.fill_null(False).to_numpy(zero_copy_only=False)
    # Ten times as quick as Arrow's own conversion.
    valid, bits = (each and np.frombuffer(each, np.uint8) for each in flags.buffers())
    first, stop = flags.offset // 8, (flags.offset + len(flags) + 7) // 8
    bits = bits[first:stop] & valid[first:stop] if flags.null_count else bits[first:stop]
    return np.unpackbits(bits, bitorder="little")[flags.offset % 8 :][: len(flags)].view(bool)


def rewritten(texts: pa.StringArray, chosen: Mask, change: Callable[[str], str]) -> pa.StringArray:
    """With a Python function applied to each distinct one of the chosen strings."""
    if not chosen.any():
        return texts
    found = texts.filter(chosen).dictionary_encode()
    changed = pa.array(map(change, found.dictionary.to_pylist()), pa.string())
    return pc.replace_with_mask(texts, pa.array(chosen), changed.take(found.indices))


def scattered(values: pa.Array, rows: Integers, count: int) -> pa.Array:
    """An array of ``count`` values, which are null except at these ascending rows."""
    if len(rows) == count:
        return values
    if values.type == pa.string():  # The bytes stay where they are.
        text, lengths, valid = Strings.of(values), np.zeros(count + 1, np.int32), np.zeros(count, bool)
        lengths[0], lengths[rows + 1] = text.bounds[0], np.diff(text.bounds)
        valid[rows] = as_mask(values.is_valid()) if values.null_count else True
        return Strings(text.data, lengths.cumsum(dtype=np.int32)).to_arrow(valid)
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return values.take(pa.array(places, mask=places < 0))
