"""The comparison within each value of the ``by`` columns."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from dredist.sketches.comparison import compare
from dredist.sketches.sketch import Sketch
from dredist.solve.histograms import share_test
from dredist.solve.views import LEVEL, SMALLEST_P

Groups = Mapping[Hashable, Sketch]
_LEVEL = LEVEL / 5
"""For all segments together, as the test of the whole table raises false alarms of its own."""
_FIELDS = ["segment", "reference_rows", "current_rows", "effect", "p_value", "alert", "column"]


def compare_segments(
    before: Groups, after: Groups, copies: tuple[float, float], threshold: float
) -> pd.DataFrame:
    """Vanished segments first, then worst first. Alerts allow for the number of segments.

    A segment with under 2 rows on a side has no effect or p-value, unless it had too many to vanish by chance.
    """
    before, after = _keyed_alike(before, after)
    keys = list({**before, **after})
    sizes = np.array([[side[key].rows if key in side else 0 for side in (before, after)] for key in keys])
    independent = sizes / copies
    by_chance = share_test(*independent.T, *independent.sum(axis=0)) / 2
    is_gone = (sizes[:, 1] < 2) & (sizes[:, 1] * sizes[:, 0].sum() < sizes[:, 0] * sizes[:, 1].sum() / 10)
    is_gone &= by_chance * len(keys) < _LEVEL
    rows = []
    for key, size, gone, chance in zip(keys, sizes.tolist(), is_gone, by_chance, strict=True):
        if gone:
            rows.append((key, *size, 1.0, max(chance, SMALLEST_P), True, ""))
        elif min(size) < 2:
            rows.append((key, *size, np.nan, np.nan, False, ""))
        else:
            found = compare(before[key], after[key])
            top = found.columns.iloc[0]
            rows.append(
                (key, *size, found.effect, found.p_value, False, top["name"] if top["change"] else "")
            )
    frame = pd.DataFrame(rows, columns=_FIELDS)
    frame["segment"] = pd.Series(keys, dtype=object)
    frame["alert"] |= (frame.p_value * frame.p_value.count() < _LEVEL) & (frame.effect > threshold)
    order = np.lexsort((-frame.effect, ~frame.alert, -sizes[:, 0] * is_gone))
    return frame.iloc[order].reset_index(drop=True)


def _keyed_alike(before: Groups, after: Groups) -> tuple[Groups, Groups]:
    """A code that one file holds as a number and the other as text is text in both."""

    def parts(key: Hashable) -> tuple[Hashable, ...]:
        return key if isinstance(key, tuple) else (key,)

    first, second = (
        np.any([[isinstance(p, str) for p in parts(key)] for key in side], axis=0) for side in (before, after)
    )

    def spelled(key: Hashable) -> Hashable:
        own = tuple(
            _text(p) if differs else p for p, differs in zip(parts(key), first != second, strict=True)
        )
        return own if isinstance(key, tuple) else own[0]

    return {spelled(key): s for key, s in before.items()}, {spelled(key): s for key, s in after.items()}


def _text(value: Hashable) -> str | None:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value)
