"""A source that did far more of one thing than any other source does: in one window, or on distinct targets.

One failed login or one 404 is ordinary, so no score for single rows can tell a scan from a mistake.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.events import WHOLE, Plan
from dredist.findings.finding import Chart
from dredist.findings.noise import outstanding, split_evidence
from dredist.findings.series import ALL, Events
from dredist.findings.slices import Slice
from dredist.findings.wording import duration_in_words, terms_in_words

_GROUP = ["facet", "one", "other", "is_whole"]
_MOST_SOURCES, _FEWEST_ROWS, _FAILURE_WEIGHT = 3, 10, 10
_SLACK = 2
"""Added to each size, since small whole numbers say little about a tail."""
_LIGHTNESS_OF_FAILURES = 0.5
"""A client may do any amount of work that succeeds, but an ordinary one soon gives up on what fails."""


def sources(inputs: Inputs) -> Iterator[Candidate]:
    if (events := inputs.events) is None or events.data.sources.empty:
        return
    numbers = {tuple(key): index for index, key in enumerate(events.keys.itertuples(index=False))}
    groups = [(numbers.get(key[:3]), key, own) for key, own in events.data.sources.groupby(_GROUP)]
    is_tried = np.isin(np.arange(len(numbers)), [index for index, _, _ in groups if index is not None])
    prices = np.log(2 / np.maximum(events.weights(is_tried, _FAILURE_WEIGHT), 1e-300))
    earlier = dict(iter(events.reference.sources.groupby(_GROUP))) if events.reference else {}
    found: list[Candidate] = []
    for index, key, own in groups:
        if index is not None and own["size"].max() >= _FEWEST_ROWS:
            peers = _with_next_window(earlier[key])["size"].to_numpy() if key in earlier else np.zeros(0)
            found += _of_slice(events, index, own, peers, prices[index])
    for each in found:
        # One attempt may log several lines. Once any of them shows the source up, the plainest may tell of it.
        alike = [other for other in found if _when_and_who(other) == _when_and_who(each)]
        yield replace(each, evidence=max(other.evidence for other in alike))


def _when_and_who(found: Candidate) -> tuple[object, ...]:
    return found.during, found.slice.terms[0], found.is_failure


def _with_next_window(own: pd.DataFrame) -> pd.DataFrame:
    """Largest first. A burst may straddle two windows, so the greater of two neighbours has both their sizes."""
    who, windows = pd.factorize(own["source"], sort=True)[0], own["window"].to_numpy()
    order = np.lexsort((windows, who))
    sizes, is_next = (
        own["size"].to_numpy()[order],
        (np.diff(who[order]) == 0) & (np.diff(windows[order]) == 1),
    )
    earlier, later = np.zeros((2, len(sizes)))
    earlier[1:], later[:-1] = sizes[:-1] * is_next, sizes[1:] * is_next
    sizes += np.maximum(earlier, later) * ((sizes > earlier) & (sizes >= later))
    ranks = np.argsort(-sizes, kind="stable")
    return own.take(order[ranks]).assign(size=sizes[ranks])


def _of_slice(
    events: Events, index: int, own: pd.DataFrame, earlier: np.ndarray, price: float
) -> Iterator[Candidate]:
    own = _with_next_window(own[own["window"] != WHOLE + 1])
    who, windows = pd.factorize(own["source"])[0], max(events.data.length / events.plan.window, 1)
    is_peak = who > np.maximum.accumulate(np.append(-1, who[:-1]))
    peaks = own[is_peak]
    # What a source does all the time is usual for it. Its other windows then count among its peers.
    is_steady = (np.bincount(who)[who] > max(windows / 4, 3)) & ~is_peak
    others = np.concatenate([earlier, own["size"][is_steady], [1]])
    lightness = _LIGHTNESS_OF_FAILURES * events.is_failure[index]
    evidences = outstanding(peaks["size"].to_numpy() + _SLACK, others + _SLACK, _MOST_SOURCES, lightness)
    usual = max(others.max(), peaks["size"].to_numpy()[np.count_nonzero(evidences > price) :].max(initial=0))
    for peak, evidence in zip(peaks[:_MOST_SOURCES].itertuples(), evidences, strict=False):
        if peak.size >= max(_FEWEST_ROWS, 2 * usual):
            evidence = min(evidence - price, float(split_evidence(peak.size, usual, 0.5)))
            yield _candidate(events, index, own[own["source"] == peak.source], evidence, usual)


def _candidate(events: Events, index: int, own: pd.DataFrame, evidence: float, usual: float) -> Candidate:
    plan, (source, window, size) = events.plan, own.iloc[0][["source", "window", "size"]]
    assert plan.source
    who, span = plan.source.term(source), (np.nan, np.nan)
    if window != WHOLE:
        # The windows next to the greatest belong to it while the source stays busy in them.
        busy, first, last = set(own["window"][own["size"] >= size / 20]), window, window
        while {first - 1, last + 1} & busy:
            first, last = first - (first - 1 in busy), last + (last + 1 in busy)
        span = float(first * plan.window), float((last + 1) * plan.window)
    weight = float(
        np.log(events.data.traffic.size + 1) * events.preference(index) * (0.6 if index == ALL else 1)
    )
    return Candidate(
        "excess", who.column, Slice((who, *events.slice(index).terms)), evidence=evidence,
        gravity=weight * size, weight=weight, is_failure=bool(events.is_failure[index]),
        claim=f"{terms_in_words(who)} is far more active than others", start=span[0], end=span[1],
        during=None if window == WHOLE else plan.roles.during(*span), is_extreme=True,
        chart=_chart(plan, window == WHOLE, size, usual),
    )  # fmt: skip


def _chart(plan: Plan, is_whole: bool, size: float, usual: float) -> Chart:
    measure = f"rows in its busiest {duration_in_words(plan.window)}, less those that its other work explains"
    if is_whole and plan.target:
        measure = f"distinct values of {plan.target.column}, less those that its other work explains"
    return Chart(measure, ("this source", "next busiest source"), (round(size), round(usual)), marked=(0,))
