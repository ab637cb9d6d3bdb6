"""A cross-fitted model of a per-row outcome, such as another model's error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from threadpoolctl import ThreadpoolController

from dredist.engine.folds import fold_rows
from dredist.types import Floats, Integers

_FEWEST_ROWS_FOR_TREES = 200
# OpenMP's threads spin while they wait, which on a busy machine makes the trees many times slower.
_THREADS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class _Fold:
    """A linear part, which carries a trend to where rows are few, and boosted trees on what it leaves."""

    line: RidgeCV
    trees: HistGradientBoostingRegressor | None

    @classmethod
    def fit(cls, x: Floats, outcomes: Floats, seed: int) -> _Fold:
        line = RidgeCV(alphas=np.logspace(-2, 5, 8)).fit(x, outcomes)
        if len(x) < _FEWEST_ROWS_FOR_TREES:
            return cls(line, None)
        trees = HistGradientBoostingRegressor(
            max_leaf_nodes=12,
            max_bins=127,
            early_stopping=True,
            validation_fraction=0.15,
            tol=0,
            random_state=seed,
        )
        with _THREADS.limit(limits=1, user_api="openmp"):
            return cls(line, trees.fit(x, outcomes - line.predict(x)))

    def __call__(self, x: Floats) -> Floats:
        with _THREADS.limit(limits=1, user_api="openmp"):
            return self.line.predict(x) + (self.trees.predict(x) if self.trees else 0)


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    folds: list[_Fold]
    """Each was fitted without the rows of its fold, so a row's residual is never that of a fit to itself."""
    highest: float

    @classmethod
    def fit(
        cls, x: Floats, outcomes: Floats, positions: Integers, highest: float, rng: np.random.Generator
    ) -> OutcomeModel:
        """Outcomes lie from 0 to ``highest``. ``positions`` are the rows' places in their table."""
        rests = (np.setdiff1d(np.arange(len(x)), rows) for rows in fold_rows(positions))
        return cls([_Fold.fit(x[rest], outcomes[rest], int(rng.integers(2**31))) for rest in rests], highest)

    def __call__(self, x: Floats, positions: Integers) -> Floats:
        values = np.empty(len(x))
        for fold, rows in zip(self.folds, fold_rows(positions), strict=True):
            if len(rows):
                values[rows] = fold(x[rows])
        return values.clip(0, self.highest)
