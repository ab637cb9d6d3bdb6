"""The time that each snapshot stands for, as its name or its commit tells it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from dredist.monitor.signals.calendar import DAY, HOUR
from dredist.monitor.state import Entry
from dredist.types import Floats

_PATTERNS = (
    r"(?<!\d)(\d{4})[-/_.](\d\d?)(?:[-/_.](\d\d?)(?:[T /_-](\d\d?)(?:[:/_.-]?(\d\d)(?:[:_.-]?\d\d)?)?)?)?(?!\d)",
    r"(?<!\d)(\d{4})(\d\d)(?:(\d\d)(?:[T /_-]?(\d\d)(?:[:_-]?(\d\d)(?:\d\d)?)?)?)?(?!\d)",
)
_FIELDS = ("year", "month", "day", "hour", "minute")


@lru_cache(maxsize=2**16)
def _dated(name: str) -> tuple[re.Match[str], datetime] | None:
    for found in filter(None, (re.search(pattern, name) for pattern in _PATTERNS)):
        parts = [int(part) for part in found.groups() if part]
        # A number after the date that is no hour is a part's or a run's.
        for count in (5, 3):
            given = {"day": 1} | dict(zip(_FIELDS, parts[:count], strict=False))
            try:
                return (found, datetime(**given, tzinfo=UTC)) if parts[0] >= 1900 else None
            except ValueError:
                continue
    return None


def time_in(name: str) -> float:
    """Seconds since 1970 on the names' own clock, or NaN."""
    return dated[1].timestamp() if (dated := _dated(name)) else np.nan


def name_at(time: float, like: str, step: float) -> str:
    """The name that a snapshot of this time would have. What follows the time in ``like`` is left out."""
    dated, moment = _dated(like), datetime.fromtimestamp(time, UTC)
    assert dated
    found, name, start = dated[0], "", 0
    for group, field in enumerate(_FIELDS[: 3 if step >= DAY else 5], 1):
        if found[group]:
            name += f"{like[start : found.start(group)]}{getattr(moment, field):0{len(found[group])}d}"
            start = found.end(group)
    return name


def times_of(names: Sequence[str], entries: Sequence[Entry], *, are_versions: bool) -> Floats:
    """Cut down to whole days or hours if the snapshots lie about that far apart. All NaN if they have no times."""
    if are_versions:
        times = np.array([entry.landed or time_in(entry.day or "") for entry in entries])
    else:
        times = np.array([time_in(name) for name in names])
    if len(times) < 2 or np.isnan(times).any():
        return np.full(len(times), np.nan)
    step = np.median(np.diff(times))
    unit = next((unit for unit in (DAY, HOUR, 60) if step >= 0.8 * unit), np.nan)
    return times // unit * unit
