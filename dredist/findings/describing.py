"""From a slice that differs between two samples to the plainest candidate: what is wrong, and where."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dredist.findings.beam import Cuts
from dredist.findings.candidate import COUNTED, Candidate
from dredist.findings.grid import DEFECT, REGION, Bins, Cut, Levels
from dredist.findings.moves import Numbers, simple_move
from dredist.findings.pair import Pair, slice_evidence
from dredist.findings.places import Change, best_change, place_of_rows
from dredist.findings.sharpening import sharpened
from dredist.findings.slices import OneOf, literal
from dredist.findings.wording import terms_in_words
from dredist.types import Mask

_LEAST_EVIDENCE = 10
_MISSING = "is missing"


@dataclass(frozen=True, eq=False)
class Described:
    candidate: Candidate
    rows: Mask
    """The sample's rows in its slice."""
    explained: Mask
    """Those, and any others that need no finding of their own."""
    axis: int
    """Of its column."""
    place: Mask | None = None
    """Where the column's values were changed, if that is the fault."""

    def remainder(self, pair: Pair) -> Pair:
        """What is left to search."""
        # Taking out rows by a column that is wrong everywhere would bias all the other columns.
        if pair.shares(self.explained).max() > (0.9 if self.place is None else 0.6):
            return pair.without_axis(self.axis)
        rest = pair.within(~self.explained)
        if (place := self.place) is None or place.all():
            return rest
        # The spoilt rows are gone from their place, which must not now seem to have shrunk.
        (now, before), earlier = rest.shares(place), pair.shares(place)
        if not now < before < 1 or earlier[0] < earlier[1] / 1.2:
            return rest
        odds = now / (1 - now) * (1 - before) / before
        return replace(rest, weights=np.where(place & ~rest.is_current, odds, 1) * rest.weights)


def describe(pair: Pair, cuts: Cuts, what: Cut | None = None) -> Described:
    """``what`` is the condition that makes the slice's rows odd, if that is known."""
    counted = pair.count_search().evaluate(cuts)
    evidence = float(slice_evidence(pair.sides.sum(axis=1), counted.sums))
    change = best_change(pair, cuts) if evidence > _LEAST_EVIDENCE else None
    to_beat = max(1.05 * (evidence * 0.9 ** len(cuts) - counted.price), _LEAST_EVIDENCE)
    if change and change.evidence > to_beat and (found := _changed_column(pair, change, cuts)):
        return found
    return _Slice(pair, cuts).described(what)


def _held(pair: Pair, place: Cuts, what: Cut) -> Cuts:
    """The place without those of its categories in which hardly a current row meets the condition."""
    cuts = list(place)
    for k, cut in enumerate(place):
        if isinstance(pair.grid.axes[cut.axis], Levels) and len(cut.codes) > 1 and not cut.negated:
            each = [pair.grid.mask([*place, Cut(cut.axis, (code,))]) for code in cut.codes]
            shares = np.array([pair.within(own).shares(pair.grid.mask([what]))[0] for own in each])
            cuts[k] = Cut(cut.axis, tuple(np.array(cut.codes)[shares >= shares.max() / 4].tolist()))
    return tuple(cuts)


def _changed_column(pair: Pair, change: Change, told: Cuts) -> Described | None:
    asked = pair.grid.mask(told)
    grid, cuts = sharpened(change.search, change.place)
    pair, change = replace(pair, grid=grid), replace(change, place=cuts)
    if (gained := pair.within(pair.grid.mask(cuts)).best_cut(change.axis, 1)) is None:
        return None
    change = replace(change, place=_held(pair, cuts, gained))
    axis, place = pair.grid.axes[change.axis], pair.grid.mask(change.place)
    there = pair.within(place)
    own = _Slice(pair, (*change.place, gained))
    now, before = pair.shares(asked)
    # A wide drift of the column does not explain a few rows that left it in another way.
    if now > 5 * before and pair.shares(asked & own.rows)[0] < now / 2:
        return None
    # The rows that were gained may be a slight part of the change, and then they cannot stand for it.
    is_major = slice_evidence(there.sides.sum(axis=1), there.sides @ own.rows) > change.evidence / 4
    if _defect(pair, gained):
        return own.described(gained) if is_major else None
    if isinstance(axis, Levels):
        return own.replaced(gained, there.best_cut(change.axis, -1)) if is_major else None
    old, new = (Numbers.of(axis.numbers, side) for side in there.sides[::-1])
    if (move := simple_move(old, new)) is None:
        return own.described(gained) if is_major else None
    is_apart = there.within(axis.codes < axis.missing).shares(pair.grid.mask([gained]))[0] >= 0.95
    if is_apart or not change.place:
        return own.moved(gained, move, old, new, explained=place)
    return _Slice(pair, change.place).moved(gained, move, old, new, explained=place)


def _defect(pair: Pair, cut: Cut) -> str | None:
    """What is plainly wrong with the rows of this condition, if anything."""
    axis = pair.grid.axes[cut.axis]
    if isinstance(axis, Levels) and axis.kind == DEFECT:
        return str(axis.values[cut.codes[0]])
    return _MISSING if axis.term(cut) == OneOf(axis.column, (None,)) else None


@dataclass(frozen=True, eq=False)
class _Slice:
    pair: Pair
    cuts: Cuts
    also_explained: list[Mask] = field(default_factory=list)

    @property
    def rows(self) -> Mask:
        return self.pair.grid.mask(self.cuts)

    def described(self, what: Cut | None) -> Described:
        now, before = self.pair.shares(self.rows)
        what = what or self._most_telling()
        axis, defect = self.pair.grid.axes[what.axis], _defect(self.pair, what)
        if now <= before or not (defect or (isinstance(axis, Bins) and axis.kind != REGION)):
            return self._counted(what)
        # Columns that are missing together are one fault, and none is the place of another.
        cuts = tuple(cut for cut in self.cuts if cut == what or not _defect(self.pair, cut))
        cuts = cuts if now >= 0.8 * self.pair.shares(self.pair.grid.mask(cuts))[0] else self.cuts
        cuts = (*_held(self.pair, tuple(cut for cut in cuts if cut != what), what), what)
        further = place_of_rows(self.pair, cuts, what)
        own = replace(self, cuts=(*cuts, *further), also_explained=[self.rows])
        if defect:
            kind, context = (
                "missing" if defect == _MISSING else "invalid",
                self.pair.grid.slice(own._place(what)),
            )
            return own._candidate(what, True, kind=kind, claim=f"{axis.column} {defect}", context=context)
        return own._odd_values(what) if before <= now / 5 and not what.negated else own._counted(what)

    def _most_telling(self) -> Cut:
        """The condition that differs most by itself. Of a slice that grew, a number or a gap is the likelier fault."""
        sides, grid = self.pair.sides, self.pair.grid

        def rank(cut: Cut) -> float:
            is_fault = bool(_defect(self.pair, cut)) or isinstance(grid.axes[cut.axis], Bins)
            return float(slice_evidence(sides.sum(axis=1), sides @ grid.mask([cut]))) * (1 + is_fault)

        return max(self.cuts, key=rank)

    def _place(self, what: Cut) -> Cuts:
        return tuple(cut for cut in self.cuts if cut != what)

    def _where(self, what: Cut) -> str:
        terms = self.pair.grid.slice(self._place(what)).terms
        return f" where {terms_in_words(*terms)}" if terms else ""

    def _counted(self, what: Cut) -> Described:
        axes = self.pair.grid.axes
        first = next((cut for cut in self.cuts if axes[cut.axis].holds_templates), what)
        return self._candidate(first, False, kind=COUNTED)

    def _odd_values(self, what: Cut) -> Described:
        axis, sides = self.pair.grid.axes[what.axis], self.pair.sides
        assert isinstance(axis, Bins)
        before = Numbers.of(axis.numbers, sides[1] * self.pair.grid.mask(self._place(what)))
        before = before if len(before) >= 8 else Numbers.of(axis.numbers, sides[1])
        now = Numbers.of(axis.numbers, sides[0] * self.rows)
        if not (len(before) and len(now)):
            return self._counted(what)
        low, high = before.at(np.array([0.05, 0.95]))
        if low <= now.median <= high:
            return self._counted(what)
        return self.moved(what, simple_move(before, now), before, now)

    def moved(
        self, what: Cut, move: str | None, before: Numbers, now: Numbers, explained: Mask | None = None
    ) -> Described:
        axis, where = self.pair.grid.axes[what.axis], self._where(what)
        column = axis.subject if isinstance(axis, Bins) else axis.column
        new, old = (each.at(np.linspace(0.1, 0.9, 9)) for each in (now, before))
        kind = "higher" if np.count_nonzero(new > old) > np.count_nonzero(new < old) else "lower"
        place = self.pair.within(self.pair.grid.mask(self._place(what)) & (axis.codes < axis.missing))  # type: ignore[union-attr]
        where = " in some rows" * bool(place.shares(self.rows)[0] < 0.8) + where
        if self.pair.is_private:
            words: dict[str, Any] = {"claim": f"{column} is {move or f'{kind} than usual'}{where}"}
        else:
            claim = f"{move}{where}" if move else f"{now.mostly()}{where}, usually {before.in_words()}"
            words = {
                "claim": f"{column} is {claim}",
                "before": f"{column} {before.mostly()}",
                "after": now.mostly(),
                "chart": now.against(before, column),
            }
        own = self if explained is None else replace(self, also_explained=[explained])
        return own._candidate(what, True, kind=kind, **words)

    def replaced(self, gained: Cut, lost: Cut | None) -> Described:
        grid, place = self.pair.grid, self.pair.grid.mask(self._place(gained))
        if lost is None or gained.negated or grid.axes[gained.axis].kind != "category":
            return self._counted(gained)
        there = self.pair.within(place)
        now, before = there.shares(grid.mask([gained])), there.shares(grid.mask([lost]))
        is_stark = now[0] > 3 * now[1] or (len(gained.codes) == 1 and before[1] > 10 * before[0])
        if not (is_stark and 0.7 < (now[0] - now[1]) / (before[1] - before[0]) < 1.4):
            return self._counted(gained)
        new, old = (grid.axes[cut.axis].term(cut) for cut in (gained, lost))
        assert isinstance(new, OneOf) and isinstance(old, OneOf)
        instead = "other values" if old.negated else _either(old)
        claim = f"{new.column} is {_either(new)} in place of {instead}{self._where(gained)}"
        own, replaced = (
            replace(self, also_explained=[place & grid.mask([lost])]),
            grid.slice([*self._place(gained), lost]),
        )
        return own._candidate(gained, True, kind="replaced", claim=claim, context=replaced)

    def _candidate(self, what: Cut, is_fault: bool, **fields: Any) -> Described:
        grid, place, rows = self.pair.grid, self._place(what), self.rows
        own = [what] if what in self.cuts else []
        axis = grid.axes[what.axis]
        if not own and isinstance(axis, Bins) and (axis.codes[rows] == axis.missing).any():
            # The rows of a number that moved are those that have it.
            own = [Cut(what.axis, (axis.missing,), True)]
        candidate = Candidate(
            column=grid.axes[what.axis].column, slice=grid.slice([*place, *own] if is_fault else [*own, *place]),
            price=self.pair.count_search().evaluate((*place, what)).price,
            witness=None if what in own else grid.slice([*place, what]), **fields,
        )  # fmt: skip
        explained = np.logical_or.reduce([rows, *self.also_explained])
        if is_fault and place and self.pair.within(grid.mask(place)).shares(explained)[0] >= 0.9:
            explained |= grid.mask(place)
        return Described(candidate, rows, explained, what.axis, grid.mask(place) if is_fault else None)


def _either(term: OneOf) -> str:
    return " or ".join("missing" if value is None else literal(value) for value in term.values)
