"""What the exact counts say of the candidates: whether each holds, and which are only another's effect."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dredist.findings.candidate import COUNTED, FAULTS, Candidate
from dredist.findings.finding import LOSSES
from dredist.findings.noise import count_evidence, unit_dispersion
from dredist.findings.pair import DISCOUNT, LEAST_RATIO, slice_evidence
from dredist.findings.recount import Request, Tally, tally
from dredist.findings.slices import TEMPLATE, Slice, Term
from dredist.types import Floats

IGNORED = -1
"""The place of the ignored rows among a tally's slices."""
_LARGE_RATIO = 2
_HEAVIEST_UNIT = 0.9
_SHARED_FROM, _MOST_SHARED = 0.5, 2
_SAME_UNITS, _LEFT_OVER, _NEARLY_ALL = 0.5, 20, 0.8


def kind_by_counts(rows: float, expected: float) -> str:
    if math.isnan(expected):
        return "odd"
    if rows == 0 or expected == 0:
        return "new" if rows else "vanished"
    return "grown" if rows > expected else "shrunk"


@dataclass(frozen=True, eq=False)
class Exact:
    request: Request
    now: Tally
    before: Tally | None
    copies: tuple[float, float] = (1.0, 1.0)

    @cached_property
    def _places(self) -> dict[Slice, int]:
        return {each: place for place, each in enumerate(self.request.slices)}

    def rows(self, inside: Slice) -> tuple[int, float]:
        """In the data, and in the reference, or NaN if there is none."""
        place = self._places[inside]
        return int(self.now.rows[place]), float(self.before.rows[place]) if self.before else math.nan

    def expected(self, inside: Slice) -> float:
        """Its share of the reference, times the data's rows."""
        now, before = self.rows(Slice())
        return self.rows(inside)[1] * now / before

    def blocks(self, inside: Slice, *, in_reference: bool = False) -> list[int] | None:
        """Those that hold its rows, the fullest first. None if that is unknown."""
        tally, place = self.before if in_reference else self.now, self._places.get(inside)
        if tally is None or not tally.blocks or place is None:
            return None
        return [b.number for b in sorted(tally.blocks, key=lambda b: -b.rows[place]) if b.rows[place]]

    def first_time(self, inside: Slice) -> float:
        return float(self.now.times[self._places[inside]][0])

    def blocks_during(self, start: float, end: float) -> list[int] | None:
        return (
            [b.number for b in self.now.blocks if b.first <= end and b.last >= start]
            if self.now.blocks
            else None
        )

    def confirmed(self, candidate: Candidate) -> Candidate | None:
        """With its exact numbers, and no more evidence than they give."""
        place, rows = self._places[candidate.selection], self.rows(candidate.selection)[0]
        is_passing = candidate.during is not None and rows < self.rows(candidate.slice)[0] / 2
        found = replace(candidate, rows=rows, is_passing=is_passing)
        if candidate.during is None and self.before and candidate.kind != "effect":
            found = replace(found, expected=self.expected(candidate.slice))
        if found.kind == COUNTED:
            found = replace(found, kind=kind_by_counts(rows, found.expected))
        if found.kind not in LOSSES and not (rows or found.is_of_schema):
            return None
        if found.kind == "silent":
            return None if rows else found
        if found.kind == "grown" and found.during and np.nansum(self.rows(found.slice)) == rows:
            found = replace(found, kind="new", expected=0.0)
        if (self.request.roles.is_log and found.kind not in LOSSES and found.slice.terms) or found.during:
            first, last = self.now.times[place]
            found = replace(found, start=first, end=last)
        if found.kind == "excess":
            found = replace(found, gravity=found.weight * rows)
        if found.during and found.deviance and not found.is_failure and self._is_one_visit(found):
            return None
        if found.deviance is not None and found.price is None and self.request.roles.unit:
            clumps = unit_dispersion(self.now.by_unit[place], self.now.by_unit[0])
            units = np.count_nonzero(self.now.by_unit[place])
            found = replace(found, evidence=min(found.evidence, found.deviance / clumps, 2.0 * (units - 1)))
        return found if found.price is None else self._against_reference(found)

    def _is_one_visit(self, found: Candidate) -> bool:
        """Sources are too few to be units, and one of them has nearly all its rows."""
        roles = self.request.roles
        if roles.unit or roles.source is None or roles.source.column in found.slice.columns:
            return False
        values, number = (
            self.now.values,
            [each.column for each in self.request.described].index(roles.source.column),
        )
        own, overall = (
            values["rows"][(values["slice"] == place) & (values["trait"] == number)].max(initial=0)
            / self.now.rows[place]
            for place in (self._places[found.selection], 0)
        )
        return bool(own > _NEARLY_ALL > overall)

    def _against_reference(self, found: Candidate) -> Candidate | None:
        assert found.price is not None
        if self.before is None:
            return None
        tested = found.witness or found.slice
        place, (rows, _), expected = self._places[tested], self.rows(tested), self.expected(tested)
        ratio = max(rows, expected) / max(min(rows, expected), 1e-300)
        if ratio < LEAST_RATIO or (found.kind in FAULTS and rows < expected):
            return None
        plain = found.deviance or self._evidence(place)
        # A test of the events has allowed for their history already.
        evidence = plain / self._stretch_dispersion(place) if math.isinf(found.evidence) else math.inf
        if self.request.roles.unit:
            evidence = min(evidence, self._evidence_by_unit(place))
        gravity = found.gravity or found.weight * plain * DISCOUNT ** len(found.slice.terms)
        return replace(
            found, evidence=min(found.evidence, evidence - found.price), gravity=gravity,
            is_large=ratio >= _LARGE_RATIO,
        )  # fmt: skip

    def _evidence(self, place: int) -> float:
        assert self.before
        counts = np.array([self.now.rows / self.copies[1], self.before.rows / self.copies[0]])
        return float(slice_evidence(counts[:, 0], counts[:, place]))

    def _stretch_dispersion(self, place: int) -> float:
        """Real days differ: this is how much the reference's own stretches of time do."""
        assert self.before
        return (
            unit_dispersion(self.before.by_stretch[place], self.before.by_stretch[0])
            if self.request.stretches
            else 1
        )

    def _evidence_by_unit(self, place: int) -> float:
        assert self.before
        inside, rows = (np.array([self.now.by_unit[k], self.before.by_unit[k]]) for k in (place, 0))
        # A few very busy units must not drown all the others.
        weights = np.minimum(np.quantile(rows[rows > 0], _HEAVIEST_UNIT) / np.maximum(rows, 1), 1)
        inside, rows = inside * weights, rows * weights
        return float(slice_evidence(rows.sum(axis=1), inside.sum(axis=1))) / unit_dispersion(
            inside.ravel(), rows.ravel()
        )

    def shared(self, found: Candidate) -> list[tuple[Term, int]]:
        """Values that half of its rows have and few other rows do, with their counts. Who it was comes first."""
        tally, traits = (
            self.before if found.kind in LOSSES and self.before else self.now,
            self.request.described,
        )
        inside = found.slice if found.kind in LOSSES else found.selection
        place, values = self._places[inside], tally.values
        rows, named, actors = (
            tally.rows[place],
            {found.column, *inside.columns},
            len(self.request.roles.actors),
        )
        shared = {}
        for k in np.flatnonzero((values["slice"] == place) & (values["rows"] >= _SHARED_FROM * rows)):
            number, value, count = (values.table[name][k].as_py() for name in ("trait", "value", "rows"))
            is_same = (values["slice"] == 0) & (values["trait"] == number) & (values["value"] == value)
            others = max(values["rows"][is_same].sum() - count, 0) / max(tally.rows[0] - rows, 1)
            # Among a few rows, a shared value must be rare to be more than chance.
            is_telling = others <= count / rows / 4 and (others**count < 1e-4 or self.request.roles.is_log)
            # A template's level, program and minor fields go with it, and add nothing.
            is_minor = traits[number].role in ("level", "other") or traits[number].column == "program"
            is_implied = TEMPLATE in named and is_minor and number >= actors
            if is_telling and not is_implied and traits[number].column not in named:
                shared[number] = min(number, actors), -count, number, traits[number].term(value)
        return [
            (term, -count)
            for _, count, _, term in sorted(shared.values(), key=lambda each: each[:3])[:_MOST_SHARED]
        ]

    def is_ignored(self, found: Candidate) -> bool:
        """Without the rows that the ignore rules match, it would be no finding."""
        if not self.request.rules.active:
            return False
        if found.kind == "silent":
            return self._share_in(found.slice, IGNORED) > 0.5
        return found.kind != "effect" and self._part_due_to(found, IGNORED) > 0.5

    def cause(self, found: Candidate, graver: Sequence[Candidate]) -> int | None:
        """The graver finding that it follows from: by their rows, or failing that by their units."""
        parts = [self._part_explained(found, each) for each in graver]
        if sum(part for part in parts if part > 0.1) > 0.5:
            return int(np.argmax(parts))
        return next((k for k, each in enumerate(graver) if self._has_same_units(found, each)), None)

    def _part_explained(self, found: Candidate, other: Candidate) -> float:
        if other.is_of_schema:
            return float(not found.is_of_schema and found.column == other.column)
        if "effect" in (found.kind, other.kind) or found.is_fatal:
            return 0.0
        if found.kind == "silent" and other.is_failure and _coincide(found, other):
            # What used to succeed now fails.
            return float(other.rows > found.expected / 2)
        if "silent" in (found.kind, other.kind):
            is_same = found.kind in LOSSES and other.kind in LOSSES and _overlap_in_time(found, other)
            return float(is_same and max(self._share_in(*own) for own in self._both_ways(found, other)) > 0.5)
        own, theirs = (self._places[each.witness or each.selection] for each in (found, other))
        if (
            found.during
            and other.during
            and found.kind in FAULTS
            and (found.kind, found.column) == (other.kind, other.column)
        ):
            # A few rows that are far off move the mean of every slice that holds them.
            return float(self.now.overlaps[own, theirs] > 0.1 * self.now.rows[[own, theirs]].min())
        if found.kind in FAULTS and other.kind in FAULTS and found.column != other.column:
            # Columns that go wrong in the same way in the same few rows are one fault.
            both, sizes = self.now.overlaps[own, theirs], self.now.rows[[own, theirs]]
            return float(found.kind == other.kind and 0.8 * sizes.max() < both < 0.9 * self.now.rows[0])
        if (
            other.kind in FAULTS
            and self.now.rows[theirs] > 0.9 * self.now.rows[0]
            and other.column not in found.slice.columns
        ):
            return 0.0
        if other.kind in FAULTS and found.kind in LOSSES and other.column in found.slice.columns:
            # The values that a fault changed are gone from where they were.
            return (
                self._share_in(found.slice, self._places[other.context], self.before)
                if other.kind == "replaced" and other.context
                else 1.0
            )
        # A broad, mild surge does not explain a far steeper one within it.
        is_steeper = _steepness(found) > 3 * _steepness(other)
        if other.during and is_steeper and found.rows < (other.rows - other.expected) / 2:
            return 0.0
        return self._part_due_to(found, theirs)

    def is_same(self, first: Candidate, second: Candidate) -> bool:
        """The first says nothing that the second does not."""
        if {first.kind, second.kind} & {"effect", *FAULTS}:
            return (first.kind, first.column) == (second.kind, second.column) != ("effect", first.column)
        if (first.kind in LOSSES) != (second.kind in LOSSES):
            return False
        tally = self.before if first.kind in LOSSES and self.before else self.now
        places = [
            self._places[each.slice if each.kind in LOSSES else each.selection] for each in (first, second)
        ]
        both, own, theirs = tally.overlaps[places[0], places[1]], *tally.rows[places]
        return bool(both >= 0.8 * own or (both >= 0.8 * theirs and theirs >= own / 4))

    def _both_ways(self, first: Candidate, second: Candidate) -> list[tuple[Slice, int]]:
        return [(first.slice, self._places[second.slice]), (second.slice, self._places[first.slice])]

    def _share_in(self, inside: Slice, other: int, tally: Tally | None = None) -> float:
        tally, place = tally or self.now, self._places[inside]
        return float(tally.overlaps[place, other] / max(tally.rows[place], 1))

    def _part_due_to(self, found: Candidate, other: int) -> float:
        """The part of its excess that comes with another slice's count, by direct standardisation."""
        tested, now = found.witness or found.selection, self.now
        place = self._places[tested]
        rows, shared = now.rows[place], now.overlaps[place, other]
        if self.before is None or found.during:
            usual = 0 if math.isnan(found.expected) or found.kind in FAULTS else found.expected
            return float(shared / max(rows - usual, 1))
        before, expected = self.before, self.expected(tested)
        if other != IGNORED and before.rows[other] >= 0.1 * now.rows[other] * before.rows[0] / now.rows[0]:
            shared = before.overlaps[place, other] * now.rows[other] / max(before.rows[other], 1)
        outside = (before.rows[place] - before.overlaps[place, other]) / max(
            before.rows[0] - before.rows[other], 1
        )
        predicted = shared + outside * (now.rows[0] - now.rows[other])
        is_off = (
            max(rows, predicted) > 3 * min(rows, predicted) and count_evidence(rows, predicted) > _LEFT_OVER
        )
        if (
            other != IGNORED
            and is_off
            and self._share_in(tested, other, before if rows < expected else now) < 0.5
        ):
            return 0.0
        return float((predicted - expected) / (rows - expected)) if rows != expected else 0.0

    def _has_same_units(self, found: Candidate, other: Candidate) -> bool:
        """The same requests or clients are behind both, at the same time."""
        if not (self.request.roles.is_log and _overlap_in_time(found, other)):
            return False
        if found.end - found.start > 100 * (other.end - other.start + 1):
            return False
        if {"silent", "effect"} & {found.kind, other.kind} or found.is_fatal or other.is_of_schema:
            return False
        if self.request.roles.unit is None:
            # With nothing else to go by, what begins and ends together has one cause.
            return _coincide(found, other)
        tally = self.before if found.kind in LOSSES and self.before else self.now
        # A line that stopped is in none of the failing requests, but its service is.
        is_across = (found.kind in LOSSES) != (other.kind in LOSSES)
        theirs = other.context if is_across else other.selection
        return (
            theirs is not None
            and _correlation(tally, self._places[found.selection], self._places[theirs]) > _SAME_UNITS
        )


def _steepness(found: Candidate) -> float:
    return found.rows / found.expected if found.expected > 0 else math.inf


def _correlation(tally: Tally, first: int, second: int) -> float:
    """Of two slices' rows by unit, beyond the units' own sizes."""
    one, other = (
        tally.by_unit[k] - tally.by_unit[0] * tally.rows[k] / tally.rows[0] for k in (first, second)
    )
    return float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-300))


def _coincide(first: Candidate, second: Candidate) -> bool:
    """They begin and end together."""
    ends = np.array([[each.start, each.end] for each in (first, second)])
    return bool(
        first.during and second.during and np.ptp(ends, axis=0).sum() <= (1 - _NEARLY_ALL) * np.ptp(ends)
    )


def _overlap_in_time(first: Candidate, second: Candidate) -> bool:
    """One with no span may have been at any time."""
    return not (first.end < second.start or second.end < first.start)


def from_sketches(
    candidates: Sequence[Candidate], rows: tuple[int, int], shares: Callable[[Sequence[Slice], int], Floats]
) -> Exact:
    """For ``counted`` candidates. ``shares`` gives, for one side, the part of each slice that is in each other."""
    counted = {Slice(): rows} | {each.slice: each.counted for each in candidates if each.counted}
    request, tallies = Request(list(counted)), []
    for side, sizes in enumerate(np.array([*counted.values(), (0, 0)], float).T):
        overlaps = np.pad(shares(request.slices, side), (0, 1)) * sizes[:, None]
        overlaps = np.minimum(overlaps, sizes)
        np.fill_diagonal(overlaps, sizes)
        tallies.append(replace(tally(pa.table({}), 0, request), overlaps=overlaps))
    return Exact(request, tallies[1], tallies[0])
