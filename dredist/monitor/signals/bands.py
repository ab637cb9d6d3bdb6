"""The range that a signal usually lies in, and how far beyond it a value may go by chance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from dredist.findings.noise import before_moderation
from dredist.monitor.signals.calendar import DAY, WEEK, in_phase
from dredist.monitor.signals.window import FEWEST, Window
from dredist.types import Floats

_TAIL = 0.05
_PEERS = 4
_SEASONAL_FROM = 0.6
_PRIOR_FREEDOM = 3


class Band(NamedTuple):
    usual: Floats
    low: Floats
    high: Floats
    error: Floats
    """The unit in which distances beyond ``low`` and ``high`` count."""

    def beyond(self, values: Floats) -> Floats:
        """Signed; zero inside the band, and where the value or the band is unknown."""
        return np.nan_to_num((values - np.clip(values, self.low, self.high)) / self.error)


def band(history: Floats, noise: Floats, floor: float, tails: Floats, needed: float, window: Window) -> Band:
    """For signals along the last axis, from their values on the window's earlier snapshots.

    The band runs from the 5% to the 95% quantile. A signal that the weekday or the hour explains gets a
    narrower band around its values at that point of the cycle. ``needed`` is the evidence that one signal needs.
    """
    ordered, count = _ordered(history)
    rank = np.floor(_TAIL * count)
    low, usual, high = (_at(ordered, place) for place in (rank, (count - 1) / 2, count - 1 - rank))
    spread = (
        (high - low) / (-2 * ndtri(np.minimum((rank + 0.625) / (count + 0.25), 0.4))) * _margin(count, needed)
    )
    if len(peers := window.peers(window.cycle)):
        typical = _recent_median(history[peers])
        low, high = np.fmin(low, typical), np.fmax(high, typical)
        own = _spread_between_cycles(history, needed, window)
        # One earlier value may itself have been odd.
        seasonal = (own < _SEASONAL_FROM * spread) & np.isfinite(typical) & (len(peers) > 1)
        reach = -ndtri(_TAIL) * own
        usual, spread = np.where(seasonal, typical, usual), np.where(seasonal, own, spread)
        low, high = np.where(seasonal, typical - reach, low), np.where(seasonal, typical + reach, high)
    if window.cycle == DAY and len(peers := window.peers(WEEK)):
        typical = _recent_median(history[peers])
        low, high = np.fmin(low, typical), np.fmax(high, typical)
    error = np.sqrt(noise**2 + tails**2 * np.maximum(spread**2 - noise**2, 0) + floor**2)
    return Band(usual, low, high, np.where(count >= FEWEST, error, np.nan))


def dispersion(history: Floats, noise: Floats, window: Window, column: str, *, is_share: bool) -> Floats:
    """By segment: the variance of a column's signals as a multiple of what independent rows would give.

    It comes from the steps between snapshots, or between cycles if those are smaller. All the column's signals
    count together, so a rare category is known to come in clumps before it has shown that itself. A segment
    takes at least the median of all.
    """
    known = window.normal(column, ever=True)
    moves = [run[0] for run in window.accepted(column)]

    def ratio(later: np.ndarray, earlier: np.ndarray) -> Floats:
        is_level = np.searchsorted(moves, later, "right") == np.searchsorted(moves, earlier, "right")
        later, earlier = later[is_level], earlier[is_level]
        a, b, variance = history[later], history[earlier], noise[later] ** 2 + noise[earlier] ** 2
        with np.errstate(invalid="ignore", divide="ignore"):
            seen, due = (a - b) ** 2 / variance, np.ones(a.shape)
            if is_share:
                share = (a * noise[earlier] ** 2 + b * noise[later] ** 2) / variance
                seen, due = seen / variance, share * (1 - share) / variance
            is_known = np.isfinite(seen)
            found = seen.sum(axis=(0, 2), where=is_known) / due.sum(axis=(0, 2), where=is_known)
        return np.where(is_known.any(axis=2).sum(axis=0) >= FEWEST - 1, found, np.nan)

    own = np.fmin(ratio(known[1:], known[:-1]), ratio(*window.pairs))
    return np.fmax(np.fmax(own, median(own[:, None])), 1)


def monthly_move(peers: Floats, history: Floats, window: Window) -> Floats:
    """How far most of the same days of earlier months lay from what their weekday or hour usually has."""
    if not len(peers):
        return np.zeros(history.shape[1])
    past = window.times[:-1]
    alike = [in_phase(past, past[k], window.cycle) & (past != past[k]) for k in window.monthly]
    ordered, count = _ordered(peers - np.array([median(history[each]) for each in alike]))
    below, above = _at(ordered, (count - 1) // 2), _at(ordered, count // 2)
    return np.nan_to_num(np.clip(0, below, above))


def with_peak(
    found: Band, plain: Band, move: Floats, past: Floats, limit: float, fewest: int, window: Window
) -> Band:
    """Where this day of the month has stood out often enough, last month too, the band moves there whole.

    ``plain`` is the band of the other days, and ``past`` also has the values that alerted.
    """
    is_out = plain.beyond(past) * np.sign(move) > limit
    monthly = window.monthly
    newest = monthly[window.times[monthly] > window.times[-1] - 5 * WEEK]
    # A level that held for weeks was no peak.
    is_due = (is_out[monthly].sum(0) >= fewest) & is_out[newest].any(0) & (is_out.mean(0) < 0.25)
    peaks = np.where(is_out[monthly], past[monthly], np.nan)
    ends = np.fmin(plain.low + move, np.fmin.reduce(peaks)), np.fmax(plain.high + move, np.fmax.reduce(peaks))
    return Band(*np.where(is_due, [plain.usual + move, *ends, plain.error], found))


def relevelled(history: Floats, run: list[int], window: Window) -> Floats:
    """The history, with all that came before a run of snapshots moved to that run's level."""
    before, moves = history[: run[0]], []
    for place in run:
        peers = [peer for peer in window.peers(window.cycle, place) if peer < run[0]]
        level = median(before)
        if len(peers) > 1:
            level = np.where(np.isnan(typical := _recent_median(before[peers])), level, typical)
        moves.append(history[place] - level)
    return np.concatenate([before + np.nan_to_num(median(np.array(moves))), history[run[0] :]])


def median(values: Floats) -> Floats:
    """Along the first axis, of what is known."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    ordered, count = _ordered(values)
    return _at(ordered, (count - 1) / 2)


def _recent_median(values: Floats) -> Floats:
    newer = np.isfinite(values)[::-1].cumsum(axis=0)[::-1]
    return median(np.where(newer <= _PEERS, values, np.nan))


def _spread_between_cycles(history: Floats, needed: float, window: Window) -> Floats:
    later, earlier = window.pairs
    if len(later) < FEWEST:
        return np.full(history.shape[1], np.inf)
    ordered, count = _ordered(np.abs(history[later] - history[earlier]))
    spread = _at(ordered, 0.85 * (count - 1)) / (ndtri(0.925) * np.sqrt(2))
    # The typical value is itself a median of a few.
    return np.where(count >= FEWEST, 1.15 * spread * _margin(count, needed), 1e9)


def _margin(count: Floats, needed: float) -> Floats:
    """A spread that comes from few values may be far too small: Student's limit over the normal one."""
    return np.sqrt(before_moderation(needed, count + _PRIOR_FREEDOM) / needed)


def _ordered(values: Floats) -> tuple[Floats, Floats]:
    return np.sort(values, axis=0), np.isfinite(values).sum(axis=0)


def _at(ordered: Floats, place: Floats) -> Floats:
    """Each signal's value at its own rank. Between two ranks, their mean."""
    signals = np.arange(ordered.shape[1])
    below, above = (ordered[rank.astype(int).clip(0), signals] for rank in (np.floor(place), np.ceil(place)))
    return (below + above) / 2
