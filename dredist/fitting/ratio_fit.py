"""uLSIF on tables of any size: widths are screened on the samples, then every row is summed."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from dredist.encoding.encoder import Encoder
from dredist.engine.moments import encoded_slices, table_moments
from dredist.engine.passes import reduce_blocks
from dredist.fitting.loocv import LossGrid
from dredist.fitting.options import Centers, resolve_centers
from dredist.fitting.pair import SAMPLE_ROWS, EncodedPair
from dredist.kernel.basis import Basis, float32_suffices, squared_distances
from dredist.kernel.centers import typical_distance
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.ratio_search import NARROWEST, RatioSample, Surface, search_widths, step_of, width_at
from dredist.solve.ulsif import RatioProblem
from dredist.tables.table import Block

_LEFT_OUT_TILE = 16_384


@dataclass(frozen=True, eq=False)
class RatioFunction:
    """A fitted ratio: all that a worker needs to evaluate it."""

    encoder: Encoder
    basis: Basis
    theta: np.ndarray
    intercept: float

    def __call__(self, data: pa.RecordBatch, dtype: DTypeLike = np.float64) -> np.ndarray:
        slices = self.encoder.encode_in_slices(data, dtype)
        return np.maximum(
            self.intercept + np.concatenate([self.basis.project(x, self.theta) for x in slices]), 0
        )

    def quickest_dtype(self, rows: int) -> DTypeLike:
        """float32 where the table is large and rounding would stay near 1e-4."""
        is_safe = float32_suffices(self.basis.centers, self.basis.sigma) and np.linalg.norm(self.theta) < 300
        return np.float32 if rows > SAMPLE_ROWS and is_safe else np.float64


@dataclass(frozen=True, eq=False)
class RatioFit:
    function: RatioFunction
    lam: float
    losses: LossGrid


def fit_ratio(
    pair: EncodedPair,
    rng: np.random.Generator,
    *,
    alpha: float = 0.0,
    sigmas: np.ndarray | None = None,
    lams: np.ndarray | None = None,
    centers: Centers = 128,
    shrink_to: int = 1,
    exact: bool = False,
    dtype: str = "auto",
) -> RatioFit:
    """The ratio of the first table to the second. The options and their defaults are those of ``ULSIF``."""
    # Shrunk to 1, the model must also dip where only the denominator has rows.
    candidates = np.vstack(pair.x) if shrink_to else pair.x[0]
    with single_threaded_blas():
        placed = resolve_centers(centers, pair.encoder, candidates, rng)
        surface = _Search(pair, placed, alpha, shrink_to, exact, dtype).search(sigmas, lams)
    sigma, lam = surface.best
    theta = surface.problems[sigma].coefficients(lam)
    intercept = 1 + float(theta[-1]) if shrink_to else 0.0
    function = RatioFunction(pair.encoder, Basis(placed, float(sigma)), theta[: len(placed)], intercept)
    return RatioFit(function, float(lam), LossGrid(np.array(surface.sigmas), surface.lams, surface.table))


def default_ratio(pair: EncodedPair, rng: np.random.Generator) -> RatioFit:
    with warnings.catch_warnings():
        # That advice is about an option which these callers do not have.
        warnings.filterwarnings("ignore", "The best sigma")
        return fit_ratio(pair, rng)


@dataclass(frozen=True, eq=False)
class _Search:
    pair: EncodedPair
    centers: np.ndarray
    alpha: float
    shrink_to: int
    exact: bool
    dtype: str

    @cached_property
    def _sample(self) -> RatioSample:
        p, q = (squared_distances(x, self.centers) for x in self.pair.x)
        return RatioSample(p, q, self.alpha, self.shrink_to)

    @cached_property
    def _typical(self) -> float:
        return typical_distance(np.vstack(self.pair.x), self.centers)

    def search(self, sigmas: np.ndarray | None, lams: np.ndarray | None) -> Surface:
        """None stands for the default grid."""
        if lams is None:
            lams = self._sample.default_lams(
                self._typical / 2 if sigmas is None else float(np.median(sigmas))
            )
        surface = Surface(lams)
        if sigmas is None:
            search_widths(self._typical, surface, lambda sigma: self._sample.evaluate(sigma, surface))
            if not self._needs_no_pass:
                surface = self._narrow_on_every_row(surface)
            sigma, lam = surface.best
            # At the largest lam the fit is flat, whatever the width.
            if step_of(self._typical, sigma) == NARROWEST and lam < lams[-1] and not self._rows_repeat:
                warnings.warn(
                    "The best sigma is the narrowest of the default grid. Try smaller ones.", stacklevel=4
                )
        elif self._needs_no_pass:
            for sigma in sigmas:
                self._sample.evaluate(float(sigma), surface)
        else:
            self._evaluate_every_row(sigmas.tolist(), surface)
        return surface

    @property
    def _needs_no_pass(self) -> bool:
        return self.pair.is_whole and self.dtype != "float32"

    @property
    def _rows_repeat(self) -> bool:
        """Repeated rows always favour narrower kernels, so meeting the bound is then no news."""
        return any(len(np.unique(x, axis=0)) < 0.9 * len(x) for x in self.pair.x)

    def _narrow_on_every_row(self, screened: Surface) -> Surface:
        """More rows bear narrower kernels than the sample did, so the search goes on downward."""
        surface, widest = Surface(screened.lams), step_of(self._typical, screened.best[0])
        while widest >= NARROWEST:
            steps = range(widest, max(widest - 3, NARROWEST - 1), -1)
            self._evaluate_every_row([width_at(self._typical, step) for step in steps], surface)
            if surface.best[0] != surface.sigmas[0]:
                break
            widest -= 3
        return surface

    def _evaluate_every_row(self, sigmas: Sequence[float], surface: Surface) -> None:
        dtype: DTypeLike = self.dtype
        if dtype == "auto":
            # float32 sums are good to about 1e-7 of H, which a smaller lam would magnify.
            is_safe = float32_suffices(self.centers, min(sigmas)) and surface.lams[-1] >= 1e-6
            dtype = np.float32 if is_safe else np.float64
        sums = [
            table_moments(table, self.pair.encoder, self.centers, sigmas, dtype) for table in self.pair.tables
        ]
        if not self.exact:
            for sigma, *whole in zip(sigmas, *sums, strict=True):
                self._sample.evaluate(sigma, surface, whole)
            return
        problems = [RatioProblem(p, q, self.alpha, self.shrink_to) for p, q in zip(*sums, strict=True)]
        fits = [
            (Basis(self.centers, sigma), problem) for sigma, problem in zip(sigmas, problems, strict=True)
        ]
        losses = np.zeros((len(sigmas), len(surface.lams)))
        for table, numerator in zip(self.pair.tables, (True, False), strict=True):
            context = (self.pair.encoder, fits, surface.lams, numerator)
            losses += reduce_blocks(table, _left_out_loss, context, label="Cross-validating") / table.rows
        for sigma, problem, row in zip(sigmas, problems, losses, strict=True):
            surface.add(sigma, problem, row)


def _left_out_loss(
    block: Block, context: tuple[Encoder, list[tuple[Basis, RatioProblem]], np.ndarray, bool]
) -> np.ndarray:
    encoder, fits, lams, numerator = context
    losses = np.zeros((len(fits), len(lams)))
    for _, x in encoded_slices(block, encoder, np.float64):
        for start in range(0, len(x), _LEFT_OUT_TILE):
            for row, (basis, problem) in zip(losses, fits, strict=True):
                ratios = problem.left_out(
                    basis.design(x[start : start + _LEFT_OUT_TILE]), lams, numerator=numerator
                )
                row += problem.loss_sum(ratios, numerator=numerator)
    return losses
