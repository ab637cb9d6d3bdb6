"""A slice that has far more rows for a while than in the rest of the table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.noise import count_evidence, moderated, split_evidence
from dredist.findings.series import ALL, Events, Series
from dredist.findings.windows import (
    MOST_FREEDOM,
    PRIOR_FREEDOM,
    Window,
    best_window,
    novelty_evidence,
    same_times,
    screened,
    spread,
)
from dredist.types import Floats, Integers

_FEWEST_PERIODS, _FEWEST_ROWS = 8, 5
_MOST_SLICES, _MOST_PEERS, _MOST_SURGES = 100, 25, 3
_LEAST_EVIDENCE, _FAILURE_WEIGHT = 10, 10
_LEAST_RATIO, _LEAST_RATIO_OF_FAILURES = 3, 1.5
_LONGEST = 0.2


@dataclass(frozen=True, eq=False)
class _History:
    """A slice's rows in each period of one table, and what they should be in proportion to."""

    rows: Floats
    exposures: Floats

    @classmethod
    def of(cls, series: Series, index: int) -> _History:
        """By its share of all traffic or by the clock, whichever fits it better."""
        rows = series.possible(index)
        # Most of the traffic cannot be judged by the rest. The whole table is judged by the clock.
        is_main = np.median(rows / series.traffic) > 0.5
        options = [np.ones(len(rows)), series.traffic if is_main else _other_traffic(series, rows)][
            : 1 + (index != ALL)
        ]
        return cls(
            rows, min(options, key=lambda own: count_evidence(rows, own * rows.sum() / own.sum()).sum())
        )

    def without(self, windows: list[Window]) -> _History:
        kept = np.ones(len(self.rows))
        for window in windows:
            kept[window.places] = 0
        return _History(self.rows * kept, self.exposures * kept)

    def surge(self, is_failure: bool) -> Window:
        return best_window(self.rows, self.exposures, partial(self._score, is_failure))

    def _score(self, is_failure: bool, rows: Floats, exposures: Floats) -> Floats:
        rest, share = self.rows.sum() - rows, exposures / max(self.exposures.sum(), 1e-300)
        is_large = (
            rows * (1 - share) > (_LEAST_RATIO_OF_FAILURES if is_failure else _LEAST_RATIO) * rest * share
        )
        # Ordinary work that is high for much of the time has its busy hours.
        is_large &= is_failure | (share <= _LONGEST) | (rest == 0)
        scores, large = np.zeros(len(rows)), np.flatnonzero(is_large & (share > 0))
        scores[large] = split_evidence(rows[large], rest[large], share[large])
        return scores


def _other_traffic(series: Series, rows: Floats) -> Floats:
    return series.traffic - rows + series.traffic.mean() / 20


def _dispersion(histories: list[_History], width: int) -> tuple[float, int]:
    squares, freedom = np.sum([spread(each.rows, each.exposures, width) for each in histories], axis=0)
    return squares / max(sum(each.rows.sum() for each in histories), 1), int(freedom)


def surges(inputs: Inputs) -> Iterator[Candidate]:
    if (events := inputs.events) is None or len(events.data.periods) < _FEWEST_PERIODS:
        return
    data, is_tried = events.data, events.is_distinct & (events.data.totals["rows"] >= _FEWEST_ROWS)
    tried, weights = np.flatnonzero(is_tried), events.weights(is_tried, _FAILURE_WEIGHT)
    excess = screened(data, "rows", tried, lambda _, rows: _other_traffic(data, rows))
    promise = (
        excess * data.traffic.sum() / data.totals["rows"][tried] * np.where(events.is_failure[tried], 10, 1)
    )
    chosen = tried[np.argsort(-promise, kind="stable")[:_MOST_SLICES]]
    kinds = 2 * events.facet_of + events.is_failure
    peers = cache(lambda kind: _peers_dispersion(events, tried[kinds[tried] == kind]))
    prices = np.log(2 * len(data.periods) / np.maximum(weights, 1e-300))
    found = [(k, *each) for k in chosen for each in _of_slice(events, k, partial(peers, kinds[k]), prices[k])]
    for index, window, candidate in found:
        against = _against_reference(events, index, window) - np.log(len(found))
        yield replace(candidate, evidence=min(candidate.evidence, against))


def _peers_dispersion(events: Events, slices: Integers) -> float:
    """The median over slices like it, each without its own greatest surge."""
    found = []
    for index in slices[np.argsort(-events.rows[slices], kind="stable")[:_MOST_PEERS]]:
        history = _History.of(events.data, index)
        rest = history.without([window] if (window := history.surge(True)).evidence > _LEAST_EVIDENCE else [])
        # Around the previous period, so that a slow drift, which is the slice's own, does not count.
        steps = np.diff(rest.rows - rest.exposures * rest.rows.sum() / max(rest.exposures.sum(), 1e-300))
        if rest.rows.sum() >= _FEWEST_ROWS:
            found.append(np.square(steps).sum() / 2 / rest.rows.sum())
    return max(float(np.quantile(found, 0.5, method="lower")), 1.0) if found else 1.0


def _of_slice(
    events: Events, index: int, peers: Callable[[], float], price: float
) -> list[tuple[Window, Candidate]]:
    """Surges would hide each other. So the most are taken that each stand out from what they leave (Rosner)."""
    history, windows = _History.of(events.data, index), list[Window]()
    is_failure = bool(events.is_failure[index])
    while (
        len(windows) < _MOST_SURGES
        and (window := history.without(windows).surge(is_failure)).evidence > price
    ):
        if any(window.first <= other.last + 1 and other.first <= window.last + 1 for other in windows):
            break
        windows.append(window)
    earlier = (
        [_History.of(events.reference, index)] if events.reference and len(events.reference.periods) else []
    )
    # What was there from the start, and for long, did not surge. It stopped.
    if (
        windows
        and windows[0].first == 0
        and windows[0].width > _LONGEST * len(history.rows)
        and not is_failure
    ):
        return []
    for count in range(len(windows), 0, -1):
        rest = history.without(windows[:count])
        found = [
            (each, _candidate(events, index, history, [rest, *earlier], each, peers(), price))
            for each in windows[:count]
        ]
        if count == 1 or found[-1][1].evidence > _LEAST_EVIDENCE / 2:
            return [(window, candidate) for window, candidate in found if candidate.evidence > 0]
    return []


def _candidate(
    events: Events,
    index: int,
    history: _History,
    usual: list[_History],
    window: Window,
    peers: float,
    price: float,
) -> Candidate:
    rest, span = usual[0], events.span(window.first, window.last)
    rows, exposure = history.rows[window.places].sum(), history.exposures[window.places].sum()
    deviance = float(split_evidence(rows, rest.rows.sum(), exposure / (exposure + rest.exposures.sum())))
    own, freedom = _dispersion(usual, window.width)
    dispersion = max(own, (own * freedom + peers * PRIOR_FREEDOM) / (freedom + PRIOR_FREEDOM), 1)
    evidence = float(moderated(deviance, dispersion, min(freedom + PRIOR_FREEDOM, MOST_FREEDOM))) - price
    elsewhere = sum(each.rows.sum() for each in usual) - events.data.totals["hidden"][index]
    if elsewhere < rows / 4:
        evidence = min(evidence, novelty_evidence(events, index, rows, span))
    expected = history.exposures * rest.rows.sum() / max(rest.exposures.sum(), 1e-300)
    return Candidate(
        "grown", events.column(index), events.slice(index),
        expected=float(expected[window.places].sum()), evidence=evidence, deviance=deviance,
        gravity=deviance / dispersion * events.preference(index), is_failure=bool(events.is_failure[index]),
        start=span[0], end=span[1], during=events.plan.roles.during(*span),
        chart=events.chart(events.data.of_slice(index), expected, span),
    )  # fmt: skip


def _against_reference(events: Events, index: int, window: Window) -> float:
    """That the reference has no such surge at that time of day."""
    if events.reference is None:
        return np.inf
    before, rows = events.reference.of_slice(index), events.data.of_slice(index)[window.places].sum()
    if (most := max((before[places].sum() for places in same_times(events, window)), default=None)) is None:
        return np.inf
    share = events.data.traffic.mean() / (events.data.traffic.mean() + events.reference.traffic.mean())
    return float(split_evidence(rows, most, share)) * (
        rows * (1 - share) > _LEAST_RATIO_OF_FAILURES * most * share
    )
