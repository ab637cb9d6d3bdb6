"""The conditional density p(y | x), on tables of any size."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from sklearn.utils import Tags

from dredist.engine.folds import FOLDS
from dredist.engine.inputs import open_table
from dredist.engine.per_row import RowMap, as_values, map_rows
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.conditional_fit import LogDensity, RowReader, fit_density, mean_log_density
from dredist.fitting.supervised import (
    FEATURE_FIELDS,
    Beside,
    Values,
    as_matrix,
    features_of,
    note_features,
    open_fitted,
)
from dredist.kernel.basis import Basis
from dredist.store.estimators import Saveable
from dredist.store.fields import by_type
from dredist.tables.table import Table
from dredist.types import PerRow, Seed, TableLike


class ConditionalDensity(Saveable):
    """The density of numeric y given x, which may be skewed, have several peaks, or widen with x.

    It is fitted as the ratio p(x, y) / p(x). The two kernel widths and the ridge are chosen by held-out likelihood
    on a sample; every row then enters the fit.

    Parameters
    ----------
    centers : int, default 128
        How many kernels to place.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(1, 2, (300, 1))
    >>> y = rng.choice([-1, 1], 300) * x[:, 0] + rng.normal(0, 0.2, 300)
    >>> model = dredist.ConditionalDensity(centers=16).fit(x, y)
    >>> peak, between = model.density([[1.5], [1.5]], [1.5, 0.0])
    >>> print(peak > 10 * between)
    True
    """

    _kind = "conditional"
    _fields: ClassVar = (
        by_type("_origin", "_unit", "_centers", "_y_centers", "_sigmas", "_theta") | FEATURE_FIELDS
    )

    def __init__(self, *, centers: int = 128, random_state: Seed = 0) -> None:
        self.centers = centers
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: TableLike, y: Values) -> ConditionalDensity:
        """Fit on a table of any size.

        Parameters
        ----------
        X : table
            The features.
        y : array, str or list of str
            An array of one column or more, or the names of columns of ``X``.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, rng = open_table(as_matrix(X), "X"), random_generator(self.random_state)
        outputs = Beside.of(table, y, "y", several=True)
        if table.rows < FOLDS:
            raise InputError(
                f"{table.name} has {table.rows} sample(s), and at least {FOLDS} rows are needed."
            )
        if not isinstance(self.centers, int | np.integer):
            raise InputError("`centers` must be a count.")
        features = features_of(table, outputs)
        function = fit_density(table, features, outputs, int(self.centers), rng)
        reader, bases = function.reader, function.bases
        note_features(self, table, features)
        self.encoder_, self._origin, self._unit = reader.encoder, reader.origin, reader.unit
        self._centers, self._y_centers = bases[0].centers, bases[1].centers
        self._sigmas, self._theta = np.array([basis.sigma for basis in bases]), function.theta
        return self

    def density(self, X: TableLike, y: Values) -> PerRow:
        """Evaluate p(y | x), in y's own units.

        Parameters
        ----------
        X : table
            The features.
        y : array, str or list of str
            An array of one column or more, or the names of columns of ``X``.

        Returns
        -------
        ndarray, Series or Dask collection
            The density at each row. It is lazy unless the table is in memory.
        """
        table, function = self._open(X, y)
        job = RowMap(function.density, function.reader.columns, {"density": np.float64})
        return as_values(table, map_rows(table, job)[0]["density"])

    def score(self, X: TableLike, y: Values) -> float:
        """Measure the fit to some rows.

        Parameters
        ----------
        X : table
            The features.
        y : array, str or list of str
            An array of one column or more, or the names of columns of ``X``.

        Returns
        -------
        float
            The mean of log p(y | x).
        """
        return mean_log_density(*self._open(X, y))

    def _open(self, X: TableLike, y: Values) -> tuple[Table, LogDensity]:
        table = open_fitted(self, X)
        reader = RowReader(self.encoder_, Beside.of(table, y, "y", several=True), self._origin, self._unit)
        bases = Basis(self._centers, self._sigmas[0]), Basis(self._y_centers, self._sigmas[1])
        return table, LogDensity(reader, bases, self._theta)
