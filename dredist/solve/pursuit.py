"""Projection pursuit: single directions along which the rows say something about some targets.

A direction w is scored by ``|sum_i t_i exp(i a w.x_i)|^2``. If t is +1 in one sample and -1 in the other, that is
the squared gap between their characteristic functions at frequency a, which responds to any difference in shape.
The score has many local maxima, so many starts are improved together, by a fixed-point step like FastICA's.
"""

from __future__ import annotations

import numpy as np

from dredist.solve.spectrum import decompose
from dredist.types import Floats

_RANDOM_STARTS, _COLUMN_STARTS, _STEPS = 48, 16, 20
# For white rows, 1 responds most to a change of mean or variance, and 2 to one of skew or kurtosis.
_FREQUENCIES = (2.0, 1.0, 2.0, 2.0)
_SAME = 0.9


def pursue(x: Floats, targets: Floats, known: Floats, columns: Floats, rng: np.random.Generator) -> Floats:
    """A few promising unit directions, as columns, each orthogonal to those ``known``.

    ``x`` is white, ``targets`` is (rows, outputs) with each row's weight multiplied in, and ``columns`` holds the
    directions of the table's own columns, one a row.
    """
    x32, targets32 = x.astype(np.float32), targets.astype(np.float32)
    by_moments = _outside(_moment_directions(x32, targets32), known)
    axes = _outside(columns.T, known)
    axes = axes[:, np.argsort(-_score(x32, targets32, axes, np.full(axes.shape[1], 1.5))[0])[:_COLUMN_STARTS]]
    random = _outside(rng.normal(size=(x.shape[1], min(_RANDOM_STARTS, 4 * x.shape[1]))), known)
    directions = np.hstack([by_moments, axes, random])
    frequencies = np.resize(_FREQUENCIES, directions.shape[1])
    for _ in range(_STEPS):
        scores, gradients = _score(x32, targets32, directions, frequencies)
        moved = gradients + (2 * frequencies**2 * scores + 1e-30) * directions
        moved -= known @ (known.T @ moved)
        directions = moved / np.linalg.norm(moved, axis=0)
    scores = _score(x32, targets32, directions, frequencies)[0]
    best = [
        _distinct(directions[:, frequencies == a], scores[frequencies == a]) for a in sorted({*_FREQUENCIES})
    ]
    return np.hstack([by_moments, axes[:, :1], *best])


def _score(x: Floats, targets: Floats, directions: Floats, frequencies: Floats) -> tuple[Floats, Floats]:
    """Each direction's score and its gradient."""
    phases = x @ (directions * frequencies).astype(np.float32)
    cosines, sines = np.cos(phases), np.sin(phases)
    real, imaginary = targets.T @ cosines, targets.T @ sines
    pull = cosines * (targets @ imaginary) - sines * (targets @ real)
    scores = np.square(real).sum(axis=0, dtype=float) + np.square(imaginary).sum(axis=0, dtype=float)
    return scores, 2 * frequencies * (x.T @ pull)


def _moment_directions(x: Floats, targets: Floats) -> Floats:
    """Where the targets go most with the mean, as in sliced inverse regression, and with the covariance."""
    means = (x.T @ targets).astype(np.float64)
    hessians = [((x.T * target) @ x).astype(np.float64) for target in targets.T[:16]]
    spreads = np.sum([hessian @ hessian for hessian in hessians], axis=0)
    return np.column_stack([decompose(means @ means.T)[1][:, -1], decompose(spreads)[1][:, -1]])


def _outside(directions: Floats, known: Floats) -> Floats:
    """Their parts outside the known subspace, at unit length. Those that have none are dropped."""
    rest = directions - known @ (known.T @ directions)
    lengths = np.linalg.norm(rest, axis=0)
    return rest[:, lengths > 1e-3] / lengths[lengths > 1e-3]


def _distinct(directions: Floats, scores: Floats, most: int = 3) -> Floats:
    chosen: list[int] = []
    for k in np.argsort(-scores):
        if len(chosen) < most and np.all(np.abs(directions[:, k] @ directions[:, chosen]) < _SAME):
            chosen.append(k)
    return directions[:, chosen]
