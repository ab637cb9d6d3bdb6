"""The Pearson and Kullback-Leibler divergences of one table from another, from their density ratio."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dredist.engine.inputs import open_tables
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import random_generator
from dredist.fitting.overlap import find_outside
from dredist.fitting.pair import EncodedPair, encode_pair
from dredist.fitting.ratio_fit import RatioFit, RatioFunction, default_ratio
from dredist.kernel.moments import Moments
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.ulsif import RatioProblem
from dredist.tables.table import Block
from dredist.types import Names, Seed, TableLike

# A least-squares ratio can be 0, whose log is not finite. Any floor leaves a valid bound, so the best is taken.
_FLOORS = np.array([0.01, 0.03, 0.1, 0.3, 0.6])


@dataclass(frozen=True)
class Divergence:
    pearson: float
    """Half the mean of ``(p / q - 1)^2`` under q."""
    kl: float
    """The mean of ``log(p / q)`` under p, in nats."""


class _Means(NamedTuple):
    """Of the fitted ratio over one table's rows, with an entry for each floor."""

    ratio: np.ndarray
    square: np.ndarray
    log_floored: np.ndarray
    floored: np.ndarray


def divergence(
    p: TableLike,
    q: TableLike,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
) -> Divergence:
    """Measure how far the distribution of one table is from that of another.

    Each figure is a variational lower bound, evaluated on every row, which is tight when the fitted ratio is right.
    So both tend to be too low, the more so the less the tables overlap.

    Parameters
    ----------
    p, q : table
        Samples of the two distributions.
    columns, exclude : str or list of str, optional
        Use only these columns, or all but these.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Returns
    -------
    Divergence
        ``pearson`` is half the mean of ``(p / q - 1)^2`` under q, and ``kl`` is the Kullback-Leibler divergence in
        nats. Both are 0 for equal distributions.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> found = dredist.divergence(rng.normal(0.5, 1, (2000, 1)), rng.normal(0, 1, (2000, 1)))
    >>> print(round(found.kl, 1))  # The true value is 0.125.
    0.1
    """
    rng = random_generator(random_state)
    pair = encode_pair(open_tables(numerator=p, denominator=q), "robust", rng, columns, exclude)
    with single_threaded_blas():
        outside = find_outside(pair.x[0], pair.x[1], pair.encoder)
    if outside.share >= 0.05:
        warnings.warn(
            f"About {outside.share:.0%} of {pair.tables[0].name} does not overlap {pair.tables[1].name}, "
            f"{outside.where}. The true divergences are then far larger, or infinite. "
            "`dredist.shift` gives a bounded measure.",
            stacklevel=2,
        )
    under_p, under_q = (_Means(*rows) for rows in _means(pair, default_ratio(pair, rng)))
    pearson = under_p.ratio[0] - under_q.square[0] / 2 - 0.5
    kl = np.max(under_p.log_floored - np.log(under_q.floored))
    return Divergence(max(float(pearson), 0.0), max(float(kl), 0.0))


def _means(pair: EncodedPair, fit: RatioFit) -> list[np.ndarray]:
    """On small tables a row's own pull on the fit matters, so each row's ratio is fitted without it."""
    function = fit.function
    if not pair.is_whole:
        contexts = [(function, function.quickest_dtype(table.rows)) for table in pair.tables]
        return [
            reduce_blocks(t, _block_sums, c, label="Scoring") / t.rows
            for t, c in zip(pair.tables, contexts, strict=True)
        ]
    with single_threaded_blas():
        p, q = (function.basis.design(x) for x in pair.x)
        problem, lams = RatioProblem(Moments.of(p), Moments.of(q), 0.0, 1), np.array([fit.lam])
        return [_sums(problem.left_out(side, lams, numerator=side is p)[:, 0]) / len(side) for side in (p, q)]


def _sums(ratios: np.ndarray) -> np.ndarray:
    """The sums behind ``_Means``, in its order; shape (4, floors)."""
    floored = np.maximum(ratios, _FLOORS[:, None])
    return np.array(
        np.broadcast_arrays(ratios.sum(), ratios @ ratios, np.log(floored).sum(axis=1), floored.sum(axis=1))
    )


def _block_sums(block: Block, context: tuple[RatioFunction, DTypeLike]) -> np.ndarray:
    function, dtype = context
    total = np.zeros((4, len(_FLOORS)))
    for run in block.runs(function.encoder.names):
        total += _sums(function(run.data, dtype).astype(np.float64))
    return total
