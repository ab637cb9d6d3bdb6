"""Which signals left their bands, and in which segments."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
from pydantic import BaseModel
from scipy.special import ndtri

from dredist.monitor.signals.bands import FEWEST, Band, band, median, relevelled
from dredist.monitor.signals.kind import Departure, Kind, Reading, Series
from dredist.monitor.signals.window import DAY, WEEK, Window
from dredist.tables.names import fold
from dredist.types import Floats, Integers

# Each kind has this chance of a false alarm, which is shared among its signals however many they are.
_FALSE_ALARM = 0.001
# Counts are whole numbers, and a few rare rows lie further out than the normal curve says.
_COUNTING_MARGIN = 0.8
# Faults of the real world, such as weather, hit the rows of a segment together.
_SEGMENT_MARGIN = 1.3
_POOLED = 0.75
_LINGERING = 0.7
_CLEAN = 0.3


class Tuning(BaseModel):
    """What the configuration says about judging."""

    sensitivity: float = 1.0
    mute: list[str] = []
    """As ``KIND`` or ``KIND:COLUMN``, where either may hold a ``*``."""
    rules: dict[str, list[str]] = {}
    """Each rule, and the columns that it reads."""

    def mutes(self, kind: str, column: str) -> bool:
        patterns = (each.replace("[", "[[]").partition(":") for each in self.mute)
        return any(fnmatchcase(kind, a) and fnmatchcase(fold(column), fold(b or "*")) for a, _, b in patterns)


@dataclass(frozen=True, eq=False)
class Signals:
    """One kind's signals over a window. An index counts through the segments and then through the names."""

    kind: Kind
    series: Series
    window: Window
    limit: float
    """The distance beyond the band from which a signal of the whole snapshot alerts."""

    @classmethod
    def of(cls, kind: Kind, window: Window, sensitivity: float) -> Signals | None:
        series = kind.read(window)
        if series is None or not series.names:
            return None
        limit = _COUNTING_MARGIN - float(ndtri(_FALSE_ALARM / series.values[0].size))
        return cls(kind, series, window, limit / sensitivity)

    def limits(self, indices: Integers) -> Floats:
        return self.limit * np.where(indices < len(self.columns), 1, _SEGMENT_MARGIN)

    @cached_property
    def columns(self) -> np.ndarray:
        return np.array([column for column, _ in self.series.names], object)

    @cached_property
    def _history(self) -> Floats:
        if not any(each.broken for each in self.window.snapshots[:-1]):
            return self.series.values[:-1]
        broken = self.window.broken(self.columns)
        if self.window.cycle == DAY:
            # Until a week has been seen, a weekend cannot be told from a fault. It must not alert for ever.
            back = self.window.times[-1] - self.window.times
            broken[(back[:-1] % WEEK == 0) & (back[:-1] > back[0] - WEEK)] = False
        past, (snapshots, names) = self.series.values[:-1].copy(), np.nonzero(broken)
        past[snapshots, :, names] = np.nan
        return past

    def alone(self, segment: int, column: str) -> Signals:
        """One column's signals in one segment, with the limit that they have among all."""
        own = np.flatnonzero(self.columns == column)
        values, noise = (each[:, segment][:, None, own] for each in (self.series.values, self.noise))
        series = Series(
            [self.series.names[k] for k in own.tolist()],
            values,
            noise,
            self.series.scale,
            *self._units[:, own],
        )
        return replace(self, series=series, limit=float(self.limits(np.array(segment * len(self.columns)))))

    def suspects(self) -> set[str]:
        """The columns that may have departed. Most signals lie too near all their history to need a band."""
        now = self._scaled(self.series.values[-1])
        least, most = (self._scaled(ends.reduce(self._history)) for ends in (np.fmin, np.fmax))
        far = np.fmax(now - least, most - now) > self.limit * np.hypot(self.noise[-1], self.kind.floor)
        indices = np.flatnonzero(far)
        scores = self.scores(indices, self.band(indices)) if len(indices) else np.empty(0)
        return set(self.columns[indices[np.abs(scores) >= 1] % len(self.columns)])

    def band(self, indices: Integers) -> Band:
        segments, names = np.divmod(indices, len(self.columns))
        if self.kind.must_be_zero:
            return Band(zeros := np.zeros(len(indices)), zeros, zeros, zeros + 1e-12)
        history = self._scaled(self._history[:, segments, names], names)
        for column in set(self.columns[names]) & self.window.moved:
            own = self.columns[names] == column
            for run in self.window.accepted(column):
                history[:, own] = relevelled(history[:, own], run, self.window)
        noise = self.noise[:, segments, names]
        # A history of small snapshots says little about the level, however large this one is.
        doubt = np.nan_to_num(median(noise[:-1])) / np.sqrt(len(history))
        return band(history, np.hypot(noise[-1], doubt), self.kind.floor, self.window)

    def column_band(self, grid: Integers) -> Band:
        """For all of one column's signals, with a line of indices for each segment."""
        found = self.band(grid.ravel())
        if not self.kind.pooled:
            return found
        shared = np.quantile(errors := found.error.reshape(grid.shape), _POOLED, axis=1, keepdims=True)
        return found._replace(error=np.maximum(errors, shared).ravel())

    def scores(self, indices: Integers, found: Band) -> Floats:
        scores = found.beyond(self._now(indices)) / self.limits(indices)
        return np.maximum(scores, 0) if self.kind.rises_only else scores

    def unscaled(self, values: Floats, indices: Integers) -> Floats:
        origin, unit = self._units[:, indices % len(self.columns)]
        return self.series.scale.back(values) * unit + origin

    def departure(self, column: str, least: float) -> Departure | None:
        names = np.flatnonzero(self.columns == column)
        grid = np.arange(self.series.values[0].size).reshape(-1, len(self.columns))[:, names]
        indices = grid.ravel()
        found = self.column_band(grid)
        scores = self.scores(indices, found).reshape(grid.shape)
        highest = np.abs(scores).max(axis=1)
        if highest.max() < least:
            return None
        moves = np.abs(self._now(indices) - found.usual) - 2 * self.noise[-1].ravel()[indices]
        segments = _place(self.window, highest / least, np.nan_to_num(moves).reshape(grid.shape).max(axis=1))
        shown = [self.unscaled(ends, indices).reshape(grid.shape)[segments[0]] for ends in found[:3]]
        values = self.series.values[-1, segments[0], names]
        own = scores[segments[0] if highest[segments[0]] >= least else highest.argmax()]
        readings = [
            Reading(self.series.names[names[k]][1], *(float(each[k]) for each in (values, *shown, own)))
            for k in np.argsort(-np.abs(own), kind="stable")
            if abs(own[k]) >= least
        ]
        return Departure(self.kind, column, readings, segments, highest)

    @cached_property
    def noise(self) -> Floats:
        return np.broadcast_to(self.series.noise, self.series.values.shape)

    @cached_property
    def _units(self) -> Floats:
        return np.array(
            [np.broadcast_to(each, len(self.columns)) for each in (self.series.origin, self.series.unit)]
        )

    def _scaled(self, values: Floats, names: Integers | slice = slice(None)) -> Floats:
        origin, unit = self._units[:, names]
        return self.series.scale.forward((values - origin) / unit)

    def _now(self, indices: Integers) -> Floats:
        return self._scaled(self.series.values[-1].ravel()[indices], indices % len(self.columns))


def departures(
    kind: Kind, window: Window, tuning: Tuning, lingering: Collection[tuple[str, str]]
) -> Iterator[Departure]:
    """A signal that alerted last time, given in ``lingering`` by kind and column, goes on at a lower score."""
    if len(window.snapshots) <= FEWEST and not kind.must_be_zero:
        return
    if (signals := Signals.of(kind, window, tuning.sensitivity)) is None:
        return
    again = {column for name, column in lingering if name == kind.name}
    if kind.must_be_zero:
        suspects = set(signals.columns)
    else:
        suspects = signals.suspects() | ((again | window.moved) & set(signals.columns))
    for column in sorted(suspects):
        if tuning.mutes(kind.name, column):
            continue
        if found := signals.departure(column, _LINGERING if column in again else 1.0):
            yield found


def _place(window: Window, scores: Floats, moves: Floats) -> list[int]:
    """The fewest segments of one column that departed while its other segments stayed as they were."""
    sizes, moves, options = np.nan_to_num(window.sizes[-1]), np.maximum(moves, 0), []
    for name in window.plan.segmented if len(scores) > 1 else ():
        own = [k for k, segment in enumerate(window.plan.segments) if segment and segment[0] == name]
        odd = sorted((k for k in own if scores[k] >= 1), key=lambda k: -scores[k])
        rest = [k for k in own if k not in odd]
        if odd and sizes[odd].sum() < 0.85 * sizes[0]:
            inside = np.average(moves[odd], weights=sizes[odd])
            outside = np.average(moves[rest], weights=sizes[rest]) if sizes[rest].sum() else moves[0]
            if outside < _CLEAN * inside and moves[0] < inside:
                options.append((outside / inside + 0.03 * len(odd), odd))
    if options:
        return min(options)[1]
    # A quiet segment may be the only one to alert on what happened everywhere.
    best = int(scores.argmax())
    return [0] if scores[0] >= 1 or moves[0] > moves[best] / 2 else [best]
