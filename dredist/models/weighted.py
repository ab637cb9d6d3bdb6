"""Importance weights for any scikit-learn estimator: in its fit, and in its cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dredist.encoding.learn import check_compatible
from dredist.engine.inputs import open_table
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.supervised import as_matrix, open_target
from dredist.models.weighting import WeightFunction, check_taming, fit_weighting
from dredist.store.estimators import Saveable, restore
from dredist.store.packing import pack, unpack
from dredist.store.stored import Stored


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class ImportanceWeighted(MetaEstimatorMixin, Saveable):
    """Fits a scikit-learn estimator with weights that make the training rows resemble a target.

    Parameters
    ----------
    estimator
        Its ``fit`` must take ``sample_weight``. In a ``Pipeline``, the last step gets the weights.
    target
        Rows like those to be predicted, prepared exactly as the X that this estimator is given.
        None fits without weights, unless ``fit`` is given a target.
    flatten, clip
        As in ``importance_weights``.

    Attributes
    ----------
    estimator_
        The fitted clone.
    effective_sample_size_
        The number of unweighted rows that the weighted ones are worth.
    """

    _kind = "weighted"

    def __init__(
        self,
        estimator: Any,
        target: Any,
        *,
        flatten: float = 1.0,
        clip: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.flatten = flatten
        self.clip = clip
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, target: Any = None
    ) -> ImportanceWeighted:
        """``sample_weight`` multiplies the weights. ``target`` is for a Pipeline's ``transform_input``."""
        check_taming(self.flatten, self.clip)
        keyword = _weight_keyword(self.estimator)
        target = self.target if target is None else target
        weights = sample_weight
        if isinstance(sample_weight, Real):
            weights = np.full(_count_rows(X), float(sample_weight))
        if target is not None:
            importance = _weigher(X, target, self.flatten, self.clip, self.random_state)(X)
            if weights is not None and np.shape(weights) != importance.shape:
                raise InputError(
                    f"`sample_weight` has shape {np.shape(weights)}, but X has {len(importance):,} rows."
                )
            weights = importance if weights is None else importance * np.asarray(weights)
        self.estimator_ = clone(self.estimator).fit(X, y, **({} if weights is None else {keyword: weights}))
        used = np.ones(_count_rows(X)) if weights is None else np.asarray(weights, dtype=np.float64)
        self.effective_sample_size_ = float(used.sum() ** 2 / np.square(used).sum())
        return self

    def predict(self, X: Any) -> Any:
        return self._fitted.predict(X)

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._fitted.predict_proba(X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._fitted.decision_function(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The estimator's own score, without importance weights. ``weighted_scorer`` adds those."""
        return self._fitted.score(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted.classes_

    @property
    def n_features_in_(self) -> int:
        return self._fitted.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self._fitted.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = deepcopy(get_tags(self.estimator))
        tags.input_tags.sparse &= self.target is None
        tags.array_api_support = False
        return tags

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any]]:
        parameters, state = super()._contents()
        packed = pack(state.pop("estimator_"))
        return parameters | {"estimator": None}, state | {"estimator_": np.frombuffer(packed, np.uint8)}


@dataclass(frozen=True, eq=False)
class _Weigher:
    function: WeightFunction
    features: list[str]

    def __call__(self, X: Any) -> np.ndarray:
        table = open_table(as_matrix(X), "X", names=self.features)
        check_compatible(self.function.ratio.encoder, table)
        return np.asarray(map_to_values(table, self.function, self.function.columns, "weight"))


@dataclass(frozen=True, eq=False, repr=False)
class _WeightedScorer:
    _weigh: _Weigher
    _scoring: Any

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        weights = self._weigh(X) * (1 if sample_weight is None else np.asarray(sample_weight))
        return check_scoring(estimator, self._scoring)(estimator, X, y, sample_weight=weights)

    def __repr__(self) -> str:
        return f"weighted_scorer(scoring={self._scoring!r})"


def weighted_scorer(
    train: Any, target: Any, *, scoring: Any = None, clip: float | None = None, random_state: Any = 0
) -> Callable[..., float]:
    """Importance-weighted cross-validation: a ``scoring`` for ``cross_val_score`` or ``GridSearchCV``.

    It weighs each held-out row of ``train`` by how typical of ``target`` it is, so the score estimates
    the one on the target. ``train`` holds the features alone. ``scoring`` is a scikit-learn scorer that
    takes weights, or its name; the estimator's own ``score`` by default.
    """
    return _WeightedScorer(_weigher(train, target, 1.0, clip, random_state), scoring)


def _weigher(X: Any, target: Any, flatten: float, clip: float | None, random_state: Any) -> _Weigher:
    table = open_table(as_matrix(X), "X")
    tables = open_target(target, table, table.columns)
    weighting = fit_weighting(tables, random_generator(random_state), flatten=flatten, clip=clip)
    weighting.warn()
    return _Weigher(weighting.function, table.columns)


def _weight_keyword(estimator: Any) -> str:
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


def _count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))


def from_stored(stored: Stored) -> ImportanceWeighted:
    model = restore(stored, [ImportanceWeighted])
    model.estimator_ = unpack(model.estimator_.tobytes(), stored.name)
    model.estimator = clone(model.estimator_)
    return model
