"""The methods that the papers compare with. They hold both samples in memory.

``sigma`` is in encoded units: a number, a list to choose from, or None for the default grid.
``centers`` is a count of numerator rows to draw, or rows in the input's units.
``standardize=False`` takes numeric columns as they are.
"""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from dredist.engine.folds import FOLDS
from dredist.errors import InputError
from dredist.fitting.options import MAX_CENTERS, Grid, as_grid, resolve_centers
from dredist.kernel.basis import Basis, squared_distances
from dredist.models.in_memory import SLAB, InMemory, InMemoryRatio
from dredist.models.lsdd import log_cell
from dredist.solve import kde, kliep, kmm, logistic
from dredist.store.estimators import restore
from dredist.store.stored import Stored

_LARGEST_LOG = 300.0


class _OnCenters(InMemoryRatio):
    _max_rows = 20_000
    centers: Any

    def _draw_centers(self, p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if isinstance(self.centers, Integral) and 1 <= int(self.centers) <= MAX_CENTERS:
            return rng.permutation(np.unique(p, axis=0))[: int(self.centers)]
        return resolve_centers(self.centers, self._encoder, p, rng)


class KLIEP(_OnCenters):
    """The Kullback-Leibler importance estimation procedure, on at most 20,000 rows a side.

    The width is chosen by five-fold likelihood cross-validation. Gives ``coef_`` and ``sigma_``.
    """

    def __init__(
        self, *, sigma: Grid = None, centers: Any = 100, standardize: bool = True, random_state: Any = 0
    ) -> None:
        super().__init__(sigma=sigma, standardize=standardize, random_state=random_state)
        self.centers = centers

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        centers, folds = self._draw_centers(p, rng), _random_folds(len(p), rng)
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
    """The odds of a kernel logistic regression that tells the samples apart, on at most 20,000 rows a side.

    The width and the ridge ``lam`` are chosen by five-fold cross-validation of the log loss. Gives ``coef_``,
    ``intercept_``, ``sigma_`` and ``lam_``; the log ratio is ``intercept_`` plus the kernels times ``coef_``.
    """

    def __init__(
        self,
        *,
        sigma: Grid = None,
        lam: Grid = None,
        centers: Any = 100,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        super().__init__(sigma=sigma, standardize=standardize, random_state=random_state)
        self.lam = lam
        self.centers = centers

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        x, labels = np.vstack([p, q]), np.repeat([1.0, 0.0], [len(p), len(q)])
        centers, folds = (
            self._draw_centers(p, rng),
            np.append(_random_folds(len(p), rng), _random_folds(len(q), rng)),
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


class KMM(InMemoryRatio):
    """Kernel mean matching, on at most 5,000 rows a side.

    It has no model selection: the width is the median distance, a weight is at most 1,000, and their mean
    is within ``1 - 1 / sqrt(n)`` of 1. It weighs only the denominator's rows, so ``ratio`` gives any other
    row the weight of the nearest of those. Gives ``sigma_``.
    """

    _max_rows = 5_000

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


class _TwoDensities(InMemory):
    _max_rows = 10_000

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


class KDERatio(_TwoDensities, InMemoryRatio):
    """The quotient of two kernel density estimates, on at most 10,000 rows a side.

    Each width is chosen by five-fold likelihood cross-validation; ``sigma_`` holds the two.
    """

    def _losses(self, x: np.ndarray, sigmas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return -kde.held_out_likelihood(x, _random_folds(len(x), rng), sigmas)

    def _at(self, x: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(np.subtract(*self._log_densities(x)), _LARGEST_LOG))


class KDEDifference(_TwoDensities):
    """The difference of two kernel density estimates, on at most 10,000 rows of numbers a side.

    Each width is chosen by least-squares cross-validation; ``sigma_`` holds the two. ``difference`` and
    the L2 distance ``l2_`` are in the input's units.
    """

    _scaling = "linear"
    _instead = "LSDD"

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        super()._solve(p, q, rng)
        a, b = (p, self.sigma_[0]), (q, self.sigma_[1])
        squared = kde.inner_product(*a, *a) - 2 * kde.inner_product(*a, *b) + kde.inner_product(*b, *b)
        self.l2_ = float(max(squared, 0) * np.exp(-log_cell(self._encoder)))

    def _losses(self, x: np.ndarray, sigmas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return kde.squared_loss(x, sigmas)

    def _at(self, x: np.ndarray) -> np.ndarray:
        return np.subtract(*np.exp(np.array(self._log_densities(x)) - log_cell(self._encoder)))

    def difference(self, x: Any) -> Any:
        """p - q at each row: NumPy or pandas for a table in memory, else a lazy Dask collection."""
        return self._values(x, "difference")


def _random_folds(rows: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(rows) % FOLDS


def from_stored(stored: Stored) -> InMemory:
    return restore(stored, [KLIEP, LogisticRatio, KMM, KDERatio, KDEDifference])
