"""The effect from which a snapshot alerts, learnt from the effects before it."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import median, quantiles

import numpy as np
from scipy.special import ndtri, stdtrit

WARM_UP = 7
"""Effects needed before there is a threshold: with daily snapshots, one of each weekday."""
MEMORY = 90
FLOOR = 0.01
"""Large steady tables have effects near zero, where any trifle would stand out."""
_TAIL = 0.005
_WEEKS = 6
_WEEKDAY_MARGIN = 1.3

Slot = tuple[int, str]
"""A day's ordinal number, and the hour if there are several snapshots in a day."""


@dataclass
class Threshold:
    """An upper prediction limit for the next effect.

    The effect is quadratic in a small change, so its root is roughly normal. Centre and spread are taken
    from quantiles, so that past incidents do not raise the limit. Where the weekday explains much of the
    spread, each weekday has its own centre.
    """

    _roots: list[float] = field(default_factory=list)
    _surprises: list[float] = field(default_factory=list)
    """Each root less what was usual on its weekday."""
    _by_slot: dict[Slot, list[float]] = field(default_factory=dict)

    def add(self, effect: float, slot: Slot | None = None, *, at_most: float = 1.0) -> None:
        """An alert with a frozen verdict counts ``at_most`` as its threshold. Other alerts are not added."""
        self._roots.append(min(effect, at_most) ** 0.5)
        if (usual := self._usual(slot)) is not None:
            self._surprises.append(self._roots[-1] - usual)
        if slot:
            self._by_slot.setdefault(slot, []).append(effect**0.5)

    def next(self, slot: Slot | None = None, *, widened: float = 1.0) -> float | None:
        """None while there are too few effects. ``widened`` multiplies the margin above the usual effect."""
        if len(self._roots) < WARM_UP:
            return None
        middle, high, margin = _quantiles(self._roots)
        limit = middle + widened * margin
        if (usual := self._usual(slot)) is not None:
            own_margin = _quantiles(self._surprises)[2] if len(self._surprises) >= WARM_UP else np.inf
            # One odd day in seven does not widen the quantiles, so it needs room of its own.
            limit = usual + widened * own_margin if own_margin < 0.75 * margin else limit
            limit = max(limit, _WEEKDAY_MARGIN * usual)
        # An effect cannot pass 1, so a limit must stay below that to be of use.
        ceiling = (1 + max(high, usual or 0)) / 2
        return float(max(min(limit, ceiling) ** 2, FLOOR))

    def _usual(self, slot: Slot | None) -> float | None:
        slots = [(slot[0] - 7 * weeks, slot[1]) for weeks in range(1, _WEEKS + 1)] if slot else []
        roots = [root for earlier in slots for root in self._by_slot.get(earlier, ())]
        return median(roots) if roots else None


def _quantiles(values: list[float]) -> tuple[float, float, float]:
    """The median, the upper quartile, and the margin above the median: wider while the history is short."""
    values = values[-MEMORY:]
    low, middle, high = quantiles(values, method="inclusive")
    spread = (high - low) / (2 * ndtri(0.75))
    return middle, high, stdtrit(len(values) - 1, 1 - _TAIL) * spread * np.sqrt(1 + 1 / len(values))
