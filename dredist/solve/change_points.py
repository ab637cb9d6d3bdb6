"""How many changes a sequence of feature vectors has, and where.

The features are such that the squared distance between two stretches' means is their divergence (see
``change_scores``). Least-squares segmentation then puts the cuts where neighbouring segments diverge the most,
and dynamic programming finds the best cuts for each of a range of penalties. A penalised likelihood picks one:

    merit = (degrees of freedom) * sum_j w_j log(plain_j / left_j) / price - (number of cuts) - (cost of a drift)

``left_j`` is the residual sum of squares of principal component j after the segment means, an optional linear
drift and an autoregression; ``plain_j`` is the same with no cut and no drift; ``w_j`` is the component's share of
the variance; ``price`` is the penalty for one cut. The autoregression is refitted for each candidate, so a cut
gains nothing for what autocorrelation explains as well.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from dredist.solve.spectrum import decompose

SHORTEST_SEGMENT = 3
MOST_CELLS = 4000
"""The search is quadratic, so a longer sequence is first averaged into this many cells."""

_RUNGS = 30
# Just under a cut's, so that a slope is not described as a staircase, nor a step as a slope.
_DRIFT_COST = 0.9
# Noise is taken to be at least this share of the variance, or rounding would count in exact data.
_NOISE_FLOOR = 1e-3
# From this many missing steps on, the step before a gap no longer predicts the one after it.
_LONG_GAP = 5
# The evidence that cuts must have rises from 0 to the margin as the lag-1 autocorrelation crosses this range.
_AUTOCORRELATED = (0.72, 0.85)
# For a series of this many steps or more. Shorter ones need a wider margin.
_MARGIN, _MARGIN_STEPS = 0.6, 200


@dataclass(frozen=True)
class Segmentation:
    cuts: tuple[int, ...] = ()
    """The first step of each segment but the first."""
    evidence: float = 0.0
    """Its merit less that of the best model with no cut, in units of the penalty for one cut."""
    drifts: bool = False
    """Whether a gradual drift was allowed for."""


def segment(
    features: np.ndarray, clock: np.ndarray, *, season: int | None = None, shortest: int = SHORTEST_SEGMENT
) -> Segmentation:
    """Cut ``features`` (steps, b). ``clock`` holds each step's whole-number time, and may have gaps."""
    components = principal_components(features)
    if len(features) < 2 * shortest or not components.size:
        return Segmentation()
    width = -(-len(features) // MOST_CELLS)
    if width == 1:
        return _choose(components, clock, season, shortest)
    starts = np.arange(0, len(features) - width + 1, width)
    cells = _means(components, starts)
    coarse = _choose(cells, np.arange(len(cells)), season and round(season / width), shortest)
    cuts = sharpen(components, [int(starts[cut]) for cut in coarse.cuts], width)
    return Segmentation(cuts, coarse.evidence, coarse.drifts)


def allow_for_autocorrelation(found: Segmentation, x: np.ndarray, clock: np.ndarray) -> Segmentation:
    """Drop the cuts that the slow swings of a strongly autocorrelated column of ``x`` could have made.

    Segment means absorb part of a swing, and kernel features of an autoregression do not follow one exactly, so
    the merit overstates the evidence there. The constants were set on simulated series with no change.
    """
    if not found.cuts:
        return found
    x = remove_drift(x, clock, found.cuts) if found.drifts else x
    # Each fitted mean biases the autocorrelation downward, and no cut can raise it above that of the whole.
    within = _autocorrelation(x, found.cuts) + 10 * (len(found.cuts) + 1) / len(x)
    memory = np.minimum(within, _autocorrelation(x, ()) + 6 / len(x)).max()
    margin = _MARGIN * np.sqrt(max(1, _MARGIN_STEPS / len(x)))
    cuts = found.cuts if found.evidence >= np.interp(memory, _AUTOCORRELATED, (0, margin)) else ()
    if memory > _AUTOCORRELATED[1]:
        cuts = tuple(cut for cut in cuts if not _wandered_in_gap(x, clock, cut))
    return Segmentation(cuts, found.evidence if cuts else 0.0, found.drifts)


def _autocorrelation(x: np.ndarray, cuts: tuple[int, ...]) -> np.ndarray:
    """Each column's, at lag 1, within the segments."""
    residuals = _less_means(x, cuts)
    return (residuals[1:] * residuals[:-1]).sum(axis=0) / (np.square(residuals).sum(axis=0) + 1e-12)


def _wandered_in_gap(x: np.ndarray, clock: np.ndarray, cut: int) -> bool:
    """Whether the cut is at a long gap, across which ``x`` moved no farther than a random walk would."""
    first, last = max(cut - 2, 0), min(cut + 1, len(x) - 1)
    ticks = clock[last] - clock[first]
    usual_step = np.diff(x, axis=0)[np.diff(clock) <= _LONG_GAP].std(axis=0)
    is_gap = np.diff(clock[first : last + 1]).max() > _LONG_GAP
    return bool(is_gap and np.all(np.abs(x[last] - x[first]) <= 3 * usual_step * np.sqrt(ticks)))


def remove_drift(x: np.ndarray, clock: np.ndarray, cuts: tuple[int, ...]) -> np.ndarray:
    """``x`` less the one straight line that best fits it within all segments."""
    time = (clock - clock.mean())[:, None]
    within = _less_means(time, cuts)
    return x - time @ (within.T @ x) / np.square(within).sum()


def principal_components(features: np.ndarray) -> np.ndarray:
    """Those that are not negligible, with the largest last."""
    centred = features - features.mean(axis=0)
    # A wide table has more features than periods; the smaller of the two products has the same spectrum.
    wide = centred.shape[1] > len(centred)
    variances, axes = decompose(centred @ centred.T if wide else centred.T @ centred)
    kept = variances > max(1e-3 * variances[-1], 1e-12 * np.square(features).sum())
    return axes[:, kept] * np.sqrt(variances[kept]) if wide else centred @ axes[:, kept]


def _choose(x: np.ndarray, clock: np.ndarray, season: int | None, shortest: int) -> Segmentation:
    judge = _Judge(x, clock, season)
    without_drift = judge.residuals((), drifts=True)
    candidates = sorted(best_cuts(x, shortest) | best_cuts(without_drift, shortest))
    merits = {(cuts, drifts): judge.merit(cuts, drifts) for cuts in candidates for drifts in (False, True)}
    cuts, drifts = max(merits, key=lambda model: merits[model])
    evidence = merits[cuts, drifts] - max(merits[(), False], merits[(), True])
    cuts = _confirmed(remove_drift(x, clock, cuts) if drifts else x, cuts)
    return Segmentation(cuts, evidence if cuts else 0.0, drifts)


def _confirmed(x: np.ndarray, cuts: tuple[int, ...]) -> tuple[int, ...]:
    """Drop, weakest first, the cuts that do not stand out from the noise of their own two segments.

    The merit pools the noise of all segments, which overrates cuts in the noisiest.
    """

    @cache
    def standing(start: int, cut: int, end: int) -> float:
        before, after = x[start:cut], x[cut:end]
        scatter = sum(np.square(side - side.mean(axis=0)).sum(axis=0) for side in (before, after))
        noise = np.maximum(scatter, 1e-100) / (end - start - 2)
        gain = np.square(before.mean(axis=0) - after.mean(axis=0)).sum() / (1 / len(before) + 1 / len(after))
        return float(gain / noise.sum() / _price(noise / noise.sum(), len(x)))

    edges = [0, *cuts, len(x)]
    while standings := list(map(standing, edges, edges[1:], edges[2:])):
        if min(standings) >= 1:
            break
        del edges[1 + int(np.argmin(standings))]
    return tuple(edges[1:-1])


def best_cuts(x: np.ndarray, shortest: int) -> set[tuple[int, ...]]:
    """The exact least-squares segmentations for a range of penalties per cut, the empty one included."""
    n = len(x)
    sums = np.vstack([np.zeros(x.shape[1]), x.cumsum(axis=0)])
    penalties = np.square(x).sum() * np.geomspace(0.5, 0.02 / n, _RUNGS)
    value = np.full((_RUNGS, n + 1), -np.inf)
    value[:, 0] = 0
    previous = np.zeros((_RUNGS, n + 1), dtype=np.intp)
    for end in range(shortest, n + 1):
        starts = end - shortest + 1
        gaps = sums[end] - sums[:starts]
        options = value[:, :starts] + np.einsum("ij,ij->i", gaps, gaps) / (end - np.arange(starts))
        previous[:, end] = options.argmax(axis=1)
        value[:, end] = options[np.arange(_RUNGS), previous[:, end]] - penalties
    return {(), *(_trace_back(row) for row in previous)}


def _trace_back(previous: np.ndarray) -> tuple[int, ...]:
    cuts = [int(previous[-1])]
    while cuts[-1]:
        cuts.append(int(previous[cuts[-1]]))
    return tuple(cuts[-2::-1])


class _Judge:
    """The merit of a segmentation of ``x``, as the module's docstring defines it."""

    def __init__(self, x: np.ndarray, clock: np.ndarray, season: int | None) -> None:
        self.x = x
        self.total = np.square(x).sum(axis=0)
        self.clock = clock
        self.earlier = _predictors(clock, season)
        self.follows = np.diff(clock, prepend=clock[0]) <= _LONG_GAP
        self.plain = self._unpredictable(x)
        self.shares = self.total / self.total.sum()
        self.price = _price(self.shares, len(x))

    def merit(self, cuts: tuple[int, ...], drifts: bool) -> float:
        free = self.follows.sum() - len(cuts) - 1 - self.earlier.shape[1] - drifts
        left = self._unpredictable(self.residuals(cuts, drifts))
        gain = max(free, 0) * self.shares @ np.log(self.plain / left)
        return float(gain / self.price - len(cuts) - drifts * _DRIFT_COST)

    def residuals(self, cuts: tuple[int, ...], drifts: bool) -> np.ndarray:
        return _less_means(remove_drift(self.x, self.clock, cuts) if drifts else self.x, cuts)

    def _unpredictable(self, residuals: np.ndarray) -> np.ndarray:
        """Each component's sum of squares after its own least-squares autoregression."""
        past = np.pad(residuals.T, ((0, 0), (0, 1)))[:, self.earlier] * self.follows[:, None]
        residuals = residuals * self.follows[:, None]
        across = past.transpose(0, 2, 1)
        ridge = 1e-12 * self.total[:, None, None] * np.eye(past.shape[2])
        cross = across @ residuals.T[:, :, None]
        predicted = (np.linalg.solve(across @ past + ridge, cross) * cross).sum(axis=(1, 2))
        return np.square(residuals).sum(axis=0) - predicted + _NOISE_FLOOR * self.total


def _price(shares: np.ndarray, steps: int) -> float:
    """What a cut at a given step gains by chance with probability under 1 / steps.

    That gain is a weighted chi-square, and this is Laurent and Massart's bound on its tail.
    """
    surprise = np.log(steps)
    return float(1 + 2 * np.sqrt(shares @ shares * surprise) + 2 * shares.max() * surprise)


def _predictors(clock: np.ndarray, season: int | None) -> np.ndarray:
    """For each step, the step before it, and that pair one cycle earlier. -1 where there is none."""
    steps = [np.arange(len(clock)) - 1]
    if season and season > 1:
        cycle_ago = np.searchsorted(clock, clock - season, side="right") - 1
        steps += [cycle_ago, cycle_ago - 1]
    return np.maximum(np.column_stack(steps), -1)


def _means(x: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(x, starts) / np.diff(starts, append=len(x))[:, None]


def _less_means(x: np.ndarray, cuts: tuple[int, ...]) -> np.ndarray:
    starts = np.array([0, *cuts])
    return x - np.repeat(_means(x, starts), np.diff(starts, append=len(x)), axis=0)


def sharpen(x: np.ndarray, cuts: list[int], reach: int) -> tuple[int, ...]:
    """Move each cut by up to ``reach`` steps, to where it best separates its two segments."""
    means = _means(x, np.array([0, *cuts]))
    sharp = []
    for cut, (before, after) in zip(cuts, pairwise(means), strict=True):
        leaning = (x[cut - reach : cut + reach] - (before + after) / 2) @ (after - before)
        sharp.append(cut - reach + int(np.append(0, leaning.cumsum()).argmin()))
    return tuple(sharp)
