"""What the reference's entities nearly always do, and how far an entity departs from it.

The detector adds up small departures over all columns, and puts counts on a log scale. Behaviour needs the
opposite too: one event that nobody has, or thirty times the usual number, outweighs all else.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.jobs.entities.measures import DISTINCT, DURATION, STEPS, Amounts
from dredist.jobs.entities.profile import Profile
from dredist.tables.values import decoded
from dredist.types import Floats, Integers

SURPRISE, ODDEST_STEP, UNMATCHED = "surprise", "rarity of its oddest step", "unmatched events"
_BALANCED_SHARE, _FEWEST_BALANCED = 0.98, 30
_RARE_SHARE = 0.05
_ABOUT_AS_RARE = np.log(8)
_MANY_QUANTILE, _FEW = 0.9, 3
# Retries and reloads inflate a count of events, but not of distinct values, whose records so mean more.
_PER_LOG_OF_RECORD, _PER_LOG_OF_DISTINCT_RECORD = 3.0, 5.0


@dataclass(frozen=True)
class Baseline:
    entities: int
    """How many of the reference's entities were looked at."""
    is_whole: bool
    steps: list[tuple[int, int]]
    """Each step's code, and how many of them take it."""
    balanced: list[list[str]]
    """Sets of counts that are nearly always equal, as sessions opened and sessions closed are."""
    counts: dict[str, tuple[int, float]] = field(default_factory=dict)
    """For each count, how many of them have any, and the number that is many for those."""
    records: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each count and amount, its second highest value and its highest."""
    odd_steps: list[float] = field(default_factory=list)
    """Their values of ``ODDEST_STEP`` above 0, sorted."""

    @classmethod
    def learn(cls, profile: Profile, sample: pa.RecordBatch, *, is_whole: bool) -> Baseline:
        basic = cls(len(sample), is_whole, [], [])
        if profile.sequence:
            steps = sorted(Counter(sample[STEPS].flatten().to_pylist()).items())
            sorts = {name: sample[name].to_numpy() for name in profile.counts(profile.sequence).names}
            basic = replace(basic, steps=steps, balanced=_balanced(sorts))
        derived = basic._derived(sample, is_reference=True)
        odd_steps = np.sort(derived.pop(ODDEST_STEP, []))
        values = {
            item.name: sample[item.name].to_numpy() for item in sample.schema if item.type == pa.float64()
        }
        values |= derived
        amounts = {DURATION, *(name for column in profile.amounts for name in Amounts(column).names)}
        tops = {name: np.sort(np.r_[0, 0, each[each > 0]])[-2:].tolist() for name, each in values.items()}
        return replace(
            basic,
            counts={name: _having(each) for name, each in values.items() if name not in amounts},
            records={name: (a, b) for name, (a, b) in tops.items() if name not in amounts or a > 0},
            odd_steps=odd_steps[odd_steps > 0].tolist(),
        )

    @property
    def names(self) -> list[str]:
        return [SURPRISE, *[ODDEST_STEP] * bool(self.steps), *[UNMATCHED] * bool(self.balanced)]

    @property
    def needs(self) -> list[str]:
        """The columns that those of ``names`` are made from."""
        return [name for name in self.records if name != UNMATCHED] + [STEPS] * bool(self.steps)

    def columns(self, rows: pa.RecordBatch, *, is_reference: bool) -> dict[str, Floats]:
        derived = self._derived(rows, is_reference=is_reference)
        for name, values in derived.items():
            rows = rows.append_column(name, pa.array(values))
        surprises = self.surprises(rows, is_reference=is_reference)
        return {SURPRISE: reduce(np.maximum, surprises.values()), **derived}

    def _derived(self, rows: pa.RecordBatch, *, is_reference: bool) -> dict[str, Floats]:
        derived = {}
        if self.balanced:
            derived[UNMATCHED] = np.sum(
                [np.ptp(_matrix(rows, names), axis=0) for names in self.balanced], axis=0
            )
        if self.steps:
            steps, fewest = decoded(rows.column(STEPS)), np.full(len(rows), self.entities)
            np.minimum.at(
                fewest, pc.list_parent_indices(steps).to_numpy(), self.taking(steps.flatten().to_numpy())
            )
            derived[ODDEST_STEP] = self._rarity(fewest, is_reference)
        return derived

    def surprises(self, rows: pa.RecordBatch, *, is_reference: bool) -> dict[str, Floats]:
        """By measure: how rare it is to have the event or to lack it, how many it has, and how far past the record."""
        found = {}
        for name, (second, highest) in self.records.items():
            values = np.nan_to_num(rows.column(name).to_numpy())
            record = np.where(is_reference & (values == highest), second, highest) + _FEW * (
                name in self.counts
            )
            per_log = _PER_LOG_OF_DISTINCT_RECORD if name.startswith(DISTINCT) else _PER_LOG_OF_RECORD
            found[name] = per_log * np.log(np.maximum(values / record, 1))
            if name in self.counts:
                having, many = self.counts[name]
                found[name] += self._rarity(
                    np.where(values > 0, having, self.entities - having), is_reference
                )
                found[name] += np.log(np.maximum(values / many, 1))
        if self.steps:
            # Where events race each other, many entities take some rare step, and it means little.
            values = rows.column(ODDEST_STEP).to_numpy()
            alike = len(self.odd_steps) - np.searchsorted(self.odd_steps, values - _ABOUT_AS_RARE)
            found[ODDEST_STEP] = np.minimum(self._rarity(alike, is_reference), values)
        return found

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


def _having(counts: Floats) -> tuple[int, float]:
    """What is many is told without the largest, which would otherwise set its own measure."""
    held = np.sort(counts[counts > 0])
    usual = float(np.quantile(held[:-1], _MANY_QUANTILE, method="lower")) if len(held) > 1 else 1.0
    return len(held), 2 * usual + 1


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
