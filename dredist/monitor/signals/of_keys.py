"""The signals of a keyed table: repeated keys, and what was added, lost and changed since the snapshot before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from dredist.findings.slices import OneOf, Slice
from dredist.monitor.signals.bands import median
from dredist.monitor.signals.changes import Changes, Keys, Measure
from dredist.monitor.signals.kind import LOG, ROOT, Departure, Description, Kind, Series, Severity
from dredist.monitor.signals.phrases import expected_range, number, rows_in_words, some_of
from dredist.monitor.signals.repairs import repairs, segments_of, step_of
from dredist.monitor.signals.roles import columns_with, has_no_level, is_steady
from dredist.monitor.signals.window import FEWEST, TABLE, Window
from dredist.types import Floats


def _compared(window: Window, names: Sequence[str], read: Callable[[Changes, str], float]) -> Floats:
    """By snapshot, segment and name."""
    lines = [
        [read(own, name) if (own := each.comparison) else np.nan for name in names]
        for each in window.snapshots
    ]
    return np.array(lines, float).reshape(len(lines), 1, len(names))


def _now(window: Window) -> Changes:
    assert window.snapshots[-1].changes
    return window.snapshots[-1].changes


def _filter(key: Sequence[str], examples: Sequence[Sequence[str]]) -> str:
    if len(key) == 1 and examples:
        return OneOf(key[0], tuple(each[0] for each in examples)).where
    parts = [Slice(tuple(OneOf(c, (v,)) for c, v in zip(key, each, strict=True))).where for each in examples]
    return " or ".join(f"({part})" for part in parts)


def _naming(keys: Keys, window: Window) -> tuple[str, str]:
    """A few of the keys in words, and a filter for them if those are all."""
    names = [", ".join(each) for each in keys.examples]
    if not names:
        return "", ""
    is_whole = len(names) == keys.count
    words = f" ({some_of(names, 5)})" if is_whole else f" (such as {some_of(names[:3])})"
    return words, _filter(_now(window).key, keys.examples) if is_whole else ""


def _lasting(words: Description, window: Window, column: str, keys: int, *measures: Measure) -> Description:
    """A column that each snapshot writes anew keeps no fault."""
    if column != TABLE and not (is_steady(window, column) or has_no_level(window, column)):
        return words
    steps = [step_of(window, column, each) for each in measures]
    is_summed = not words.condition and measures[0] != "changed"
    return words._replace(steps=steps, segments=segments_of(steps[0], keys, window) if is_summed else ())


def _read_repeats(window: Window) -> Series | None:
    if (now := window.snapshots[-1].changes) is None:
        return None
    rows = np.array([each.changes.repeated.count if each.changes else np.nan for each in window.snapshots])
    # A key that never repeats has no sampling noise.
    noise = float(np.nansum(rows[window.normal(now.key[0])]) > 0)
    return Series([(now.key[0], ", ".join(now.key))], rows[:, None, None], noise, ROOT)


def _describe_repeats(found: Departure, window: Window) -> Description:
    keys, first = _now(window).repeated, found.first
    verb = "repeats" if keys.count == 1 else "repeat"
    text = f"{rows_in_words(keys.count)} {verb} another row's {first.detail}{_naming(keys, window)[0]}"
    return Description(Severity.TABLE, f"{text}, {expected_range(first)}", keys.count, first.usual)


def _read_membership(window: Window) -> Series | None:
    if not window.snapshots[-1].comparison:
        return None
    rows = _compared(window, ("lost", "added"), lambda changes, name: getattr(changes, name).count)
    names = [(TABLE, "lost"), (TABLE, "added")]
    rows[-1, 0, [name in repairs(window).made for name in names]] = np.nan
    return Series(names, rows, 1.0, ROOT)


def _describe_membership(found: Departure, window: Window) -> Description:
    now, first = _now(window), found.first
    keys: Keys = getattr(now, first.detail)
    names, condition = _naming(keys, window)
    what = (
        f"{rows_in_words(keys.count)} {'was' if keys.count == 1 else 'were'} {first.detail} since {now.since}"
    )
    is_lost = first.detail == "lost"
    rows, expected = (0, keys.count) if is_lost else (keys.count, first.usual)
    words = Description(Severity.VOLUME, f"{what}{names}, {expected_range(first)}", rows, expected, condition)
    return _lasting(
        words, window, TABLE, keys.count, *(cast(Measure, each.detail) for each in found.readings)
    )


def _read_changed(window: Window) -> Series | None:
    if not (now := window.snapshots[-1].comparison):
        return None
    names = [name for name in window.plan.positions if name not in now.key]
    rows = _compared(window, names, lambda changes, name: changes.of(name).changed.count)
    kept = _compared(window, [TABLE], lambda changes, _: changes.kept)
    return Series.of_shares([(name, "") for name in names], rows, kept)


def _describe_changed(found: Departure, window: Window) -> Description:
    now = _now(window)
    keys, first = now.of(found.column).changed, found.first.times(now.kept)
    names, condition = _naming(keys, window)
    text = f"{found.column} changed in {rows_in_words(keys.count)} since {now.since}{names}"
    words = Description(
        Severity.DRIFT, f"{text}, {expected_range(first)}", keys.count, first.usual, condition
    )
    # A busy day moves more totals, and leaves none wrong.
    is_fault = first.score > 0 and not has_no_level(window, found.column)
    return _lasting(words, window, found.column, keys.count, "changed") if is_fault else words


def _read_falls(window: Window) -> Series | None:
    """In units of one key's usual rise, so that a small correction is no fault even if it is the first."""
    if not window.snapshots[-1].comparison:
        return None
    names = columns_with("total", window)
    rises = _compared(window, names, lambda c, n: c.of(n).rises.total / (c.of(n).rises.count or np.nan))
    falls = _compared(window, names, lambda changes, name: changes.of(name).falls.total)
    unit = np.nan_to_num(np.fmax(median(rises[:-1, 0]), median(rises[-FEWEST - 1 : -1, 0])), nan=1.0)
    return Series([(name, "") for name in names], falls, 0.0, ROOT, unit=unit)


def _describe_falls(found: Departure, window: Window) -> Description:
    now = _now(window)
    falls = now.of(found.column).falls
    place = _filter(now.key, [falls.largest_at]) if falls.largest_at else ""
    text = f"the running total {found.column} fell by {number(falls.total)} in {rows_in_words(falls.count)}"
    text += f" since {now.since}, {expected_range(found.first)}"
    if place:
        text += f" ({number(falls.largest)} of it where {place})" if falls.count > 1 else f" (where {place})"
    words = Description(
        Severity.DEFECT, text, falls.count, 0, place if falls.count == 1 else "", kind="lower"
    )
    return _lasting(words, window, found.column, falls.count, "falls")


def _read_sizes(window: Window) -> Series | None:
    """As a multiple of those of the snapshots just before, since a total may grow faster week by week."""
    if not (now := window.snapshots[-1].comparison):
        return None
    names = [name for name, own in now.columns.items() if own.rises.count or own.falls.count]
    sizes = _compared(window, names, lambda c, n: c.of(n).rises.total + c.of(n).falls.total)[:, 0]
    recent = np.array([median(sizes[max(k - FEWEST, 0) : k]) for k in range(len(sizes))])
    ratios = sizes / np.where(recent > 0, recent, np.nan)
    return Series([(name, "") for name in names], ratios[:, None], 0.0, LOG)


def _describe_sizes(found: Departure, window: Window) -> Description:
    now, first = _now(window), found.first
    own = now.of(found.column)
    text = f"the changes in {found.column} since {now.since} add up to {number(own.rises.total + own.falls.total)}"
    text += f", which is {number(first.value)} times as much as lately, {expected_range(first)} times"
    words = Description(Severity.DRIFT, text, own.changed.count, own.changed.count)
    measure: Measure = "rises" if own.rises.total > own.falls.total else "falls"
    return _lasting(words, window, found.column, own.changed.count, measure)


REPEATED_KEYS = Kind("keys", "Rows that repeat a {detail}", _read_repeats, _describe_repeats, 0.05, True)
MEMBERSHIP = Kind("rows", "Rows {detail}", _read_membership, _describe_membership, 0.5, True, is_step=True)
FALLS = Kind("changes", "Sum of the falls in {column}", _read_falls, _describe_falls, 0.8, True, is_step=True)
CHANGED = Kind(
    "changes", "Share of keys with another {column}", _read_changed, _describe_changed, 0.02, is_step=True
)
SIZES = Kind(
    "changes",
    "Sum of the changes in {column}, as a multiple of recent ones",
    _read_sizes,
    _describe_sizes,
    0.25,
    True,
    is_step=True,
)
