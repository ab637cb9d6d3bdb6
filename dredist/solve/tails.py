"""Measures of strangeness put on one scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

_KNOTS = 512
_TOP_SHARE = 0.01
_TOP_SHARE_IF_RESISTING = 0.2
_UNITS_IF_TIED = 10


@dataclass(frozen=True)
class Part:
    name: str
    unit: float = 0.0
    """The least step that counts as one unit of surprise, however closely the reference's rows agree."""
    resists: bool = False
    """Its tail is extrapolated from the bulk of the rows, which anomalies in the reference do not move."""


@dataclass(frozen=True, eq=False)
class Tails:
    """For each part, minus the log of the share of reference rows that measure at least as much.

    Beyond the reference's top hundredth the tail is extrapolated, so that extremes do not tie.
    """

    limits: np.ndarray
    """Shape (parts, 3): the table's ends, and the slope above them."""
    tables: np.ndarray
    """Shape (parts, knots)."""

    @classmethod
    def learn(cls, measured: np.ndarray, parts: Sequence[Part], *, all_resist: bool = False) -> Tails:
        """``measured`` is (parts, reference rows), from rows that the measures were not fitted on."""
        ordered = np.sort(measured.astype(np.float64), axis=1)
        parts = list(map(_resisting, ordered, parts)) if all_resist else parts
        limits, tables = zip(*map(_tail, ordered, parts), strict=True)
        return cls(np.array(limits), np.array(tables, np.float32))

    def __call__(self, parts: np.ndarray) -> np.ndarray:
        from dredist.kernel.lookups import interpolate

        out = np.empty_like(parts)
        for values, (low, high, slope), table, own in zip(parts, self.limits, self.tables, out, strict=True):
            interpolate(values, low, high, table, slope, own)
        return out


def _resisting(values: np.ndarray, part: Part) -> Part:
    """Where most rows tie, the bulk says little about the scale of the rest, so the unit grows."""
    tied = float(np.mean(np.diff(values) == 0)) if len(values) > 1 else 0.0
    return replace(part, resists=True, unit=part.unit * max(_UNITS_IF_TIED * tied, 1))


def _tail(values: np.ndarray, part: Part) -> tuple[list[float], np.ndarray]:
    """One part's limits and table, from its sorted values."""
    count = len(values)
    top = min(max(10, int((_TOP_SHARE_IF_RESISTING if part.resists else _TOP_SHARE) * count)), count // 2)
    low = values[int(_TOP_SHARE * count)]
    high = max(values[-top - 1], low + 1e-3)
    excess = (np.median(values[-top:]) - high) / np.log(2) if part.resists else np.mean(values[-top:]) - high
    beyond = count - np.searchsorted(values, np.linspace(low, high, _KNOTS))
    slope = 1 / max(excess, 0.02 * (high - low), part.unit)
    return [low, high, slope], np.log((count + 1) / (np.maximum(beyond, top) + 1))
