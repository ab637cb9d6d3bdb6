"""The last word on a slice's conditions, by a test of the rows that each condition would leave out.

The score hardly changes with a part that is small beside the rest, even where that part plainly did or did not move.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from dredist.findings.beam import Cuts
from dredist.findings.grid import Cut, Levels
from dredist.jobs.explain.scores import Rates, RateSums

_MOST_CONDITIONS = 3
# In standard errors: rows have moved beyond the first, and are taken as unmoved within the second.
_MOVED, _UNMOVED = 5.0, 3.0
_LEAST_MOVE, _MOST_MOVE = 0.15, 0.6
"""Of the slice's own move, for the same two verdicts."""
_KEPT_EXCESS, _MOST_OF_IT = 0.85, 0.7


def trimmed(rates: Rates, account: Sequence[Cuts]) -> Cuts:
    """The account's first slice, widened to take in rows that moved and narrowed to leave out rows that did not."""
    cuts = account[0]
    for cut in account[0]:
        rest = tuple(other for other in cuts if other != cut)
        if rest and _has_moved_too(rates, cuts, rest, account[1:]):
            cuts = rest
    while 0 < len(cuts) < _MOST_CONDITIONS and (best := max(_narrowings(rates, cuts), default=None)):
        cuts = (*cuts, best[1])
    return cuts


def _has_moved_too(rates: Rates, cuts: Cuts, wider: Cuts, others: Sequence[Cuts]) -> bool:
    """Of the rows that the wider slice adds. Another cause that is only a part of them does not count."""
    grid, weights = rates.rows.grid, rates.rows.weights
    inside, around = grid.mask(cuts), grid.mask(wider)
    added, outside = around & ~inside, ~around
    for other in map(grid.mask, others):
        outside &= ~other
        if weights @ (added & other) < _MOST_OF_IT * (weights @ added):
            added &= ~other
    own, new, rest = (rates.within(rows) for rows in (inside, added, outside))
    return _errors(new, own) > _MOVED and bool((new.move - rest.move)[0] / own.move[0] > _LEAST_MOVE)


def _errors(part: RateSums, own: RateSums) -> float:
    """How far a part moved in the slice's direction, in standard errors."""
    return float(part.excess[0] * np.sign(own.excess[0]) / np.sqrt(part.variance[0] + 1e-12))


def _narrowings(rates: Rates, cuts: Cuts) -> Iterator[tuple[float, Cut]]:
    """Conditions that keep most of the excess, each with the evidence that the other rows did not share the move."""
    grid = rates.rows.grid
    inside = grid.mask(cuts)
    own = rates.within(inside)
    for index, axis in enumerate(grid.axes):
        if not isinstance(axis, Levels):
            continue
        excesses = np.bincount(axis.codes, rates.stats[2] * inside * np.sign(own.excess[0]), axis.size)
        cut = Cut(index, (int(excesses[:-1].argmax()),))
        kept, left = (rates.within(inside & rows) for rows in (grid.mask([cut]), ~grid.mask([cut])))
        if not (left.size[0] > 1e-9 and kept.excess[0] / own.excess[0] >= _KEPT_EXCESS):
            continue
        if _errors(left, own) < _UNMOVED and left.move[0] / kept.move[0] < _MOST_MOVE:
            evidence = _shortfall(left, float(kept.move[0])) / rates.per_size
            if evidence > _UNMOVED**2:
                yield evidence, cut


def _shortfall(part: RateSums, move: float) -> float:
    """The squared gap between the part's amount and what this move would have made it, over its size."""
    size, excess = float(part.size[0]), float(part.excess[0])
    if part.is_signed:
        return (move * size - excess) ** 2 / size
    held, moved = size + excess / 2, (size - excess / 2) * np.exp(move)
    return float((moved - held) ** 2 / ((moved + held) / 2 + 1e-12))
