"""The density-difference estimator."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.coders import LinearCoder
from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_tables
from dredist.engine.moments import table_moments
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.fitting.loocv import LossGrid
from dredist.fitting.options import Grid, as_grid, resolve_centers
from dredist.fitting.pair import EncodedPair, encode_pair, open_for
from dredist.kernel.basis import Basis, accumulate, float32_suffices
from dredist.kernel.centers import typical_distance
from dredist.kernel.moments import Moments
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.lsdd import RIDGES, DifferenceProblem, Overlap, default_widths, loss_table, times_exp
from dredist.store.estimators import saved_parameters
from dredist.store.stored import Stored, write_stored

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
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

    def in_units(self, values: Any) -> np.ndarray:
        return times_exp(values, self.log_unit)


class LSDD(BaseEstimator):
    """The difference p - q of two densities, and their L2 distance, by least squares. Columns must be numbers.

    Parameters
    ----------
    sigma, lam
        Kernel width in encoded units, and absolute regularisation: a number, a list to choose from by
        leave-one-out cross-validation, or None for the default grid.
    centers
        The most centres to place, or rows in the input's units.
    standardize
        Whether each column is divided by its standard deviation first. Results are in the input's units anyway.
    debias
        False leaves in ``l2_`` what sampling noise adds to it, as the published estimator does.

    Attributes
    ----------
    l2_
        The integral of (p - q)^2.
    l2_interval_
        A 95% interval for the part of it that the chosen kernels can represent.
    coef_
        One coefficient for each centre, in encoded units.
    sigma_, lam_
        The values chosen.
    cv_
        The leave-one-out loss by sigma and lam, as an xarray DataArray.
    """

    def __init__(
        self,
        *,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Any = 128,
        standardize: bool = True,
        debias: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.debias = debias
        self.random_state = random_state

    def fit(self, p: Any, q: Any) -> LSDD:
        """Fit on two tables of any size. Every row of both enters the fit."""
        sigmas, lams = as_grid(self.sigma, "sigma"), as_grid(self.lam, "lam", allow_zero=True)
        rng = random_generator(self.random_state)
        tables = open_tables(**{"first table": p, "second table": q})
        pair = encode_pair(tables, "linear" if self.standardize else "none", rng)
        with single_threaded_blas(), np.errstate(divide="ignore", over="ignore"):
            centers = resolve_centers(self.centers, pair.encoder, np.vstack(pair.x), rng)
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
        l2 = max(form.unbiased, 0) if self.debias else form.observed
        if l2 > 0 and not 0 < function.in_units(l2) < np.inf:
            warnings.warn(
                "In the input's units these densities are beyond the range of a float, so `l2_` and `difference` "
                "read as 0 or infinity. Rescale the columns, or use dredist.shift, whose effect has no units.",
                RuntimeWarning,
                stacklevel=2,
            )
        figures = np.array([lams[column], *function.in_units([l2, *form.interval()])])
        return self._adopt(function, figures, LossGrid(sigmas, lams, losses))

    def _adopt(self, function: DifferenceFunction, lam_l2_low_high: np.ndarray, losses: LossGrid) -> LSDD:
        self._function, self._losses = function, losses
        self.lam_, self.l2_, low, high = lam_l2_low_high.tolist()
        self.l2_interval_, self.sigma_ = (low, high), function.basis.sigma
        self.coef_ = times_exp(function.weights, function.log_unit + log_cell(function.encoder))
        return self

    @property
    def cv_(self) -> xr.DataArray:
        check_is_fitted(self)
        return self._losses.to_xarray()

    def difference(self, x: Any) -> Any:
        """p - q at each row: NumPy or pandas for a table in memory, else a lazy Dask collection."""
        return self._per_row(x, DifferenceFunction.value, "difference")

    def standard_error(self, x: Any) -> Any:
        """Of ``difference``, which is asymptotically normal: 1.96 of these each way make a 95% interval."""
        return self._per_row(x, DifferenceFunction.standard_error, "standard_error")

    def _per_row(self, x: Any, method: Any, name: str) -> Any:
        check_is_fitted(self)
        encoder = self._function.encoder
        return map_to_values(open_for(encoder, x), partial(method, self._function), encoder.names, name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as Zarr. ``dredist.load`` opens it."""
        check_is_fitted(self)
        function = self._function
        arrays = {
            "centers": (("center", "coordinate"), function.basis.centers),
            "weights": (("center",), function.weights),
            "covariance": (("center", "center_2"), function.covariance),
            # In many dimensions these may be infinite, which JSON cannot hold.
            "lam_l2_low_high": (("figure",), np.array([self.lam_, self.l2_, *self.l2_interval_])),
            **self._losses.stored_arrays(),
        }
        meta = {
            "parameters": saved_parameters(self.get_params(), len(self.coef_)),
            "encoder": function.encoder.to_dict(),
            "sigma": self.sigma_,
            "log_unit": function.log_unit,
        }
        write_stored(Stored("lsdd", FORMAT_VERSION, arrays, meta), path)


def from_stored(stored: Stored) -> LSDD:
    stored.require_version(FORMAT_VERSION)
    meta = stored.meta
    encoder, basis = Encoder.from_dict(meta["encoder"]), Basis(stored["centers"], meta["sigma"])
    function = DifferenceFunction(encoder, basis, stored["weights"], stored["covariance"], meta["log_unit"])
    return LSDD(**meta["parameters"])._adopt(function, stored["lam_l2_low_high"], LossGrid.read(stored))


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
