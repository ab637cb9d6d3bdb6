"""What a column's own history shows it to be. The configuration's ``roles`` overrule this."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from dredist.monitor.signals.tallies import LISTED
from dredist.monitor.signals.window import Window
from dredist.types import Floats

Role = Literal["rising", "open", "total", "plain"]
_MOSTLY = 0.8
_CHANGING = 0.2


def columns_with(role: Role, window: Window) -> list[str]:
    if role not in window.cache:
        view, test = _TESTS[role]
        window.cache[role] = [
            column.name
            for column in window.plan.columns
            if column.view == view
            and (given == role if (given := window.roles.get(column.name)) else test(window, column.name))
        ]
    return window.cache[role]


def has_no_level(window: Window, name: str) -> bool:
    """It keeps rising, so only its steps say whether it is sound."""
    return name in columns_with("rising", window) or name in columns_with("total", window)


def advances(ends: Floats) -> bool:
    """From each snapshot's least and greatest value: most go on from about where the one before ended."""
    ends = ends[np.isfinite(ends).all(axis=1)]
    steps = np.diff(ends[:, 1])
    if len(steps) < 2 or np.mean(steps > 0) < _MOSTLY:
        return False
    return bool(np.mean(np.diff(ends[:, 0]) > 0) >= 0.6 and np.median(steps) > np.median(np.diff(ends)) / 4)


def _rises(window: Window, name: str) -> bool:
    ends = window.stacked("ends")[:, window.plan.positions[name]]
    return bool(np.sum(ends[1:, 1] > ends[:-1, 1]) >= 2) and advances(ends[window.normal(name, ever=True)])


def value_counts(window: Window, column: str) -> tuple[list[str], Floats]:
    """The values and their rows by snapshot."""
    if (key := f"values of {column}") not in window.cache:
        lists = [each.values.get(column, {}) for each in window.tallies]
        places = {value: k for k, value in enumerate(dict.fromkeys(v for each in lists for v in each))}
        counts = np.zeros((len(lists), len(places)))
        for line, each in zip(counts, lists, strict=True):
            line[[places[value] for value in each]] = list(each.values())
        window.cache[key] = list(places), counts
    return window.cache[key]


def unlisted_rows(window: Window, column: str) -> Floats:
    """By snapshot, the most rows that a value can have and not be listed."""
    lists = (each.values.get(column, {}) for each in window.tallies)
    return np.array([min(each.values()) if len(each) >= LISTED else 0 for each in lists], float)


def unseen_rows(window: Window, column: str) -> Floats:
    """By snapshot, the rows with a value that no other normal one has: Good and Turing's chance of a new value."""
    counts = value_counts(window, column)[1]
    normal = (counts > 0) & np.append(~window.broken([column])[:, 0], False)[:, None]
    return (counts * (normal.sum(axis=0) == normal)).sum(axis=1)


def _is_open(window: Window, name: str) -> bool:
    unseen = unseen_rows(window, name)[window.normal(name, ever=True)]
    return bool(2 * np.count_nonzero(unseen) > len(unseen))


def _is_total(window: Window, name: str) -> bool:
    """On most snapshots on which it moves, its rises far outweigh its falls."""
    past = (each.of(name) for k in window.normal(name, ever=True) if (each := window.snapshots[k].comparison))
    rising = [own.rises.count > 3 * own.falls.count for own in past if own.changed.count]
    return len(rising) >= 4 and bool(np.mean(rising) >= _MOSTLY)


def is_steady(window: Window, name: str) -> bool:
    """In a keyed table, most keys keep their value in this column from one snapshot to the next."""
    past = (each for k in window.normal(name, ever=True) if (each := window.snapshots[k].comparison))
    shares = [each.of(name).changed.count / max(each.kept, 1) for each in past]
    return bool(window.snapshots[-1].comparison and len(shares) > 3 and np.median(shares) < _CHANGING)


_TESTS: dict[Role, tuple[str, Callable[[Window, str], bool]]] = {
    "rising": ("value", _rises),
    "open": ("category", _is_open),
    "total": ("value", _is_total),
}
