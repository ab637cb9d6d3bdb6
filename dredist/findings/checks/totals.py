"""A slice of a log that has more or fewer rows than in the reference, by more than it varies within either."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dredist.findings.candidate import COUNTED, Candidate, Inputs
from dredist.findings.noise import moderated, split_evidence, usual_ratio
from dredist.findings.series import ALL, Events
from dredist.findings.windows import MOST_FREEDOM, PRIOR_FREEDOM, novelty_evidence, spread
from dredist.findings.wording import template_of
from dredist.types import Floats

_FEWEST_ROWS, _MOST_SLICES, _MOST_PEERS = 5, 100, 25
_FAILURE_WEIGHT, _LEAST_RATIO = 10, 2


def totals(inputs: Inputs) -> Iterator[Candidate]:
    events = inputs.events
    if events is None or not events.plan.roles.is_log:
        return
    if events.reference is None:
        yield from _unknown_to_model(events, inputs)
        return
    now, before = (side.totals["rows"] for side in events.sides)
    is_tried = (events.rows >= _FEWEST_ROWS) & (events.facet_of != ALL) & events.is_distinct
    prices = -np.log(np.maximum(events.weights(is_tried, _FAILURE_WEIGHT), 1e-300))
    # The nearest expectation is taken, or one flood would make every other slice seem to shrink.
    scales = size_factors(events)
    scale = np.clip(now / np.maximum(before, 1e-300), scales.min(), scales.max())
    deviance = split_evidence(now, before, scale / (1 + scale))
    is_tried &= np.maximum(now, scale * before) >= _LEAST_RATIO * np.minimum(now, scale * before)
    is_tried &= (now > scale * before) == (now * before[ALL] > before * now[ALL])
    chosen = [
        k
        for k in np.argsort(prices - deviance, kind="stable")[:_MOST_SLICES]
        if is_tried[k] and deviance[k] > prices[k]
    ]
    peers = {facet: _peers_dispersion(events, facet) for facet in set(events.facet_of[chosen])}
    for index in chosen:
        own, freedom = _dispersion(events, index)
        shrunk = (own * freedom + peers[events.facet_of[index]] * PRIOR_FREEDOM) / (freedom + PRIOR_FREEDOM)
        dispersion = max(own, shrunk, 1)
        evidence = (
            moderated(deviance[index], dispersion, min(freedom + PRIOR_FREEDOM, MOST_FREEDOM)) - prices[index]
        )
        if not before[index]:
            evidence = min(evidence, novelty_evidence(events, index, now[index], events.span(0, -1)))
        expected = events.data.traffic * before[index] / before[ALL]
        # Errors come in bursts, so these may be no news. They can still be told with their cause.
        is_more = now[index] * before[ALL] > before[index] * now[ALL]
        is_burst = is_more and deviance[index] > 2 * prices[index]
        yield Candidate(
            COUNTED, events.column(index), events.slice(index), evidence=float(evidence), price=prices[index],
            gravity=float(deviance[index] / dispersion * events.preference(index) * (1.1 if is_more else 1)),
            context=events.place(index),
            is_listed=bool(is_burst and events.is_failure[index]),
            chart=events.chart(events.data.of_slice(index), expected),
        )  # fmt: skip


def size_factors(events: Events) -> Floats:
    """How many times larger the data is than the reference: in its typical kind of row, and in time."""
    assert events.reference
    now, before = (side.totals["rows"] for side in events.sides)
    factors = [usual_ratio(before[events.facet_of == 1], now[events.facet_of == 1])]
    if len(events.data.periods) and len(events.reference.periods):
        factors.append(len(events.data.periods) / len(events.reference.periods))
    return np.array(factors)


def _dispersion(events: Events, index: int) -> tuple[float, int]:
    """In the reference, between stretches about as long as the data."""
    assert events.reference
    rows, width = events.reference.of_slice(index), len(events.data.periods)
    options = [spread(rows, exposures, width) for exposures in (events.reference.traffic, np.ones(len(rows)))]
    squares, freedom = min(options)
    return squares / max(rows.sum(), 1), freedom


def _peers_dispersion(events: Events, facet: int) -> float:
    """The median over the smaller slices of the facet, which are those that need it."""
    assert events.reference
    before = events.reference.totals["rows"]
    slices = np.flatnonzero((events.facet_of == facet) & (before >= _FEWEST_ROWS))
    found = [
        _dispersion(events, index)[0]
        for index in slices[np.argsort(before[slices], kind="stable")[:_MOST_PEERS]]
    ]
    return max(float(np.median(found)), 1.0) if found else 1.0


def _unknown_to_model(events: Events, inputs: Inputs) -> Iterator[Candidate]:
    """A saved model knows its reference's templates, and how many rows had none of the others."""
    if inputs.known_templates is None or inputs.scored is None or inputs.scored.calibration is None:
        return
    now, known = events.data.totals["rows"], inputs.known_templates
    deviance = split_evidence(now, 0, now[ALL] / (now[ALL] + inputs.scored.calibration.sum()))
    slices = [k for k in np.flatnonzero(events.facet_of == 1).tolist() if events.keys["one"][k] not in known]
    for index in sorted(slices, key=lambda k: -now[k])[:_MOST_PEERS]:
        inside = events.slice(index)
        if template_of(inside.terms[0]):
            evidence = float(moderated(deviance[index], 1, PRIOR_FREEDOM) - np.log(len(known) + len(slices)))
            yield Candidate(
                "new", events.column(index), inside, expected=0, evidence=evidence, gravity=float(deviance[index]),
                deviance=float(deviance[index]), chart=events.chart(events.data.of_slice(index)),
            )  # fmt: skip
