"""The year, the date and the order of day and month, for a log whose lines leave them open."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dredist.errors import Remark
from dredist.tables.files import File, rotated_log
from dredist.tables.formats.logs.cutting import Calendar, Lines, year_of
from dredist.tables.formats.logs.parser import LogLayout
from dredist.tables.formats.text.layout import Layout
from dredist.tables.values.time_grammar import Stamp
from dredist.types import Integers

_MINUTE, _DAY = 60_000_000, 86_400_000_000
_DISORDER = 7 * _DAY
"""A line may be this much later than the last one, and still be in the same year."""
_ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
_NO_ZONE = Remark("times name no zone, and were read as UTC")
_NO_YEAR = (
    "times have no year: going by the file's date, its last line is from {year}, "
    "and the others are from the twelve months up to it"
)
_NO_DATE = Remark(
    "times have no date: each was put in the 24 hours up to the last line, on the file's own date"
)
_GUESSED_ORDER = "dates can be read in several orders, and were read as {}; --date-order names another"


def usual_stamp(lines: Lines) -> Stamp | None:
    counts = np.bincount(lines.codes, minlength=len(lines.headers))
    stamps = (lines.headers[code].stamp for code in np.argsort(-counts, kind="stable") if counts[code])
    return next((stamp for stamp in stamps if stamp and not stamp.part("uptime")), None)


def is_open(stamp: Stamp | None) -> bool:
    """Whether the log's last lines are needed to read its times."""
    return stamp is not None and (not stamp.has_year or bool(stamp.orders))


def settle_calendar(lines: Lines, file: File, date_order: str | None) -> tuple[Calendar, list[str]]:
    """``lines`` are the log's first and last. The notes state each rule that was applied."""
    stamp = usual_stamp(lines)
    notes: list[str] = [_NO_ZONE] if stamp and not stamp.has_zone else []
    # A day's grace, as the log may be in any zone. Whole days, so that a growing file keeps its rule.
    calendar = Calendar(latest=(_modified(file) // _DAY + 2) * _DAY)
    if stamp is None or not is_open(stamp):
        return calendar, notes
    if stamp.orders:
        order, is_proven = (date_order, True) if date_order else _order(lines, stamp.orders, calendar)
        calendar = calendar._replace(order=order)
        notes += (
            []
            if is_proven
            else [_GUESSED_ORDER.format(_ORDERS[order] if stamp.has_year else _ORDERS[order][:10])]
        )
    if stamp.has_year or not len(times := _times(lines, calendar)):
        return calendar, notes
    if not stamp.has_date:
        last = _times(lines, calendar._replace(latest=calendar.latest - _DAY - 1))[-1]
        return calendar._replace(latest=int(last) + 10 * _MINUTE), [*notes, _NO_DATE]
    return calendar._replace(latest=int(times[-1]) + _DISORDER), [
        *notes,
        Remark(_NO_YEAR.format(year=year_of(int(times[-1])))),
    ]


def _times(lines: Lines, calendar: Calendar) -> Integers:
    return lines.times(calendar).drop_null().cast(pa.int64()).to_numpy()


def _order(lines: Lines, orders: tuple[str, ...], calendar: Calendar) -> tuple[str, bool]:
    """The order that makes most dates real, and then the one under which they move least from line to line."""

    def badness(order: str) -> tuple[int, int, int]:
        times = _times(lines, calendar._replace(order=order))
        age = calendar.latest - int(times[-1]) if len(times) and "ymd" in orders else 0
        return (
            -len(times),
            int(np.abs(np.diff(times) / _DAY).sum().round()),
            10**6 if age < 0 else age // (730 * _DAY),
        )

    scores = {order: badness(order) for order in orders}
    best = min(orders, key=scores.__getitem__)
    return best, sum(score[0] == scores[best][0] for score in scores.values()) == 1


def _modified(file: File) -> int:
    with suppress(NotImplementedError, OSError):  # The web has no such thing.
        return int(file.fs.modified(file.path).timestamp() * 1e6)
    return int(time.time() * 1e6)


def in_sequence(files: Sequence[File], layouts: Sequence[Layout]) -> list[Layout]:
    """A rotated log's files agree: none ends after the next one, whatever dates copying gave the files."""
    agreed, families = list(layouts), [rotated_log(file.path) for file in files]
    guessed, undated = _GUESSED_ORDER.partition("{")[0], _NO_YEAR.partition("{")[0]

    def says(layout: Layout, start: str) -> bool:
        return any(note.startswith(start) for note in layout.notes)

    proven = {
        family: _calendar(layout).order
        for family, layout in zip(families, layouts, strict=True)
        if _calendar(layout).order and not says(layout, guessed)
    }
    for place in reversed(range(len(files))):
        layout, calendar = agreed[place], _calendar(agreed[place])
        if says(layout, guessed) and families[place] in proven and not says(layout, undated):
            agreed[place] = _with(layout, calendar._replace(order=proven[families[place]]), guessed)
        has_next = families[place : place + 2] == [families[place]] * 2
        if has_next and says(layout, undated) and says(agreed[place + 1], undated):
            latest = _in_year_before(calendar.latest, _calendar(agreed[place + 1]).latest + _DISORDER)
            note = Remark(_NO_YEAR.format(year=year_of(latest - _DISORDER)))
            agreed[place] = _with(layout, calendar._replace(latest=latest), undated, note)
    return agreed


def _in_year_before(moment: int, limit: int) -> int:
    """The same day of the year, as late as possible up to a limit."""
    import pandas as pd

    moved = (
        pd.Timestamp(moment, unit="us") + pd.DateOffset(years=year_of(limit) - year_of(moment) - back)
        for back in (0, 1)
    )
    return next(
        value
        for value in (each.as_unit("us").asm8.astype(np.int64).item() for each in moved)
        if value <= limit
    )


def _calendar(layout: Layout) -> Calendar:
    assert isinstance(layout.details, LogLayout)
    return layout.details.calendar


def _with(layout: Layout, calendar: Calendar, outdated: str, *notes: str) -> Layout:
    assert isinstance(layout.details, LogLayout)
    kept = (note for note in layout.notes if not note.startswith(outdated))
    return replace(layout, details=replace(layout.details, calendar=calendar), notes=(*kept, *notes))
