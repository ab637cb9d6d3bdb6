"""What the reference's entities nearly always do, and how far an entity departs from it.

The detector sees each count on its own scale, where one event that nobody has is a small step. These columns
make it a large one.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.jobs.entities.measures import STEPS
from dredist.jobs.entities.profile import Profile
from dredist.tables.values import decoded
from dredist.types import Floats, Integers

ODDEST_EVENT, ODDEST_STEP, UNMATCHED = (
    "rarity of its oddest event",
    "rarity of its oddest step",
    "unmatched events",
)
_BALANCED_SHARE, _FEWEST_BALANCED = 0.98, 30
_RARE_SHARE = 0.05


@dataclass(frozen=True)
class Habits:
    entities: int
    """How many of the reference's entities were looked at."""
    is_whole: bool
    having: dict[str, int]
    """For each count, how many of them have any."""
    steps: list[tuple[int, int]]
    """Each step's code, and how many of them take it."""
    balanced: list[list[str]]
    """Sets of counts that are nearly always equal, as sessions opened and sessions closed are."""

    @classmethod
    def learn(cls, profile: Profile, sample: pa.Table, *, is_whole: bool) -> Habits:
        names = [name for column in profile.counted for name in profile.counts(column).names]
        having = {name: int(np.count_nonzero(sample[name])) for name in names}
        if not profile.sequence:
            return cls(len(sample), is_whole, having, [], [])
        steps = sorted(Counter(pc.list_flatten(sample[STEPS]).to_pylist()).items())
        counts = {name: sample[name].to_numpy() for name in profile.counts(profile.sequence).names}
        return cls(len(sample), is_whole, having, steps, _balanced(counts))

    @property
    def names(self) -> list[str]:
        held = {ODDEST_EVENT: self.having, ODDEST_STEP: self.steps, UNMATCHED: self.balanced}
        return [name for name, known in held.items() if known]

    def needs(self, name: str) -> list[str]:
        """The columns that one of ``names`` is made from."""
        if name == UNMATCHED:
            return [count for counts in self.balanced for count in counts]
        return list(self.having) if name == ODDEST_EVENT else [STEPS]

    def column(self, name: str, rows: pa.RecordBatch, *, is_reference: bool) -> Floats:
        if name == UNMATCHED:
            return np.sum([np.ptp(_matrix(rows, counts), axis=0) for counts in self.balanced], axis=0)
        if name == ODDEST_EVENT:
            return self._rarity(self.sharing(rows).min(axis=0), is_reference)
        steps, fewest = decoded(rows.column(STEPS)), np.full(len(rows), self.entities)
        takers = self.taking(steps.flatten().to_numpy())
        np.minimum.at(fewest, pc.list_parent_indices(steps).to_numpy(), takers)
        return self._rarity(fewest, is_reference)

    def sharing(self, rows: pa.RecordBatch) -> Integers:
        """(counts, rows): how many entities are like this one in having the event, or in lacking it."""
        having = np.array(list(self.having.values()))[:, None]
        return np.where(_matrix(rows, list(self.having)) > 0, having, self.entities - having)

    def taking(self, steps: Integers) -> Integers:
        codes, takers = np.array(self.steps).T
        nearest = np.searchsorted(codes, steps).clip(max=len(codes) - 1)
        return np.where(codes[nearest] == steps, takers[nearest], 0)

    def _rarity(self, alike: Integers, is_reference: bool) -> Floats:
        """0 for what is common. An entity of the reference does not vouch for itself."""
        others = np.maximum(alike - (is_reference or not self.is_whole), 0)
        return np.maximum(np.log(_RARE_SHARE * self.entities / (others + 1)), 0)


def _matrix(rows: pa.RecordBatch, names: list[str]) -> Floats:
    return np.array([rows.column(name).to_numpy() for name in names])


def _balanced(counts: dict[str, Floats]) -> list[list[str]]:
    sets: list[list[str]] = []
    for name, values in counts.items():
        for names in sets:
            other = counts[names[0]]
            either = (values > 0) | (other > 0)
            if either.sum() >= _FEWEST_BALANCED and np.mean((values == other)[either]) >= _BALANCED_SHARE:
                names.append(name)
                break
        else:
            sets.append([name])
    return [names for names in sets if len(names) > 1]
