"""The subspace in which kernel least squares best predicts some targets.

Two methods are this one problem. If the target is +1 in one sample and -1 in the other, and the samples have equal
weight, the fit is the relative uLSIF ratio at alpha 0.5, and half the variance that it explains is the Pearson
divergence. If the targets are white features of y, half that variance is the squared-loss mutual information with y.

Directions are added one at a time from the candidates of ``pursuit``, and refined together by Gauss-Newton steps.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dredist.kernel.basis import Basis
from dredist.kernel.centers import place_centers, typical_distance
from dredist.solve.pursuit import pursue
from dredist.solve.whitening import nearest_orthonormal
from dredist.types import Floats, Integers

_SEARCH_ROWS, _HELD_SHARE = 20_000, 0.2
_WIDTHS = (0.25, 0.5, 1.0)
_LONGEST_STEP = 0.4
_CONVERGED = 2e-3


@dataclass(frozen=True, eq=False)
class Rows:
    x: Floats
    """White."""
    targets: Floats
    """Shape (rows, outputs), with mean 0 and unit variance under the weights."""
    weights: Floats

    def take(self, rows: Integers) -> Rows:
        return Rows(self.x[rows], self.targets[rows], self.weights[rows] / self.weights[rows].sum())


@dataclass(frozen=True, eq=False)
class SubspaceFit:
    """The targets as kernels, a linear term and a constant in ``z = x @ directions``."""

    directions: Floats
    basis: Basis
    theta: Floats
    """Shape (kernels + directions + 1, outputs)."""

    @classmethod
    def solve(cls, rows: Rows, directions: Floats, basis: Basis) -> tuple[SubspaceFit, float]:
        """The fit, and its weighted squared error on those rows."""
        design = _design(rows.x @ directions, basis)
        weighted = design.T * rows.weights
        ridge = rows.weights @ rows.weights * np.eye(design.shape[1])
        theta = np.linalg.solve(weighted @ design + ridge, weighted @ rows.targets)
        loss = rows.weights @ np.square(rows.targets - design @ theta).sum(axis=1)
        return cls(directions, basis, theta), float(loss)

    def residuals(self, rows: Rows) -> Floats:
        return rows.targets - _design(rows.x @ self.directions, self.basis) @ self.theta

    def explained(self, rows: Rows) -> float:
        return float(rows.weights @ (np.square(rows.targets) - np.square(self.residuals(rows))).sum(axis=1))

    def loss_and_descent(self, rows: Rows) -> tuple[float, Floats]:
        """The squared error, and minus half its gradient in the directions. Both are sums over the rows."""
        z, size = rows.x @ self.directions, len(self.basis.centers)
        design = _design(z, self.basis)
        residuals = rows.targets - design @ self.theta
        pull = self._slope(z, design[:, :size], residuals @ self.theta.T)
        return float(rows.weights @ np.square(residuals).sum(axis=1)), rows.x.T @ (
            pull * rows.weights[:, None]
        )

    def step(self, rows: Rows, descent: Floats) -> Floats:
        """A Gauss-Newton step out of the subspace. As x is white, the Hessian reduces to a k-by-k matrix."""
        stride = max(1, len(rows.x) // 2000)
        z, weights = rows.x[::stride] @ self.directions, rows.weights[::stride]
        kernels = self.basis.design(z)
        slopes = (self._slope(z, kernels, theta[None]) for theta in self.theta.T)
        hessian = np.sum([(slope.T * weights) @ slope for slope in slopes], axis=0) / weights.sum()
        hessian += (1e-3 * np.trace(hessian) + 1e-12) * np.eye(len(hessian))
        step = np.linalg.solve(hessian, (descent - self.directions @ (self.directions.T @ descent)).T).T
        return step * _LONGEST_STEP / np.maximum(np.linalg.norm(step, axis=0), _LONGEST_STEP)

    def moved(self, step: Floats) -> SubspaceFit:
        return replace(self, directions=nearest_orthonormal(self.directions + step))

    def _slope(self, z: Floats, kernels: Floats, theta: Floats) -> Floats:
        """The gradient in z of ``design . theta``, where each row may have a theta of its own."""
        size = kernels.shape[1]
        terms = kernels * theta[:, :size]
        toward_centers = terms @ self.basis.centers - terms.sum(axis=1, keepdims=True) * z
        return toward_centers / self.basis.sigma**2 + theta[:, size:-1]


def find_subspace(
    rows: Rows, count: int, columns: Floats, rng: np.random.Generator
) -> tuple[SubspaceFit, float]:
    """The fit in ``count`` directions, and the variance that it explained in rows kept out of the search.

    ``columns`` holds the directions of the table's own columns, which are tried as starts.
    """
    order, held_rows = rng.permutation(len(rows.x)), max(1, int(_HELD_SHARE * len(rows.x)))
    held, search = rows.take(order[:held_rows]), rows.take(order[held_rows:][:_SEARCH_ROWS])
    known: Floats = np.empty((rows.x.shape[1], 0))
    targets = search.targets
    for _ in range(count):
        candidates = pursue(search.x, targets * search.weights[:, None], known, columns, rng)
        fit = _best_addition(search, held, known, candidates, rng)
        known, residuals = fit.directions, fit.residuals(search)
        # The next direction may matter only together with this one.
        targets = np.hstack([residuals, residuals * np.tanh(search.x @ known[:, -1:])])
    bases = (_basis(search, known, width, rng) for width in _WIDTHS)
    fit = max(
        (SubspaceFit.solve(search, known, basis)[0] for basis in bases), key=lambda f: f.explained(held)
    )
    return _refine(rows, known, fit.basis, 15), fit.explained(held)


def _best_addition(
    search: Rows, held: Rows, known: Floats, candidates: Floats, rng: np.random.Generator
) -> SubspaceFit:
    starts = [np.column_stack([known, candidate]) for candidate in candidates.T]
    fits = [SubspaceFit.solve(search, start, _basis(search, start, _WIDTHS[1], rng))[0] for start in starts]
    leaders = sorted(fits, key=lambda fit: -fit.explained(held))[:2]
    refined = (_refine(search, fit.directions, fit.basis, 8) for fit in leaders)
    return max(refined, key=lambda fit: fit.explained(held))


def _refine(rows: Rows, directions: Floats, basis: Basis, steps: int) -> SubspaceFit:
    fit, loss = SubspaceFit.solve(rows, directions, basis)
    for _ in range(steps):
        step = fit.step(rows, fit.loss_and_descent(rows)[1])
        while np.linalg.norm(step) > _CONVERGED:
            trial, trial_loss = SubspaceFit.solve(rows, fit.moved(step).directions, basis)
            if trial_loss < loss:
                fit, loss = trial, trial_loss
                break
            step /= 3
        else:
            break
    return fit


def _basis(rows: Rows, directions: Floats, width: float, rng: np.random.Generator) -> Basis:
    z = rows.x[:4000] @ directions
    centers = place_centers(z, min(12 * directions.shape[1] ** 2, 64), rng, rounds=2)
    return Basis(centers, width * typical_distance(z, centers))


def _design(z: Floats, basis: Basis) -> Floats:
    return np.hstack([basis.design(z), z, np.ones((len(z), 1))])
