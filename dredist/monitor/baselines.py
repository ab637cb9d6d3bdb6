"""What earlier snapshots count as normal when one is judged, and their tallies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, lru_cache

import numpy as np

from dredist.monitor.clock import times_of
from dredist.monitor.history import History
from dredist.monitor.holiday import holiday_on
from dredist.monitor.names import Range, order
from dredist.monitor.signals.calendar import DAY, WEEK, in_monthly_phase, in_phase
from dredist.monitor.signals.changes import Step
from dredist.monitor.signals.tallies import Tallies
from dredist.monitor.signals.window import Observation, Window
from dredist.monitor.state import Generation, Incident

MEMORY = 56
"""The snapshots that make a signal's history. In a long incident, older ones keep it at ``NORMAL_MEMORY``."""
NORMAL_MEMORY = 28
_CYCLES = 4


class Baselines:
    """Places count through the generation's snapshots. Those before a place must have been judged."""

    def __init__(self, history: History, generation: Generation) -> None:
        state = history.state
        self.generation = generation
        self.names = [name for name in generation.names() if name not in state.misdated]
        self.entries = [generation.entries[name] for name in self.names]
        self.times = times_of(
            self.names, self.entries, are_versions=state.source.get("snapshots") == "versions"
        )
        self.fixed = [
            k
            for k, name in enumerate(self.names)
            if generation.baseline.range and name in Range.parse(generation.baseline.range)
        ]
        self.holidays = [
            holiday_on(date.fromisoformat(entry.day) if entry.day else None, generation.tuning.holidays)
            for entry in self.entries
        ]
        self._places = {name: k for k, name in enumerate(self.names)}
        self._expected = [each for each in state.incidents if each.status == "expected"]
        self._observations: dict[tuple[int, int], Observation] = {}
        self._days: dict[str | None, list[int]] = {}
        for place, entry in enumerate(self.entries):
            self._days.setdefault(entry.day, []).append(place)
        self.tallies: Callable[[int], Tallies | None] = lru_cache(4 * MEMORY)(
            lambda place: history.tallies(generation, self.names[place])
        )

    def accepted(self, place: int) -> list[Incident]:
        """The incidents that were declared expected, and had ended before this snapshot."""
        return [each for each in self._expected if order(each.snapshots[-1]) < order(self.names[place])]

    def observation(self, place: int, accepted: list[Incident]) -> Observation:
        """An earlier snapshot, as the history of a later one."""
        if (key := (place, len(accepted))) not in self._observations:
            assert self.generation.plan
            lasting = [each for each in accepted if each.acknowledgement and each.acknowledgement.lasting]
            own = self._unjudged(place)
            self._observations[key] = replace(
                own, tallies=own.tallies.under_later_names(self.generation.plan), broken=self._broken(place, accepted),
                accepted=self._covered(place, lasting), reshaped=self._reshaped(place, accepted),
            )  # fmt: skip
            if len(self._observations) > 4 * MEMORY:
                del self._observations[next(iter(self._observations))]
        return self._observations[key]

    def _unjudged(self, place: int) -> Observation:
        assert self.generation.plan
        entry = self.entries[place]
        tallies = self.tallies(place) or Tallies.blank(self.generation.plan, entry.rows)
        return Observation(
            self.names[place], self.times[place], tallies,
            performance=entry.performance, changes=entry.changes, holiday=self.holidays[place],
        )  # fmt: skip

    def window(self, place: int) -> Window:
        """A fixed baseline is normal by definition, so its snapshots have no history and only rules apply."""
        assert self.generation.plan
        accepted, places = self.accepted(place), set()
        if not self.fixed:
            past, now = self.times[:place], self.times[place]
            cycles = [np.flatnonzero(in_phase(past, now, cycle))[-_CYCLES:] for cycle in (DAY, WEEK)]
            places = {*np.concatenate([*cycles, np.flatnonzero(in_monthly_phase(past, now))]).tolist()}
            places |= {
                *range(max(0, place - MEMORY), place),
                *self._last_normal(place, NORMAL_MEMORY, 0, accepted),
            }
        elif place not in self.fixed:
            places = {*self.fixed[-MEMORY:], *(k for each in accepted for k in self._of(each))} - {place}
        past_ones = [self.observation(k, accepted) for k in sorted(places) if not self.holidays[k]]
        standing = self.entries[place - 1].judgement.findings if place else []
        if place and any(self.names[place - 1] in each.snapshots for each in accepted):
            standing = [each for each in standing if not any(each.causes & old.causes for old in accepted)]
        return Window(
            self.generation.plan, [*past_ones, self._unjudged(place)], standing, self.generation.tuning.roles,
            self.unmended(place), cache(lambda: self.window(place - 1)),
        )  # fmt: skip

    def unmended(self, place: int) -> list[Step]:
        """As of the snapshot before, less what has been accepted."""
        steps = self.entries[place - 1].judgement.unmended if place else []
        accepted = self.accepted(place)
        return [
            each
            for each in steps
            if each.column not in self._covered(self._places.get(each.snapshot, 0), accepted)
        ]

    def baseline(self, place: int) -> list[str]:
        """The snapshots that the joint effect is measured against. It is never one of them."""
        rule, entry = self.generation.baseline, self.entries[place]
        accepted = self.accepted(place)
        lasting = [
            self._of(each) for each in accepted if each.acknowledgement and each.acknowledgement.lasting
        ]
        level = max((places for places in lasting if places), default=[])
        start = level[0] if level else 0
        if rule.range:
            places = [k for k in level or self.fixed if k != place and self.entries[k].rows >= 2]
        elif rule.same_weekday:
            places = self._same_weekdays(place, rule.same_weekday, start, accepted) if entry.day else []
        else:
            places = self._last_normal(place, rule.last or 0, start, accepted)
        return [self.names[k] for k in sorted(places)]

    def _is_usable(self, other: int, place: int, accepted: list[Incident]) -> bool:
        is_normal = not (
            self._broken(other, accepted) or self._reshaped(other, accepted) or self.holidays[other]
        )
        is_normal = is_normal and not self.entries[other].judgement.is_peak
        # Before there were signals, alerts joined the baseline.
        return self.entries[other].rows >= 2 and (self.entries[place].frozen or is_normal)

    def _last_normal(self, place: int, count: int, start: int, accepted: list[Incident]) -> list[int]:
        found: list[int] = []
        for other in range(place - 1, start - 1, -1):
            if len(found) == count:
                break
            found += [other] * self._is_usable(other, place, accepted)
        return found

    def _same_weekdays(self, place: int, weeks: int, start: int, accepted: list[Incident]) -> list[int]:
        day, found = date.fromisoformat(self.entries[place].day or ""), []
        while weeks:
            day -= timedelta(weeks=1)
            held = [
                k for k in self._days.get(day.isoformat(), ()) if k >= start and self.entries[k].rows >= 2
            ]
            found += (usable := [k for k in held if self._is_usable(k, place, accepted)])
            weeks -= bool(usable or not held)
        return found

    def _broken(self, place: int, accepted: list[Incident]) -> set[str]:
        judged = self.entries[place].judgement
        covers = {*judged.repaired, *(column for finding in judged.findings for column in finding.covers)}
        return covers and covers - self._covered(place, accepted)

    def _reshaped(self, place: int, accepted: list[Incident]) -> set[str]:
        findings = self.entries[place].judgement.findings
        columns = {
            name for each in findings if each.test == "schema" and each.kind != "new" for name in each.columns
        }
        return columns and columns - self._covered(place, accepted)

    def _covered(self, place: int, incidents: list[Incident]) -> set[str]:
        own = (each for each in incidents if self.names[place] in each.snapshots)
        return {
            name for each in own for name in (*each.covers, *(n for f in each.findings for n in f.columns))
        }

    def _of(self, incident: Incident) -> list[int]:
        return [self._places[name] for name in incident.snapshots if name in self._places]
