"""Importance-weighted cross-validation, as a scikit-learn scorer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring

from dredist.fitting.weighting import Weigher
from dredist.types import Seed, TableLike

Scoring = str | Callable[..., float] | None


@dataclass(frozen=True, eq=False, repr=False)
class _WeightedScorer:
    _weigh: Weigher
    _scoring: Scoring

    def __call__(
        self, estimator: BaseEstimator, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        weights = self._weigh(X) * (1 if sample_weight is None else np.asarray(sample_weight))
        return check_scoring(estimator, self._scoring)(estimator, X, y, sample_weight=weights)

    def __repr__(self) -> str:
        return f"weighted_scorer(scoring={self._scoring!r})"


def weighted_scorer(
    train: TableLike,
    target: TableLike,
    *,
    scoring: Scoring = None,
    clip: float | None = None,
    random_state: Seed = 0,
) -> Callable[..., float]:
    """Make a scorer for importance-weighted cross-validation.

    It weighs each held-out row by how typical of ``target`` it is, so the score estimates the one on the target.

    Parameters
    ----------
    train : table
        The training features, without y.
    target : table
        Rows like those to be predicted.
    scoring : str or callable, optional
        A scikit-learn scorer that takes weights, or its name. By default, the estimator's own ``score``.
    clip : float, optional
        The largest weight allowed.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Returns
    -------
    callable
        A ``scoring`` for ``cross_val_score`` or ``GridSearchCV``.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.model_selection import cross_val_score
    >>> x, target = rng.normal(0, 1, (500, 1)), rng.normal(1, 0.3, (500, 1))
    >>> scorer = dredist.weighted_scorer(x, target, scoring="neg_mean_absolute_error")
    >>> print(round(cross_val_score(DummyRegressor(), x, x[:, 0], scoring=scorer).mean()))
    -1
    """
    return _WeightedScorer(Weigher.fit(train, target, 1.0, clip, random_state), scoring)
