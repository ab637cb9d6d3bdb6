"""Importance weights: the target's density over the training data's, raked, flattened, clipped and scaled."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from dredist.encoding.learn import check_compatible
from dredist.engine.inputs import open_table
from dredist.engine.passes import reduce_blocks
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.overlap import NO_OVERLAP, Outside, find_outside
from dredist.fitting.pair import EncodedPair, encode_pair
from dredist.fitting.ratio_fit import RatioFit, RatioFunction, default_ratio
from dredist.fitting.supervised import as_matrix, open_target
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.raking import Factors, rake
from dredist.tables.table import Block, Table
from dredist.types import Names, Seed, TableLike

# A fitted ratio is often exactly 0. A small positive one keeps every fold and every class usable.
_LEAST_RATIO = 1e-3
_CAPS = np.geomspace(_LEAST_RATIO, 1e9, 8192)
LITTLE_OVERLAP = 0.05
FEW_EFFECTIVE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class WeightFunction:
    """All that a worker needs to weigh rows."""

    ratio: RatioFunction
    dtype: DTypeLike
    flatten: float
    factors: Sequence[Factors] = ()
    cap: float = np.inf
    scale: float = 1.0

    @property
    def columns(self) -> list[str]:
        return self.ratio.encoder.names

    def __call__(self, data: pa.RecordBatch | pa.Table) -> np.ndarray:
        slices = self.ratio.encoder.encode_in_slices(data, self.dtype)
        ratios = np.concatenate([self.raked_ratio(x) for x in slices])
        return self.scale * np.minimum(ratios**self.flatten, self.cap)

    def raked_ratio(self, x: np.ndarray) -> np.ndarray:
        """At encoded rows, before flattening and clipping."""
        smooth = self.ratio.intercept + self.ratio.basis.project(x, self.ratio.theta)
        ratios = np.maximum(smooth, _LEAST_RATIO, dtype=np.float64)
        for factors in self.factors:
            ratios *= factors(x)
        return np.maximum(ratios, _LEAST_RATIO)


@dataclass(frozen=True, eq=False)
class Weighting:
    function: WeightFunction
    ratio: RatioFit
    pair: EncodedPair
    """The target, then the training table."""
    outside: Outside
    effective_rows: float
    largest: float

    @property
    def cautions(self) -> list[str]:
        (target, train), said = self.pair.tables, []
        if self.outside.share >= LITTLE_OVERLAP:
            said.append(
                f"About {self.outside.share:.0%} of {target.name} lies outside {train.name}, {self.outside.where}. "
                "No weighting makes up for those rows: add training rows like them, or exclude the column."
            )
        if self.effective_rows < FEW_EFFECTIVE_SHARE * train.rows:
            said.append(
                f"The weights leave {self.effective_rows:,.0f} effective rows of {train.rows:,}, so a model fitted "
                "with them will be noisy. Flattening or clipping trades some balance for steadiness."
            )
        return said

    def warn(self) -> None:
        for caution in self.cautions:
            warnings.warn(caution, stacklevel=4)


def check_weight_options(flatten: float, clip: float | None) -> None:
    if not isinstance(flatten, Real) or not 0 <= float(flatten) <= 1:
        raise InputError(
            f"`flatten` is a power from 0 (equal weights) to 1 (the full ratio); got {flatten!r}."
        )
    if clip is not None and (not isinstance(clip, Real) or not float(clip) >= 1):
        raise InputError(f"`clip` is the largest weight, so at least 1, the mean weight; got {clip!r}.")


def fit_weighting(
    tables: Sequence[Table],
    rng: np.random.Generator,
    *,
    flatten: float = 1.0,
    clip: float | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    needs_overlap: bool = True,
) -> Weighting:
    """``tables`` are the training table and the target."""
    check_weight_options(flatten, clip)
    train, target = tables
    pair = encode_pair([target, train], "robust", rng, columns, exclude)
    with single_threaded_blas():
        outside = find_outside(pair.x[0], pair.x[1], pair.encoder)
    if needs_overlap and outside.share >= NO_OVERLAP:
        raise InputError(
            f"The rows of {target.name} and {train.name} do not overlap: they differ {outside.where}, so no "
            "weighting can make one resemble the other. Check that both have the same units and preparation, "
            "or exclude the column."
        )
    ratio = default_ratio(pair, rng)
    raw = WeightFunction(ratio.function, ratio.function.quickest_dtype(train.rows), float(flatten))
    with single_threaded_blas():
        raw = replace(raw, factors=rake(pair.x[0], pair.x[1], raw.raked_ratio(pair.x[1])))
    tally = reduce_blocks(train, _tally, raw, label="Weighing", merge=_merge)
    cap, total, squares = _choose_cap(*tally, np.inf if clip is None else clip)
    function = replace(raw, cap=cap, scale=train.rows / total)
    return Weighting(function, ratio, pair, outside, total**2 / squares, cap * function.scale)


@dataclass(frozen=True, eq=False)
class Weigher:
    """Weighs any rows that have the features of the training table."""

    function: WeightFunction
    features: list[str]

    @classmethod
    def fit(
        cls, X: TableLike, target: TableLike, flatten: float, clip: float | None, random_state: Seed
    ) -> Weigher:
        table = open_table(as_matrix(X), "X")
        tables = open_target(target, table, table.columns)
        weighting = fit_weighting(tables, random_generator(random_state), flatten=flatten, clip=clip)
        weighting.warn()
        return cls(weighting.function, table.columns)

    def __call__(self, X: TableLike) -> np.ndarray:
        table = open_table(as_matrix(X), "X", names=self.features, like=self.function.ratio.encoder)
        check_compatible(self.function.ratio.encoder, table)
        return np.asarray(map_to_values(table, self.function, self.function.columns, "weight"))


def _tally(block: Block, function: WeightFunction) -> tuple[np.ndarray, float]:
    """The count, sum and sum of squares of the weights between successive caps, and the largest weight."""
    sums, largest = np.zeros((3, len(_CAPS) + 1)), 0.0
    for run in block.runs(function.columns):
        weights = function(run.data)
        steps = np.ceil(np.log(weights / _CAPS[0]) / np.log(_CAPS[1] / _CAPS[0]))
        slots = np.clip(steps, 0, len(_CAPS)).astype(np.intp)
        sums += [np.bincount(slots, values, len(_CAPS) + 1) for values in (None, weights, np.square(weights))]
        largest = max(largest, float(weights.max()))
    return sums, largest


def _merge(first: tuple[np.ndarray, float], second: tuple[np.ndarray, float]) -> tuple[np.ndarray, float]:
    return first[0] + second[0], max(first[1], second[1])


def _choose_cap(sums: np.ndarray, largest: float, clip: float) -> tuple[float, float, float]:
    """The highest cap that is at most ``clip`` times the capped mean, and the capped sum and sum of squares.

    Clipping lowers the mean, and rescaling then lifts the weights again, so the two are solved together.
    """
    rows, total, squares = sums.sum(axis=1)
    if largest <= clip * total / rows:
        return largest, total, squares
    below = np.cumsum(sums, axis=1)[:, :-1]
    totals = below[1] + (rows - below[0]) * _CAPS
    k = np.flatnonzero(_CAPS * rows <= clip * totals * (1 + 1e-12))[-1]
    return float(_CAPS[k]), totals[k], below[2, k] + (rows - below[0, k]) * _CAPS[k] ** 2
