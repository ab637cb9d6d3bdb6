"""Weighted kernel least squares on a table of any size: the width is chosen on a sample, then every row is summed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dredist.encoding.encoder import Encoder
from dredist.engine.folds import FOLDS, fold_rows
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import Sample
from dredist.errors import InputError
from dredist.fitting.classes import Classes
from dredist.fitting.options import Centers, resolve_centers
from dredist.fitting.supervised import Beside
from dredist.fitting.weighting import WeightFunction
from dredist.kernel.basis import Basis, gaussian, squared_distances
from dredist.kernel.centers import typical_distance
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.regression import coefficients, cross_validate, weighted_sums
from dredist.tables.table import Block, Table

_WIDTHS = 2.0 ** np.arange(-4, 3)
_LAMS = np.logspace(-8, 1, 10)
_TILE = 8192


@dataclass(frozen=True, eq=False)
class Supervision:
    """How to get each row's outputs and weight."""

    besides: Sequence[Beside]
    columns: Sequence[str]
    """Those of the table that ``read`` needs."""
    read: Callable[[pa.RecordBatch | pa.Table, Sequence[Sequence[pa.Array]]], tuple[np.ndarray, np.ndarray]]
    """From the rows and the values of each of ``besides``."""


def weighted_numbers(
    besides: Sequence[Beside],
    importance: WeightFunction | None,
    data: pa.RecordBatch | pa.Table,
    values: Sequence[Sequence[pa.Array]],
) -> tuple[np.ndarray, np.ndarray]:
    y, *given = (beside.numbers(arrays) for beside, arrays in zip(besides, values, strict=True))
    weights = given[0][:, 0] if given else np.ones(len(y))
    if weights.min() < 0:
        raise InputError(f"{besides[1].title} holds negative weights. A weight is zero or more.")
    return y, weights * importance(data) if importance else weights


def weighted_indicators(
    classes: Classes, weights: np.ndarray, _: pa.RecordBatch | pa.Table, values: Sequence[Sequence[pa.Array]]
) -> tuple[np.ndarray, np.ndarray]:
    codes = classes.codes(values[0][0])
    return codes[:, None] == np.arange(len(weights)), weights[codes]


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """The fitted outputs: all that a worker needs to evaluate them."""

    encoder: Encoder
    basis: Basis
    theta: np.ndarray
    """Shape (centres, outputs)."""
    intercept: np.ndarray

    def __call__(self, finish: Callable[[np.ndarray], np.ndarray], data: pa.RecordBatch) -> np.ndarray:
        """``finish`` is applied tile by tile, as there may be hundreds of outputs."""
        tiles = (
            self.encoder.encode(data.slice(start, _TILE), np.float64) for start in range(0, len(data), _TILE)
        )
        return np.concatenate([finish(self.basis.design(x) @ self.theta + self.intercept) for x in tiles])


def fit_kernels(
    table: Table,
    sample: Sample,
    encoder: Encoder,
    supervision: Supervision,
    rng: np.random.Generator,
    *,
    wanted_centers: Centers,
    sigmas: np.ndarray | None,
    lams: np.ndarray | None,
) -> tuple[KernelFunction, float]:
    """The fit, and the lam that was chosen. None stands for the default grid."""
    lams = _LAMS if lams is None else lams
    x = encoder.encode(sample.data, np.float64)
    with single_threaded_blas():
        values = [beside.at(table, sample.positions) for beside in supervision.besides]
        y, weights = supervision.read(sample.data, values)
        # Sums of squares lose the small differences between large values.
        origin = y.mean(axis=0)
        centers = resolve_centers(wanted_centers, encoder, x, rng)
        distances, size = squared_distances(x, centers), len(centers)
        sigmas = _default_widths(x, centers, distances) if sigmas is None else sigmas
        by_width = [_fold_sums(gaussian(distances, s), y - origin, weights, sample.positions) for s in sigmas]
        best = int(np.argmin([cross_validate(folds, size, lams).min() for folds in by_width]))
    basis, folds = Basis(centers, float(sigmas[best])), by_width[best]
    if not sample.is_whole:
        context = (encoder, basis, supervision, origin)
        folds = reduce_blocks(table, _block_sums, context, label="Summing kernels")
    if not folds[:, size, size].any():
        raise InputError("Every weight is zero, so there is nothing to fit. Check `sample_weight`.")
    with single_threaded_blas():
        lam = lams[cross_validate(folds, size, lams).argmin()]
        theta = coefficients(folds.sum(axis=0), size, np.array([lam]))[0]
    return KernelFunction(encoder, basis, theta[:-1], theta[-1] + origin), float(lam)


def _default_widths(x: np.ndarray, centers: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A kernel that barely reaches any row can take a huge coefficient, unseen by cross-validation."""
    widths = typical_distance(x, centers) * _WIDTHS
    return widths[widths >= min(np.sqrt(np.median(distances.min(axis=0))) / 2, widths[-1])]


def _fold_sums(design: np.ndarray, y: np.ndarray, weights: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.array([weighted_sums(design[rows], y[rows], weights[rows]) for rows in fold_rows(positions)])


def _block_sums(block: Block, context: tuple[Encoder, Basis, Supervision, np.ndarray]) -> np.ndarray:
    encoder, basis, supervision, origin = context
    names = [*encoder.names, *supervision.columns]
    names += [name for beside in supervision.besides for name in beside.columns]
    side = len(basis.centers) + 1 + len(origin)
    total = np.zeros((FOLDS, side, side))
    for run in block.runs(list(dict.fromkeys(names))):
        values = [beside.read(run.data, run.offset) for beside in supervision.besides]
        y, weights = supervision.read(run.data, values)
        for start in range(0, len(y), _TILE):
            design = basis.design(encoder.encode(run.data.slice(start, _TILE), np.float64))
            rows = np.arange(start, start + len(design))
            total += _fold_sums(design, y[rows] - origin, weights[rows], run.offset + rows)
    return total
