"""Bursts in one log: an address or a template that is far busier for a while than in the rest of the log."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from dredist.findings.companions import companions
from dredist.findings.grid import Bins, Cut, Levels
from dredist.findings.leads import Lead
from dredist.findings.pair import Pair
from dredist.findings.slices import Range
from dredist.findings.telling import Account
from dredist.findings.two_sample import Inquiry
from dredist.findings.wording import amount, instant, terms_in_words
from dredist.types import Floats

_FEWEST_ROWS = 30
_LEAST_RATIO = 10
_BREAKS, _KEYS = 40, 100
# As shares of the log's time. Lines that come within moments are one event, and prove no more than it does.
_SHORTEST, _LONGEST = 1 / 500, 1 / 8


@dataclass(frozen=True)
class _Burst:
    evidence: float
    key: Cut
    start: float
    end: float
    usual: float
    """The rows that the key's rate in the rest of the log would give."""


def add_bursts(inquiry: Inquiry, clock: str, stands_for: Floats, most: int) -> None:
    """``stands_for`` is the number of the table's rows that each of the pair's current rows stands for."""
    axes = inquiry.pair.grid.axes
    times = next((axis.numbers for axis in axes if axis.column == clock and isinstance(axis, Bins)), None)
    for _ in range(most):
        pair = inquiry.pair
        if times is None or not (bursts := list(_bursts(pair, times, stands_for))):
            return
        burst = max(bursts, key=lambda each: each.evidence)
        start, end = burst.start // 60 * 60, burst.end // 60 * 60 + 60
        rows = pair.grid.mask([burst.key]) & (times >= start) & (times < end)
        key = pair.grid.slice([burst.key])
        first, last = (instant(each).replace("T", " ") for each in (start, end))
        when = f"from {first} to {last.removeprefix(first[:11])} UTC"
        inside = key.narrowed(Range(clock, instant(start), instant(end)))
        lead = Lead(
            inside, key.columns[0], burst.evidence, "burst", f"{terms_in_words(*key.terms)} surged {when}",
            before=f"{amount(burst.usual)} rows in as long a time", companions=companions(pair, rows, key.columns),
        )  # fmt: skip
        inquiry.add(Account(lead, rows, rows, inside, burst.key.axis))


def _bursts(pair: Pair, times: Floats, stands_for: Floats) -> Iterator[_Burst]:
    is_timed = pair.is_current & np.isfinite(times)
    span = float(np.ptp(np.quantile(times[is_timed], [0.001, 0.999]))) if is_timed.any() else 0
    rows = np.flatnonzero(is_timed & pair.live)
    rows = rows[np.argsort(times[rows], kind="stable")]
    for index, axis in enumerate(pair.grid.axes) if span > 0 else ():
        if not (isinstance(axis, Levels) and (index == pair.source or axis.holds_templates)):
            continue
        codes = axis.codes[rows]
        counts = np.bincount(codes, minlength=axis.size)[:-1]
        for code in np.argsort(-counts, kind="stable")[:_KEYS].tolist():
            if counts[code] >= _FEWEST_ROWS and axis.values[code] is not None:
                own = rows[codes == code]
                if burst := _best_window(Cut(index, (code,)), times[own], pair.weights[own], span):
                    yield replace(burst, usual=burst.usual * stands_for[own].sum() / pair.weights[own].sum())


def _best_window(key: Cut, times: Floats, weights: Floats, span: float) -> _Burst | None:
    """A Poisson scan, over windows that begin and end at the longest pauses or at even counts."""
    pauses = np.argsort(-np.diff(times), kind="stable")[:_BREAKS] + 1
    breaks = np.union1d(pauses, np.linspace(0, len(times), _BREAKS).astype(int))
    first, stop = (breaks[places] for places in np.triu_indices(len(breaks), 1))
    running, total = np.append(0, weights.cumsum()), weights.sum()
    inside = running[stop] - running[first]
    outside = np.maximum(total - inside, 0)
    share = np.minimum((times[stop - 1] - times[first]) / span + _SHORTEST, 0.5)
    usual = outside * share / (1 - share)
    evidence = xlogy(inside, inside / (total * share)) + xlogy(outside, outside / (total * (1 - share)))
    evidence *= (stop - first >= _FEWEST_ROWS) & (share <= _LONGEST) & (inside >= _LEAST_RATIO * usual)
    if evidence[best := int(evidence.argmax())] <= _FEWEST_ROWS:
        return None
    # Per row, no more than a slice that is new would give against a reference.
    return _Burst(
        evidence[best] / -np.log(_SHORTEST), key, times[first[best]], times[stop[best] - 1], usual[best]
    )
