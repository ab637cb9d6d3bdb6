"""The test that every kind of signal shares: which of its signals left their bands, how surely, and where."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial

import numpy as np
from pydantic import BaseModel

from dredist.findings.select import FALSE_ALARMS
from dredist.monitor.signals.bands import Band, band, dispersion, median, monthly_move, relevelled, with_peak
from dredist.monitor.signals.calendar import DAY
from dredist.monitor.signals.kind import Departure, Kind, Reading, Series
from dredist.monitor.signals.roles import Role
from dredist.monitor.signals.window import Window
from dredist.tables.names import fold
from dredist.types import Floats, Integers

# Change from one snapshot to the next has longer tails than sampling noise has.
_LONG_TAILS = 1.5
# Faults of the real world, such as weather, hit the rows of a segment together.
_SEGMENT_MARGIN = 1.3
_POOLED = 0.75
_PEAK = 4.0**2
_HYSTERESIS = 0.7
_CLEAN = 0.3
# A fault that goes on scores about alike from one snapshot to the next.
_CLEAR, _LEAP = 2.0, 5.0


class Tuning(BaseModel):
    """What the configuration says about judging."""

    sensitivity: float = 1.0
    false_alarms: float = FALSE_ALARMS
    mute: list[str] = []
    """As ``KIND`` or ``KIND:COLUMN``, where either may hold a ``*``."""
    rules: dict[str, list[str]] = {}
    """Each rule, and the columns that it reads."""
    ignore: dict[str, str | None] = {}
    """Each ignore rule's filter, and its last day."""
    roles: dict[str, Role] = {}
    holidays: str | None = None

    def mutes(self, kind: str, column: str) -> bool:
        patterns = (each.replace("[", "[[]").partition(":") for each in self.mute)
        return any(fnmatchcase(kind, a) and fnmatchcase(fold(column), fold(b or "*")) for a, _, b in patterns)


@dataclass(frozen=True, eq=False)
class Signals:
    """One kind's signals over a window. An index counts through the segments and then through the names."""

    kind: Kind
    series: Series
    window: Window
    needed: float
    """The evidence that the selector asks for. Bands are drawn there, and nothing inside them is followed up."""
    sensitivity: float

    @classmethod
    def of(cls, kind: Kind, window: Window, needed: float, sensitivity: float) -> Signals | None:
        if not window.is_warm and not kind.must_be_zero:
            return None
        series = kind.read(window)
        if series is None or not series.names:
            return None
        if kind.name != "schema" and window.has_absences:
            absent = window.absent([column for column, _ in series.names])
            series = replace(series, values=np.where(absent[:, None], np.nan, series.values))
        return cls(kind, series, window, needed, sensitivity)

    @cached_property
    def _log_tests(self) -> float:
        tests = np.isfinite(self.series.values[-1]).sum() * (1 if self.kind.rises_only else 2)
        return float(np.log(max(tests, 1)))

    @cached_property
    def _limit(self) -> float:
        return float(np.sqrt(2 * (self.needed + self._log_tests)))

    def evidence(self, score: float) -> float:
        """Half the deviance, as for any count, with Bonferroni's correction for all the kind's signals."""
        return (
            np.inf if self.kind.must_be_zero else score**2 * (self.needed + self._log_tests) - self._log_tests
        )

    def limits(self, indices: Integers) -> Floats:
        """In errors beyond the band. A signal that alerted last time needs fewer, so that it does not flap."""
        is_ongoing = np.isin(self.columns[indices % len(self.columns)], list(self._ongoing))
        margin = np.where(indices < len(self.columns), 1, _SEGMENT_MARGIN) * np.where(
            is_ongoing, _HYSTERESIS, 1
        )
        return self._limit * margin / self.sensitivity

    @cached_property
    def _ongoing(self) -> set[str]:
        columns = {
            each.signal.column for each in self.window.standing if each.signal and each.test == self.kind.name
        }
        return columns - self.window.moved

    @cached_property
    def columns(self) -> np.ndarray:
        return np.array([column for column, _ in self.series.names], object)

    @cached_property
    def _broken(self) -> np.ndarray:
        return self.window.broken(self.columns, of_schema=self.kind.name == "schema")

    @cached_property
    def _history(self) -> Floats:
        past = self.series.values[:-1]
        return np.where(self._broken[:, None], np.nan, past) if self._broken.any() else past

    def suspects(self) -> set[str]:
        """The columns that may have departed. Most signals lie too near all their history to need a band."""
        if self.kind.must_be_zero:
            return set(self.columns)
        now = self._scaled(self.series.values[-1])
        least, most = (self._scaled(ends.reduce(self._history)) for ends in (np.fmin, np.fmax))
        reach = self._limit / self.sensitivity * np.hypot(self.noise[-1], self.kind.floor)
        distance = np.fmax(now - least, most - now)
        if len(monthly := self.window.monthly) > 1:
            distance = np.fmax(
                distance, np.abs(now - self._scaled(np.median(self.series.values[monthly], 0)))
            )
        indices = np.flatnonzero(distance > reach)
        scores = self._scores(indices, self._band(indices)) if len(indices) else np.empty(0)
        found = set(self.columns[indices[np.abs(scores) >= 1] % len(self.columns)])
        return found | ((self._ongoing | self.window.moved) & set(self.columns))

    def _band(self, indices: Integers) -> Band:
        (segments, names), window = np.divmod(indices, len(self.columns)), self.window
        if self.kind.must_be_zero:
            return Band(zeros := np.zeros(len(indices)), zeros, zeros, zeros + 1e-12)
        history, accepted = (
            self._scaled(self._history[:, segments, names], names),
            np.full((1, len(names)), np.nan),
        )
        for column in set(self.columns[names]) & window.moved:
            own = self.columns[names] == column
            for run in window.accepted(column):
                if self.kind.is_step:
                    # Accepting one loss or change by key is no leave for the next. Only what went on is usual.
                    history[run[0], own & (self.kind.name != "steps")] = np.nan
                    accepted = np.vstack([accepted, np.where(own, history[run], np.nan)])
                else:
                    history[:, own] = relevelled(history[:, own], run, window)
        accepted = history if self.kind.is_extreme else accepted
        noise = self.noise[:, segments, names]
        # A history of small snapshots says little about the level, however large this one is.
        doubt = np.nan_to_num(median(noise[:-1])) / np.sqrt(len(history))
        tails = np.where((segments == 0) & (not self.kind.has_long_tails), 1, _LONG_TAILS)
        own_noise, monthly = np.hypot(noise[-1], doubt), window.monthly
        found = band(history, own_noise, self.kind.floor, tails, self._limit**2 / 2, window)
        # What alerted on this day of earlier months is a rhythm if it recurs, unless it never ended.
        past = self._scaled(self.series.values[:-1, segments, names], names)
        is_fair = (len(monthly) > 1) & ~self._broken[-1, names]
        move = monthly_move(np.where(is_fair, past[monthly], history[monthly]), history, window)
        found = found._replace(
            low=np.fmin(found.low + np.minimum(move, 0), np.fmin.reduce(accepted)),
            high=np.fmax(found.high + np.maximum(move, 0), np.fmax.reduce(accepted)),
        )
        move = move * (is_fair & (np.abs(move) > self._limit * np.hypot(own_noise, self.kind.floor)))
        if window.step != DAY or self.kind.rises_only or not move.any():
            return found
        history[monthly] = np.nan
        plain = band(history, own_noise, self.kind.floor, tails, self._limit**2 / 2, window)
        # Among a table's many other signals, two bad days a month apart are no rarity.
        return with_peak(found, plain, move, past, self._limit, 2 if self.kind.name == "rows" else 3, window)

    def _grid(self, column: str) -> Integers:
        """The indices of one column's signals, with a line for each segment."""
        return np.arange(self.series.values[0].size).reshape(-1, len(self.columns))[:, self.columns == column]

    def design_effects(self, column: str) -> Floats:
        """By segment, how many rows are worth one independent row, as the column's signals show together."""
        own = self.columns == column
        if not self.kind.is_sampled or self.window.roles.get(column) == "plain":
            return np.ones(self.series.values.shape[1])
        like = self.kind.clumps_like and Signals.of(
            self.kind.clumps_like, self.window, self.needed, self.sensitivity
        )
        if like:
            return like.design_effects(column)
        history, is_share = self._history[:, :, own], self.series.is_share
        values = history if is_share else self._scaled(history, np.flatnonzero(own))
        noise = self.noise[:-1, :, own]
        values = np.where(_stand_out(self._scaled(history, np.flatnonzero(own)), noise), np.nan, values)
        return dispersion(values, noise, self.window, column, is_share=is_share)

    def _column_band(self, column: str) -> Band:
        grid = self._grid(column)
        found = self._band(grid.ravel())
        errors = found.error.reshape(grid.shape)
        if self.kind.pooled:
            errors = np.maximum(errors, np.quantile(errors, _POOLED, axis=1, keepdims=True))
        if self.kind.is_sampled:
            clumped = self.noise[-1].ravel()[grid] * np.sqrt(self.design_effects(column))[:, None]
            errors = np.maximum(errors, np.hypot(clumped, self.kind.floor))
        return found._replace(error=errors.ravel())

    def _scores(self, indices: Integers, found: Band) -> Floats:
        scores = found.beyond(self._now(indices)) / self.limits(indices)
        return np.maximum(scores, 0) if self.kind.rises_only else scores

    def _readings(self, column: str) -> tuple[Floats, Floats]:
        """The figures of ``Reading`` by segment and signal, and each segment's largest move on the scale."""
        indices = (grid := self._grid(column)).ravel()
        found = self._column_band(column)
        reach = found.error * self.limits(indices)
        least = np.where(np.isnan(reach), np.nan, -np.inf) if self.kind.rises_only else found.low - reach
        origin, unit = self._units[:, indices % len(self.columns)]
        ends = [
            self.series.scale.back(each) * unit + origin for each in (*found[:3], least, found.high + reach)
        ]
        figures = np.array([self.series.values[-1].ravel()[indices], *ends, self._scores(indices, found)])
        moves = np.abs(self._now(indices) - found.usual) - 2 * self.noise[-1].ravel()[indices]
        return figures.T.reshape(*grid.shape, -1), np.nan_to_num(moves).reshape(grid.shape).max(axis=1)

    def reading(self, column: str, detail: str, segment: int) -> Reading | None:
        details = [own for name, own in self.series.names if name == column]
        if detail not in details:
            return None
        return Reading(detail, *self._readings(column)[0][segment, details.index(detail)].tolist())

    def departure(self, column: str, without: Sequence[int] = ()) -> Departure | None:
        figures, moves = self._readings(column)
        scores, details = figures[:, :, -1], [own for name, own in self.series.names if name == column]
        highest = np.abs(scores).max(axis=1)
        if highest.max() < 1:
            return None
        segments = [k for k in _place(self.window, highest, moves) if k not in without]
        deciding = segments[0] if highest[segments[0]] >= 1 else int(highest.argmax())
        own = scores[deciding]
        readings = [
            Reading(details[k], *figures[segments[0], k].tolist())._replace(score=float(own[k]))
            for k in np.argsort(-np.abs(own), kind="stable")
            if abs(own[k]) >= 1
        ]
        is_further = self._is_further(column, details, scores, segments)
        evidence = self.evidence(highest.max())
        return Departure(
            self.kind,
            column,
            readings,
            segments,
            deciding,
            highest,
            evidence,
            is_further,
            partial(self.departure, column),
        )

    def _is_further(self, column: str, details: list[str], scores: Floats, segments: list[int]) -> bool:
        window = self.window
        if self.kind.must_be_zero or not (window.before and any(column in f.covers for f in window.standing)):
            return False
        earlier = Signals.of(self.kind, window.before(), self.needed, self.sensitivity)
        if earlier is None or column not in earlier.columns:
            return False
        figures = earlier._readings(column)[0]
        places = {own: k for k, own in enumerate(own for name, own in earlier.series.names if name == column)}
        for segment in (each for each in segments if each < len(figures)):
            own = scores[segment]
            # A column's quantiles move together, so only the furthest speaks for them.
            for k in [np.abs(own).argmax()] if self.kind.pooled else np.flatnonzero(np.abs(own) >= _CLEAR):
                if abs(own[k]) >= _CLEAR and details[k] in places:
                    then = figures[segment, places[details[k]]]
                    if np.isfinite(then[:2]).all() and then[-1] / own[k] < 1 / _LEAP:
                        return True
        return False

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


def departures(kind: Kind, window: Window, needed: float, tuning: Tuning) -> Iterator[Departure]:
    if signals := Signals.of(kind, window, needed, tuning.sensitivity):
        for column in sorted(signals.suspects()):
            if not tuning.mutes(kind.name, column) and (found := signals.departure(column)):
                yield found


def _stand_out(values: Floats, noise: Floats) -> np.ndarray:
    """The few snapshots that lie several times as far out as the rest, as a monthly peak does. Clumps are in most."""
    squares = ((values[:, 0] - median(values[:, 0])) / np.where(noise[:, 0] > 0, noise[:, 0], np.nan)) ** 2
    sums = np.nansum(squares, axis=1)
    usual = np.quantile(known, 0.85, method="lower") if len(known := sums[sums > 0]) else 0
    return (sums > _PEAK * max(usual, squares.shape[1]))[:, None, None]


def _place(window: Window, scores: Floats, moves: Floats) -> list[int]:
    """The fewest segments of one column that departed while its other segments stayed as they were."""
    sizes, moves, options = np.nan_to_num(window.sizes[-1]), np.maximum(moves, 0), []
    for places in window.plan.segment_places.values() if len(scores) > 1 else ():
        own = list(places.values())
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
