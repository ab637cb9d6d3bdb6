"""Weighted kernel least squares with the settings of Sugiyama's IWLS software.

It has no intercept, its widths and ridges are absolute, and cross-validation also chooses how far to flatten
the weights: here among three powers, there among eleven.
"""

import numpy as np
from scipy.spatial.distance import cdist

SIGMAS, LAMS, POWERS, FOLDS = np.logspace(-2, 2, 9), np.logspace(-5, -1, 9), (0, 0.5, 1), 5


def predict(x, y, weights, centers, test) -> np.ndarray:
    weights = weights / weights.mean()
    # These ridges are added to sums, not to means.
    fits = [grid_errors(x, y, weights, centers, test, SIGMAS, LAMS / len(x), power) for power in POWERS]
    losses = np.array([held_out for held_out, _ in fits])
    p, s, r = np.unravel_index(losses.argmin(), losses.shape)
    return fits[p][1][s, :, r]


def grid_errors(x, y, weights, centers, test, sigmas, lams, power=1) -> tuple[np.ndarray, np.ndarray]:
    """The weighted held-out loss, of shape (widths, ridges), and the predictions, of shape (widths, rows, ridges)."""
    weights = weights / weights.mean() if weights.any() else np.ones(len(x))
    designs, folds, ridges = _designs(x, centers, sigmas), np.arange(len(x)) % FOLDS, lams * len(x)
    loss = np.zeros((len(sigmas), len(lams)))
    for held in folds == np.arange(FOLDS)[:, None]:
        theta = _coefficients(designs[:, ~held], y[~held], weights[~held] ** power, ridges)
        loss += weights[held] @ np.square(designs[:, held] @ theta - y[held, None])
    return loss, _designs(test, centers, sigmas) @ _coefficients(designs, y, weights**power, ridges)


def _designs(x, centers, sigmas) -> np.ndarray:
    exponents = cdist(x, centers, "sqeuclidean") / (-2 * np.square(sigmas)[:, None, None])
    # Subnormal kernel values would slow every product.
    return np.exp(np.where(exponents < -100, -np.inf, exponents))


def _coefficients(designs, y, weights, ridges) -> np.ndarray:
    """The shape is (widths, kernels, ridges)."""
    weighted = designs.swapaxes(1, 2) * weights
    values, vectors = np.linalg.eigh(weighted @ designs)
    return vectors @ (vectors.swapaxes(1, 2) @ (weighted @ y)[..., None] / (values[..., None] + ridges))
