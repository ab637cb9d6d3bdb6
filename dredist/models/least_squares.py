"""Weighted kernel least squares on tables of any size: a regressor and a classifier."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import ClassifierMixin, RegressorMixin

from dredist.engine.inputs import open_table
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.classes import Classes, find_classes
from dredist.fitting.least_squares_fit import KernelFunction, Supervision, fit_kernels
from dredist.fitting.options import Grid, as_grid
from dredist.fitting.prior_fit import fit_priors
from dredist.fitting.supervised import (
    Beside,
    as_matrix,
    encode_features,
    features_of,
    note_features,
    open_fitted,
    open_target,
    predictions,
)
from dredist.kernel.basis import Basis
from dredist.models.weighting import WeightFunction, fit_weighting
from dredist.store.estimators import Saveable, restore
from dredist.store.stored import Stored
from dredist.tables.table import Table

# A class that the target seems to lack still gets a say, as its prior is only an estimate.
_LEAST_PRIOR = 1e-3


class _KernelLeastSquares(Saveable):
    _kind = "least_squares"
    sigma: Grid
    lam: Grid
    centers: Any
    standardize: bool

    def __sklearn_tags__(self) -> Any:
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
            table, sample, encoder, supervision, rng, centers=self.centers, sigmas=sigmas, lams=lams
        )
        note_features(self, table, features)
        self._encoder, self._centers, self.sigma_ = encoder, function.basis.centers, function.basis.sigma
        self._theta, self._intercept = function.theta, function.intercept

    def _apply(
        self, table: Table, finish: Callable[[np.ndarray], np.ndarray], outputs: dict[str, Any]
    ) -> Any:
        # The estimator itself would bring its target to every worker.
        function = KernelFunction(
            self._encoder, Basis(self._centers, self.sigma_), self._theta, self._intercept
        )
        return predictions(table, partial(function, finish), self._encoder.names, outputs)


class KernelRegressor(RegressorMixin, _KernelLeastSquares):
    """Kernel least-squares regression, weighted toward a target and tuned by weighted cross-validation.

    Parameters
    ----------
    target
        Rows like those to be predicted, without y. None fits without importance weights.
    flatten, clip
        As in ``importance_weights``.
    sigma, lam
        Kernel width in encoded units, and the ridge: a number, a list to choose from, or None for the default grid.
    centers
        A count, or rows in the input's units.
    standardize
        False takes numeric columns as they are.

    Attributes
    ----------
    sigma_, lam_
        The values chosen.
    """

    def __init__(
        self,
        *,
        target: Any = None,
        flatten: float = 1.0,
        clip: float | None = None,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Any = 128,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.target = target
        self.flatten = flatten
        self.clip = clip
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> KernelRegressor:
        """``y`` and ``sample_weight`` are each an array, or the name of a column of ``X``."""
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
            table, features, Supervision(besides, columns, partial(_numbers, besides, importance)), rng
        )
        return self

    def predict(self, X: Any) -> Any:
        """NumPy for a table in memory, else a lazy Dask collection."""
        return self._apply(open_fitted(self, X), np.asarray, {"prediction": np.float64})


class KernelClassifier(ClassifierMixin, _KernelLeastSquares):
    """A kernel least-squares classifier whose classes are weighted to their priors in a target.

    Parameters
    ----------
    target
        Rows like those to be classified, without labels. The priors are estimated from them.
    priors
        In place of a target: a dict or Series by class, or a list in sorted order. With neither, no class is
        reweighted.
    sigma, lam, centers, standardize
        As in ``KernelRegressor``.

    Attributes
    ----------
    classes_, priors_
        The sorted labels, and the priors that were used.
    sigma_, lam_
        The values chosen.
    """

    def __init__(
        self,
        *,
        target: Any = None,
        priors: Any = None,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Any = 128,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.target = target
        self.priors = priors
        self.sigma = sigma
        self.lam = lam
        self.centers = centers
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> KernelClassifier:
        """``y`` is an array of labels, or the name of a column of ``X``."""
        table, rng = open_table(as_matrix(X), "X"), random_generator(self.random_state)
        label = Beside.of(table, y, "y")
        classes, features = find_classes(table, label), features_of(table, label)
        if classes.values.dtype.kind == "f" and not all(value.is_integer() for value in classes.values):
            raise InputError(f"Unknown label type: {label.title} is continuous. Use KernelRegressor.")
        priors = self._find_priors(table, classes, features, rng)
        weights = np.maximum(priors, _LEAST_PRIOR * classes.counts / table.rows) / classes.counts
        self._learn(table, features, Supervision([label], (), partial(_indicators, classes, weights)), rng)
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

    def predict(self, X: Any) -> Any:
        """NumPy for a table in memory, else a lazy Dask collection."""
        table = open_fitted(self, X)
        kind = np.str_ if self.classes_.dtype == object else self.classes_.dtype
        return self._apply(table, partial(_likeliest, self.classes_), {"prediction": kind})

    def predict_proba(self, X: Any) -> Any:
        """A column for each class: its fitted indicator, cut at zero and rescaled so that each row sums to 1."""
        table = open_fitted(self, X)
        return self._apply(table, _as_shares, {f"probability_{label}": np.float64 for label in self.classes_})

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any]]:
        parameters, state = super()._contents()
        if hasattr(self.priors, "keys"):
            # JSON would turn the labels into text.
            parameters["priors"] = self.priors_
        return parameters, state


def _numbers(
    besides: Sequence[Beside],
    importance: WeightFunction | None,
    data: Any,
    values: Sequence[Sequence[pa.Array]],
) -> tuple[np.ndarray, np.ndarray]:
    y, *given = (beside.numbers(arrays) for beside, arrays in zip(besides, values, strict=True))
    weights = given[0][:, 0] if given else np.ones(len(y))
    if weights.min() < 0:
        raise InputError(f"{besides[1].title} holds negative weights. A weight is zero or more.")
    return y, weights * importance(data) if importance else weights


def _indicators(
    classes: Classes, weights: np.ndarray, _: Any, values: Sequence[Sequence[pa.Array]]
) -> tuple[np.ndarray, np.ndarray]:
    codes = classes.codes(values[0][0])
    return codes[:, None] == np.arange(len(weights)), weights[codes]


def _likeliest(classes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return classes[outputs.argmax(axis=1), None]


def _as_shares(outputs: np.ndarray) -> np.ndarray:
    shares = np.maximum(outputs, 0)
    return shares / shares.sum(axis=1, keepdims=True)


def from_stored(stored: Stored) -> _KernelLeastSquares:
    return restore(stored, [KernelRegressor, KernelClassifier])
