"""Weighted kernel least squares on tables of any size: a regressor and a classifier."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from dredist.engine.inputs import open_table
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.classes import Classes, Priors, find_classes
from dredist.fitting.least_squares_fit import (
    KernelFunction,
    Supervision,
    fit_kernels,
    weighted_indicators,
    weighted_numbers,
)
from dredist.fitting.options import Centers, Grid, as_grid
from dredist.fitting.prior_fit import fit_priors
from dredist.fitting.supervised import (
    FEATURE_FIELDS,
    Beside,
    Values,
    as_matrix,
    encode_features,
    features_of,
    note_features,
    open_fitted,
    open_target,
    predictions,
)
from dredist.fitting.weighting import fit_weighting
from dredist.kernel.basis import Basis
from dredist.store.estimators import Saveable
from dredist.store.fields import by_type
from dredist.tables.reforming import with_labels
from dredist.tables.table import Table
from dredist.types import PerRow, Seed, TableLike

# A class that the target seems to lack still gets a say, as its prior is only an estimate.
_LEAST_PRIOR = 1e-3


class _KernelLeastSquares(Saveable):
    _kind = "least_squares"
    _fields: ClassVar = by_type("_centers", "_theta", "_intercept", "sigma_", "lam_") | FEATURE_FIELDS
    sigma: Grid
    lam: Grid
    centers: Centers
    standardize: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.string = bool(self.standardize), bool(self.standardize)
        return tags

    def _learn(
        self, table: Table, features: list[str], supervision: Supervision, rng: np.random.Generator
    ) -> None:
        sigmas, lams = as_grid(self.sigma, "sigma"), as_grid(self.lam, "lam", allow_zero=True)
        encoder, sample = encode_features(
            table, features, rng, standardize=self.standardize, also=supervision.columns
        )
        function, self.lam_ = fit_kernels(
            table, sample, encoder, supervision, rng, wanted_centers=self.centers, sigmas=sigmas, lams=lams
        )
        note_features(self, table, features)
        self.encoder_, self._centers, self.sigma_ = encoder, function.basis.centers, function.basis.sigma
        self._theta, self._intercept = function.theta, function.intercept

    def _apply(
        self, table: Table, finish: Callable[[np.ndarray], np.ndarray], outputs: dict[str, DTypeLike]
    ) -> PerRow:
        # The estimator itself would bring its target to every worker.
        function = KernelFunction(
            self.encoder_, Basis(self._centers, self.sigma_), self._theta, self._intercept
        )
        return predictions(table, partial(function, finish), self.encoder_.names, outputs)


class KernelRegressor(RegressorMixin, _KernelLeastSquares):
    """Kernel least-squares regression, weighted toward a target and tuned by weighted cross-validation.

    Parameters
    ----------
    target : table, optional
        Rows like those to be predicted, without y. None fits without importance weights.
    flatten : float, default 1
        A power from 0 to 1 that the weights are raised to. Lower values give steadier weights that balance less.
    clip : float, optional
        The largest weight allowed.
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    lam : float or list of float, optional
        The ridge penalty, given in the same way.
    centers : int or table, default 128
        How many kernels to place, or their centres as rows in the input's units.
    standardize : bool, default True
        False takes numeric columns as they are.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    sigma_, lam_ : float
        The values chosen.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> x, target = rng.normal(0, 1, (300, 1)), rng.normal(1, 0.5, (300, 1))
    >>> model = dredist.KernelRegressor(target=target, centers=16).fit(x, x[:, 0] ** 2)
    >>> model.predict([[1.0], [2.0]]).round(1)
    array([1., 4.])
    """

    def __init__(
        self,
        *,
        target: TableLike | None = None,
        flatten: float = 1.0,
        clip: float | None = None,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Centers = 128,
        standardize: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.target = target
        self.flatten = flatten
        self.clip = clip
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: TableLike, y: Values, sample_weight: Values | None = None) -> KernelRegressor:
        """Fit on a table of any size.

        Parameters
        ----------
        X : table
            The features.
        y : array or str
            The values to predict, or the name of their column in ``X``.
        sample_weight : array or str, optional
            Given in the same way. It multiplies the importance weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, rng = open_table(as_matrix(X), "X"), random_generator(self.random_state)
        besides = [Beside.of(table, y, "y")]
        if sample_weight is not None:
            besides.append(Beside.of(table, sample_weight, "sample_weight"))
        features = features_of(table, *besides)
        importance = None
        if self.target is not None:
            tables = open_target(self.target, table, features)
            taken = [name for beside in besides for name in beside.columns]
            weighting = fit_weighting(tables, rng, flatten=self.flatten, clip=self.clip, exclude=taken)
            weighting.warn()
            importance = weighting.function
        columns = importance.columns if importance else ()
        self._learn(
            table,
            features,
            Supervision(besides, columns, partial(weighted_numbers, besides, importance)),
            rng,
        )
        return self

    def predict(self, X: TableLike) -> PerRow:
        """Predict y.

        Parameters
        ----------
        X : table
            Rows with the columns of the fit.

        Returns
        -------
        ndarray or Dask collection
            One value for each row. It is lazy unless the table is in memory.
        """
        return self._apply(open_fitted(self, X), np.asarray, {"prediction": np.float64})


class KernelClassifier(ClassifierMixin, _KernelLeastSquares):
    """A kernel least-squares classifier whose classes are weighted to their priors in a target.

    Parameters
    ----------
    target : table, optional
        Rows like those to be classified, without labels. The priors are estimated from them.
    priors : dict, Series or list, optional
        The priors, in place of a target: by class, or in sorted order. With neither, no class is reweighted.
    sigma : float or list of float, optional
        The kernel width, in encoded units. A list is searched by cross-validation; None searches a default grid.
    lam : float or list of float, optional
        The ridge penalty, given in the same way.
    centers : int or table, default 128
        How many kernels to place, or their centres as rows in the input's units.
    standardize : bool, default True
        False takes numeric columns as they are.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (classes,)
        The sorted labels, and the priors that were used.
    sigma_, lam_ : float
        The values chosen.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> x, labels = rng.normal([-1, 1], 1, (200, 2)).reshape(-1, 1), ["low", "high"] * 200
    >>> model = dredist.KernelClassifier(priors={"low": 0.9, "high": 0.1}, centers=16).fit(x, labels)
    >>> model.predict([[0.3], [2.5]]).tolist()
    ['low', 'high']
    """

    _fields: ClassVar = _KernelLeastSquares._fields | by_type("classes_", "priors_")

    def __init__(
        self,
        *,
        target: TableLike | None = None,
        priors: Priors | None = None,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Centers = 128,
        standardize: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.target = target
        self.priors = priors
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: TableLike, y: Values) -> KernelClassifier:
        """Fit on a table of any size.

        Parameters
        ----------
        X : table
            The features.
        y : array or str
            The labels, or the name of their column in ``X``.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, rng = with_labels(open_table(as_matrix(X), "X"), y), random_generator(self.random_state)
        label = Beside.of(table, y, "y")
        classes, features = find_classes(table, label), features_of(table, label)
        if classes.values.dtype.kind == "f" and not all(value.is_integer() for value in classes.values):
            raise InputError(f"Unknown label type: {label.title} is continuous. Use KernelRegressor.")
        priors = self._find_priors(table, classes, features, rng)
        weights = np.maximum(priors, _LEAST_PRIOR * classes.counts / table.rows) / classes.counts
        self._learn(
            table, features, Supervision([label], (), partial(weighted_indicators, classes, weights)), rng
        )
        self.classes_, self.priors_ = classes.values, priors
        return self

    def _find_priors(
        self, table: Table, classes: Classes, features: list[str], rng: np.random.Generator
    ) -> np.ndarray:
        if self.target is None:
            return classes.shares(classes.counts if self.priors is None else self.priors)
        if self.priors is not None:
            raise InputError(
                "Give `target` or `priors`, not both: the target serves only to estimate the priors."
            )
        tables = open_target(self.target, table, features)
        fit = fit_priors(tables, classes, rng, exclude=classes.label.columns)
        for caution in fit.cautions:
            warnings.warn(caution, stacklevel=3)
        return fit.priors

    def predict(self, X: TableLike) -> PerRow:
        """Predict the class.

        Parameters
        ----------
        X : table
            Rows with the columns of the fit.

        Returns
        -------
        ndarray or Dask collection
            One label for each row. It is lazy unless the table is in memory.
        """
        table = open_fitted(self, X)
        kind = np.str_ if self.classes_.dtype == object else self.classes_.dtype
        return self._apply(table, partial(_likeliest, self.classes_), {"prediction": kind})

    def predict_proba(self, X: TableLike) -> PerRow:
        """Estimate the probability of each class.

        Each class's fitted indicator is cut at zero, and each row is rescaled to sum to 1.

        Parameters
        ----------
        X : table
            Rows with the columns of the fit.

        Returns
        -------
        ndarray or Dask collection
            A column for each of ``classes_``. It is lazy unless the table is in memory.
        """
        table = open_fitted(self, X)
        return self._apply(table, _as_shares, {f"probability_{label}": np.float64 for label in self.classes_})

    def _parameters(self) -> dict[str, Any]:
        # JSON would turn a mapping's labels into text.
        return super()._parameters() | (
            {"priors": self.priors_} if isinstance(self.priors, Mapping | pd.Series) else {}
        )


def _likeliest(classes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return classes[outputs.argmax(axis=1), None]


def _as_shares(outputs: np.ndarray) -> np.ndarray:
    shares = np.maximum(outputs, 0)
    return shares / shares.sum(axis=1, keepdims=True)
