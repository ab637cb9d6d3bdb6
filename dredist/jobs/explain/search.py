"""The few slices that together account for the move of the mean."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dredist.findings.beam import Cuts, Found, Score, Search
from dredist.jobs.explain.observations import Observations
from dredist.jobs.explain.scores import Mix, Rates
from dredist.jobs.explain.trimming import trimmed
from dredist.types import Floats, Mask

MOST_CAUSES = 5
RATE_SHARE, MIX_SHARE = 0.8, 0.2
"""Of the false alarms."""
_DISCOUNT = 0.99
_CANDIDATES, _STARTS, _FURTHER = 60, 12, 2
_FURTHER_PRICE = 0.05
"""Of the best single slice's score, for each further slice of an account."""
_NEARLY = 0.6
_LEAST_PART = 0.08
_USUAL_SWINGS = 2.5


@dataclass(frozen=True, eq=False)
class Cause:
    cuts: Cuts
    """There are none if the mean moved everywhere."""
    rows: Mask
    moved: float
    """What it did to the mean, going by the sample."""
    evidence: float
    is_mix: bool = False
    is_usual: bool = False
    """The slice swings about as much within the reference."""
    turn: int = 0
    """How many were found before it."""


def find_causes(rows: Observations, least: float) -> list[Cause]:
    """Gravest first. Each is sought among the rows that those before it leave, and has the ``least`` evidence."""
    causes: list[Cause] = []
    total, move = rows.sides[0].sum(), abs(Mix(rows).move)
    while len(causes) < MOST_CAUSES and rows.sides.sum(axis=1).all():
        if (cause := _next_cause(rows, least)) is None:
            break
        cause = replace(cause, moved=cause.moved * rows.sides[0].sum() / total, turn=len(causes))
        sizes = [abs(each.moved) for each in causes if not each.is_usual]
        if sizes and abs(cause.moved) < _LEAST_PART * min(max(sizes), max(move, max(sizes) / 2)):
            break
        causes.append(cause)
        rows = rows.without(cause.rows) if cause.cuts else rows.levelled()
    largest = max((abs(cause.moved) for cause in causes), default=0)
    if any(not cause.is_usual and abs(cause.moved) > 0.1 * largest for cause in causes):
        causes.sort(key=lambda cause: cause.is_usual)
    return causes


def _next_cause(rows: Observations, least: float) -> Cause | None:
    rates = Rates(rows)
    rate, mix = _rate_cause(rates, least), _mix_cause(Mix(rows), least)
    if rate is None or mix is None:
        return rate or mix
    parts = np.column_stack([rates.stats @ (rate.rows & inside) for inside in (mix.rows, ~mix.rows)])
    apart_from_mix = rates.of(parts).excess.sum() * rates.unit / rows.sides[0].sum()
    return mix if apart_from_mix / rate.moved < 0.5 or abs(mix.moved) > 1.5 * abs(rate.moved) else rate


def _rate_cause(rates: Rates, least: float) -> Cause | None:
    rows = rates.rows
    search = _search(rows, rates.stats, rates, _DISCOUNT)
    whole, found = search.evaluate(()), search.best(width=6)
    sure = [each for each in found if _evidence(rates, each) > least]
    account = _best_account(search, sure) if sure else []
    if _evidence(rates, whole) > least and (not account or _is_everywhere(rates, account)):
        account = [whole]
    if not account:
        return None
    best = search.evaluate(trimmed(rates, [each.cuts for each in account]))
    own = rates.of(best.sums[:, None])
    is_usual = bool(own.excess[0] ** 2 < _USUAL_SWINGS**2 * own.swing[0])
    moved = float(own.excess[0] * rates.unit / rows.sides[0].sum())
    return Cause(best.cuts, rows.grid.mask(best.cuts), moved, _evidence(rates, account[0]), is_usual=is_usual)


def _search(rows: Observations, stats: Floats, score: Score, discount: float) -> Search:
    """Each value is a cause of its own, so a condition names only one."""
    return Search(
        rows.grid, stats, score, rows.weights > 0, discount=discount, most_values=1, may_negate=False
    )


def _evidence(rates: Rates, found: Found) -> float:
    """The price of a slice is the log of the number of slices like it, so this is Bonferroni's rule."""
    if found.score + found.price <= 0:
        return 0.0
    return float(rates.of(found.sums[:, None]).surprise[0] - found.price)


def _is_everywhere(rates: Rates, account: list[Found]) -> bool:
    """Whether the rows outside the account moved nearly as far as its first slice did."""
    outside = ~np.logical_or.accumulate([rates.rows.grid.mask(each.cuts) for each in account])
    rests = rates.of(rates.stats @ outside.T)
    shares = rests.now / rates.whole.now
    last = max(int((shares > 0.1).sum()) - 1, 0)
    return bool(shares[0] < 0.02 or rests.move[last] / rates.of(account[0].sums[:, None]).move[0] > _NEARLY)


def _best_account(search: Search, found: list[Found]) -> list[Found]:
    """With several causes, the best single slice is often one that cuts across them all.

    So each of the best slices is completed by those that best explain the other rows, and the totals compared.
    """
    singles = [each for each in found[_CANDIDATES // 2 :] if len(each.cuts) == 1]
    found = [*found[: _CANDIDATES // 2], *singles][:_CANDIDATES]
    members, stats = _atoms(search, found)
    discounts = search.discount ** np.array([len(each.cuts) for each in found])
    prices = np.array([each.price for each in found])
    further = _FURTHER_PRICE * max(found[0].score, 0)

    def account(first: int) -> Iterator[tuple[float, int]]:
        yield found[first].score, first
        left = ~members[first]
        for _ in range(_FURTHER):
            scores = search.score((stats * left) @ members.T) * discounts - prices - further
            if scores.max() <= 0:
                return
            yield float(scores.max()), int(scores.argmax())
            left = left & ~members[scores.argmax()]

    accounts = [list(account(first)) for first in range(min(_STARTS, len(found)))]
    best = max(accounts, key=lambda steps: sum(score for score, _ in steps))
    return [found[place] for _, place in sorted(best, reverse=True)]


def _atoms(search: Search, found: list[Found]) -> tuple[Mask, Floats]:
    """Rows that lie in the same slices, as one: whether each slice holds each such atom, and the atoms' sums."""
    keys = np.zeros(search.grid.rows, np.int64)
    for bit, each in enumerate(found):
        keys |= search.grid.mask(each.cuts).astype(np.int64) << bit
    keys, atoms = np.unique(keys, return_inverse=True)
    members = (keys >> np.arange(len(found))[:, None]) & 1 == 1
    return members, np.stack([np.bincount(atoms, each) for each in search.stats])


def _mix_cause(mix: Mix, least: float) -> Cause | None:
    rows = mix.rows
    search = _search(rows, mix.stats, mix, 0.9)
    for found in search.best(depth=2, width=3)[:1]:
        moved = float(mix.moved(found.sums[:, None])[0])
        if found.score > least and moved / mix.move > 0.25 and _mean_moved(rows):
            return Cause(found.cuts, rows.grid.mask(found.cuts), moved, found.score, is_mix=True)
    return None


def _mean_moved(rows: Observations) -> bool:
    """A change of mix is no explanation of a mean that stayed within its noise."""
    rates = Rates(rows)
    excess = Mix(rows).move * rows.sides[0].sum() / rates.unit
    return bool(excess**2 > 9 * rates.whole.variance[0])
