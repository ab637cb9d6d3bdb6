"""The effect from which a snapshot alerts, learnt from the effects before it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from statistics import median, quantiles

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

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


@dataclass(frozen=True)
class Limit:
    """Student's t for the root of the next effect."""

    center: float
    scale: float
    freedom: int
    least: float
    """Effects up to this one are usual however narrow the rest is."""
    upper_quartile: float

    def above(self, effect: float) -> Limit:
        return replace(self, least=max(self.least, _WEEKDAY_MARGIN**2 * effect))

    def at(self, tail: float) -> float:
        """The effect that is passed with this chance."""
        return min(max(self._root(tail) ** 2, self.least), 1.0)

    def evidence(self, effect: float) -> float:
        tail = stdtr(self.freedom, (self.center - effect**0.5) / max(self.scale, 1e-12))
        return -float(np.log(max(tail, 1e-300))) if effect > self.least else 0.0

    @property
    def in_format_1(self) -> float:
        """As stores of format 1 were judged: it stayed below 1, and so alerted where effects are always large."""
        return max(min(max(self._root(_TAIL), self.least**0.5), (1 + self.upper_quartile) / 2) ** 2, FLOOR)

    def _root(self, tail: float) -> float:
        return self.center + float(stdtrit(self.freedom, 1 - tail)) * self.scale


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

    def next(self, slot: Slot | None = None, *, widened: float = 1.0) -> Limit | None:
        """None while there are too few effects. ``widened`` multiplies the margin above the usual effect."""
        if len(self._roots) < WARM_UP:
            return None
        limit = _fitted(self._roots)
        if (usual := self._usual(slot)) is not None:
            high = max(limit.upper_quartile, usual)
            own = _fitted(self._surprises) if len(self._surprises) >= WARM_UP else limit
            limit = replace(own, center=usual) if _margin(own) < 0.75 * _margin(limit) else limit
            # One odd day in seven does not widen the quantiles, so it needs room of its own.
            limit = replace(limit, upper_quartile=high).above(usual**2)
        return replace(limit, scale=widened * limit.scale)

    def _usual(self, slot: Slot | None) -> float | None:
        slots = [(slot[0] - 7 * weeks, slot[1]) for weeks in range(1, _WEEKS + 1)] if slot else []
        roots = [root for earlier in slots for root in self._by_slot.get(earlier, ())]
        return median(roots) if roots else None


def _fitted(values: list[float]) -> Limit:
    values = values[-MEMORY:]
    low, middle, high = quantiles(values, method="inclusive")
    scale = (high - low) / (2 * ndtri(0.75)) * np.sqrt(1 + 1 / len(values))
    return Limit(middle, float(scale), len(values) - 1, FLOOR, high)


def _margin(limit: Limit) -> float:
    return stdtrit(limit.freedom, 1 - _TAIL) * limit.scale
