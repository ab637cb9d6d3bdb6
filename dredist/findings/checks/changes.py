"""Slices of up to three conditions whose share differs from the reference's. Samples propose; the recount tests."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from dredist.findings.beam import Found
from dredist.findings.candidate import COUNTED, Candidate, Inputs
from dredist.findings.describing import describe
from dredist.findings.pair import Pair
from dredist.findings.sharpening import sharpened

_MOST_SEARCHES = 7


def changes(inputs: Inputs) -> Iterator[Candidate]:
    """Each search is among the rows that those before it leave unexplained."""
    if (pair := inputs.pair) is None or not inputs.has_reference:
        return
    events = inputs.events
    counted = (
        {trait.column for trait in events.plan.roles.traits} if events and events.plan.roles.is_log else set()
    )
    for _ in range(_MOST_SEARCHES):
        if not (found := pair.best_slices()) or found[0].score <= 0:
            return
        grid, cuts = sharpened(pair.count_search(), _preferred(pair, found).cuts)
        pair = replace(pair, grid=grid)
        described = describe(pair, cuts)
        # In a log every line is counted by these columns, which tells more than a sample does.
        if described.candidate.kind != COUNTED or not counted.issuperset(described.candidate.slice.columns):
            yield replace(described.candidate, evidence=math.inf)
        pair = described.remainder(pair)


def _preferred(pair: Pair, found: list[Found]) -> Found:
    """A log's template says more than the level or the program that goes with it."""
    for each in found:
        if each.score < 0.75 * found[0].score:
            break
        if len(each.cuts) == 1 and pair.grid.axes[each.cuts[0].axis].holds_templates:
            return each
    return found[0]
