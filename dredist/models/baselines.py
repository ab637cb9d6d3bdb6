"""The methods that the papers compare with. They hold both samples in memory."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.learn import Scaling
from dredist.engine.inputs import open_tables
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.difference_fit import log_cell
from dredist.fitting.in_memory import SLAB, in_slabs, random_folds, require_size
from dredist.fitting.options import MAX_CENTERS, Centers, Grid, as_grid, resolve_centers
from dredist.fitting.overlap import warn_if_apart
from dredist.fitting.pair import encode_pair, open_for
from dredist.kernel.basis import Basis, squared_distances
from dredist.kernel.centers import typical_distance
from dredist.kernel.threads import single_threaded_blas
from dredist.solve import kde, kliep, kmm, logistic
from dredist.store.estimators import Saveable
from dredist.store.fields import by_type
from dredist.types import PerRow, Seed, TableLike

_LARGEST_LOG = 300.0


class _InMemory(Saveable):
    _kind = "baselines"
    _max_rows: ClassVar[int]
    _scaling: ClassVar[Scaling] = "robust"
    _instead: ClassVar[str] = "ULSIF"

    def __init__(self, *, sigma: Grid = None, standardize: bool = True, random_state: Seed = 0) -> None:
        self.sigma = sigma
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, numerator: TableLike, denominator: TableLike) -> Self:
        """Fit on two tables. Both are read into memory.

        Parameters
        ----------
        numerator, denominator : table
            Samples of p and of q. Columns are matched by name, or in arrays by position.

        Returns
        -------
        self
            The fitted estimator.
        """
        tables = open_tables(numerator=numerator, denominator=denominator)
        for table in tables:
            require_size(table, self._max_rows, type(self).__name__, self._instead)
        rng = random_generator(self.random_state)
        pair = encode_pair(tables, self._scaling if self.standardize else "none", rng)
        if isinstance(self, _InMemoryRatio):
            warn_if_apart(pair)
        self.encoder_ = pair.encoder
        with single_threaded_blas():
            self._solve(np.ascontiguousarray(pair.x[0]), np.ascontiguousarray(pair.x[1]), rng)
        return self

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        """Set the fitted attributes, from every encoded row."""
        raise NotImplementedError

    def _at(self, x: np.ndarray) -> np.ndarray:
        """The estimate at a slab of encoded rows."""
        raise NotImplementedError

    def _widths(self, x: np.ndarray, multiples: ArrayLike) -> np.ndarray:
        """Those that were given, or else these multiples of the typical distance."""
        if (given := as_grid(self.sigma, "sigma")) is not None:
            return given
        return typical_distance(x, x[:: max(1, len(x) // 200)]) * np.asarray(multiples)

    def _values(self, x: TableLike, name: str) -> PerRow:
        check_is_fitted(self)
        on_batch = partial(in_slabs, self.encoder_, self._at)
        return map_to_values(open_for(self.encoder_, x), on_batch, self.encoder_.names, name)


class _InMemoryRatio(_InMemory):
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
        return self._values(x, "ratio")


class _OnCenters(_InMemoryRatio):
    _max_rows = 20_000
    centers: Centers

    def _draw_centers(self, p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if isinstance(self.centers, Integral) and 1 <= int(self.centers) <= MAX_CENTERS:
            return rng.permutation(np.unique(p, axis=0))[: int(self.centers)]
        return resolve_centers(self.centers, self.encoder_, p, rng)


class KLIEP(_OnCenters):
    """The ratio p / q by the Kullback-Leibler importance estimation procedure, on at most 20,000 rows a side.

    Parameters
    ----------
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    centers : int or table, default 100
        How many numerator rows to draw as centres, or the centres as rows in the input's units.
    standardize : bool, default True
        False takes numeric columns as they are.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    coef_ : ndarray of shape (centers,)
        One non-negative coefficient for each kernel.
    sigma_ : float
        The width chosen by five-fold likelihood cross-validation.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> left, middle = dredist.KLIEP(centers=16, sigma=1.0).fit(p, q).ratio([[-2.0], [1.0]])
    >>> print(left < 0.5, middle > 1.2)  # The true ratios are 0.04 and 1.87.
    True True
    """

    _fields: ClassVar = by_type("_centers", "coef_", "sigma_", encoder_="_encoder")

    def __init__(
        self, *, sigma: Grid = None, centers: Centers = 100, standardize: bool = True, random_state: Seed = 0
    ) -> None:
        super().__init__(sigma=sigma, standardize=standardize, random_state=random_state)
        self.centers = centers

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        centers, folds = self._draw_centers(p, rng), random_folds(len(p), rng)
        distances = squared_distances(p, centers)
        is_a_row = distances.min(axis=0) <= 1e-12 * distances.max()
        center_folds = np.where(is_a_row, folds[distances.argmin(axis=0)], -1)

        def likelihood(basis: Basis) -> float:
            return kliep.held_out_likelihood(
                basis.design(p), basis.design(q).mean(axis=0), folds, center_folds
            )

        bases = [Basis(centers, float(sigma)) for sigma in self._widths(p, 2 ** np.arange(-2.5, 1.5, 0.5))]
        basis = max(bases, key=likelihood) if len(bases) > 1 else bases[0]
        self._centers, self.sigma_ = centers, basis.sigma
        self.coef_ = kliep.coefficients(basis.design(p), basis.design(q).mean(axis=0))

    def _at(self, x: np.ndarray) -> np.ndarray:
        return Basis(self._centers, self.sigma_).project(x, self.coef_)


class LogisticRatio(_OnCenters):
    """The ratio p / q as the odds of a kernel logistic regression, on at most 20,000 rows a side.

    Parameters
    ----------
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    lam : float or list of float, optional
        The ridge penalty, given in the same way.
    centers : int or table, default 100
        How many numerator rows to draw as centres, or the centres as rows in the input's units.
    standardize : bool, default True
        False takes numeric columns as they are.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    coef_ : ndarray of shape (centers,)
        The log ratio is ``intercept_`` plus the kernels times these.
    intercept_ : float
        The log ratio far from every centre.
    sigma_, lam_ : float
        The values chosen by five-fold cross-validation of the log loss.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> left, middle = dredist.LogisticRatio(centers=16).fit(p, q).ratio([[-2.0], [1.0]])
    >>> print(left < 0.5, middle > 1.2)  # The true ratios are 0.04 and 1.87.
    True True
    """

    _fields: ClassVar = by_type("_centers", "coef_", "intercept_", "sigma_", "lam_", encoder_="_encoder")

    def __init__(
        self,
        *,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Centers = 100,
        standardize: bool = True,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(sigma=sigma, standardize=standardize, random_state=random_state)
        self.lam = lam
        self.centers = centers

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        x, labels = np.vstack([p, q]), np.repeat([1.0, 0.0], [len(p), len(q)])
        centers, folds = (
            self._draw_centers(p, rng),
            np.append(random_folds(len(p), rng), random_folds(len(q), rng)),
        )
        sigmas, lams = self._widths(x, [0.25, 0.5, 1, 2]), as_grid(self.lam, "lam")
        lams = np.logspace(-5, -1, 5) if lams is None else lams
        losses = np.array(
            [logistic.held_out_loss(Basis(centers, s).design(x), labels, folds, lams) for s in sigmas]
        )
        row, column = np.unravel_index(losses.argmin(), losses.shape)
        self._centers, self.sigma_, self.lam_ = centers, float(sigmas[row]), float(lams[column])
        theta = logistic.coefficients(Basis(centers, self.sigma_).design(x), labels, self.lam_)
        self.coef_, self.intercept_ = theta[:-1], float(theta[-1] + np.log(len(q) / len(p)))

    def _at(self, x: np.ndarray) -> np.ndarray:
        logs = Basis(self._centers, self.sigma_).project(x, self.coef_) + self.intercept_
        return np.exp(np.minimum(logs, _LARGEST_LOG))


class KMM(_InMemoryRatio):
    """Weights by kernel mean matching, on at most 5,000 rows a side.

    It has no model selection. A weight is at most 1,000, and their mean is within ``1 - 1 / sqrt(n)`` of 1. It weighs
    only the denominator's rows, so ``ratio`` gives any other row the weight of the nearest of those.

    Parameters
    ----------
    sigma : float, optional
        The kernel width, in encoded units. By default, the median distance between rows.
    standardize : bool, default True
        False takes numeric columns as they are.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    sigma_ : float
        The width that was used.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> weights = dredist.KMM().fit(p, q).ratio(q)
    >>> print(round(np.average(q[:, 0], weights=weights), 1))  # The mean of p.
    1.0
    """

    _max_rows = 5_000
    _fields: ClassVar = by_type("_rows", "_weights", "sigma_", encoder_="_encoder")

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        sigmas = self._widths(np.vstack([p, q]), [1.0])
        if len(sigmas) > 1:
            raise InputError("KMM has no way to choose among widths. Give `sigma` one number, or None.")
        self._rows, counts = np.unique(q, axis=0, return_counts=True)
        basis, mass = Basis(self._rows, float(sigmas[0])), counts / len(q)
        p_mean = sum(basis.design(p[i : i + SLAB]).sum(axis=0) for i in range(0, len(p), SLAB)) / len(p)
        shares = kmm.matching_shares(
            basis.design(self._rows), np.asarray(p_mean), 1000 * mass, 1 - len(q) ** -0.5
        )
        self.sigma_, self._weights = basis.sigma, shares / mass

    def _at(self, x: np.ndarray) -> np.ndarray:
        return self._weights[squared_distances(x, self._rows).argmin(axis=1)]


class _TwoDensities(_InMemory):
    _max_rows = 10_000
    _fields: ClassVar = by_type("_p", "_q", "sigma_", encoder_="_encoder")

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        grids = [self._widths(x, 2 ** np.arange(-4.5, 0.5, 0.5)) for x in (p, q)]
        self._p, self._q = p, q
        self.sigma_ = np.array(
            [grid[self._losses(x, grid, rng).argmin()] for x, grid in zip((p, q), grids, strict=True)]
        )

    def _losses(self, x: np.ndarray, sigmas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def _log_densities(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_p = kde.log_density(x, self._p, self.sigma_[:1])
        log_q = kde.log_density(x, self._q, self.sigma_[1:])
        return log_p[:, 0], log_q[:, 0]


class KDERatio(_TwoDensities, _InMemoryRatio):
    """The ratio p / q as the quotient of two kernel density estimates, on at most 10,000 rows a side.

    Parameters
    ----------
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    standardize : bool, default True
        False takes numeric columns as they are.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    sigma_ : ndarray of shape (2,)
        The widths for p and q, each chosen by five-fold likelihood cross-validation.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> left, middle = dredist.KDERatio().fit(p, q).ratio([[-2.0], [1.0]])
    >>> print(left < 0.5, middle > 1.2)  # The true ratios are 0.04 and 1.87.
    True True
    """

    def _losses(self, x: np.ndarray, sigmas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return -kde.held_out_likelihood(x, random_folds(len(x), rng), sigmas)

    def _at(self, x: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(np.subtract(*self._log_densities(x)), _LARGEST_LOG))


class KDEDifference(_TwoDensities):
    """The difference p - q of two kernel density estimates, on at most 10,000 rows of numbers a side.

    Parameters
    ----------
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    standardize : bool, default True
        Divide each column by its standard deviation first. Results are in the input's units either way.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    l2_ : float
        The integral of (p - q)^2.
    sigma_ : ndarray of shape (2,)
        The widths for p and q, each chosen by least-squares cross-validation.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(1, 1, (300, 1)), rng.normal(0, 1.5, (300, 1))
    >>> model = dredist.KDEDifference().fit(p, q)
    >>> np.sign(model.difference([[-1.0], [1.0]]))
    array([-1.,  1.])
    >>> print(0.04 < model.l2_ < 0.16)  # The true distance is 0.09.
    True
    """

    _scaling = "linear"
    _instead = "LSDD"
    _fields: ClassVar = _TwoDensities._fields | by_type("l2_")

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        super()._solve(p, q, rng)
        a, b = (p, self.sigma_[0]), (q, self.sigma_[1])
        squared = kde.inner_product(*a, *a) - 2 * kde.inner_product(*a, *b) + kde.inner_product(*b, *b)
        self.l2_ = float(max(squared, 0) * np.exp(-log_cell(self.encoder_)))

    def _losses(self, x: np.ndarray, sigmas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return kde.squared_loss(x, sigmas)

    def _at(self, x: np.ndarray) -> np.ndarray:
        return np.subtract(*np.exp(np.array(self._log_densities(x)) - log_cell(self.encoder_)))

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
        return self._values(x, "difference")
