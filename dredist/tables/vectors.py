"""A column of lists of numbers as a matrix, and the measures of a list that filters and encodings share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from string import ascii_lowercase, ascii_uppercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import is_number, is_sequence
from dredist.tables.values import decoded, is_missing
from dredist.types import Floats, Integers

MOST_ITEMS = 8192
_OF_ONE_LENGTH = 0.9
_STEP_ITEMS = 2**18
_NEARLY_ONE = 0.005
_LETTERS = ascii_lowercase[::-1] + "0" + ascii_uppercase


def holds_number_lists(kind: pa.DataType) -> bool:
    is_list = is_sequence(kind) and not pa.types.is_map(kind)
    return is_list and (is_number(kind.value_type) or pa.types.is_null(kind.value_type))


def lengths(array: pa.Array) -> Floats:
    """NaN where a value is missing or is no list of numbers."""
    if not holds_number_lists((array := decoded(array)).type):
        return np.full(len(array), np.nan)
    return pc.list_value_length(array).cast(pa.float64()).to_numpy(zero_copy_only=False)


def usual_length(array: pa.Array) -> int:
    """The commonest length of the lists that are not empty, or 0."""
    own = lengths(array)
    values, counts = np.unique(own[own > 0], return_counts=True)
    return int(values[counts.argmax()]) if len(values) else 0


def holds_vectors(array: pa.Array) -> bool:
    """Whether it has lists of floats, nearly all of one length."""
    if not (holds_number_lists(array.type) and pa.types.is_floating(array.type.value_type)):
        return False
    own, usual = lengths(array), usual_length(array)
    return 2 <= usual <= MOST_ITEMS and (own == usual).sum() >= _OF_ONE_LENGTH * (own > 0).sum()


def matrices(array: pa.Array, length: int) -> Iterator[tuple[Integers, Floats]]:
    """The positions of the lists of this length and their items in float64, a few at a time. Null items are NaN."""
    array = decoded(array)
    rows, step = np.flatnonzero(lengths(array) == length), max(_STEP_ITEMS // max(length, 1), 1)
    for start in range(0, len(rows) if length else 0, step):
        own = rows[start : start + step]
        lists = array.slice(own[0], len(own)) if own[-1] - own[0] < len(own) else array.take(own)
        items = lists.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        yield own, items.reshape(-1, length)


def directions(array: pa.Array, length: int) -> Iterator[tuple[Integers, Floats]]:
    """Like ``matrices``, scaled to a norm of 1. Vectors that are zero or not finite have no direction."""
    for rows, x in matrices(array, length):
        norm = _norms(x)
        kept = slice(None) if (has_one := norm > 0).all() else has_one
        yield rows[kept], x[kept] / norm[kept, None]


def unit_vectors(array: pa.Array, length: int) -> tuple[Integers, Floats]:
    """All the ``directions`` at once, in float32."""
    parts: list[tuple[Integers, Floats]] = [(np.empty(0, np.intp), np.empty((0, length), np.float32))]
    parts += [(rows, x.astype(np.float32)) for rows, x in directions(array, length)]
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([x for _, x in parts])


def _norms(x: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        norm = np.sqrt(np.einsum("ij,ij->i", x, x))
    return np.where(np.isfinite(norm), norm, np.nan)


def _of_every_length(array: pa.Array) -> Iterator[tuple[Integers, Floats]]:
    own = lengths(array)
    for length in np.unique(own[own > 0]):
        yield from matrices(array, int(length))


def norms(array: pa.Array) -> Floats:
    """To five digits, and 1 if nearly so, as the precision of storage is no news. NaN if empty or not finite."""
    found = np.full(len(array), np.nan)
    for rows, x in _of_every_length(array):
        found[rows] = _norms(x)
    unit = 10.0 ** (4 - np.floor(np.log10(np.where(found > 0, found, 1))))
    return np.where(np.abs(found - 1) <= _NEARLY_ONE, 1.0, np.round(found * unit) / unit)


def checked_norms(array: pa.Array, length: int) -> Floats:
    """NaN only where missing. Whatever else is not ``length`` finite numbers is infinite."""
    found = norms(array)
    is_sound = (lengths(array) == length) & ~np.isnan(found)
    return np.where(is_sound | is_missing(array), found, np.inf)


def nonfinite_items(array: pa.Array) -> Floats:
    """How many of each list's items are NaN, infinite or null."""
    found = lengths(array) * 0
    for rows, x in _of_every_length(array):
        found[rows] = x.shape[1] - np.isfinite(x).sum(axis=1)
    return found


def weighted_sums(array: pa.Array) -> Floats:
    """A number that tells lists of floats apart without spelling them. NaN if one is empty or missing."""
    sums = np.full(len(array), np.nan)
    for rows, x in _of_every_length(array):
        sums[rows] = np.einsum("ij,j->i", x, np.log(np.arange(x.shape[1]) + np.pi))
    return sums


def cosines(array: pa.Array, toward: Sequence[float]) -> Floats:
    """NaN for a list that has no direction, or another length."""
    found, unit = np.full(len(array), np.nan), np.array(toward, float) / np.linalg.norm(toward)
    for rows, x in directions(array, len(unit)):
        found[rows] = x @ unit
    return found


def as_letters(direction: Floats) -> str:
    """A character for each item: ``A`` to ``Z`` are 1 to 26, ``a`` to ``z`` are -1 to -26, and ``0`` is 0."""
    return "".join(_LETTERS[26 + k] for k in np.round(26 * direction / np.abs(direction).max()).astype(int))


def from_letters(text: str) -> tuple[float, ...]:
    """It raises ValueError for any other character."""
    return tuple(_LETTERS.index(letter) - 26.0 for letter in text)


MEASURES = {"length": lengths, "norm": norms, "nonfinite": nonfinite_items}
"""By their names in a filter. ``cosine`` takes a direction too."""
