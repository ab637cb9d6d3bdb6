"""LSDD on tables of any size: widths are screened on the samples, then every row is summed."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from dredist.encoding.coders import LinearCoder
from dredist.encoding.encoder import Encoder
from dredist.engine.moments import table_moments
from dredist.fitting.loocv import LossGrid
from dredist.fitting.options import Centers, resolve_centers
from dredist.fitting.pair import EncodedPair
from dredist.kernel.basis import Basis, accumulate, float32_suffices
from dredist.kernel.centers import typical_distance
from dredist.kernel.moments import Moments
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.lsdd import RIDGES, DifferenceProblem, Overlap, default_widths, loss_table, times_exp

_TILE = 8192


@dataclass(frozen=True, eq=False)
class DifferenceFunction:
    """A fitted difference: all that a worker needs to evaluate it."""

    encoder: Encoder
    basis: Basis
    weights: np.ndarray
    covariance: np.ndarray
    """Of the weights."""
    log_unit: float
    """``phi^T weights`` times its exponential is a density in the input's units."""

    def value(self, data: pa.RecordBatch) -> np.ndarray:
        slices = self.encoder.encode_in_slices(data, np.float64)
        return self.in_units(np.concatenate([self.basis.project(x, self.weights) for x in slices]))

    def standard_error(self, data: pa.RecordBatch) -> np.ndarray:
        variances = []
        for start in range(0, len(data), _TILE):
            design = self.basis.design(self.encoder.encode(data.slice(start, _TILE), np.float64))
            variances.append(np.einsum("ij,ij->i", design @ self.covariance, design))
        return self.in_units(np.sqrt(np.concatenate(variances).clip(0)))

    def in_units(self, values: ArrayLike) -> np.ndarray:
        return times_exp(values, self.log_unit)


@dataclass(frozen=True, eq=False)
class DifferenceFit:
    function: DifferenceFunction
    figures: np.ndarray
    """lam, the L2 distance, and the two ends of its interval. In many dimensions they may be infinite."""
    losses: LossGrid


def fit_difference(
    pair: EncodedPair,
    rng: np.random.Generator,
    wanted_centers: Centers,
    sigmas: np.ndarray | None,
    lams: np.ndarray | None,
    *,
    debias: bool,
) -> DifferenceFit:
    """None stands for the default grid."""
    with single_threaded_blas(), np.errstate(divide="ignore", over="ignore"):
        centers = resolve_centers(wanted_centers, pair.encoder, np.vstack(pair.x), rng)
        log_lams = None if lams is None else np.log(lams)
        sigmas, problems = _problems(pair, centers, sigmas, log_lams)
        if log_lams is None:
            # The grid follows the size of H, which the width sets.
            log_lams = np.log(RIDGES) + problems[loss_table(problems, None)[1]].overlap.log_volume
        losses, row, column = loss_table(problems, log_lams)
        lams = np.exp(log_lams) if lams is None else lams
    problem, basis = problems[row], Basis(centers, float(sigmas[row]))
    ridge = float(problem.overlap.ridges(log_lams)[column])
    log_unit = -problem.overlap.log_volume - log_cell(pair.encoder)
    function = DifferenceFunction(
        pair.encoder, basis, problem.coefficients(ridge), problem.coefficient_covariance(ridge), log_unit
    )
    form = problem.distance(ridge)
    l2 = max(form.unbiased, 0) if debias else form.observed
    if l2 > 0 and not 0 < function.in_units(l2) < np.inf:
        warnings.warn(
            "In the input's units these densities are beyond the range of a float, so `l2_` and `difference` "
            "read as 0 or infinity. Rescale the columns, or use dredist.shift, whose effect has no units.",
            RuntimeWarning,
            stacklevel=3,
        )
    figures = np.array([lams[column], *function.in_units([l2, *form.interval()])])
    return DifferenceFit(function, figures, LossGrid(sigmas, lams, losses))


def _problems(
    pair: EncodedPair, centers: np.ndarray, sigmas: np.ndarray | None, log_lams: np.ndarray | None
) -> tuple[np.ndarray, list[DifferenceProblem]]:
    """The widths that remain, and the problem on every row at each."""

    def posed(widths: np.ndarray, sides: Sequence[list[Moments]]) -> list[DifferenceProblem]:
        overlaps = (Overlap.of(Basis(centers, float(sigma))) for sigma in widths)
        return [DifferenceProblem(*parts) for parts in zip(*sides, overlaps, strict=True)]

    widths = (
        default_widths(centers, typical_distance(np.vstack(pair.x), centers)) if sigmas is None else sigmas
    )
    if pair.is_whole or sigmas is None:
        on_samples = posed(widths, [accumulate(x, centers, widths.tolist()) for x in pair.x])
        if pair.is_whole:
            return widths, on_samples
        # More rows bear narrower kernels than the sample did.
        best = loss_table(on_samples, log_lams)[1]
        widths = widths[max(best - 2, 0) : best + 1]
    dtype = np.float32 if log_lams is None and float32_suffices(centers, widths[0]) else np.float64
    return widths, posed(
        widths, [table_moments(t, pair.encoder, centers, widths.tolist(), dtype) for t in pair.tables]
    )


def log_cell(encoder: Encoder) -> float:
    """The volume, in the input's units, of a unit cube of encoded space."""
    coders = (column.coders[0] for column in encoder.columns)
    return float(sum(np.log(coder.unit) for coder in coders if isinstance(coder, LinearCoder)))
