"""Importance weights for any scikit-learn estimator: in its fit, and in its cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dredist.errors import InputError
from dredist.fitting.weighting import Weigher, check_weight_options
from dredist.store.estimators import Saveable
from dredist.store.fields import by_type
from dredist.store.packing import Packed
from dredist.types import Seed, TableLike


def _inner_has(method: str) -> Callable[[ImportanceWeighted], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class ImportanceWeighted(MetaEstimatorMixin, Saveable):
    """Fit a scikit-learn estimator with weights that make the training rows resemble a target.

    Parameters
    ----------
    estimator : estimator
        Its ``fit`` must take ``sample_weight``. In a ``Pipeline``, the last step gets the weights.
    target : table or None
        Rows like those to be predicted, prepared exactly as the X that this estimator is given.
        None fits without weights, unless ``fit`` is given a target.
    flatten : float, default 1
        A power from 0 to 1 that the weights are raised to. Lower values give steadier weights that balance less.
    clip : float, optional
        The largest weight allowed.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    effective_sample_size_ : float
        The number of unweighted rows that the weighted ones are worth.

    Examples
    --------
    A line fitted to a parabola takes the slope that holds where the target lies.

    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> from sklearn.linear_model import LinearRegression
    >>> x, target = rng.normal(0, 1, (500, 1)), rng.normal(1, 0.4, (500, 1))
    >>> model = dredist.ImportanceWeighted(LinearRegression(), target).fit(x, x[:, 0] ** 2)
    >>> print(1 < model.estimator_.coef_[0] < 3)
    True
    """

    _kind = "weighted"
    _fields: ClassVar = {"estimator_": Packed("estimator_"), **by_type("effective_sample_size_")}

    def __init__(
        self,
        estimator: BaseEstimator,
        target: TableLike | None,
        *,
        flatten: float = 1.0,
        clip: float | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.flatten = flatten
        self.clip = clip
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        target: TableLike | None = None,
    ) -> ImportanceWeighted:
        """Estimate the weights, and fit a clone of the estimator with them.

        Parameters
        ----------
        X, y : array-like
            As the estimator takes them.
        sample_weight : array-like, optional
            It multiplies the importance weights.
        target : table, optional
            Replaces the constructor's. It is for a Pipeline's ``transform_input``.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_weight_options(self.flatten, self.clip)
        keyword = _weight_keyword(self.estimator)
        target = self.target if target is None else target
        weights = sample_weight
        if isinstance(sample_weight, Real):
            weights = np.full(_count_rows(X), float(sample_weight))
        if target is not None:
            importance = Weigher.fit(X, target, self.flatten, self.clip, self.random_state)(X)
            if weights is not None and np.shape(weights) != importance.shape:
                raise InputError(
                    f"`sample_weight` has shape {np.shape(weights)}, but X has {len(importance):,} rows."
                )
            weights = importance if weights is None else importance * np.asarray(weights)
        self.estimator_ = clone(self.estimator).fit(X, y, **({} if weights is None else {keyword: weights}))
        used = np.ones(_count_rows(X)) if weights is None else np.asarray(weights, dtype=np.float64)
        self.effective_sample_size_ = float(used.sum() ** 2 / np.square(used).sum())
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """Call the fitted estimator's ``predict``.

        Parameters
        ----------
        X : array-like
            As the estimator takes it.

        Returns
        -------
        ndarray
            What the estimator returns.
        """
        return self._fitted.predict(X)

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Call the fitted estimator's ``predict_proba``.

        Parameters
        ----------
        X : array-like
            As the estimator takes it.

        Returns
        -------
        ndarray
            What the estimator returns.
        """
        return self._fitted.predict_proba(X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: TableLike) -> np.ndarray:
        """Call the fitted estimator's ``decision_function``.

        Parameters
        ----------
        X : array-like
            As the estimator takes it.

        Returns
        -------
        ndarray
            What the estimator returns.
        """
        return self._fitted.decision_function(X)

    def score(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Call the fitted estimator's ``score``, without importance weights. ``weighted_scorer`` adds those.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As the estimator takes them.

        Returns
        -------
        float
            The estimator's own score.
        """
        return self._fitted.score(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))

    @property
    def _fitted(self) -> BaseEstimator:
        check_is_fitted(self)
        return self.estimator_

    @property
    def classes_(self) -> np.ndarray:
        """The fitted estimator's ``classes_``."""
        return self._fitted.classes_

    @property
    def n_features_in_(self) -> int:
        """The fitted estimator's ``n_features_in_``."""
        return self._fitted.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The fitted estimator's ``feature_names_in_``."""
        return self._fitted.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.estimator))
        tags.input_tags.sparse &= self.target is None
        tags.array_api_support = False
        return tags

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | {"estimator": None}

    def _derive(self) -> None:
        self.estimator = clone(self.estimator_)


def _weight_keyword(estimator: BaseEstimator) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_keyword(last)
        return inner if get_config()["enable_metadata_routing"] else f"{name}__{inner}"
    # A search passes whatever it is given on to the estimator that it tunes.
    if hasattr(estimator, "cv") and hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return _weight_keyword(estimator.estimator)
    if not (hasattr(estimator, "fit") and has_fit_parameter(estimator, "sample_weight")):
        raise InputError(
            f"{type(estimator).__name__} takes no `sample_weight` in its fit, so it cannot use importance weights. "
            "Choose an estimator that does, or resample the rows by `dredist.importance_weights`."
        )
    return "sample_weight"


def _count_rows(X: TableLike) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
