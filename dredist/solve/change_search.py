"""From a series, or from each period's mean features, to change points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from dredist.kernel.basis import Basis
from dredist.kernel.centers import place_centers, typical_distance
from dredist.solve.change_points import (
    SHORTEST_SEGMENT,
    Segmentation,
    allow_for_autocorrelation,
    principal_components,
    remove_drift,
    segment,
    sharpen,
)
from dredist.solve.change_scores import ChangeScore, choose_window
from dredist.solve.seasons import SHORT_SEASONS, find_season, remove_season

_CENTERS = 32
_CURVE_POINTS = 500
_FARTHEST = 1e4
_SPIKE = 5
# Kernels of the typical width see shape, but cannot tell a far level from a near one.
_WIDE = 3
# One odd value shows in two subsequences.
_SHORTEST = SHORTEST_SEGMENT + 1


@dataclass(frozen=True, eq=False)
class Found:
    cuts: list[int]
    """The first step after each change."""
    strengths: list[float]
    """The score between the segments on either side of each cut."""
    steps: np.ndarray
    curve: np.ndarray
    """The score between sliding windows at those steps."""
    window: int
    season: int | None
    drifts: bool
    on_increments: bool = False


@dataclass(frozen=True, eq=False)
class _View:
    """One way to turn the series into points, and the best cuts under it."""

    points: np.ndarray
    score: ChangeScore
    best: Segmentation


def search_series(
    x: np.ndarray, clock: np.ndarray, score: str, rng: np.random.Generator, seasons: Sequence[int] = ()
) -> Found:
    """The changes in finite ``x`` (steps, columns). ``seasons`` are long cycles that the calendar suggests.

    Subsequences of two values show a change of level, spread or shape. A series that wanders or grows has
    no level, and its changes show in its increments. The view with more evidence is taken.
    """
    x = _standardized(x, 1e-15 * np.median(np.abs(x), axis=0))
    # A spike must not leak into the cycle or the slope.
    bounded = np.clip(x, -_SPIKE, _SPIKE)
    season = find_season(bounded, clock, [*SHORT_SEASONS, *seasons])
    if season:
        x = _standardized(x - bounded + remove_season(bounded, clock, season), 1e-5)
    despiked = _despiked(x)
    line = segment(despiked, clock)
    level = _standardized(x - despiked + remove_drift(despiked, clock, line.cuts)) if line.drifts else x
    pairs = _pairs(level)
    increments = np.diff(x, axis=0) / np.diff(clock)[:, None]
    increments = _standardized(np.vstack([increments[:1], increments]))
    views = [_view(pairs, width, clock, season, score, rng) for width in (1, _WIDE)]
    views = [replace(view, best=allow_for_autocorrelation(view.best, level, clock)) for view in views]
    views.append(_view(increments, 1, clock, season, score, rng))
    view = max(views, key=lambda each: each.best.evidence)
    on_increments = view.points is increments
    if not on_increments:
        cuts = view.best.cuts + _hidden_cuts(level, clock, view.best.cuts, score, rng)
        view = replace(view, best=replace(view.best, cuts=_on_values(_despiked(level), tuple(sorted(cuts)))))
    return _describe(view, season, on_increments=on_increments, drifts=line.drifts and not on_increments)


def _pairs(x: np.ndarray) -> np.ndarray:
    return np.hstack([np.vstack([x[:1], x[:-1]]), x])


def _hidden_cuts(
    x: np.ndarray, clock: np.ndarray, cuts: tuple[int, ...], score: str, rng: np.random.Generator
) -> tuple[int, ...]:
    """Cuts that much larger changes hid: each segment that is narrow beside the whole is searched on its own scale."""
    more: list[int] = []
    whole = np.linalg.norm(_despiked(x).std(axis=0))
    for start, end in pairwise([0, *cuts, len(x)]):
        if end - start >= 8 * _SHORTEST and np.linalg.norm(x[start + 1 : end - 1].std(axis=0)) < whole / 3:
            points = _pairs(_standardized(x[start + 1 : end - 1]))
            best = _view(points, _WIDE, clock[start + 1 : end - 1], None, score, rng).best
            # A second search is a second chance of a false alarm, so each cut must pay its price twice.
            more += [start + 1 + cut for cut in best.cuts if best.evidence > len(best.cuts)]
    return tuple(more)


def _on_values(x: np.ndarray, cuts: tuple[int, ...]) -> tuple[int, ...]:
    """Undo the work of the one subsequence that straddles a change and so belongs to neither side.

    It moves the cut by a step or, in clean data, earns a short segment of its own.
    """
    if not cuts:
        return cuts
    means, spurious = [np.median(part, axis=0) for part in np.split(x, cuts)], set()
    for k, (start, end) in enumerate(pairwise(cuts)):
        before, own, after = means[k : k + 3]
        gaps = np.linalg.norm([own - before, own - after, after - before], axis=1)
        if end - start < 2 * _SHORTEST and gaps[:2].min() < 0.3 * gaps[2]:
            spurious.add(start if gaps[0] < gaps[1] else end)
    return sharpen(x, [cut for cut in cuts if cut not in spurious], 1)


def _standardized(x: np.ndarray, rounding: float | np.ndarray = 1e-9) -> np.ndarray:
    """Columns on one scale that outliers do not set. What varies only by ``rounding`` is constant."""
    centred = x - np.median(x, axis=0)
    centred[np.abs(centred) <= rounding] = 0
    spread = np.quantile(np.abs(centred), 0.9, axis=0)
    spread = np.where(spread > 0, spread, np.abs(centred).max(axis=0))
    return np.clip(centred / np.where(spread > 0, spread, 1), -_FARTHEST, _FARTHEST)


def _despiked(x: np.ndarray) -> np.ndarray:
    """``x`` with excursions of a step or two pulled in towards its running median. Steps stay sharp."""
    middle = np.column_stack([median_filter(column, 5, mode="mirror") for column in x.T])
    distances = np.linalg.norm(x - middle, axis=1, keepdims=True)
    limit = 2 * np.quantile(distances, 0.9)
    return middle + (x - middle) * np.minimum(1, limit / np.maximum(distances, 1e-100))


def _view(
    points: np.ndarray,
    width: float,
    clock: np.ndarray,
    season: int | None,
    name: str,
    rng: np.random.Generator,
) -> _View:
    sigma = width * typical_distance(points, points[rng.permutation(len(points))[:200]])
    score = ChangeScore(name, Basis(place_centers(points, _CENTERS, rng), sigma))
    features = principal_components(score.basis.design(points) @ score.root(score.basis.moments(points)))
    if not features.size:
        return _View(points, score, Segmentation())
    return _View(points, score, segment(_despiked(features), clock, season=season, shortest=_SHORTEST))


def _describe(view: _View, season: int | None, *, on_increments: bool, drifts: bool) -> Found:
    points, cuts = view.points, list(view.best.cuts)
    stride = -(-len(points) // _CURVE_POINTS)
    steps = np.arange(0, len(points), stride)
    cells = [view.score.basis.moments(points[start : start + stride]) for start in steps]
    segments = [view.score.basis.moments(points[a:b]) for a, b in pairwise([0, *cuts, len(points)])]
    window = choose_window(len(cells), None)
    curve = view.score.curve(cells, window)
    return Found(
        cuts, view.score.at_cuts(segments), steps, curve, window * stride, season, drifts, on_increments
    )


def search_periods(
    parts: Sequence[np.ndarray], clock: np.ndarray, seasons: Sequence[int] = ()
) -> tuple[Segmentation, int | None]:
    """The changes and the cycle in a table's periods. Each part is (periods, features) for one view of the rows.

    A period is one observation however many rows it has: with enough rows any two periods differ, so a
    change must stand out from how periods usually differ. Each part is measured against its own such noise.
    """
    parts = [_by_own_noise(part) for part in parts]
    leading = principal_components(np.hstack(parts))[:, -2:]
    season = find_season(leading, clock, [*SHORT_SEASONS, *seasons]) if leading.size else None
    if season:
        parts = [remove_season(part, clock, season) for part in parts]
    features = np.hstack([_by_own_noise(_despiked(part)) for part in parts])
    best = segment(features, clock, season=season)
    return allow_for_autocorrelation(best, principal_components(features)[:, -1:], clock), season


def _by_own_noise(part: np.ndarray) -> np.ndarray:
    noise = np.sqrt(np.square(np.diff(part, axis=0)).sum(axis=1).mean())
    return (part - part.mean(axis=0)) / noise if noise > 1e-6 else np.zeros_like(part)
