"""Constrained LSIF, on tables of any size."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from sklearn.utils.validation import check_is_fitted

from dredist.engine.folds import FOLDS
from dredist.engine.inputs import open_tables
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.lsif_fit import fit_path
from dredist.fitting.options import Centers, Grid, as_grid
from dredist.fitting.overlap import warn_if_apart
from dredist.fitting.pair import encode_pair, open_for
from dredist.fitting.ratio_fit import RatioFunction
from dredist.kernel.basis import Basis
from dredist.store.estimators import Saveable
from dredist.store.fields import by_type
from dredist.types import PerRow, Seed, TableLike

if TYPE_CHECKING:
    import xarray as xr


class LSIF(Saveable):
    """The ratio p / q with non-negative coefficients and an L1 penalty, which leaves most of them zero.

    Parameters
    ----------
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    lam : float or list of float, optional
        The L1 penalty, given in the same way.
    centers : int or table, default 128
        How many kernels to place, or their centres as rows in the input's units.
    standardize : bool, default True
        False takes numeric columns as they are.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    coef_ : ndarray of shape (centers,)
        One coefficient for each kernel.
    sigma_, lam_ : float
        The values chosen by five-fold cross-validation.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> left, middle = dredist.LSIF(centers=8).fit(p, q).ratio([[-2.0], [1.0]])
    >>> print(left < 0.5, middle > 1.2)  # The true ratios are 0.04 and 1.87.
    True True
    """

    _kind = "lsif"
    _fields: ClassVar = by_type(
        "_centers", "_knots", "_thetas", "sigma_", "lam_", "coef_", encoder_="_encoder"
    )

    def __init__(
        self,
        *,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Centers = 128,
        standardize: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, numerator: TableLike, denominator: TableLike) -> LSIF:
        """Fit on two tables.

        The width is chosen on a sample. Every row of both tables enters the choice of lam and the fit.

        Parameters
        ----------
        numerator, denominator : table
            Samples of p and of q. Columns are matched by name, or in arrays by position.

        Returns
        -------
        self
            The fitted estimator.
        """
        sigmas, lams = as_grid(self.sigma, "sigma"), as_grid(self.lam, "lam", allow_zero=True)
        rng = random_generator(self.random_state)
        tables = open_tables(numerator=numerator, denominator=denominator)
        for table in tables:
            if table.rows < FOLDS:
                raise InputError(
                    f"LSIF needs at least {FOLDS} rows a side, and {table.name} has {table.rows}."
                )
        pair = encode_pair(tables, "robust" if self.standardize else "none", rng)
        warn_if_apart(pair)
        basis, path, self.lam_ = fit_path(pair, rng, self.centers, sigmas, lams)
        self.encoder_, self._centers = pair.encoder, basis.centers
        self._knots, self._thetas = path.lams, path.thetas
        self.sigma_, self.coef_ = basis.sigma, path.at(self.lam_)
        return self

    @property
    def path_(self) -> xr.DataArray:
        """The coefficients at each knot of the regularisation path. Between knots they are linear in ``lam``."""
        import xarray as xr

        check_is_fitted(self)
        return xr.DataArray(
            self._thetas[::-1], coords={"lam": self._knots[::-1]}, dims=("lam", "center"), name="coef"
        )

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
        # Most coefficients are zero. If all are, a basis still needs its centres.
        used = self.coef_ > 0 if self.coef_.any() else slice(None)
        function = RatioFunction(
            self.encoder_, Basis(self._centers[used], self.sigma_), self.coef_[used], 0.0
        )
        return map_to_values(table, function, self.encoder_.names, "ratio")
