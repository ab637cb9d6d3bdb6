"""A number, such as a latency, that is far higher or lower for a while within one slice."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from dredist.encoding.wording import spell
from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.events import signed_log
from dredist.findings.noise import moderated
from dredist.findings.series import Events
from dredist.findings.slices import OneOf
from dredist.findings.windows import MOST_FREEDOM, Window, best_window, same_times, screened, spread
from dredist.findings.wording import terms_in_words
from dredist.types import Floats

_FEWEST_PERIODS, _FEWEST_ROWS, _MOST_SLICES = 8, 10, 30
_LEAST_MOVE = np.log(1.8)


def levels(inputs: Inputs) -> Iterator[Candidate]:
    if (events := inputs.events) is None or len(events.data.periods) < _FEWEST_PERIODS:
        return
    data, numbers = events.data, events.plan.roles.numbers
    is_single = np.array([len(facet) < 2 for facet in events.plan.facets])[events.facet_of]
    for k in range(len(numbers)):
        n, logs, squares = (data.totals[f"{name}{k}"] for name in ("n", "log", "square"))
        variances = squares / np.maximum(n, 1) - np.square(logs / np.maximum(n, 1))
        is_tried = is_single & events.is_distinct & (n >= 3 * _FEWEST_ROWS) & (variances > 1e-9)
        tried, weights = np.flatnonzero(is_tried), events.weights(is_tried)
        promise = screened(data, f"log{k}", tried, partial(_exposures, events, k)) / variances[tried]
        for index in tried[np.argsort(-promise, kind="stable")[:_MOST_SLICES]]:
            price = np.log(2 * len(numbers) * len(data.periods) / weights[index])
            yield from _of_slice(events, index, k, variances[index], price)


def _exposures(events: Events, k: int, slices: np.ndarray, _: Floats) -> Floats:
    return events.data.dense(slices, f"n{k}")


def _moved(total: float, count: float, variance: float, logs: Floats, n: Floats) -> Floats:
    """The evidence for windows with these sums, if rows were independent."""
    rest = np.maximum(count - n, 1e-9)
    move = logs / np.maximum(n, 1e-9) - (total - logs) / rest
    is_large = (n >= _FEWEST_ROWS) & (n <= rest) & (np.abs(move) >= _LEAST_MOVE)
    return np.where(is_large, move * move * n * rest / (2 * variance * count), 0)


def _of_slice(events: Events, index: int, k: int, variance: float, price: float) -> Iterator[Candidate]:
    n, logs, sums, squares = (
        events.data.of_slice(index, f"{name}{k}") for name in ("n", "log", "sum", "square")
    )
    if (
        window := best_window(logs, n, partial(_moved, logs.sum(), max(n.sum(), 1), variance))
    ).evidence <= price:
        return
    inside, span = np.zeros(len(n), bool), events.span(window.first, window.last)
    inside[window.places] = True
    parts = [(logs * ~inside, n * ~inside)]
    if events.reference and len(events.reference.periods):
        parts.append((events.reference.of_slice(index, f"log{k}"), events.reference.of_slice(index, f"n{k}")))
    residuals, freedom = np.sum([spread(*part, window.width) for part in parts], axis=0)
    within = (squares.sum() - sum(logs[own].sum() ** 2 / n[own].sum() for own in (inside, ~inside))) / n.sum()
    now, usual = (logs[own].sum() / n[own].sum() for own in (inside, ~inside))
    # As in Welch's test, a mean that a few of the window's rows moved is uncertain.
    within = max(within, squares[inside].sum() / n[inside].sum() - now * now)
    noise = max(residuals / sum(part[1].sum() for part in parts), within, variance / 100)
    mean, before = (sums[own].sum() / n[own].sum() for own in (inside, ~inside))
    means = signed_log(np.array([mean, before]))
    if (means[0] - means[1]) * np.sign(now - usual) < _LEAST_MOVE / 1.2 or _is_in_reference(
        events, index, k, window, now, usual
    ):
        return
    name, place = events.plan.roles.numbers[k], events.slice(index)
    where = f" where {terms_in_words(*place.terms)}" if place.terms else ""
    if n.sum() < events.data.of_slice(index).sum():
        place = place.narrowed(OneOf(name, (None,), negated=True))
    with np.errstate(invalid="ignore"):
        chart = events.chart(sums / n, np.full(len(n), before), span, f"mean of {name}")
    yield Candidate(
        "higher" if now > usual else "lower", name, place,
        claim=f"{name} averages {spell(mean)}{where}, and {spell(before)} at other times",
        evidence=float(moderated(window.evidence, noise / variance, min(freedom, MOST_FREEDOM)) - price),
        gravity=window.evidence * variance / noise * events.preference(index), start=span[0], end=span[1],
        during=events.plan.roles.during(*span), deviance=window.evidence, chart=chart,
    )  # fmt: skip


def _is_in_reference(events: Events, index: int, k: int, window: Window, now: float, usual: float) -> bool:
    """It goes a third as far at that time of day."""
    if events.reference is None:
        return False
    logs, n = (events.reference.of_slice(index, f"{name}{k}") for name in ("log", "n"))
    means = (logs[own].sum() / n[own].sum() for own in same_times(events, window) if n[own].any())
    return any((mean - usual) / (now - usual) > 1 / 3 for mean in means)
