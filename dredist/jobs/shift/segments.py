"""The comparison within each value of the ``by`` columns."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from dredist.findings.candidate import COUNTED, Candidate
from dredist.findings.checks.joint import shift_within
from dredist.findings.checks.registry import SEGMENTS_SHARE
from dredist.findings.select import MOST_FINDINGS, needed
from dredist.findings.slices import OneOf, Slice
from dredist.sketches.comparison import compare
from dredist.sketches.sketch import Sketch
from dredist.solve.histograms import share_test
from dredist.solve.views import SMALLEST_P

Groups = Mapping[Hashable, Sketch]
_FIELDS = ["segment", "reference_rows", "current_rows", "effect", "p_value", "alert", "column"]


def compare_segments(
    before: Groups,
    after: Groups,
    by: Sequence[str],
    copies: tuple[float, float],
    threshold: float,
    false_alarms: float,
) -> tuple[pd.DataFrame, list[Candidate]]:
    """Vanished segments first, then worst first; and the first that alert, allowing for their number, as candidates.

    A segment with under 2 rows on a side has no effect or p-value, unless it had too many to vanish by chance.
    """
    before, after = _keyed_alike(before, after)
    keys = list({**before, **after})
    sizes = np.array([[side[key].rows if key in side else 0 for side in (before, after)] for key in keys])
    independent = sizes / copies
    by_chance = share_test(*independent.T, *independent.sum(axis=0)) / 2
    is_gone = (sizes[:, 1] < 2) & (sizes[:, 1] * sizes[:, 0].sum() < sizes[:, 0] * sizes[:, 1].sum() / 10)
    price, least = np.log(len(keys)), needed(false_alarms, SEGMENTS_SHARE)
    is_gone &= by_chance < np.exp(-least - price)
    rows, candidates = [], {}
    for key, size, gone, chance in zip(keys, sizes.tolist(), is_gone, by_chance, strict=True):
        place = Slice(tuple(OneOf(n, (v,)) for n, v in zip(by, key if len(by) > 1 else [key], strict=True)))  # type: ignore[arg-type]
        if gone:
            rows.append((key, *size, 1.0, max(chance, SMALLEST_P), True, ""))
            evidence = -np.log(max(chance, SMALLEST_P)) - price
            candidates[len(rows) - 1] = Candidate(
                COUNTED, by[0], place, evidence=evidence, gravity=evidence / 2
            )
        elif min(size) < 2:
            rows.append((key, *size, np.nan, np.nan, False, ""))
        else:
            found = compare(before[key], after[key])
            candidate = shift_within(place, found, threshold, price)
            alert = bool(candidate.is_large and candidate.evidence >= least)
            rows.append((key, *size, found.effect, found.p_value, alert, candidate.column))
            candidates |= {len(rows) - 1: candidate} if alert else {}
    frame = pd.DataFrame(rows, columns=_FIELDS)
    frame["segment"] = pd.Series(keys, dtype=object)
    order = np.lexsort((-frame.effect, ~frame.alert, -sizes[:, 0] * is_gone))
    return frame.iloc[order].reset_index(drop=True), [candidates[k] for k in order if k in candidates][
        :MOST_FINDINGS
    ]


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
