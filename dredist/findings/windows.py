"""Scanning a slice's series for the window of time in which it most exceeds its usual level."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dredist.findings.noise import tail_evidence
from dredist.findings.series import Events, Series
from dredist.types import Floats, Integers

Score = Callable[[Floats, Floats], Floats]
"""From the sums and the exposures of some windows to their evidence."""
PRIOR_FREEDOM, MOST_FREEDOM = 20, 40
_DAY, _FEWEST_WINDOWS, _FEWEST_PASSING = 86_400, 16, 3
_SLICES_AT_ONCE = 1000


@dataclass(frozen=True)
class Window:
    first: int
    last: int
    """Places among the periods."""
    evidence: float

    @property
    def places(self) -> slice:
        return slice(self.first, self.last + 1)

    @property
    def width(self) -> int:
        return self.last + 1 - self.first


def widths(periods: int) -> Integers:
    return np.unique(np.floor(1.6 ** np.arange(np.log(max(0.75 * periods, 1)) / np.log(1.6)))).astype(int)


def _running(values: Floats) -> Floats:
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)


@lru_cache(maxsize=4)
def _some_windows(size: int) -> tuple[Integers, Integers]:
    starts = np.concatenate([np.arange(size - width + 1) for width in widths(size)])
    return starts, starts + np.repeat(widths(size), size + 1 - widths(size))


def best_window(sums: Floats, exposures: Floats, score: Score) -> Window:
    """The best of a few widths, with each of its ends then moved to where it is best."""
    x, e, size = _running(sums), _running(exposures), len(sums)
    starts, stops = _some_windows(size)
    for step in range(4):
        scores = score(x[stops] - x[starts], e[stops] - e[starts])
        # Of equals, the narrowest.
        best = np.argmax(scores - 1e-9 * (stops - starts))
        start, stop = int(starts[best]), int(stops[best])
        if step % 2:
            starts, stops = np.arange(stop), np.full(stop, stop)
        else:
            starts, stops = np.full(size - start, start), np.arange(start + 1, size + 1)
    return Window(start, stop - 1, float(scores[best]))


def screened(
    series: Series, name: str, tried: Integers, exposures: Callable[[Integers, Floats], Floats]
) -> Floats:
    """For many slices at once, the greatest squared excess of a window for each unit of its exposure."""
    found = []
    for some in np.split(tried, np.arange(_SLICES_AT_ONCE, len(tried), _SLICES_AT_ONCE)):
        sums = series.dense(some, name)
        exposure = exposures(some, sums)
        rates = sums.sum(axis=1, keepdims=True) / np.maximum(exposure.sum(axis=1, keepdims=True), 1e-300)
        x, e, best = _running(sums - rates * exposure), _running(exposure), np.zeros(len(some))
        floor = 1 / np.maximum(rates, 1e-300) if name == "rows" else 3
        for width in widths(sums.shape[1])[::2]:
            excess, size = x[:, width:] - x[:, :-width], e[:, width:] - e[:, :-width]
            excess = excess.clip(0) if name == "rows" else excess
            best = np.maximum(best, (np.square(excess) / (size + floor)).max(axis=1))
        found.append(best)
    return np.concatenate(found)


def spread(sums: Floats, exposures: Floats, width: int) -> tuple[float, int]:
    """The squared residuals of windows of about this width around one rate, and how many hold anything."""
    if not exposures.any():
        return 0.0, 0
    starts = np.arange(0, len(sums), max(min(width, len(sums) // _FEWEST_WINDOWS), 1))
    x, e = np.add.reduceat(sums, starts), np.add.reduceat(exposures, starts)
    return float(np.square(x - e * x.sum() / e.sum()).sum()), int(np.count_nonzero(x))


def same_times(events: Events, window: Window) -> Iterator[np.ndarray]:
    """The reference's places at the window's time of day: on each of its days, and a period earlier and later."""
    if events.reference is None or not len(periods := events.reference.periods):
        return
    start, end = (int(each) // events.plan.period for each in events.span(window.first, window.last))
    day = max(_DAY // events.plan.period, 1)
    days = (
        np.arange((periods[0] - end) // day, (periods[-1] - start) // day + 2)
        if day > 1
        else np.zeros(1, int)
    )
    shifts = np.add.outer(days * day, [-1, 0, 1]).ravel()
    ends = zip(periods.searchsorted(start + shifts), periods.searchsorted(end + shifts), strict=True)
    yield from (np.arange(first, stop) for first, stop in ends if stop > first)


def novelty_evidence(events: Events, index: int, rows: float, span: tuple[float, float]) -> float:
    """Where values come and go, one more is news only if it is far larger than they were (Good and Turing)."""
    first, last = events.lifetimes
    is_brief = last - first < events.length / 4
    is_other = (events.facet_of == events.facet_of[index]) & ((last < span[0]) | (first > span[1]))
    peers = events.rows[is_other & is_brief & (events.is_failure | ~events.is_failure[index])]
    if len(peers) < _FEWEST_PASSING:
        return np.inf
    return tail_evidence(rows + 2, peers + 2, lightness=0.5 * events.is_failure[index])
