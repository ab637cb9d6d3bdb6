"""Constrained LSIF on tables of any size: the width is chosen on the samples, then every row is summed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.engine.folds import FOLDS, fold_rows
from dredist.engine.moments import add_each, encoded_slices
from dredist.engine.passes import reduce_blocks
from dredist.fitting.options import Centers, resolve_centers
from dredist.fitting.pair import EncodedPair
from dredist.kernel.basis import Basis
from dredist.kernel.centers import typical_distance
from dredist.kernel.moments import Moments
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.lsif import Path, cross_validate, regularisation_path
from dredist.tables.table import Block

_WIDTHS = 2.0 ** np.arange(-3, 2.5, 0.5)
_LAM_SHARES = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3])


def fit_path(
    pair: EncodedPair,
    rng: np.random.Generator,
    wanted_centers: Centers,
    sigmas: np.ndarray | None,
    lams: np.ndarray | None,
) -> tuple[Basis, Path, float]:
    """The kernels, their regularisation path, and the best lam. None stands for the default grid."""
    with single_threaded_blas():
        centers = resolve_centers(wanted_centers, pair.encoder, pair.x[0], rng)
        if sigmas is None:
            sigmas = typical_distance(np.vstack(pair.x), centers) * _WIDTHS
        basis = min(
            (Basis(centers, float(sigma)) for sigma in sigmas),
            key=lambda basis: _best_lam([_fold_moments(basis, x, 0) for x in pair.x], lams)[1],
        )
    context = (pair.encoder, basis)
    folds = [
        reduce_blocks(t, _block_folds, context, label="Summing kernels", merge=add_each) for t in pair.tables
    ]
    p, q = (sum(side[1:], side[0]) for side in folds)
    with single_threaded_blas():
        return basis, regularisation_path(q.s2 / q.n, p.mean), _best_lam(folds, lams)[0]


def _best_lam(folds: Sequence[Sequence[Moments]], lams: np.ndarray | None) -> tuple[float, float]:
    """It, and its held-out loss."""
    p, q = folds
    if lams is None:
        lams = _LAM_SHARES * sum(p[1:], p[0]).mean.max()
    losses = cross_validate(p, q, lams)
    return float(lams[losses.argmin()]), float(losses.min())


def _fold_moments(basis: Basis, x: np.ndarray, offset: int) -> list[Moments]:
    return [basis.moments(x[rows]) for rows in fold_rows(np.arange(offset, offset + len(x)))]


def _block_folds(block: Block, context: tuple[Encoder, Basis]) -> list[Moments]:
    encoder, basis = context
    total = [Moments.zeros(len(basis.centers))] * FOLDS
    # With no ridge to hide it, float32's rounding would make H indefinite.
    for offset, x in encoded_slices(block, encoder, np.float64):
        total = add_each(total, _fold_moments(basis, x, offset))
    return total
