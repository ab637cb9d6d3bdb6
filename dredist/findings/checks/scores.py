"""Whether too many rows score high, and the slices that gather those rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dredist.findings.beam import Cuts, Search
from dredist.findings.candidate import Candidate, Inputs, Scored
from dredist.findings.describing import describe
from dredist.findings.noise import split_evidence, tail_evidence
from dredist.findings.pair import DISCOUNT, Pair, slice_evidence
from dredist.findings.slices import Slice
from dredist.solve.discovery import at_or_above, bin_floors
from dredist.types import Floats, Integers, Mask

_MOST_SLICES, _BLAMED_ROWS = 5, 300
_LEAST_EVIDENCE = 3
_TOP_SHARE, _LEAST_RATIO, _LEAST_RATIO_IF_CLUMPED = 0.2, 2, 5


def rank_evidence(
    histogram: Integers, calibration: Integers, least_ratio: float = _LEAST_RATIO
) -> tuple[float, float]:
    """That so many of the highest scores are the data's, and the score from which that is most so."""
    now, before = at_or_above(histogram), at_or_above(calibration)
    share = now[0] / (now[0] + before[0])
    is_tried = (before <= _TOP_SHARE * before[0]) & (now * before[0] > least_ratio * before * now[0])
    # The chance is split between thresholds, each twice as deep into the reference's scores as the last.
    evidence = np.where(is_tried, split_evidence(now, before, share) - np.log(np.log2(before + 2) + 1), 0)
    return float(evidence.max()), float(bin_floors()[len(evidence) - 1 - evidence[::-1].argmax()])


def gap_evidence(
    histogram: Integers, calibration: Integers | None, lightness: float = 0.0
) -> tuple[float, float]:
    """That the data's highest scores lie so far above all others, and the least of those scores."""
    others = 0 * histogram if calibration is None else calibration
    floors, now = bin_floors().astype(np.float64), at_or_above(histogram)
    highest = np.flatnonzero(others).max(initial=0)
    found = [(0.0, np.inf)]
    for place in np.flatnonzero((histogram > 0) & (now <= max(_TOP_SHARE * now[0], 1)))[::-1]:
        below = (histogram + others)[:place]
        if place > highest and not below[-1:].any() and len(held := np.flatnonzero(below)[-30:]):
            peers = np.repeat(floors[held], np.minimum(below[held], 30))
            found.append(
                (
                    tail_evidence(floors[place], peers, 1, lightness) - np.log(now[place] * (now[place] + 1)),
                    floors[place],
                )
            )
    return max(found)


def score_evidence(histogram: Integers, calibration: Integers | None) -> tuple[float, float]:
    """By the ranks or by a gap, whichever tells more."""
    if calibration is None:
        return gap_evidence(histogram, None)
    evidence, score = max(rank_evidence(histogram, calibration), gap_evidence(histogram, calibration))
    return evidence - np.log(2), score


def high_scores(inputs: Inputs) -> Iterator[Candidate]:
    """The first slice has the evidence of the scores. Where there is a reference, each is also counted against it."""
    if (pair := inputs.pair) is None or (scored := inputs.scored) is None or not scored.histogram.any():
        return
    histogram = np.ceil(scored.histogram / pair.copies[1]).astype(np.int64)
    if not inputs.is_clumped:
        evidence, score = score_evidence(histogram, scored.calibration)
    elif inputs.has_reference or scored.calibration is None:
        evidence, score = 0.0, np.inf
    else:
        evidence, score = rank_evidence(histogram, scored.calibration, _LEAST_RATIO_IF_CLUMPED)
    odd_from = scored.odd_from if np.isfinite(scored.odd_from) or evidence < _LEAST_EVIDENCE else score
    is_odd = scored.scores >= odd_from
    found = list(_slices(pair, scored, is_odd))
    if is_odd.any() and not found and evidence > 0:
        found = [(_unplaced(scored, is_odd), is_odd)]
    sizes = [scored.stands_for[rows & (scored.scores >= score)].sum() for _, rows in found]
    for (candidate, rows), size in zip(found, sizes, strict=True):
        # A slice has the part of the evidence that its rows gave, and the largest has it all.
        own = evidence * size / max(sizes) if size else 0.0
        is_listed = not inputs.is_clumped and bool(rows.any()) and np.isfinite(scored.odd_from)
        excess = (
            np.average(scored.scores[rows], weights=scored.stands_for[rows]) / odd_from if rows.any() else 0
        )
        gravity = float(min(own, 30) / 3 + excess * np.log2(1 + scored.stands_for[rows].sum()))
        yield replace(
            candidate, evidence=own, gravity=gravity, price=None, is_listed=is_listed, deviance=gravity
        )
        if inputs.has_reference and candidate.price is not None:
            yield replace(candidate, evidence=np.inf, price=candidate.price + np.log(2))


def _unplaced(scored: Scored, is_odd: Mask) -> Candidate:
    """No slice that may be named holds the odd rows, but most may be odd in one column."""
    rows = np.flatnonzero(is_odd)
    blamed = [names[0] if names else "" for names in scored.blame(rows[:: len(rows) // _BLAMED_ROWS + 1])]
    column, count = Counter(blamed).most_common(1)[0]
    column = column if count > len(blamed) / 2 else ""
    claim = "more rows than usual are odd" + f", mostly in {column}" * bool(column)
    return Candidate("odd", column, Slice(), claim=claim)


def _slices(pair: Pair, scored: Scored, is_odd: Mask) -> Iterator[tuple[Candidate, Mask]]:
    """Rows that share a slice go first. Then each extreme row that is left is told by the column to blame."""
    waiting, may_share, count = is_odd.copy(), True, 0
    for _ in range(2 * _MOST_SLICES):
        waiting &= pair.live
        if count >= _MOST_SLICES or not waiting.any():
            return
        found = _search(pair, scored, waiting).best() if may_share else []
        may_share = bool(found) and found[0].score > _LEAST_EVIDENCE
        if may_share:
            cuts, what, seen = found[0].cuts, None, pair.grid.mask(found[0].cuts)
        else:
            seeds = waiting & (scored.scores >= scored.extreme_from) if count else waiting
            if not seeds.any():
                return
            cuts, seen = _by_blame(
                pair, scored, waiting, int(np.argmax(np.where(seeds, scored.scores, -np.inf)))
            )
            what = cuts[0] if cuts else None
        if cuts and _is_in_excess(pair, scored, pair.grid.mask(cuts), 2 * _LEAST_EVIDENCE * bool(count)):
            described, count = describe(pair, cuts, what), count + 1
            yield described.candidate, described.rows & waiting
            pair = described.remainder(pair)
        waiting &= ~seen


def _search(pair: Pair, scored: Scored, rows: Mask) -> Search:
    usual = pair.live & ~pair.is_current
    stats = np.stack([rows, usual, rows * scored.stands_for, usual * scored.stands_for]).astype(float)
    return Search(
        pair.grid, stats, partial(_gathers, stats.sum(axis=1)), rows | usual, pair.axes, discount=DISCOUNT
    )


def _gathers(totals: Floats, sums: Floats) -> Floats:
    """Many of the odd rows, and few of the usual ones."""
    purity = sums[2] / np.maximum(sums[2] + sums[3], 1e-300)
    is_enriched = (sums[0] > 0.5) & (sums[0] * totals[1] > sums[1] * totals[0])
    return np.where(is_enriched, slice_evidence(totals, sums) * np.sqrt(purity.clip(0)), 0)


def _by_blame(pair: Pair, scored: Scored, waiting: Mask, seed: int) -> tuple[Cuts, Mask]:
    """A slice that holds the seed and begins with the column to blame, and the rows that were considered for it."""
    others = np.flatnonzero(waiting)
    others = np.union1d(others[np.argsort(-scored.scores[others], kind="stable")[:_BLAMED_ROWS]], [seed])
    blamed = dict(zip(others.tolist(), scored.blame(others), strict=True))
    axes = [axis for name in blamed[seed] for axis in pair.axes if pair.grid.axes[axis].column == name]
    leading = [axis for axis in axes if pair.grid.axes[axis].column == pair.grid.axes[axes[0]].column]
    alone, alike = np.arange(len(waiting)) == seed, np.zeros(len(waiting), bool)
    alike[[row for row, names in blamed.items() if names[:1] == blamed[seed][:1]]] = True
    for rows in (alike, alone) if axes else ():
        search = replace(_search(pair, scored, rows), axes=axes, choice_price=0.1)
        first = replace(search, axes=leading).best(depth=1)
        cuts = search.best(depth=2, start=first[0].cuts)[0].cuts if first else ()
        if cuts and (inside := pair.grid.mask(cuts))[seed]:
            return cuts, inside
    return (), alone


def _is_in_excess(pair: Pair, scored: Scored, inside: Mask, least_evidence: float) -> bool:
    """The tail of a column holds odd rows in any table. A finding needs more of them than the reference has."""
    rows = inside & pair.live
    now, expected = (scored.stands_for[rows & side].sum() for side in (pair.is_current, ~pair.is_current))
    counts = np.stack([scored.stands_for * pair.is_current, ~pair.is_current])
    is_sure = slice_evidence(counts.sum(axis=1), counts @ rows) >= least_evidence
    return bool(now >= 2 * expected and (is_sure or (scored.scores[rows] >= scored.extreme_from).any()))
