"""The encoding of a time: its place in the day and the week, and its year."""

from __future__ import annotations

import re

import numpy as np

from dredist.encoding.coders import Coder, LevelCoder, NumberCoder, RangeCoder
from dredist.encoding.kinds import is_running
from dredist.encoding.views import Views
from dredist.tables.values.spelling import names_a_birth, words_of
from dredist.types import Floats

_PLAUSIBLE_YEARS = 15
"""A clock may run this far beyond the sample, either way, before its year counts as absurd."""
_SPREAD_YEARS = 7
_TIME_OF_EVENT = re.compile(r"(event_)?(ts|time|timestamp|date|datetime|day|dt|ds)")


def time_coders(name: str, views: Views, zone: str) -> tuple[list[Coder], str]:
    """Only cycles that the sample covers: otherwise every later row would look new."""
    at, clock = f"@{zone}" if zone else "", zone or "UTC"
    coders: list[Coder] = [
        NumberCoder.learn(view + at, views.numbers(view + at), 0.7) for view in ("day_sine", "day_cosine")
    ]
    years = views.numbers("year")
    years = years[np.isfinite(years)]
    if len(years) == 0 or np.all((years >= 1970) & (years < 1970 + 1 / 365)):
        return coders, "time of day"
    if _describes_the_row(name, years):
        return [
            *coders,
            NumberCoder.learn("year", views.numbers("year")),
        ], f"the date, and time of day ({clock})"
    low, high = np.quantile(years, [0.25, 0.75])
    margin = _PLAUSIBLE_YEARS + high - low
    coders.append(RangeCoder("year", float(low - margin), float(high + margin)))
    absurd = f"a year outside {low - margin:.0f} to {high + margin:.0f} is unusual"
    weekdays = views.text("weekday" + at)
    if len(weekdays.drop_null().unique()) < 7:
        return coders, f"time of day ({clock}); {absurd}"
    weekday = LevelCoder.learn("weekday" + at, weekdays, 0.5)
    return [*coders, weekday], f"time of day and day of the week ({clock}); {absurd}"


def _describes_the_row(name: str, years: Floats) -> bool:
    """A date of birth or of hiring is a property of the row. The time of an event only says when it came."""
    if names_a_birth(name):
        return True
    low, high = np.quantile(years, [0.25, 0.75])
    return (
        high - low > _SPREAD_YEARS and not is_running(years) and not _TIME_OF_EVENT.fullmatch(words_of(name))
    )
