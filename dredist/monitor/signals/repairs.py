"""A fault in a keyed table shows on one snapshot, and is there until a later one changes as much back."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dredist.monitor.signals.changes import Measure, Step
from dredist.monitor.signals.plan import FIRST_BIN, ZERO
from dredist.monitor.signals.window import TABLE, Window
from dredist.types import Floats

_REVERSE: dict[Measure, Measure] = {
    "lost": "added", "added": "lost", "falls": "rises", "rises": "falls", "changed": "changed",
}  # fmt: skip
_LOSSES = ("lost", "falls")
# The table lives on while it is wrong, so a repair is not exactly as large as the fault.
_LEAST, _MOST = 0.95, 1.5
_CHANCE = 1e-4


class Repairs(NamedTuple):
    made: set[tuple[str, Measure]]
    """By column, what on this snapshot undoes an earlier fault."""
    unmended: list[Step]


def repairs(window: Window) -> Repairs:
    if "repairs" not in window.cache:
        made, left = set(), list(window.unmended)
        for column, measure in dict.fromkeys((each.column, each.measure) for each in window.unmended):
            own = [each for each in left if (each.column, each.measure) == (column, measure)]
            owed, (now, past) = sum(each.size for each in own), _sizes(window, column, _REVERSE[measure])
            back, noise = now - float(np.median(past)), float(np.ptp(past))
            if now <= past.max() or back > _MOST * owed + noise:
                continue
            if back >= max(_LEAST * owed - noise, owed / 2):
                left = [each for each in left if each not in own]
            elif measure in _LOSSES:
                left.append(own[0]._replace(size=-back))
            else:
                # A smaller loss or change may as well be another fault.
                continue
            made.add((column, _REVERSE[measure]))
        window.cache["repairs"] = Repairs(made, left)
    return window.cache["repairs"]


def step_of(window: Window, column: str, measure: Measure) -> Step:
    now, past = _sizes(window, column, measure)
    return Step(window.snapshots[-1].name, column, measure, now - float(np.median(past)))


def _sizes(window: Window, column: str, measure: Measure) -> tuple[float, Floats]:
    """On this snapshot, and on the normal ones."""
    sizes = [own.size(column, measure) if (own := each.comparison) else None for each in window.snapshots]
    normal = (k for k in window.normal(column, ever=True) if column not in window.snapshots[k].accepted)
    return sizes[-1] or 0.0, np.array([sizes[k] for k in normal if sizes[k] is not None] or [0])


def segments_of(step: Step, keys: int, window: Window) -> list[int]:
    """Those of one column whose rows or sums moved by the whole step, if chance would not put its keys there."""
    sizes = totals = np.nan_to_num(window.sizes[-2:])
    if step.column != TABLE:
        place = window.plan.positions[step.column]
        present = window.stacked("counts")[-2:, :, place, FIRST_BIN:ZERO].sum(axis=2)
        totals = window.stacked("sums")[-2:, :, place, 0] + present * window.plan.columns[place].center
    moves = (totals[1] - totals[0]) * (-1 if step.measure in _LOSSES else 1)
    sizes, options = sizes.max(axis=0), []
    for places in window.plan.segment_places.values():
        odd = [k for k in places.values() if moves[k] > 0]
        odd = [k for k in odd if moves[k] / sizes[k] > 0.1 * step.size / sizes[0]]
        share = sizes[odd].sum() / sizes[0]
        if moves[odd].sum() >= _LEAST * step.size > 0 and share < 0.7 and share**keys < _CHANCE:
            options.append((share, odd))
    return min(options)[1] if options else []
