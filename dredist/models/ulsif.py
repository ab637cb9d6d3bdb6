"""The density-ratio estimator."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_tables
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.loocv import LossGrid
from dredist.fitting.options import Grid, as_grid, resolve_centers
from dredist.fitting.overlap import warn_if_apart
from dredist.fitting.pair import SAMPLE_ROWS, EncodedPair, encode_pair, open_for
from dredist.fitting.ratio_fit import RatioFit
from dredist.kernel.basis import Basis, float32_suffices
from dredist.kernel.threads import single_threaded_blas
from dredist.store.estimators import saved_parameters
from dredist.store.stored import Stored, write_stored

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class RatioFunction:
    """A fitted ratio: all that a worker needs to evaluate it."""

    encoder: Encoder
    basis: Basis
    theta: np.ndarray
    intercept: float

    def __call__(self, data: pa.RecordBatch, dtype: Any = np.float64) -> np.ndarray:
        slices = self.encoder.encode_in_slices(data, dtype)
        return np.maximum(
            self.intercept + np.concatenate([self.basis.project(x, self.theta) for x in slices]), 0
        )

    def quickest_dtype(self, rows: int) -> Any:
        """float32 where the table is large and rounding would stay near 1e-4."""
        is_safe = float32_suffices(self.basis.centers, self.basis.sigma) and np.linalg.norm(self.theta) < 300
        return np.float32 if rows > SAMPLE_ROWS and is_safe else np.float64


class ULSIF(BaseEstimator):
    """The ratio of two densities, p / (alpha p + (1 - alpha) q), by least-squares importance fitting.

    Parameters
    ----------
    alpha
        From 0 up to, but not including, 1. Above 0 the ratio is relative, and bounded by 1 / alpha.
    sigma, lam
        Kernel width in encoded units, and absolute regularisation: a number, a list to choose from by
        leave-one-out cross-validation, or None for the default grid.
    centers
        A count, or rows in the input's units.
    shrink_to
        1 pulls the ratio toward 1 where rows are few; 0 is the published estimator.
    standardize
        False takes numeric columns as they are.
    loocv
        For tables too large to sample whole: "auto" takes the small leave-one-out correction from a
        sample, and "exact" reads the tables a second time.
    dtype
        "float32", "float64", or "auto": float32 for large tables where it is precise enough.

    Attributes
    ----------
    coef_
        One coefficient for each centre.
    intercept_
        The ratio far from every centre.
    sigma_, lam_
        The values chosen.
    cv_
        The leave-one-out loss by sigma and lam, as an xarray DataArray.
    """

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Any = 128,
        shrink_to: int = 1,
        standardize: bool = True,
        loocv: str = "auto",
        dtype: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.shrink_to = shrink_to
        self.standardize = standardize
        self.loocv = loocv
        self.dtype = dtype
        self.random_state = random_state

    def fit(self, numerator: Any, denominator: Any) -> ULSIF:
        """Fit on two tables of any size. Every row of both enters the fit."""
        self._check_options()
        rng = random_generator(self.random_state)
        tables = open_tables(numerator=numerator, denominator=denominator)
        pair = encode_pair(tables, "robust" if self.standardize else "none", rng)
        warn_if_apart(pair)
        return self._fit_pair(pair, rng)

    def _fit_pair(self, pair: EncodedPair, rng: np.random.Generator) -> ULSIF:
        """The fit, for jobs that have opened and sampled the tables themselves."""
        sigmas, lams = as_grid(self.sigma, "sigma"), as_grid(self.lam, "lam", allow_zero=True)
        # Shrunk to 1, the model must also dip where only the denominator has rows.
        candidates = np.vstack(pair.x) if self.shrink_to else pair.x[0]
        with single_threaded_blas():
            centers = resolve_centers(self.centers, pair.encoder, candidates, rng)
            fit = RatioFit(pair, centers, self.alpha, self.shrink_to, self.loocv == "exact", self.dtype)
            surface = fit.search(sigmas, lams)
        sigma, lam = surface.best
        for name, chosen, grid in (("sigma", sigma, sigmas), ("lam", lam, lams)):
            if grid is not None and len(grid) > 2 and chosen in (grid[0], grid[-1]):
                warnings.warn(
                    f"The best {name}, {chosen:.3g}, is on the edge of its grid. Widen it.", stacklevel=3
                )
        theta = surface.problems[sigma].coefficients(lam)
        intercept = 1 + float(theta[-1]) if self.shrink_to else 0.0
        function = RatioFunction(pair.encoder, Basis(centers, sigma), theta[: len(centers)], intercept)
        return self._adopt(function, lam, LossGrid(np.array(surface.sigmas), surface.lams, surface.table))

    def _check_options(self) -> None:
        if not isinstance(self.alpha, int | float | np.number) or not 0 <= self.alpha < 1:
            raise InputError(f"`alpha` must be at least 0 and below 1; got {self.alpha!r}.")
        choices = {"shrink_to": (0, 1), "loocv": ("auto", "exact"), "dtype": ("auto", "float32", "float64")}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"`{name}` must be one of {allowed}; got {getattr(self, name)!r}.")

    def _adopt(self, function: RatioFunction, lam: float, losses: LossGrid) -> ULSIF:
        self._function, self._losses = function, losses
        self.coef_, self.intercept_ = function.theta, function.intercept
        self.sigma_, self.lam_ = float(function.basis.sigma), float(lam)
        return self

    @property
    def cv_(self) -> xr.DataArray:
        check_is_fitted(self)
        return self._losses.to_xarray()

    def ratio(self, x: Any) -> Any:
        """The ratio at each row: NumPy or pandas for a table in memory, else a lazy Dask collection."""
        check_is_fitted(self)
        table = open_for(self._function.encoder, x)
        dtype = self._function.quickest_dtype(table.rows) if self.dtype == "auto" else self.dtype
        return map_to_values(
            table, partial(self._function, dtype=dtype), self._function.encoder.names, "ratio"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as Zarr. ``dredist.load`` opens it."""
        check_is_fitted(self)
        arrays = {
            "centers": (("center", "coordinate"), self._function.basis.centers),
            "coef": (("center",), self.coef_),
            **self._losses.stored_arrays(),
        }
        meta = {
            "parameters": saved_parameters(self.get_params(), len(self.coef_)),
            "encoder": self._function.encoder.to_dict(),
            "sigma": self.sigma_,
            "lam": self.lam_,
            "intercept": self.intercept_,
        }
        write_stored(Stored("ulsif", FORMAT_VERSION, arrays, meta), path)


def from_stored(stored: Stored) -> ULSIF:
    stored.require_version(FORMAT_VERSION)
    meta = stored.meta
    basis = Basis(stored["centers"], meta["sigma"])
    function = RatioFunction(Encoder.from_dict(meta["encoder"]), basis, stored["coef"], meta["intercept"])
    return ULSIF(**meta["parameters"])._adopt(function, meta["lam"], LossGrid.read(stored))
