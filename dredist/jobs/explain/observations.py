"""Both samples as arrays, with what each row is expected to hold and how far chance moves it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dredist.engine.folds import scrambled
from dredist.findings.grid import Grid, Levels
from dredist.jobs.explain.drawing import Side
from dredist.types import Floats, Integers, Mask

STRETCHES = 4
"""The reference is cut into this many runs of rows. How a slice varies between them is its usual swing."""
_MEDIAN_SQUARE = 0.455
_FEWEST_CELLS = 5
_SORTED_FROM = 0.5


@dataclass(frozen=True, eq=False)
class Counted:
    """For a table in which a row is the mean of as many observations as its weight says. Each array is by row."""

    dispersion: float
    """The variance of one observation, in units of the mean where the metric is never negative."""
    amount_variances: Floats
    """What the row adds to the variance of a slice's excess over its baseline."""
    weight_variances: Floats


@dataclass(frozen=True, eq=False)
class Observations:
    grid: Grid
    is_current: Mask
    values: Floats
    weights: Floats
    """0 for rows that are not measured, or that a finding has explained."""
    baselines: Floats
    stretches: Integers
    is_signed: bool
    counted: Counted | None = None

    @classmethod
    def of(cls, grid: Grid, reference: Side, current: Side) -> Observations:
        is_current = np.arange(grid.rows) >= len(reference.data)
        values, weights = (
            np.append(reference.values, current.values),
            np.append(reference.weights, current.weights),
        )
        is_share = values.min() >= 0 and values.max() <= 1
        if is_share and reference.totals.mean > 0.5:
            # A success rate tells the same story as its failure rate, whose noise is like that of a count.
            values = 1 - values
        baselines = np.full(grid.rows, np.average(values[~is_current], weights=reference.weights))
        stretches = np.append(reference.progress * STRETCHES, np.zeros(len(current.data))).astype(int)
        plain = cls(grid, is_current, values, weights, baselines, stretches, bool(values.min() < 0))
        is_counts = reference.is_whole and current.is_whole and (weights == np.floor(weights)).all()
        if is_counts and weights[weights > 0].mean() >= 3 and (by_cell := _by_cell(plain, is_share)):
            return by_cell
        scales = np.where(
            is_current, *(side.weights[side.weights > 0].mean() for side in (current, reference))
        )
        return replace(plain, weights=weights / scales, stretches=stretches * (not _is_sorted(plain)))

    @property
    def sides(self) -> Floats:
        """Each row's weight as a current row, and as a reference row."""
        return np.stack([self.weights * self.is_current, self.weights * ~self.is_current])

    def without(self, rows: Mask) -> Observations:
        return replace(self, weights=self.weights * ~rows)

    def levelled(self) -> Observations:
        """With the change that all rows share taken out of the current ones."""
        now, before = self.sides @ self.values / self.sides.sum(axis=1)
        if self.is_signed or min(now, before) <= 0:
            return replace(self, values=self.values - self.is_current * (now - before), is_signed=True)
        return replace(self, values=self.values * np.where(self.is_current, before / now, 1))


def _is_sorted(rows: Observations) -> bool:
    """Whether the reference is ordered by something other than time, so that its stretches hold different rows."""
    kept = ~rows.is_current
    stretches = rows.stretches[kept]
    is_high = rows.values[kept] > np.median(rows.values[kept])
    for codes in (is_high, *(axis.codes[kept] for axis in rows.grid.axes if axis.kind != "time")):
        cells = np.bincount(
            codes.astype(int) * STRETCHES + stretches, minlength=(int(codes.max()) + 1) * STRETCHES
        )
        table = cells.reshape(-1, STRETCHES)
        table = table[table.sum(axis=1) >= 20]
        lopsided = table.min(axis=1) == 0
        if table[lopsided].sum() > _SORTED_FROM * len(codes):
            return True
    return False


def _by_cell(rows: Observations, is_share: bool) -> Observations | None:
    """Each combination of the conditions gets its own baseline. None if few of them are in both tables."""
    keys = np.zeros(rows.grid.rows, np.uint64)
    for axis in rows.grid.axes:
        keys = scrambled(keys ^ axis.codes.astype(np.uint64))
    cells = np.unique(keys, return_inverse=True)[1]
    now, before = (_Cells.of(cells, side, rows.values) for side in rows.sides)
    is_matched = (now.weights > 0) & (before.weights > 0)
    if is_matched.sum() < _FEWEST_CELLS or now.weights[is_matched].sum() < 0.5 * now.weights.sum():
        return None
    overall = rows.baselines[0]
    prior = min(1 / max(overall, 1e-9), np.median(before.weights[is_matched])) if is_share else 1.0
    usual = (before.means * before.weights + prior * overall) / (before.weights + prior)
    dispersion = _dispersion(rows, cells, is_share)
    variances = _mean_variances(now, before, usual, dispersion, rows.is_signed)
    own = np.where(rows.is_current, now.weights[cells], before.weights[cells])
    counted = Counted(
        dispersion,
        variances[cells] * own * rows.weights * (rows.is_current | ~is_matched[cells]),
        rows.weights * (1 + _weight_variation(now, before) * own),
    )
    # A table that was grouped by a column of few whole numbers has them as codes, in which ranges mean nothing.
    codes = {axis.column for axis in rows.grid.axes if isinstance(axis, Levels)}
    axes = [axis for axis in rows.grid.axes if isinstance(axis, Levels) or axis.column not in codes]
    return replace(rows, grid=replace(rows.grid, axes=axes), baselines=usual[cells], counted=counted)


@dataclass(frozen=True, eq=False)
class _Cells:
    """One table's sums for each combination of the conditions."""

    weights: Floats
    means: Floats
    scatter: Floats
    """The variance of each mean, going by how the cell's rows differ. It is 0 for a single row."""

    @classmethod
    def of(cls, cells: Integers, weights: Floats, values: Floats) -> _Cells:
        totals, rows = (np.bincount(cells, each).astype(float) for each in (weights, weights > 0))
        means = np.bincount(cells, weights * values) / np.maximum(totals, 1)
        squares = np.bincount(cells, np.square(weights * (values - means[cells])))
        return cls(totals, means, squares / np.maximum(totals, 1) ** 2 * rows / np.maximum(rows - 1, 1))


def _mean_variances(now: _Cells, before: _Cells, usual: Floats, dispersion: float, is_signed: bool) -> Floats:
    """Of the difference between each cell's two means, or of its one mean about the overall one."""
    overall = np.average(before.means, weights=before.weights)
    levels = 1 if is_signed else (np.maximum(usual, before.means) + now.means) / 2
    sampling = (
        dispersion * levels * sum((side.weights > 0) / np.maximum(side.weights, 1) for side in (now, before))
    )
    # Failures come in bursts, so the side with the higher mean is the one whose scatter can explain the gap.
    bursts = np.where(now.means > before.means, now.scatter, before.scatter)
    unseen = max(
        np.average(np.square(usual - overall), weights=before.weights), 0 if is_signed else overall**2
    )
    return np.maximum(sampling, 2 * bursts) + unseen * (now.weights * before.weights == 0)


def _weight_variation(now: _Cells, before: _Cells) -> float:
    """The relative variance of a large cell's weight, which is far more than a count's would be."""
    first, second = now.weights / now.weights.sum(), before.weights / before.weights.sum()
    gaps = np.square(first - second) / np.maximum(np.square((first + second) / 2), 1e-300)
    return float(np.median(gaps[second >= np.median(second[second > 0])]) / _MEDIAN_SQUARE / 2)


def _dispersion(rows: Observations, cells: Integers, is_share: bool) -> float:
    """From how rows of one cell differ: within the reference if it has several, and otherwise between the tables."""
    for weights in (rows.sides[1], rows.weights):
        totals = np.bincount(cells, weights)[cells]
        means = np.bincount(cells, weights * rows.values)[cells] / np.maximum(totals, 1)
        usable = (weights > 0) & (weights < totals) & (rows.is_signed | (means > 0))
        if usable.sum() >= 2 * _FEWEST_CELLS:
            break
    w, total, mean = weights[usable], totals[usable], means[usable]
    squares = w * np.square(rows.values[usable] - mean) / (1 - w / total) / (1 if rows.is_signed else mean)
    # Capped, as the cells that changed are among them.
    capped = np.minimum(squares, 20 * np.median(squares)) if len(squares) else np.zeros(1)
    least = 1.0 if is_share else 1e-9 * (1 + abs(rows.baselines[0]))
    return float(max(capped.mean(), least))
