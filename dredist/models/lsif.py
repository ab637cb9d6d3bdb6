"""Constrained LSIF, on tables of any size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.encoder import Encoder
from dredist.engine.folds import FOLDS, fold_rows
from dredist.engine.inputs import open_tables
from dredist.engine.moments import add_each, encoded_slices
from dredist.engine.passes import reduce_blocks
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.options import Grid, as_grid, resolve_centers
from dredist.fitting.overlap import warn_if_apart
from dredist.fitting.pair import encode_pair, open_for
from dredist.kernel.basis import Basis
from dredist.kernel.centers import typical_distance
from dredist.kernel.moments import Moments
from dredist.kernel.threads import single_threaded_blas
from dredist.models.ulsif import RatioFunction
from dredist.solve.lsif import cross_validate, regularisation_path
from dredist.store.estimators import Saveable, restore
from dredist.store.stored import Stored
from dredist.tables.table import Block

if TYPE_CHECKING:
    import xarray as xr

_WIDTHS = 2.0 ** np.arange(-3, 2.5, 0.5)
_LAM_SHARES = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3])


class LSIF(Saveable):
    """The ratio p / q with non-negative coefficients and an L1 penalty, which leaves most of them zero.

    Parameters
    ----------
    sigma, lam
        Kernel width in encoded units, and the L1 penalty: a number, a list to choose from by five-fold
        cross-validation, or None for the default grid.
    centers
        A count, or rows in the input's units.
    standardize
        False takes numeric columns as they are.

    Attributes
    ----------
    coef_, sigma_, lam_
        One coefficient for each centre, and the values chosen.
    path_
        The coefficients at every knot of the regularisation path, as an xarray DataArray by lam and
        center. They are linear in lam between knots.
    """

    _kind = "lsif"

    def __init__(
        self,
        *,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Any = 128,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, numerator: Any, denominator: Any) -> LSIF:
        """The width is chosen on a sample. Every row of both tables enters the choice of lam and the fit."""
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
        with single_threaded_blas():
            centers = resolve_centers(self.centers, pair.encoder, pair.x[0], rng)
            if sigmas is None:
                sigmas = typical_distance(np.vstack(pair.x), centers) * _WIDTHS
            basis = min(
                (Basis(centers, float(sigma)) for sigma in sigmas),
                key=lambda basis: _best_lam([_fold_moments(basis, x, 0) for x in pair.x], lams)[1],
            )
        context = (pair.encoder, basis)
        folds = [
            reduce_blocks(t, _block_folds, context, label="Summing kernels", merge=add_each) for t in tables
        ]
        p, q = (sum(side[1:], side[0]) for side in folds)
        with single_threaded_blas():
            path, self.lam_ = regularisation_path(q.s2 / q.n, p.mean), _best_lam(folds, lams)[0]
        self._encoder, self._centers = pair.encoder, centers
        self._knots, self._thetas = path.lams, path.thetas
        self.sigma_, self.coef_ = basis.sigma, path.at(self.lam_)
        return self

    @property
    def path_(self) -> xr.DataArray:
        import xarray as xr

        check_is_fitted(self)
        return xr.DataArray(
            self._thetas[::-1], coords={"lam": self._knots[::-1]}, dims=("lam", "center"), name="coef"
        )

    def ratio(self, x: Any) -> Any:
        """The ratio at each row: NumPy or pandas for a table in memory, else a lazy Dask collection."""
        check_is_fitted(self)
        table = open_for(self._encoder, x)
        # Most coefficients are zero. If all are, a basis still needs its centres.
        used = self.coef_ > 0 if self.coef_.any() else slice(None)
        function = RatioFunction(
            self._encoder, Basis(self._centers[used], self.sigma_), self.coef_[used], 0.0
        )
        return map_to_values(table, function, self._encoder.names, "ratio")


def _best_lam(folds: Sequence[Sequence[Moments]], lams: np.ndarray | None) -> tuple[float, float]:
    """It, and its held-out loss."""
    p, q = folds
    if lams is None:
        lams = _LAM_SHARES * sum(p[1:], p[0]).mean.max()
    losses = cross_validate(p, q, lams)
    return float(lams[losses.argmin()]), float(losses.min())


def _fold_moments(basis: Basis, x: np.ndarray, offset: int) -> list[Moments]:
    return [basis.moments(x[rows]) for rows in fold_rows(np.arange(offset, offset + len(x)))]


def _block_folds(block: Block, context: tuple[Encoder, Basis]) -> list[Moments]:
    encoder, basis = context
    total = [Moments.zeros(len(basis.centers))] * FOLDS
    # With no ridge to hide it, float32's rounding would make H indefinite.
    for offset, x in encoded_slices(block, encoder, np.float64):
        total = add_each(total, _fold_moments(basis, x, offset))
    return total


def from_stored(stored: Stored) -> LSIF:
    return restore(stored, [LSIF])
