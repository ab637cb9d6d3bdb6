"""Where a column is wrong: the conditions on the other columns under which its distribution changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dredist.findings.beam import Cuts, Search
from dredist.findings.grid import REGION, Bins, Cut
from dredist.findings.pair import DISCOUNT, Pair, log_likelihood_ratio, slice_evidence
from dredist.types import Floats, Mask

_CLASSES = 24
_FEWEST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Change:
    axis: int
    place: Cuts
    evidence: float
    """That the column differs there, after the price of the conditions and of the column's cells."""
    search: Search
    """The one that found the place."""


def best_change(pair: Pair, cuts: Cuts) -> Change | None:
    """The slice ``cuts`` differs between the tables. Which of its columns changed, and where?"""
    cuttable = [cut for cut in cuts if pair.grid.axes[cut.axis].kind != REGION]
    changes = [
        change for cut in cuttable for change in _changes(pair, cut, tuple(c for c in cuts if c != cut))
    ]
    return max(changes, key=lambda change: change.evidence, default=None)


def _changes(pair: Pair, cut: Cut, others: Cuts) -> Iterator[Change]:
    axis, sides = pair.grid.axes[cut.axis], pair.sides
    features = [(pair.grid.mask([cut]).astype(float), pair.live)]
    if isinstance(axis, Bins):
        is_number = pair.live & (axis.codes < axis.missing)
        counts = np.bincount(axis.codes, pair.weights * is_number, axis.size)
        features.append((((counts.cumsum() - counts / 2) / max(counts.sum(), 1e-300))[axis.codes], is_number))
    tried = set()
    for feature, rows in features:
        if not rows.any() or (variance := feature[rows].var()) == 0:
            continue
        stats, axes = np.vstack([sides, sides * feature]), pair.without_axis(cut.axis).axes
        search = Search(pair.grid, stats, partial(_moved_mean, variance), rows, axes, discount=DISCOUNT**1.5)
        options = [search.evaluate(()), search.polished(search.evaluate(others))]
        if isinstance(axis, Bins):
            options += search.best(depth=2, width=3)[:1]
        place = max(options, key=lambda found: found.score)
        if frozenset(place.cuts) not in tried:
            tried.add(frozenset(place.cuts))
            evidence = _column_evidence(pair, cut.axis, pair.grid.mask(place.cuts))
            price = place.price + np.log(len(pair.grid.axes))
            yield Change(cut.axis, place.cuts, evidence * DISCOUNT ** (len(place.cuts) + 1) - price, search)


def _moved_mean(variance: float, sums: Floats) -> Floats:
    """With the whole column's variance: a place's own would favour the narrow ones, whatever moved."""
    now, before = np.maximum(sums[:2], 1e-9)
    evidence = np.square(sums[2] / now - sums[3] / before) / (2 * variance * (1 / now + 1 / before))
    return np.where(np.minimum(now, before) >= _FEWEST_ROWS, evidence, 0)


def _column_evidence(pair: Pair, index: int, place: Mask) -> float:
    axis, sides = pair.grid.axes[index], pair.sides[:, place]
    now, before = (np.bincount(axis.codes[place], side, axis.size) for side in sides)
    if not isinstance(axis, Bins) and np.count_nonzero(now + before) > _CLASSES:
        cells = np.full(axis.size, _CLASSES)
        cells[np.argsort(-(now + before), kind="stable")[:_CLASSES]] = np.arange(_CLASSES)
        now, before = np.bincount(cells, now), np.bincount(cells, before)
    return float(log_likelihood_ratio(now, before)) - np.count_nonzero(now + before)


def place_of_rows(pair: Pair, cuts: Cuts, what: Cut) -> Cuts:
    """Further conditions that nearly all of the slice's current rows meet, and most other rows do not."""
    inside = pair.grid.mask(cuts)
    rows = pair.live & pair.is_current & pair.grid.mask(cut for cut in cuts if cut != what)
    if not (rows & inside).any():
        return ()
    stats = np.stack([rows & inside, rows & ~inside]) * pair.weights
    used = {pair.grid.axes[cut.axis].column for cut in cuts}
    axes = [
        k for k in pair.axes if pair.grid.axes[k].column not in used and not _is_empty(pair, k, rows & inside)
    ]
    search = Search(
        pair.grid, stats, partial(_gathered, stats.sum(axis=1)), rows, axes, price=5, discount=DISCOUNT
    )
    found = replace(search, most_values=2).best(depth=3 - len(cuts), width=3)
    return found[0].cuts if found and found[0].score > 0 else ()


def _is_empty(pair: Pair, index: int, rows: Mask) -> bool:
    """A column that is missing in the faulty rows shares their fault. It is not their place."""
    axis = pair.grid.axes[index]
    if isinstance(axis, Bins):
        return bool(np.mean(axis.codes[rows] == axis.missing) > 0.9)
    return None in axis.values and bool(np.mean(axis.codes[rows] == axis.values.index(None)) > 0.9)


def _gathered(totals: Floats, sums: Floats) -> Floats:
    is_place = (sums[0] >= 0.96 * totals[0]) & (sums[1] <= 0.6 * totals[1])
    return np.where(is_place, slice_evidence(totals, sums), 0)
