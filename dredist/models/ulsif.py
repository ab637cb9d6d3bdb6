"""The density-ratio estimator."""

from __future__ import annotations

import warnings
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_tables
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.loocv import LossGridField
from dredist.fitting.options import Centers, Grid, as_grid
from dredist.fitting.overlap import warn_if_apart
from dredist.fitting.pair import encode_pair, open_for
from dredist.fitting.projection_fit import ProjectedEncoder, in_shift_directions
from dredist.fitting.ratio_fit import RatioFit, RatioFunction, fit_ratio
from dredist.kernel.basis import Basis
from dredist.store.estimators import Saveable
from dredist.store.fields import Array, Encoding, Number
from dredist.types import Floats, PerRow, Seed, TableLike

if TYPE_CHECKING:
    import xarray as xr


class ULSIF(Saveable):
    """The ratio of two densities, by unconstrained least-squares importance fitting.

    It estimates p / (alpha p + (1 - alpha) q) from samples of any size, without estimating either density.

    Parameters
    ----------
    alpha : float, default 0
        From 0 up to, but not including, 1. Above 0 the ratio is relative, and bounded by 1 / alpha.
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    lam : float or list of float, optional
        The ridge penalty, given in the same way.
    centers : int or table, default 128
        How many kernels to place, or their centres as rows in the input's units.
    shrink_to : {1, 0}, default 1
        1 pulls the ratio toward 1 where rows are few; 0 is the published estimator.
    standardize : bool, default True
        False takes numeric columns as they are.
    loocv : {"auto", "exact"}, default "auto"
        For tables too large to sample whole, "auto" takes the small leave-one-out correction from a sample, and
        "exact" reads the tables a second time.
    dtype : {"auto", "float32", "float64"}, default "auto"
        "auto" uses float32 for large tables where it is precise enough.
    n_directions : int, optional
        Fit the ratio in this many directions, found as by ``ShiftDirections``. It helps when large tables
        have many columns and differ in few directions. A count of ``centers`` is cut to 16 for each direction.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    coef_ : ndarray of shape (centers,)
        One coefficient for each kernel.
    intercept_ : float
        The ratio far from every centre.
    sigma_, lam_ : float
        The values chosen.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> left, middle = dredist.ULSIF(centers=16).fit(p, q).ratio([[-2.0], [1.0]])
    >>> print(left < 0.5, middle > 1.2)  # The true ratios are 0.04 and 1.87.
    True True
    """

    _kind = "ulsif"
    _fields: ClassVar = {
        "encoder_": Encoding("encoder"),
        "_centers": Array("centers", ("center", "coordinate")),
        "coef_": Array("coef", ("center",)),
        "intercept_": Number("intercept"),
        "sigma_": Number("sigma"),
        "lam_": Number("lam"),
        "_projection": Array("projection", ("coordinate_or_offset", "direction"), optional=True),
        "_losses": LossGridField(),
    }

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Centers = 128,
        shrink_to: int = 1,
        standardize: bool = True,
        loocv: str = "auto",
        dtype: str = "auto",
        n_directions: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.alpha = alpha
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.shrink_to = shrink_to
        self.standardize = standardize
        self.loocv = loocv
        self.dtype = dtype
        self.n_directions = n_directions
        self.random_state = random_state

    def fit(self, numerator: TableLike, denominator: TableLike) -> ULSIF:
        """Fit on two tables. Every row of both enters the fit.

        Parameters
        ----------
        numerator, denominator : table
            Samples of p and of q. Columns are matched by name, or in arrays by position.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_options()
        rng = random_generator(self.random_state)
        tables = open_tables(numerator=numerator, denominator=denominator)
        pair = encode_pair(tables, "robust" if self.standardize else "none", rng)
        warn_if_apart(pair)
        sigmas, lams = as_grid(self.sigma, "sigma"), as_grid(self.lam, "lam", allow_zero=True)
        encoder, projection, centers, ridges = pair.encoder, None, self.centers, lams
        if self.n_directions is not None:
            pair, projection = in_shift_directions(pair, self.n_directions, rng)
            # In so few dimensions, more kernels or a smaller ridge would let cross-validation choose spikes.
            ridges = np.geomspace(1 / min(table.rows for table in tables), 10, 9) if lams is None else lams
            centers = min(centers, 16 * self.n_directions) if isinstance(centers, int) else centers
        fit = fit_ratio(
            pair, rng, alpha=self.alpha, sigmas=sigmas, lams=ridges, centers=centers, shrink_to=self.shrink_to,
            exact=self.loocv == "exact", dtype=self.dtype,
        )  # fmt: skip
        self._adopt(fit, encoder, projection)
        for name, chosen, grid in (("sigma", self.sigma_, sigmas), ("lam", self.lam_, lams)):
            if grid is not None and len(grid) > 2 and chosen in (grid[0], grid[-1]):
                warnings.warn(
                    f"The best {name}, {chosen:.3g}, is on the edge of its grid. Widen it.", stacklevel=2
                )
        return self

    def _check_options(self) -> None:
        if not isinstance(self.alpha, int | float | np.number) or not 0 <= self.alpha < 1:
            raise InputError(f"`alpha` must be at least 0 and below 1; got {self.alpha!r}.")
        choices = {"shrink_to": (0, 1), "loocv": ("auto", "exact"), "dtype": ("auto", "float32", "float64")}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"`{name}` must be one of {allowed}; got {getattr(self, name)!r}.")

    def _adopt(self, fit: RatioFit, encoder: Encoder, projection: Floats | None) -> None:
        function = fit.function
        self.encoder_, self._projection = encoder, projection
        self._centers, self.sigma_ = function.basis.centers, function.basis.sigma
        self.coef_, self.intercept_ = function.theta, function.intercept
        self.lam_, self._losses = fit.lam, fit.losses

    @property
    def _function(self) -> RatioFunction:
        encoder = (
            self.encoder_
            if self._projection is None
            else ProjectedEncoder.of(self.encoder_, self._projection)
        )
        return RatioFunction(encoder, Basis(self._centers, self.sigma_), self.coef_, self.intercept_)

    @property
    def cv_(self) -> xr.DataArray:
        """The leave-one-out loss, by ``sigma`` and ``lam``."""
        check_is_fitted(self)
        return self._losses.to_xarray()

    def ratio(self, x: TableLike) -> PerRow:
        """Evaluate the ratio p / q.

        Parameters
        ----------
        x : table
            Rows with the columns of the fit.

        Returns
        -------
        ndarray, Series or Dask collection
            The ratio at each row. It is lazy unless the table is in memory.
        """
        check_is_fitted(self)
        table = open_for(self.encoder_, x)
        dtype = self._function.quickest_dtype(table.rows) if self.dtype == "auto" else self.dtype
        return map_to_values(table, partial(self._function, dtype=dtype), self.encoder_.names, "ratio")


def as_estimator(fit: RatioFit) -> ULSIF:
    """A fit with the default options, as the estimator that users load."""
    model = ULSIF()
    model._adopt(fit, fit.function.encoder, None)
    return model
