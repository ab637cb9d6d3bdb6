"""The signals of a categorical column: values that are new or gone, and their shares. Templates are such values."""

from __future__ import annotations

import numpy as np

from dredist.findings.slices import OneOf
from dredist.findings.wording import share_in_words
from dredist.monitor.signals.kind import Departure, Kind, Nature, Series, Words
from dredist.monitor.signals.phrases import in_share, some_of, verb
from dredist.monitor.signals.plan import FIRST_BIN
from dredist.monitor.signals.tallies import LISTED
from dredist.monitor.signals.window import Window
from dredist.tables.where import quote_text
from dredist.types import Floats

_FEWEST_ROWS = 4


def _categorical(window: Window) -> list[str]:
    return [column.name for column in window.plan.columns if column.view == "category"]


def _counts(window: Window, column: str) -> tuple[list[str], Floats]:
    """The values and their rows by snapshot. One that a full list lacks may be as common as its rarest."""
    if (key := f"values of {column}") not in window.cache:
        lists = [each.values.get(column, {}) for each in window.tallies]
        places = {value: k for k, value in enumerate(dict.fromkeys(v for each in lists for v in each))}
        counts = np.zeros((len(lists), len(places)))
        for line, each in zip(counts, lists, strict=True):
            line[:] = min(each.values()) if len(each) >= LISTED else 0
            line[[places[value] for value in each]] = list(each.values())
        window.cache[key] = list(places), counts
    return window.cache[key]


def _read_values(window: Window) -> Series | None:
    names, parts = [], []
    for column in _categorical(window):
        values, counts = _counts(window, column)
        common = np.flatnonzero(counts.max(axis=0, initial=0) >= _FEWEST_ROWS)
        names += [(column, values[k]) for k in common]
        parts.append(counts[:, common])
    return Series.of_shares(names, np.hstack(parts)[:, None], window.sizes[:, :1, None]) if parts else None


def _describe_values(found: Departure, window: Window) -> Words:
    gone = [each for each in found.readings if each.value <= each.usual / 50 and each.score < 0]
    new = [each for each in found.readings if each.high <= each.value / 50 and each.score > 0]
    rows = window.sizes[-1, found.segments].sum()
    if not gone and not new:
        value = found.first.detail
        words = in_share(found, window, f"is {some_of([value])}", f"= {quote_text(value)}", Nature.DRIFT)
        return words._replace(categories=[value])
    lost, gained = [each.detail for each in gone], [each.detail for each in new]
    share, usual = sum(each.value for each in new), sum(each.usual for each in gone)
    parts = [
        f"{some_of(names)} {verb(names)} {word}" for names, word in ((lost, "gone"), (gained, "new")) if names
    ]
    size = f"{share_in_words(share)} of rows" if new else f"usually {share_in_words(usual)} of rows"
    return Words(
        Nature.MEMBERSHIP, f"{found.column} {', and '.join(parts)} ({size})", share * rows,
        0 if new else usual * rows, OneOf(found.column, tuple(gained or lost)).where, [*lost, *gained],
    )  # fmt: skip


def _read_unseen(window: Window) -> Series:
    """The rows with a value that no other normal snapshot has. Each such value alone may be too rare to alert."""
    columns = _categorical(window)
    rows = np.full((len(window.snapshots), 1, len(columns)), np.nan)
    for k, column in enumerate(columns):
        if all(len(each.values.get(column, ())) < LISTED for each in window.tallies):
            counts = _counts(window, column)[1]
            normal = (counts > 0) & np.append(~window.broken([column])[:, 0], False)[:, None]
            rows[:, 0, k] = (counts * (normal.sum(axis=0) == normal)).sum(axis=1)
    return Series.of_shares([(column, "") for column in columns], rows, window.sizes[:, :1, None])


def _describe_unseen(found: Departure, window: Window) -> Words:
    known = {
        value for k in window.normal(found.column) for value in window.tallies[k].values.get(found.column, ())
    }
    counts = window.now.values[found.column]
    new = sorted(counts.keys() - known, key=lambda value: (-counts[value], value))
    share, rows = found.first.value, window.now.rows
    text = f"{found.column} {some_of(new)} {verb(new)} new ({share_in_words(share)} of rows)"
    return Words(
        Nature.MEMBERSHIP,
        text,
        share * rows,
        found.first.usual * rows,
        OneOf(found.column, tuple(new[:50])).where,
    )


def _read_within_segments(window: Window) -> Series | None:
    plan = window.plan
    cells = [
        (k, FIRST_BIN + j) for k, column in enumerate(plan.columns) for j, _ in enumerate(column.categories)
    ]
    if not cells or not plan.segmented:
        return None
    names = [(column.name, value) for column in plan.columns for value in column.categories]
    places, slots = zip(*cells, strict=True)
    return Series.of_shares(names, window.stacked("counts")[:, :, places, slots], window.sizes[:, :, None])


VALUES = Kind("categories", "Share of rows with {column} {detail}", _read_values, _describe_values, 0.02)
UNSEEN = Kind("categories", "Share of rows with a new {column}", _read_unseen, _describe_unseen, 0.015, True)
WITHIN_SEGMENTS = Kind(
    "categories", "Share with {column} {detail}", _read_within_segments, _describe_values, 0.03
)
