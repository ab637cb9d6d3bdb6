"""Round numbers and times for a chart's axes, few enough for a phone."""

from __future__ import annotations

import math

import numpy as np

from dredist.report.text import count_of, figures
from dredist.types import Floats

_DAY = 86_400
_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MOST_TICKS = 5
_LARGEST = 1e300


def _step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def levels(values: Floats) -> Floats:
    """Round numbers whose first and last enclose the finite values. They start at 0 if that is near."""
    known = values[np.abs(values) < _LARGEST]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    if high - low <= max(1e-12 * abs(high), 1 / _LARGEST):
        low, high = min(low, 0), max(high, 0, float(abs(low) <= 1 / _LARGEST))
    low = 0 if 0 < low < high / 3 else low
    step = _step((high - low) / 4)
    step = max(step, 1) if (known == known.round()).all() else step
    return step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)


def spell(ticks: Floats, is_share: bool = False) -> list[str]:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= np.abs(ticks).max(initial=0) < 1e13 and not is_share:
            return [text + letter * (text != "0") for text in figures(ticks / size)]
    return figures(ticks, is_share=is_share)


def _multiples(step: float, start: float, end: float) -> Floats:
    return step * np.arange(math.ceil(start / step), math.floor(end / step) + 1)


def numbers(start: float, end: float) -> list[tuple[float, str]]:
    ticks = _multiples(_step((end - start) / 4), start, end)
    return list(zip(ticks, spell(ticks), strict=True))


def times(start: float, end: float) -> list[tuple[float, str]]:
    """In UTC. A midnight is named for its day."""
    least = (end - start) / _MOST_TICKS
    if least > 14 * _DAY:
        months = [n for n in (1, 2, 3, 6, 12) if 30.5 * _DAY * n >= least] or [
            int(12 * _step(least / 365 / _DAY))
        ]
        first, last = np.array([start - 1, end]).astype("datetime64[s]").astype("datetime64[M]").astype(int)
        ticks = _multiples(months[0], first + 1, last).astype(int).astype("datetime64[M]")
        return [
            (float(tick.astype("datetime64[s]").astype(int)), _month(str(tick), "01") or str(tick)[:-3])
            for tick in ticks
        ]
    step = next(step for step in (*_SECONDS, *(_DAY * days for days in (1, 2, 4, 7, 14))) if step >= least)
    labels = []
    for tick in _multiples(step, start, end):
        day, clock = _iso(tick).split("T")
        labels.append(
            (tick, clock[: 8 if step < 60 else 5] if tick % _DAY else f"{int(day[-2:])} {_month(day[:-3])}")
        )
    return labels


def _month(year_and_month: str, but: str = "") -> str:
    return "" if year_and_month[-2:] == but else _MONTHS[int(year_and_month[-2:]) - 1]


def _iso(seconds: float) -> str:
    return str(np.datetime64(math.floor(seconds), "s"))


def span(start: float, end: float) -> str:
    """As in "2026-03-11 10:00 to 10:10 UTC". Seconds are given only where they are not 0."""
    (day, clock), (last_day, last_clock) = (_iso(each).split("T") for each in (start, end))
    if not (start % _DAY or end % _DAY) and end > start:
        return " to ".join(dict.fromkeys([day, _iso(end - 1)[:-9]])) + " UTC"
    if not (start % 60 or end % 60):
        clock, last_clock = clock[:5], last_clock[:5]
    until = f"{last_day} {last_clock}" if last_day != day else last_clock
    return f"{day} {clock}" + f" to {until}" * (until != clock) + " UTC"


def duration(seconds: float) -> str:
    """As in "hour" or "10 minutes"."""
    for size, unit in ((_DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second")):
        if seconds % size == 0:
            return count_of(int(seconds // size), unit).removeprefix("1 ")
    return f"{seconds:.3g} seconds"
