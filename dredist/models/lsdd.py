"""The density-difference estimator."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dredist.engine.inputs import open_tables
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.fitting.difference_fit import DifferenceFunction, fit_difference, log_cell
from dredist.fitting.loocv import LossGridField
from dredist.fitting.options import Centers, Grid, as_grid
from dredist.fitting.pair import encode_pair, open_for
from dredist.kernel.basis import Basis
from dredist.solve.lsdd import times_exp
from dredist.store.estimators import Saveable
from dredist.store.fields import Array, Encoding, Number
from dredist.types import PerRow, Seed, TableLike

if TYPE_CHECKING:
    import xarray as xr


class LSDD(Saveable):
    """The difference p - q of two densities, and their L2 distance, by least squares.

    The tables may be of any size. Their columns must be numbers.

    Parameters
    ----------
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    lam : float or list of float, optional
        The ridge penalty, given in the same way.
    centers : int or table, default 128
        How many kernels to place, or their centres as rows in the input's units.
    standardize : bool, default True
        Divide each column by its standard deviation first. Results are in the input's units either way.
    debias : bool, default True
        Subtract from ``l2_`` what sampling noise adds to it. The published estimator does not.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    l2_ : float
        The integral of (p - q)^2.
    l2_interval_ : tuple of float
        A 95% interval for the part of it that the chosen kernels can represent.
    coef_ : ndarray of shape (centers,)
        One coefficient for each kernel, in encoded units.
    sigma_, lam_ : float
        The values chosen.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> model = dredist.LSDD(centers=16).fit(p, q)
    >>> np.sign(model.difference([[-1.0], [1.0]]))
    array([-1.,  1.])
    >>> print(0.04 < model.l2_ < 0.16)  # The true distance is 0.09.
    True
    """

    _kind = "lsdd"
    _fields: ClassVar = {
        "encoder_": Encoding("encoder"),
        "_centers": Array("centers", ("center", "coordinate")),
        "_weights": Array("weights", ("center",)),
        "_covariance": Array("covariance", ("center", "center_2")),
        "_figures": Array("lam_l2_low_high", ("figure",)),
        "_log_unit": Number("log_unit"),
        "sigma_": Number("sigma"),
        "_losses": LossGridField(),
    }

    def __init__(
        self,
        *,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Centers = 128,
        standardize: bool = True,
        debias: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.debias = debias
        self.random_state = random_state

    def fit(self, p: TableLike, q: TableLike) -> LSDD:
        """Fit on two tables. Every row of both enters the fit.

        Parameters
        ----------
        p, q : table
            Samples of p and of q. Columns are matched by name, or in arrays by position.

        Returns
        -------
        self
            The fitted estimator.
        """
        sigmas, lams = as_grid(self.sigma, "sigma"), as_grid(self.lam, "lam", allow_zero=True)
        rng = random_generator(self.random_state)
        tables = open_tables(**{"first table": p, "second table": q})
        pair = encode_pair(tables, "linear" if self.standardize else "none", rng)
        fit = fit_difference(pair, rng, self.centers, sigmas, lams, debias=self.debias)
        function = fit.function
        self.encoder_, self._centers, self.sigma_ = pair.encoder, function.basis.centers, function.basis.sigma
        self._weights, self._covariance, self._log_unit = (
            function.weights,
            function.covariance,
            function.log_unit,
        )
        self._figures, self._losses = fit.figures, fit.losses
        self._derive()
        return self

    def _derive(self) -> None:
        self.lam_, self.l2_, low, high = self._figures.tolist()
        self.l2_interval_ = (low, high)
        self.coef_ = times_exp(self._weights, self._log_unit + log_cell(self.encoder_))

    @property
    def cv_(self) -> xr.DataArray:
        """The leave-one-out loss, by ``sigma`` and ``lam``."""
        check_is_fitted(self)
        return self._losses.to_xarray()

    def difference(self, x: TableLike) -> PerRow:
        """Evaluate the difference p - q.

        Parameters
        ----------
        x : table
            Rows with the columns of the fit.

        Returns
        -------
        ndarray, Series or Dask collection
            The difference at each row. It is lazy unless the table is in memory.
        """
        return self._per_row(x, DifferenceFunction.value, "difference")

    def standard_error(self, x: TableLike) -> PerRow:
        """Evaluate the standard error of ``difference``.

        The estimate is asymptotically normal, so 1.96 standard errors each way make a 95% interval.

        Parameters
        ----------
        x : table
            Rows with the columns of the fit.

        Returns
        -------
        ndarray, Series or Dask collection
            The standard error at each row. It is lazy unless the table is in memory.
        """
        return self._per_row(x, DifferenceFunction.standard_error, "standard_error")

    def _per_row(self, x: TableLike, method: Callable[..., np.ndarray], name: str) -> PerRow:
        check_is_fitted(self)
        encoder, basis = self.encoder_, Basis(self._centers, self.sigma_)
        function = DifferenceFunction(encoder, basis, self._weights, self._covariance, self._log_unit)
        return map_to_values(open_for(encoder, x), partial(method, function), encoder.names, name)
