"""What the history shows a table to be, in sentences."""

from __future__ import annotations

import numpy as np

from dredist.monitor.signals.departures import Signals
from dredist.monitor.signals.of_categories import VALUES
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.signals.roles import Role, columns_with
from dredist.monitor.signals.window import FEWEST, Window

_CLUMPED_FROM = 4
_ROLES: dict[Role, str] = {
    "rising": "Rising from snapshot to snapshot, and judged by their steps",
    "total": "Running totals, whose falls are judged by size",
    "open": "New values are ordinary, and judged by their share of the rows, in",
}


def describe_table(window: Window) -> list[str]:
    """Nothing until the signals have a history."""
    if (signals := Signals.of(VALUES, window, 1.0, 1.0)) is None and not window.is_warm:
        return []
    clumps = (
        {name: float(signals.design_effects(name)[0]) for name in dict.fromkeys(signals.columns)}
        if signals
        else {}
    )
    sentences = []
    if clumped := [name for name, size in clumps.items() if size >= _CLUMPED_FROM]:
        size = float(f"{max(clumps.values()):.1g}")
        sentences.append(
            f"Rows come in clumps: {some_of(clumped, 6)} would vary so if up to {size:,.0f} came together."
        )
    named = {words: columns_with(role, window) for role, words in _ROLES.items()}
    added = [name for name in window.plan.positions if name in window.now.types and window.now.rows]
    named["Too new for their values to be judged"] = [
        name for name in added if np.count_nonzero(~window.absent([name])[:-1]) < FEWEST
    ]
    return sentences + [f"{words}: {some_of(names, 12)}." for words, names in named.items() if names]
