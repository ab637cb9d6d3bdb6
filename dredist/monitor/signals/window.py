"""A snapshot together with the earlier ones that its signals are judged against."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from dredist.monitor.signals.calendar import DAY, WEEK, in_monthly_phase, in_phase
from dredist.monitor.signals.changes import Changes, Step
from dredist.monitor.signals.finding import SignalFinding
from dredist.monitor.signals.plan import SLOTS, ZERO, Plan
from dredist.monitor.signals.tallies import Tallies
from dredist.types import Floats, Integers, Mask

FEWEST = 7
"""Values that a signal needs in its history."""
TABLE = ""
"""In place of a column's name, for the signals of the whole table."""


class Estimate(BaseModel):
    """A model's performance on one snapshot, as ``dredist.performance`` gives it."""

    key: str
    """Covers the configuration and the reference."""
    label: str
    metric: str
    estimate: float
    interval: tuple[float, float]
    reference: float
    actual: float | None
    warnings: list[str]

    @property
    def value(self) -> float:
        """Labels are believed where there are some."""
        return self.estimate if self.actual is None else self.actual


@dataclass(frozen=True, eq=False)
class Observation:
    """One snapshot, as the signals know it."""

    name: str
    time: float
    """In seconds, on the snapshots' own clock. NaN if it has none."""
    tallies: Tallies
    broken: Collection[str] = ()
    """The columns that a finding covered. Their signals on this snapshot are no part of any history."""
    accepted: Collection[str] = ()
    """The columns whose level on this snapshot was declared the new normal."""
    performance: Estimate | None = None
    changes: Changes | None = None
    reshaped: Collection[str] = ()
    """The columns whose coming, going or type was a finding."""
    holiday: str | None = None

    @property
    def comparison(self) -> Changes | None:
        return self.changes if self.changes and self.changes.since else None


@dataclass(frozen=True, eq=False)
class Window:
    """In every array here, the first axis is the snapshots in order. The last of them is being judged."""

    plan: Plan
    snapshots: Sequence[Observation]
    standing: Sequence[SignalFinding] = ()
    """The findings of the snapshot before."""
    roles: Mapping[str, str] = field(default_factory=dict)
    unmended: Sequence[Step] = ()
    """As of the snapshot before."""
    before: Callable[[], Window] | None = None
    """Gives the window on which the standing findings were made."""
    cache: dict[str, Any] = field(default_factory=dict)
    """For what several kinds of signal derive from the tallies."""

    @property
    def now(self) -> Tallies:
        return self.snapshots[-1].tallies

    @property
    def is_warm(self) -> bool:
        return len(self.snapshots) > FEWEST

    @property
    def is_keyed(self) -> bool:
        return any(each.comparison for each in self.snapshots)

    @cached_property
    def tallies(self) -> list[Tallies]:
        return [each.tallies for each in self.snapshots]

    def stacked(self, name: str) -> np.ndarray:
        """One field of all the tallies."""
        if name not in self.cache:
            self.cache[name] = np.array([getattr(tallies, name) for tallies in self.tallies])
        return self.cache[name]

    def derived(self, name: str, function: Callable[[Tallies], np.ndarray]) -> np.ndarray:
        """The function of all the tallies. It runs once for each, though each is in many windows."""
        if name not in self.cache:
            for tallies in (each for each in self.tallies if name not in each.derived):
                tallies.derived[name] = function(tallies)
            self.cache[name] = np.array([tallies.derived[name] for tallies in self.tallies])
        return self.cache[name]

    @cached_property
    def sizes(self) -> Floats:
        """The rows by segment. NaN where there are none, or where nothing was counted."""
        slots = SLOTS if self.plan.columns[0].view == "category" else ZERO
        rows = self.stacked("counts")[:, :, 0, :slots].sum(axis=2)
        return np.where(rows > 0, rows, np.nan)

    @cached_property
    def times(self) -> Floats:
        return np.array([each.time for each in self.snapshots])

    @cached_property
    def step(self) -> float:
        """The usual seconds from one snapshot to the next; NaN if they have no times."""
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else np.nan

    @cached_property
    def moved(self) -> set[str]:
        """The columns that have an accepted level."""
        return {column for each in self.snapshots[:-1] for column in each.accepted}

    def broken(self, columns: Collection[str], *, of_schema: bool = False) -> Mask:
        """By earlier snapshot and column."""
        found = np.zeros((len(self.snapshots) - 1, len(columns)), bool)
        for line, each in zip(found, self.snapshots, strict=False):
            if names := each.reshaped if of_schema else each.broken:
                line[:] = [name in names for name in columns]
        return found

    @cached_property
    def _absences(self) -> Mask:
        """By snapshot and column of the plan, and last for any other name."""
        counted = self.derived("counted", lambda each: each.counts[0].sum(axis=1) >= each.rows)
        names = list(self.plan.positions)
        held = self.derived("held", lambda each: np.array([each.holds(name) for name in names]))
        absent = ~counted | (~held & held[[bool(each.types) for each in self.tallies]].any(axis=0))
        return np.pad(absent, ((0, 0), (0, 1)))

    @property
    def has_absences(self) -> bool:
        return bool(self._absences.any())

    def absent(self, columns: Sequence[str]) -> Mask:
        """By snapshot and column: the table lacked it, or it was not counted yet."""
        return self._absences[:, [self.plan.positions.get(name, -1) for name in columns]]

    def normal(self, column: str, *, ever: bool = False) -> Integers:
        """The earlier snapshots that say what is usual for a column, or with ``ever``, what once was."""
        places = np.flatnonzero(~self.broken([column])[:, 0] & ~self.absent([column])[:-1, 0])
        return places if ever or column not in self.moved else places[places >= self.since(column)]

    def since(self, column: str) -> int:
        """The first snapshot of the column's newest accepted level, or 0."""
        return next((run[0] for run in reversed(self.accepted(column))), 0)

    def accepted(self, column: str) -> list[list[int]]:
        """Each run of snapshots on which the column moved for good."""
        places = np.flatnonzero([column in each.accepted for each in self.snapshots[:-1]])
        runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
        return [run.tolist() for run in runs if len(run)]

    def peers(self, cycle: float, of: int = -1) -> Integers:
        """The earlier snapshots that fell at the same point of the day or the week."""
        return np.flatnonzero(in_phase(self.times[:of], self.times[of], cycle))

    @cached_property
    def monthly(self) -> Integers:
        """Those that fell at the same point of the month."""
        return np.flatnonzero(in_monthly_phase(self.times[:-1], self.times[-1]) & (self.step <= DAY))

    @property
    def cycle(self) -> float:
        return DAY if self.step < DAY else WEEK

    @cached_property
    def pairs(self) -> tuple[Integers, Integers]:
        """The earlier snapshots that have another exactly one cycle before them, and those others."""
        past = self.times[:-1]
        later, earlier = np.nonzero(
            (past[:, None] - past == self.cycle) & in_phase(past[:, None], past, self.cycle)
        )
        return later, earlier

    @property
    def is_unfamiliar(self) -> bool:
        """A holiday, or the first of its hour on a workday or a weekend: any amount and mix of rows may be right."""
        return bool(
            self.snapshots[-1].holiday
            or (self.step < DAY and DAY % self.step == 0 and not len(self.peers(DAY)))
        )
