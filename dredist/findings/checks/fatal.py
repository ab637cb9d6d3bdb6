"""The one rule outside the budget: a fatal line that the reference lacks always alerts."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.slices import OneOf

_MOST, _BRIEF = 5, 0.1


def fatal_lines(inputs: Inputs) -> Iterator[Candidate]:
    events, known = inputs.events, inputs.known_templates
    if events is None or (level := events.plan.roles.first("level")) is None:
        return
    facet = events.plan.facets.index((events.plan.roles.first("message") or level,))
    is_new = events.data.totals["fatal"] * (events.facet_of == facet) > 0
    if events.reference:
        is_new &= events.reference.totals["fatal"] == 0
    elif known is not None:
        is_new &= ~events.keys["one"].isin(known).to_numpy()
    else:  # The rest of the log is the reference.
        is_new &= ~(events.lifetimes[1] - events.lifetimes[0] > _BRIEF * events.length)
    levels = events.keys["one"][events.facet_of == events.plan.facets.index((level,))]
    fatal = OneOf(level.column, tuple(sorted(levels[events.data.totals["fatal"][levels.index] > 0])))
    # With no reference it may be a rare habit, so other alerts go first.
    gravity = 1e6 if events.reference or known is not None else 1.0
    for index in sorted(
        np.flatnonzero(is_new).tolist(), key=lambda index: -events.data.totals["fatal"][index]
    )[:_MOST]:
        inside = events.slice(index)
        is_all = events.data.totals["fatal"][index] == events.rows[index] or level.column in inside.columns
        inside = inside if is_all else inside.narrowed(fatal)
        yield Candidate(
            "new", events.column(index), inside, evidence=math.inf, gravity=gravity, is_fatal=True
        )
