"""The signals of a categorical column: values that are new or gone, and their shares. Templates are such values."""

from __future__ import annotations

import numpy as np

from dredist.findings.slices import OneOf
from dredist.findings.wording import share_in_words
from dredist.monitor.signals.kind import Departure, Description, Kind, Series, Severity
from dredist.monitor.signals.phrases import in_share, some_of, verb
from dredist.monitor.signals.plan import FIRST_BIN
from dredist.monitor.signals.roles import columns_with, unlisted_rows, unseen_rows, value_counts
from dredist.monitor.signals.window import Window
from dredist.tables.where import quote_text

_FEWEST_ROWS = 4


def _categorical(window: Window) -> list[str]:
    return [column.name for column in window.plan.columns if column.view == "category"]


def _read_values(window: Window) -> Series | None:
    """Where new values are ordinary, only those that most snapshots have are followed one by one."""
    names, parts = [], []
    for column in _categorical(window):
        values, counts = value_counts(window, column)
        is_followed = counts.max(axis=0, initial=0) >= _FEWEST_ROWS
        if column in columns_with("open", window):
            normal = window.normal(column)
            is_followed &= 2 * np.count_nonzero(counts[normal], axis=0) > len(normal)
        names += [(column, values[k]) for k in np.flatnonzero(is_followed)]
        parts.append(np.maximum(counts[:, is_followed], unlisted_rows(window, column)[:, None]))
    return Series.of_shares(names, np.hstack(parts)[:, None], window.sizes[:, :1, None]) if parts else None


def _describe_values(found: Departure, window: Window) -> Description:
    gone = [each for each in found.readings if each.value <= each.usual / 50 and each.score < 0]
    new = [each for each in found.readings if each.high <= each.value / 50 and each.score > 0]
    rows = window.sizes[-1, found.segments].sum()
    if not gone and not new:
        value = found.first.detail
        words = in_share(
            found, window, f"is {some_of([value], are_values=True)}", f"= {quote_text(value)}", Severity.DRIFT
        )
        return words._replace(
            terms=[OneOf(found.column, (value,))], kind="grown" if found.first.score > 0 else "shrunk"
        )
    lost, gained = [each.detail for each in gone], [each.detail for each in new]
    share, usual = sum(each.value for each in new), sum(each.usual for each in gone)
    parts = [
        f"{some_of(names, are_values=True)} {verb(names)} {word}"
        for names, word in ((lost, "gone"), (gained, "new"))
        if names
    ]
    term = OneOf(found.column, tuple(gained or lost))
    size = f"{share_in_words(share)} of rows" if new else f"usually {share_in_words(usual)} of rows"
    return Description(
        Severity.MEMBERSHIP, f"{found.column} {', and '.join(parts)} ({size})", share * rows,
        0 if new else usual * rows, term.where, [term],
        kind="replaced" if gone and new else "new" if new else "vanished",
    )  # fmt: skip


def _read_unseen(window: Window) -> Series:
    """Each new value alone may be too rare to alert."""
    columns = _categorical(window)
    rows = np.array([unseen_rows(window, column) for column in columns]).T.reshape(
        len(window.snapshots), 1, -1
    )
    return Series.of_shares([(column, "") for column in columns], rows, window.sizes[:, :1, None])


def _describe_unseen(found: Departure, window: Window) -> Description:
    known = {
        value for k in window.normal(found.column) for value in window.tallies[k].values.get(found.column, ())
    }
    counts = window.now.values[found.column]
    new = sorted(counts.keys() - known, key=lambda value: (-counts[value], value))
    share, rows = found.first.value, window.now.rows
    text = f"{found.column} {some_of(new, are_values=True)} {verb(new)} new ({share_in_words(share)} of rows)"
    return Description(
        Severity.MEMBERSHIP,
        text,
        share * rows,
        found.first.usual * rows,
        OneOf(found.column, tuple(new)).where,
        kind="new",
    )


def _read_within_segments(window: Window) -> Series | None:
    plan = window.plan
    cells = [
        (k, FIRST_BIN + j) for k, column in enumerate(plan.columns) for j, _ in enumerate(column.categories)
    ]
    if not cells or not plan.segment_places:
        return None
    names = [(plan.columns[k].name, plan.columns[k].categories[slot - FIRST_BIN]) for k, slot in cells]
    places, slots = zip(*cells, strict=True)
    return Series.of_shares(names, window.stacked("counts")[:, :, places, slots], window.sizes[:, :, None])


VALUES = Kind(
    "categories",
    "Share of rows with {column} {detail}",
    _read_values,
    _describe_values,
    0.02,
    is_sampled=True,
)
UNSEEN = Kind(
    "categories",
    "Share of rows with a new {column}",
    _read_unseen,
    _describe_unseen,
    0.015,
    True,
    is_sampled=True,
    clumps_like=VALUES,
)
WITHIN_SEGMENTS = Kind(
    "categories",
    "Share with {column} {detail}",
    _read_within_segments,
    _describe_values,
    0.03,
    is_sampled=True,
)
