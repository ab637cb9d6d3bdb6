"""How a column of numbers moved: by a factor, by an offset, or in no simple way."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.encoding.wording import spell
from dredist.findings.finding import Chart
from dredist.findings.wording import offset_in_words, rounded, times_in_words
from dredist.types import Floats

_HUGE = 1e100
_LEVELS = np.linspace(0.05, 0.95, 37)
_FEWEST = 8
_CHARTED = {"5th percentile": 0.05, "median": 0.5, "95th percentile": 0.95}


@dataclass(frozen=True, eq=False)
class Numbers:
    """A weighted sample, in order."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Numbers:
        kept = np.flatnonzero(~np.isnan(values) & (weights > 0))
        kept = kept[np.argsort(values[kept], kind="stable")]
        return cls(values[kept].astype(np.float64), weights[kept])

    def __len__(self) -> int:
        return len(self.values)

    def at(self, levels: Floats) -> Floats:
        running = self.weights.cumsum()
        return self.values[np.searchsorted(running, levels * running[-1]).clip(max=len(self) - 1)]

    @property
    def median(self) -> float:
        return float(self.at(np.array([0.5]))[0])

    def in_words(self) -> str:
        """The middle 90%."""
        low, high = self.at(np.array([0.05, 0.95]))
        if low != high and spell(low) == spell(high):
            return f"{low:.12g} to {high:.12g}"
        return " to ".join(dict.fromkeys([spell(low), spell(high)]))

    def mostly(self) -> str:
        return f"mostly {words}" if " to " in (words := self.in_words()) else words

    def against(self, usual: Numbers, measure: str) -> Chart:
        shown = _CHARTED if len(self) >= _FEWEST else {"median": 0.5}
        levels = np.array(list(shown.values()))
        return Chart(measure, tuple(shown), tuple(self.at(levels)), tuple(usual.at(levels)))


def simple_move(before: Numbers, now: Numbers) -> str | None:
    """In words, the factor or offset that takes nearly all of the first sample to the second, if there is one."""
    if min(len(before), len(now)) < _FEWEST:
        return None
    old, new = before.at(_LEVELS), now.at(_LEVELS)
    if max(np.abs(old).max(), np.abs(new).max()) >= _HUGE or (new[0] == new[-1] and old[0] != old[-1]):
        return None
    noise = np.sqrt(1 / len(before) + 1 / len(now))
    weights = np.abs(old) / max(np.abs(old).sum(), 1e-300)
    ratios = Numbers.of(new / np.where(old == 0, np.nan, old), weights)
    factor, offset = ratios.median if len(ratios) else 1.0, float(np.median(new - old))
    unmoved, scaled, shifted = (np.abs(new - guess).mean() for guess in (old, old * factor, old + offset))
    if min(scaled, shifted) >= min(0.2 + 1.5 * noise, 0.4) * unmoved:
        return None
    # An offset far beyond the values' spread fits any narrow set of them, so the spread must fit too.
    if min(scaled, shifted) > (0.25 + 2 * noise) * np.abs(new - now.median).mean() > 0:
        return None
    if factor > 0 and scaled <= 1.1 * shifted:
        margin = min(
            0.015 * (1 + abs(np.log(factor))) + 2 * noise * old.std() / np.abs(old).mean(),
            0.25,
            abs(np.log(factor)) / 5,
        )
        size = max(factor, 1 / factor) if factor < 0.4 else factor
        size = rounded(size, size * margin)
        return times_in_words(1 / size if factor < 0.4 else size)
    margin = min(0.01 * abs(offset) + 2 * noise * old.std(), abs(offset) / 5)
    return offset_in_words(rounded(offset, margin)) if offset else None
