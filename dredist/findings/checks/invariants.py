"""A line that keeps step with another in the reference, and now falls behind it.

Each step of a request logs its line, so their counts vary far less against each other than against the clock. The
line that stopped is often nearer to the cause than the errors that follow (invariant mining, Lou and others 2010).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dredist.findings.candidate import COUNTED, Candidate, Inputs
from dredist.findings.noise import moderated, split_evidence
from dredist.findings.series import Series
from dredist.findings.wording import rows_in_words, subject_in_words
from dredist.types import Floats, Integers

_STRETCHES, _LEFT_OUT, _FEWEST_ROWS, _MOST_SLICES = 32, 2, 30, 600
_TIGHT_UP_TO, _LEAST_DISPERSION = 0.25, 0.05
"""Dispersions of one count against another. It is 1 if they are independent."""
_BEHIND, _LISTED_FROM, _LARGE_FROM = 0.8, 5, 8


def invariants(inputs: Inputs) -> Iterator[Candidate]:
    events = inputs.events
    if events is None or events.reference is None or len(events.reference.periods) < _STRETCHES:
        return
    facets = [k for k, own in enumerate(events.plan.facets) if own and own[0].role == "message"]
    now, before = (side.totals["rows"] for side in events.sides)
    slices = np.flatnonzero(np.isin(events.facet_of, facets) & events.is_distinct & (before >= _FEWEST_ROWS))
    slices = np.sort(slices[np.argsort(-before[slices], kind="stable")[:_MOST_SLICES]])
    if len(slices) < 2:
        return
    counts = _by_stretch(events.reference, slices)
    dispersions, templates = _dispersions(counts), events.keys["one"].to_numpy()[slices]
    dispersions[templates[:, None] == templates] = np.inf
    is_tight = dispersions.min(axis=1) <= _TIGHT_UP_TO
    for k in np.flatnonzero(is_tight & ~events.is_failure[slices]):
        # Lines that stop together are no witnesses for each other, so several partners are tried.
        (tight,) = np.nonzero(dispersions[k] <= _TIGHT_UP_TO)
        index, partners = int(slices[k]), slices[tight]
        ratios = before[index] / before[partners]
        due = now[partners] * ratios
        deviance = split_evidence(now[index], now[partners], ratios / (1 + ratios))
        weighed = deviance * (now[index] < _BEHIND * due) / (dispersions[k, tight] + _LEAST_DISPERSION)
        # One request may miss a line that it would have logged several times.
        times_missed = ((due - now[index]) / np.maximum(ratios, 1))[weighed.argmax()]
        evidence = moderated(weighed.max(), 1, np.count_nonzero(counts[k]) - 1)
        expected = events.data.traffic * before[index] / events.reference.traffic.sum()
        if weighed.any() and times_missed >= _LISTED_FROM and now[index] < _BEHIND * expected.sum():
            partner = events.slice(best := partners[weighed.argmax()])
            yield Candidate(
                COUNTED, events.column(index), events.slice(index), context=partner,
                is_large=bool(times_missed >= _LARGE_FROM),
                evidence=float(evidence - np.log(is_tight.sum() * len(tight))),
                gravity=float(weighed.max() * events.preference(index)),
                aside=f"It usually keeps step with {subject_in_words(partner.terms)}, which has "
                f"{rows_in_words(int(now[best]))}",
                chart=events.chart(
                    events.data.of_slice(index), events.data.of_slice(best) * before[index] / before[best]
                ),
            )  # fmt: skip


def _by_stretch(series: Series, slices: Integers) -> Floats:
    starts = np.linspace(0, len(series.periods), _STRETCHES, endpoint=False).astype(int)
    return np.vstack(
        [np.add.reduceat(series.dense(some, "rows"), starts, axis=1) for some in np.array_split(slices, 10)]
    )


def _dispersions(counts: Floats) -> Floats:
    """For each two rows of counts, how much the one varies around its usual multiple of the other.

    The worst stretches are left out, since a reference holds incidents too.
    """
    totals = np.maximum(counts.sum(axis=1), 1)
    shares = counts / totals[:, None]
    squares = np.array([_squares(shares, own) for own in shares])
    # A line of a few bursts has no history from which to tell, and a heartbeat keeps step with the clock alone.
    by_clock = np.where(
        np.square(shares).sum(axis=1) < 4 / _STRETCHES,
        _squares(shares, np.full(_STRETCHES, 1 / _STRETCHES)),
        0,
    )
    is_paired = squares < np.minimum.outer(by_clock, by_clock) / 4
    return np.where(is_paired, squares / (1 / totals[:, None] + 1 / totals), np.inf)


def _squares(shares: Floats, other: Floats) -> Floats:
    kept = np.argsort(np.abs(shares - other), axis=1)[:, :-_LEFT_OUT]
    own, theirs = (
        each / np.maximum(each.sum(axis=1, keepdims=True), 1e-300)
        for each in (np.take_along_axis(shares, kept, 1), other[kept])
    )
    return np.square(own - theirs).sum(axis=1)
