"""A gap in a steady slice, or in the whole table, that is far longer than its other gaps."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.noise import outstanding, split_evidence
from dredist.findings.series import ALL, Events, Series
from dredist.findings.wording import duration_in_words
from dredist.types import Floats, Mask

_FEWEST_GAPS, _MOST_GAPS, _FEWEST_MISSED = 20, 2, 10
_LEAST_RATIO, _LIGHTNESS, _BURSTY_FROM = 3, 0.5, 5
_STEADY_FROM = 0.5
"""The share of the time for which a slice must have been heard from."""


def silences(inputs: Inputs) -> Iterator[Candidate]:
    if (events := inputs.events) is None or len(events.data.periods) < _FEWEST_GAPS:
        return
    held = np.sum(
        [np.bincount(side.cells["slice"], minlength=len(events.rows)) for side in events.sides], axis=0
    )
    is_tried = events.is_distinct & (held >= _FEWEST_GAPS) & (events.data.totals["rows"] > 0)
    # A table of orders or flights may rest. Only its parts can fall silent, while the rest goes on.
    is_tried[ALL] &= events.plan.roles.is_log
    prices = -np.log(np.maximum(events.weights(is_tried), 1e-300))
    for index in np.flatnonzero(is_tried & _may_stand_out(events.data)).tolist():
        yield from _of_slice(events, index, prices[index])


def _may_stand_out(series: Series) -> Mask:
    """A quick test of all slices at once: few of its gaps come near its longest."""
    slices, first, last = (series.cells[name] for name in ("slice", "first", "last"))
    is_inner, size = np.diff(slices, prepend=-1) == 0, len(series.totals["rows"])
    gaps, longest = first - np.where(is_inner, np.roll(last, 1), first.min()), np.zeros(size)
    np.maximum.at(longest, slices, np.maximum(gaps, np.where(np.roll(is_inner, -1), 0, last.max() - last)))
    return (
        np.bincount(slices[is_inner & (_LEAST_RATIO * gaps >= longest[slices])], minlength=size) <= _MOST_GAPS
    )


def _gaps(series: Series, index: int) -> tuple[Floats, Floats, Floats]:
    """When each began and ended, and its size: in seconds, and in the rows of the whole table."""
    first, last = series.held(ALL, "first"), series.held(ALL, "last")
    starts, ends = (
        np.append(first[:1], series.held(index, "last")),
        np.append(series.held(index, "first"), last[-1:]),
    )
    times, rows = series.progress
    return (
        starts,
        ends,
        np.stack([ends - starts, np.interp(ends, times, rows) - np.interp(starts, times, rows)]),
    )


def _of_slice(events: Events, index: int, price: float) -> Iterator[Candidate]:
    starts, ends, sizes = _gaps(events.data, index)
    reference = events.reference
    is_known = reference is not None and len(reference.held(index, "rows")) > 0
    earlier = _gaps(reference, index)[2] if reference and is_known else np.zeros((2, 0))
    # Before its first row a slice was not silent, unless the reference has it.
    sizes[:, 0] *= is_known
    order = np.argsort(-sizes[0], kind="stable")
    gaps, measures = order[:_MOST_GAPS], sizes[: 1 if index == ALL else 2]
    others = np.column_stack([sizes[:, order[_MOST_GAPS:]], earlier]).max(axis=1, initial=0)
    is_long = (measures[:, gaps] > _LEAST_RATIO * others[: len(measures), None]).all(axis=0)
    if not is_long.any() or len(gaps := gaps[is_long]) == 0:
        return
    heard = ends[-1] - starts[0] - sizes[0, gaps].sum() - (ends[0] - starts[0]) * (not is_known)
    if not is_known and heard < _STEADY_FROM * (ends[-1] - starts[0]) * (
        0.5 if len(starts) > 3 * _FEWEST_GAPS else 1
    ):
        return
    rows = events.data.of_slice(index)
    rate = rows.sum() / max(heard, events.plan.period)
    # Rows that come in bursts, as people's do, leave gaps far longer than chance would, and any length may follow.
    is_bursty = others[0] > max(_BURSTY_FROM * np.log(rows.sum() + 1) / rate, events.plan.period)
    lightness = 0 if is_bursty else _LIGHTNESS
    evidences = [outstanding(own, earlier[k], len(gaps), lightness) for k, own in enumerate(measures)]
    for gap, evidence in zip(gaps, np.min(evidences, axis=0), strict=False):
        # Whole seconds inside the gap, so that the span holds no row.
        span = np.floor(starts[gap]) + (gap > 0), np.floor(ends[gap]) + (gap == len(starts) - 1)
        if gap == 0:  # A few rows at the end do not show at what rate it should have begun.
            evidence = min(evidence, split_evidence(0, rows.sum(), sizes[0, 0] / (sizes[0, 0] + heard)))
        if (expected := rate * sizes[0, gap]) >= _FEWEST_MISSED + 2 * events.data.totals["hidden"][index]:
            yield Candidate(
                "silent", events.column(index), events.slice(index), expected=float(expected),
                before=f"no other gap is over {duration_in_words(max(others[0], 1), math.ceil)}",
                after=duration_in_words(sizes[0, gap]), evidence=float(evidence - price),
                gravity=float(expected * events.preference(index)), start=span[0], end=span[1],
                during=events.plan.roles.during(*span),
                chart=events.chart(rows, np.full(len(rows), rate * events.plan.period), span),
            )  # fmt: skip
