"""The snapshots that should have come and did not: gaps in the timeline, and those that are overdue."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from dredist.monitor.clock import name_at, time_in, times_of
from dredist.monitor.config import Source
from dredist.monitor.holiday import holiday_on
from dredist.monitor.signals.calendar import DAY, HOUR, WEEK, in_phase, is_weekend
from dredist.monitor.signals.finding import SignalFinding
from dredist.monitor.signals.kinds import ARRIVAL
from dredist.monitor.signals.phrases import duration
from dredist.monitor.signals.window import FEWEST
from dredist.monitor.state import Entry, State
from dredist.types import Floats

_FEWEST = 5
"""Snapshots that must have come before a gap, to show the rhythm."""
_CYCLES, _REGULAR = (4, 8), 0.85
_LONGEST_GAP, _MOST_OVERDUE = 400, 30
_UNLIKELY = 4.0
Missing = dict[str, SignalFinding]


def find_missing(
    state: State, source: Source, present: Collection[str], now: float
) -> tuple[Missing, dict[str, str]]:
    """Those that alert, and those due on a holiday. ``present`` also names what is unreadable or unfinished."""
    timeline = {
        name: own.entries[name] for name, own in state.timeline().items() if name not in state.misdated
    }
    if not timeline or state.generations[-1].tuning.mutes(ARRIVAL, ""):
        return {}, {}
    names, entries = list(timeline), list(timeline.values())
    times = times_of(names, entries, are_versions=False)
    if state.source.get("snapshots") == "versions" or (np.isnan(times[-1]) and np.isnan(time_in(names[-1]))):
        return _overdue_without_dates(source, names[-1], entries, now), {}
    times = np.nan_to_num(times, nan=time_in(names[-1]))
    steps, rows = np.diff(np.unique(times[-200:])), np.array([entry.rows for entry in entries])
    if not len(steps):
        return {}, {}
    step, zone = float(np.quantile(steps, 0.5, method="lower")), ZoneInfo(source.timezone or "UTC")
    offset = zone.utcoffset(datetime.fromtimestamp(now, zone)).total_seconds()  # type: ignore[union-attr]
    deadline = now + offset - step - _allowed_delay(source, entries, times + step - offset, step)
    held = {time_in(name) // min(step, DAY) for name in present if name not in timeline}
    missing, holidays, ends = {}, {}, [*times[1:], deadline]
    for k in np.flatnonzero(np.array(ends) - times > step).tolist():
        is_last, arrived = k + 1 == len(names), times[: k + 1]
        is_known = k + 1 >= _FEWEST and (is_last or not entries[k + 1].frozen)
        if not (is_known or (is_last and source.allowed_delay is not None)):
            continue
        due = [t for t in _expected(arrived, step, ends[k]) if step >= DAY or _exists(t, zone)]
        if (source.periods or step < DAY) and _may_be_empty(due, arrived, rows[: k + 1], step):
            due = []
        # A source with no rhythm has stopped after twice its longest pause.
        if is_last and not due and deadline - times[k] > 2 * max(steps.max(), 2 * DAY):
            due = [times[k] + step]
        due = [t for t in due if t // min(step, DAY) not in held and not _is_time_off(t, times, step)]
        finding = _finding(
            "no data has arrived" + f" since {names[k]}" * is_last,
            float(np.median(rows[max(0, k - 27) : k + 1])),
        )
        for time in due[: _MOST_OVERDUE if is_last else None]:
            name, day = name_at(time, names[k], step), datetime.fromtimestamp(time, UTC).date()
            if step <= DAY and (holiday := holiday_on(day, source.holidays)):
                holidays[name] = holiday
            else:
                missing[name] = finding
    return missing, holidays


def _may_be_empty(due: list[float], arrived: Floats, rows: Floats, step: float) -> bool:
    """A period with no rows leaves no snapshot. That is no news where counts so low lie within their usual spread."""
    cycle, roots = DAY if step < DAY else WEEK, np.sqrt(rows[-500:])
    arrived = arrived[-500:]
    _, later, earlier = np.intersect1d(arrived, arrived + cycle, return_indices=True)
    steps = np.abs(roots[later] - roots[earlier] if len(later) >= FEWEST else np.diff(roots))
    # On the scale of roots, a Poisson count has a spread of one half.
    spread = max(float(np.quantile(steps, 0.75)) / 1.63, 0.5) if len(steps) else 0.5
    levels = [np.median(own[-4:] if len(own := roots[in_phase(arrived, t, cycle)]) else roots) for t in due]
    return bool(np.sum(levels) < _UNLIKELY * spread * len(due) ** 0.5)


def _finding(text: str, usual: float) -> SignalFinding:
    return SignalFinding.of(
        ARRIVAL, alert=True, expected=usual, text=f"{text}; a snapshot usually has {usual:,.0f} rows"
    )


def _allowed_delay(source: Source, entries: list[Entry], ends: Floats, step: float) -> float:
    """From the end of a snapshot's period: one more period, or half a period beyond the usual delay."""
    if source.allowed_delay is not None:
        return source.allowed_delay
    delays = [
        entry.landed - end for entry, end in zip(entries[-14:], ends[-14:], strict=True) if entry.landed
    ]
    # Names may be on any clock, so less than a day's grace needs delays that were seen.
    least = step if delays or source.periods else max(step, DAY)
    return max(least, float(np.median(delays or [0])) + max(step / 2, HOUR))


def _expected(arrived: Floats, step: float, end: float) -> Iterator[float]:
    """The times after the last arrival, and before the end, at which the source usually has a snapshot."""
    last = arrived[-1]
    if 28 * DAY <= step <= 31 * DAY:
        months = np.datetime64(int(last), "s").astype("M8[M]") + np.arange(1, _LONGEST_GAP)
        times = months.astype("M8[s]").astype(float) + (datetime.fromtimestamp(last, UTC).day - 1) * DAY
        yield from times[times < end - 3 * DAY].tolist()
        return
    cycles = [cycle for cycle in (WEEK, DAY) if cycle % step == 0 and last - arrived[0] >= cycle - step]
    length = round(cycles[0] / step) if cycles else 1
    for count in _CYCLES:
        # The latest cycles as rows, which end with the last arrival. Column 0 is the place that follows it.
        grid = last - step * np.arange(max(count * length, 12))[::-1]
        grid = grid[len(grid) % length :].reshape(-1, length)
        came, known = np.isin(grid, arrived).sum(axis=0), (grid >= arrived[0]).sum(axis=0)
        usual = came >= np.maximum(known / 2, 1)
        if usual.any() and came[usual].sum() >= _REGULAR * known[usual].sum():
            places = np.arange(min(np.ceil((end - last) / step) - 1, _LONGEST_GAP)).astype(int)
            yield from (last + step * (places[usual[places % length]] + 1)).tolist()
            return


def _is_time_off(time: float, arrived: Floats, step: float) -> bool:
    """The first night or weekend of a source that rests then, which its earlier snapshots could not foretell."""
    weekends = is_weekend(np.append(arrived, time))
    if step <= DAY and weekends[-1] and not weekends[:-1].any():
        return True
    return bool(
        step < DAY and arrived[-1] - arrived[0] >= 2 * DAY and not ((arrived - time) % DAY == 0).any()
    )


def _exists(time: float, zone: ZoneInfo) -> bool:
    """When the clocks go forward, an hour is left out."""
    wall = datetime.fromtimestamp(time, UTC).replace(tzinfo=zone)
    return wall.astimezone(UTC).astimezone(zone).hour == wall.hour


def _overdue_without_dates(
    source: Source, newest: str, entries: list[Entry], now: float
) -> dict[str, SignalFinding]:
    """Versions and numbered folders have no calendar. The next is late after twice the longest recent pause."""
    landed = np.unique([entry.landed for entry in entries[-200:] if entry.landed])
    pauses, allowed = np.diff(landed), source.allowed_delay
    if allowed is None and len(pauses) >= _FEWEST and np.median(pauses) >= 60:
        allowed = max(2 * pauses.max(), HOUR)
    if allowed is None or not len(landed) or now - landed[-1] <= allowed:
        return {}
    usual = float(np.median([entry.rows for entry in entries[-28:]]))
    return {f"{newest}+1": _finding(f"no data has arrived for over {duration(allowed)}", usual)}
