"""LSDD's L2 distance between two Gaussians: its error beside a difference of KDEs, and its intervals' coverage."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import dredist
from benchmarks.common import exit_by_targets, parser, target

SPREAD = (4 * np.pi) ** -0.5
MEANS = (0.0, 0.2, 0.4, 0.6, 0.8)


def draw(rng: np.random.Generator, mean: float, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    p, q = rng.normal(0, SPREAD, (2, rows, columns))
    p[:, 0] += mean
    return p, q


def overlap(x: np.ndarray, y: np.ndarray, variance: float) -> np.ndarray:
    """The integral of the product of two Gaussian densities at x and y, whose variances add up to ``variance``."""
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * variance)) / (2 * np.pi * variance) ** (x.shape[1] / 2)


def kde_variance(x: np.ndarray) -> float:
    """The kernel variance with the best leave-one-out likelihood."""
    gaps = cdist(x, x, "sqeuclidean") + np.diag(np.full(len(x), np.inf))
    grid = np.logspace(-3.5, 0, 20)
    return grid[
        np.argmax([logsumexp(-gaps / (2 * v), axis=1).mean() - x.shape[1] / 2 * np.log(v) for v in grid])
    ]


def kde_l2(p: np.ndarray, q: np.ndarray) -> float:
    u, v = kde_variance(p), kde_variance(q)
    return overlap(p, p, 2 * u).mean() + overlap(q, q, 2 * v).mean() - 2 * overlap(p, q, u + v).mean()


def models_own_l2(centers: np.ndarray, sigma: float, lam: float, mean: float) -> float:
    """What this model would report with endless rows."""
    d = centers.shape[1]
    height = (2 * np.pi * sigma**2) ** (d / 2)
    ends = height * overlap(centers, np.outer([mean, 0], np.eye(d)[0]), sigma**2 + SPREAD**2)
    h, matrix = ends[:, 0] - ends[:, 1], height**2 * overlap(centers, centers, 2 * sigma**2)
    theta = np.linalg.solve(matrix + lam * np.eye(len(h)), h)
    return float(2 * h @ theta - theta @ matrix @ theta)


def accuracy(rng: np.random.Generator, columns: int, trials: int) -> None:
    print(f"\n{columns} columns, 100 rows a side\n  mean  truth   LSDD    KDE   (mean estimates)")
    errors = []
    for mean in MEANS:
        pairs = [draw(rng, mean, 100, columns) for _ in range(trials)]
        estimates = np.array([(dredist.LSDD().fit(p, q).l2_, kde_l2(p, q)) for p, q in pairs])
        truth = 2 - 2 * np.exp(-np.pi * mean**2)
        errors.append(np.abs(estimates - truth).mean(axis=0))
        print(f"{mean:6.1f} {truth:6.3f} {estimates[:, 0].mean():6.3f} {estimates[:, 1].mean():6.3f}")
    ours, theirs = np.mean(errors, axis=0)
    target(f"mean absolute error (KDE's is the bound), {columns} columns", ours, at_most=theirs)


def coverage(rng: np.random.Generator, columns: int, trials: int) -> None:
    covered = []
    for mean in np.resize(MEANS[1:], trials):
        centers = np.vstack(draw(rng, mean, 25, columns))
        model = dredist.LSDD(centers=centers, standardize=False).fit(*draw(rng, mean, 3000, columns))
        low, high = model.l2_interval_
        covered.append(low <= models_own_l2(centers, model.sigma_, model.lam_, mean) <= high)
    target(f"coverage of 95% intervals, {columns} columns", np.mean(covered), at_least=0.9, at_most=0.98)


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    rng = np.random.default_rng(0)
    for columns in (1, 5):
        accuracy(rng, columns, 1 if quick else 30)
        coverage(rng, columns, 2 if quick else 200)


if __name__ == "__main__":
    main()
    exit_by_targets()
