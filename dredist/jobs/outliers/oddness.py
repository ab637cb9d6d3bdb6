"""Whether a value is odd in itself. One that is usual may be named only as part of a combination."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.encoder import ColumnEncoding
from dredist.encoding.views import Views
from dredist.encoding.wording import spell
from dredist.tables.values import as_text, decoded, distinct, is_missing
from dredist.types import Floats, Integers, Mask

USUAL, RARE, LOW, HIGH, MISSING, TURNED = range(6)
_TAIL = 0.025


def oddness(column: ColumnEncoding, array: pa.ChunkedArray, ordinary: pa.ChunkedArray) -> Integers:
    """For each value one of the first five codes, judged by the column's values in some ordinary rows."""
    own, others = decoded(array), decoded(ordinary)
    if axis := column.axis:
        codes = _by_place(*(Views(each).numbers(axis).astype(np.float64) for each in (own, others)))
    else:
        codes = np.where(_is_rare(column, own, others), RARE, USUAL)
    is_often_missing = len(others) > 0 and is_missing(others).mean() >= _TAIL
    codes[is_missing(own)] = (
        USUAL if is_often_missing or "missing" in column.usual.replace(",", "").split() else MISSING
    )
    return codes


def _by_place(values: Floats, ordinary: Floats) -> Integers:
    ordinary = np.sort(ordinary[np.isfinite(ordinary)])
    if not len(ordinary):
        return np.full(len(values), RARE)
    low, high = np.quantile(ordinary, [_TAIL, 1 - _TAIL], method="nearest")
    return np.select([np.isnan(values), values < low, values > high], [RARE, LOW, HIGH], USUAL)


def _is_rare(column: ColumnEncoding, array: pa.Array, ordinary: pa.Array) -> Mask:
    """Few ordinary rows hold a value that is as rare. Where all values are rare, none is odd for that."""
    values, places = distinct(array)
    tally = pc.value_counts(as_text(ordinary))
    counts = tally.field("counts").to_numpy()
    own = np.append(counts, 0)[pc.index_in(values, tally.field("values")).fill_null(-1).to_numpy()]
    ordered = np.sort(counts)
    as_rare = np.append(0, ordered.cumsum())[np.searchsorted(ordered, own, "right")]
    is_listed = [f", {spell(value, 40)}," in f", {column.usual}," for value in values.to_pylist()]
    return ((as_rare <= _TAIL * len(ordinary)) & ~np.array(is_listed))[places]
