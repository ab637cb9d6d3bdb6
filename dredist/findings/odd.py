"""The slices that gather the rows which a detector found odd."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dredist.findings.beam import Cuts, Search
from dredist.findings.grid import Bins, Cut
from dredist.findings.leads import Lead
from dredist.findings.moves import Numbers
from dredist.findings.pair import DISCOUNT, Pair, slice_evidence
from dredist.findings.slices import Range, Slice
from dredist.findings.telling import Account, tell
from dredist.findings.two_sample import Inquiry
from dredist.findings.wording import instant
from dredist.types import Floats, Integers, Mask

_LEAST_EVIDENCE = 3
_SURE = 6
"""A few flags are false. After the first, a slice with no extreme row needs this much evidence of its own."""
_BLAMED_ROWS = 300
_YEAR = 365.25 * 86_400
_STRAY_SECONDS = 2 * _YEAR
_YEARS = (-900 * _YEAR, 8000 * _YEAR)
"""Those that have four digits."""


@dataclass(frozen=True, eq=False)
class OddRows:
    """The arrays have an item for each row of a pair."""

    is_odd: Mask
    is_extreme: Mask
    scores: Floats
    stands_for: Floats
    """For a current row, the rows of the table that it stands for; for the others, the rows that it predicts."""
    blame: Callable[[Integers], list[list[str]]]
    """For some of the odd rows, the columns that make each so, the likeliest first."""


def add_odd(inquiry: Inquiry, odd: OddRows, most: int) -> None:
    """Rows that share a slice go first. Then each extreme row that is left is told by the column to blame."""
    waiting, may_share = odd.is_odd.copy(), True
    for _ in range(3 * most):
        pair = inquiry.pair
        waiting &= pair.live
        if len(inquiry.accounts) >= most or not waiting.any():
            return
        found = _search(pair, odd, waiting).best() if may_share else []
        may_share = bool(found) and found[0].score > _LEAST_EVIDENCE
        if may_share:
            cuts, what, seen = found[0].cuts, None, pair.grid.mask(found[0].cuts)
        else:
            seeds = waiting & odd.is_extreme if inquiry.accounts else waiting
            if not seeds.any():
                return
            cuts, seen = _by_blame(pair, odd, waiting, int(np.argmax(np.where(seeds, odd.scores, -np.inf))))
            what = cuts[0] if cuts else None
        if cuts and _is_in_excess(pair, odd, pair.grid.mask(cuts), _SURE if inquiry.accounts else 0):
            inquiry.add(tell(pair, cuts, what))
        waiting &= ~seen


def _search(pair: Pair, odd: OddRows, rows: Mask) -> Search:
    usual = pair.live & ~pair.is_current
    stats = np.stack([rows, usual, rows * odd.stands_for, usual * odd.stands_for]).astype(float)
    return Search(
        pair.grid, stats, partial(_gathers, stats.sum(axis=1)), rows | usual, pair.axes, discount=DISCOUNT
    )


def _gathers(totals: Floats, sums: Floats) -> Floats:
    """Many of the odd rows, and few of the usual ones."""
    purity = sums[2] / np.maximum(sums[2] + sums[3], 1e-300)
    is_enriched = (sums[0] > 0.5) & (sums[0] * totals[1] > sums[1] * totals[0])
    return np.where(is_enriched, slice_evidence(totals, sums) * np.sqrt(purity.clip(0)), 0)


def _by_blame(pair: Pair, odd: OddRows, waiting: Mask, seed: int) -> tuple[Cuts, Mask]:
    """A slice that holds the seed and begins with the column to blame, and the rows that were considered for it."""
    others = np.flatnonzero(waiting)
    others = np.union1d(others[np.argsort(-odd.scores[others], kind="stable")[:_BLAMED_ROWS]], [seed])
    blamed = dict(zip(others.tolist(), odd.blame(others), strict=True))
    axes = [axis for name in blamed[seed] for axis in pair.axes if pair.grid.axes[axis].column == name]
    leading = [axis for axis in axes if pair.grid.axes[axis].column == pair.grid.axes[axes[0]].column]
    alone, alike = np.arange(len(waiting)) == seed, np.zeros(len(waiting), bool)
    alike[[row for row, names in blamed.items() if names[:1] == blamed[seed][:1]]] = True
    for rows in (alike, alone) if axes else ():
        search = replace(_search(pair, odd, rows), axes=axes, choice_price=0.1)
        first = replace(search, axes=leading).best(depth=1)
        cuts: tuple[Cut, ...] = search.best(depth=2, start=first[0].cuts)[0].cuts if first else ()
        if cuts and (inside := pair.grid.mask(cuts))[seed]:
            return cuts, inside
    return (), alone


def _is_in_excess(pair: Pair, odd: OddRows, inside: Mask, least_evidence: float) -> bool:
    """The tail of a column holds odd rows in any table. A finding needs more of them than the reference has."""
    rows = inside & pair.live
    now, expected = (odd.stands_for[rows & side].sum() for side in (pair.is_current, ~pair.is_current))
    counts = np.stack([odd.stands_for * pair.is_current, ~pair.is_current])
    is_sure = slice_evidence(counts.sum(axis=1), counts @ rows) >= least_evidence
    return bool(now >= 2 * expected and (is_sure or (rows & odd.is_extreme).any()))


def add_stray_times(inquiry: Inquiry, odd: OddRows) -> None:
    """Times differ between any two tables, so they are not searched. Odd rows that are years off are told here."""
    pair = inquiry.pair
    for index, axis in enumerate(pair.grid.axes):
        if not (isinstance(axis, Bins) and axis.kind == "time"):
            continue
        if not len(usual := Numbers.of(axis.numbers, pair.sides[1])):
            continue
        first, last = usual.at(np.array([0.01, 0.99]))
        margin = _STRAY_SECONDS + (last - first) / 4
        before, after = (instant(each.clip(*_YEARS))[:4] for each in (first - margin, last + margin + _YEAR))
        for kind, term, rows in (
            ("lower", Range(axis.column, None, f"{before}-01-01"), axis.numbers < _start_of(before)),
            ("higher", Range(axis.column, f"{after}-01-01"), axis.numbers >= _start_of(after)),
        ):
            now, earlier = pair.shares(rows)
            if (rows & odd.is_odd & inquiry.pair.live).any() and 2 * earlier < now < 0.5:
                when = f"before {before}" if kind == "lower" else f"in {after} or later"
                days = " to ".join(dict.fromkeys(instant(each.clip(*_YEARS))[:10] for each in (first, last)))
                lead = Lead(Slice((term,)), axis.column, 0, kind, f"{axis.column} is {when}, usually {days}")
                inquiry.add(Account(lead, rows, rows, lead.slice, index))


def _start_of(year: str) -> float:
    return float(np.datetime64(year, "s").astype(np.int64))
