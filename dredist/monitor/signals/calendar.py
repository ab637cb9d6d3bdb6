"""Which snapshots fall at the same point of the day, the week or the month. Times are seconds since 1970."""

from __future__ import annotations

import numpy as np

from dredist.types import Floats, Mask

HOUR, DAY, WEEK = 3600.0, 86400.0, 7 * 86400.0
_MONTHS = 95 * DAY


def is_weekend(times: Floats | float) -> Mask:
    return (np.asarray(times) // DAY + 3) % 7 >= 5


def in_phase(times: Floats, time: Floats | float, cycle: float) -> Mask:
    """A whole number of cycles apart. The hours of a weekend are not those of a working day."""
    return ((times - time) % cycle == 0) & (is_weekend(times) == is_weekend(time))


def in_monthly_phase(times: Floats, time: float) -> Mask:
    """In the three months before, on the same day of the month, or like it the last day or first or last workday."""
    found = (times < time - 3 * WEEK) & (times > time - _MONTHS) & ((time - times) % DAY == 0)
    if not found.any():
        return found
    days = np.append(times[found], time).astype("M8[s]").astype("M8[D]")
    first, last = days.astype("M8[M]").astype("M8[D]"), (days.astype("M8[M]") + 1).astype("M8[D]") - 1
    ends = (last, np.busday_offset(first, 0, "forward"), np.busday_offset(last, 0, "backward"))
    alike = [days - first == days[-1] - first[-1], *((days == end) & (days[-1] == end[-1]) for end in ends)]
    found[found] = np.any(alike, axis=0)[:-1]
    return found
