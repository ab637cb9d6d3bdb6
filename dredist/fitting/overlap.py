"""Whether one table has rows where the other has none. No weighting can make up for those."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.fitting.pair import EncodedPair
from dredist.kernel.basis import squared_distances
from dredist.tables.names import listing

NO_OVERLAP = 0.98
_JUDGED_ROWS = 1000
_KNOWN_ROWS = 4000
_SLAB = 250


@dataclass(frozen=True)
class Outside:
    share: float
    columns: dict[str, float]
    """The share of rows beyond each column's known values, where that is 1% or more; worst first."""

    @property
    def where(self) -> str:
        return f"in {listing(self.columns, 5)}" if self.columns else "in how the columns combine"


def find_outside(x: np.ndarray, known: np.ndarray, encoder: Encoder) -> Outside:
    """Which encoded rows of ``x`` lie well beyond a column's range in ``known``, or far from all its rows."""
    x = x[_spread(len(x), _JUDGED_ROWS)]
    low, high = known.min(axis=0), known.max(axis=0)
    # The fewer the known rows, the farther a new one of the same kind may fall beyond them.
    margin = (high - low) * (2 / np.sqrt(len(known))) + 1e-3
    beyond = (x < low - margin) | (x > high + margin)
    shares = {name: float(beyond[:, part].any(axis=1).mean()) for name, part in encoder.slices.items()}
    known = known[_spread(len(known), _KNOWN_ROWS)]
    usual = np.quantile(_gaps(known[_spread(len(known), _JUDGED_ROWS)], known, 1), 0.99)
    outside = beyond.any(axis=1) | (_gaps(x, known, 0) > max(1.5 * usual, 0.25))
    worst = sorted((name for name in shares if shares[name] >= 0.01), key=lambda name: -shares[name])
    return Outside(float(outside.mean()), {name: shares[name] for name in worst})


def warn_if_apart(pair: EncodedPair) -> None:
    """A few hundred rows are enough to see that two tables share nothing."""
    p, q = (x[_spread(len(x), 300)] for x in pair.x)
    outside = find_outside(p, q, pair.encoder)
    if outside.share >= NO_OVERLAP:
        names = " and ".join(table.name for table in pair.tables)
        warnings.warn(
            f"The rows of {names} do not overlap: they differ {outside.where}. Their true ratio is 0 or "
            "infinite everywhere, so the fitted one means little.",
            stacklevel=3,
        )


def _spread(rows: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _gaps(x: np.ndarray, known: np.ndarray, rank: int) -> np.ndarray:
    """Each row's distance to its nearest known row, or with ``rank=1`` to the next."""
    gaps = []
    for start in range(0, len(x), _SLAB):
        distances = squared_distances(x[start : start + _SLAB], known)
        if rank:
            distances[np.arange(len(distances)), distances.argmin(axis=1)] = np.inf
        gaps.append(distances.min(axis=1))
    return np.sqrt(np.concatenate(gaps))
