"""uLSIF with ferns' cells as its basis. H is diagonal, so the fit and its leave-one-out form are counts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dredist.detector.counting import sum_tables
from dredist.detector.ferns import Ferns
from dredist.detector.folding import FOLDS
from dredist.detector.layout import Layout
from dredist.detector.scorer import CellScorer, Scorers, Weights
from dredist.detector.sides import Side, for_each_fold
from dredist.solve.evidence import changed_share, top_excess

# In rows of the smaller table.
_RIDGE = 2
_SHIFT_FROM = 0.07
# For outliers that are commoner in the data, in neither table, and in the reference.
_IN_DATA, _IN_NEITHER, _IN_REFERENCE = Weights(28, 0, 0), Weights(8, 0, 1.7), Weights(8, 20, 1.7)
# The standard errors of evidence over which the first and the last take over.
_IN_DATA_SPAN, _IN_REFERENCE_SPAN = (1, 3), (2, 4)


@dataclass(frozen=True, eq=False)
class Shares:
    """One table's share of rows in each cell of each fern."""

    of_cells: np.ndarray
    rows: int

    @classmethod
    def of(cls, counts: np.ndarray, *, less_one: bool = False) -> Shares:
        """With ``less_one``, as a row of that table finds its own cell when it is left out."""
        rows = max(int(counts[0].sum()) - less_one, 1)
        return cls(np.maximum(counts.astype(np.float32) - less_one, 0) / np.float32(rows), rows)


def cell_ratios(reference: Shares, data: Shares) -> np.ndarray:
    """``(h + lam) / (H + lam)`` minimises uLSIF's loss plus ``lam / 2`` times the squared distance from 1."""
    lam = np.float32(_RIDGE / min(reference.rows, data.rows))
    return (data.of_cells + lam) / (reference.of_cells + lam)


def fit_cells(
    sides: Sequence[Side], layouts: Sequence[Layout], copies: float, rng: np.random.Generator
) -> Scorers:
    """``copies`` is how many times over the reference's sample holds its rows."""
    own = for_each_fold(layouts)
    measured = [_measure(side, own) for side in sides]
    pooled = [side.free_rows(fold) for side in sides for fold in range(FOLDS)]
    surprises = np.hstack([each for side in measured for _, each in side])
    ferns = [Ferns.around_suspects(_encoded(layout, pooled), surprises, rng) for layout in layouts]
    counts, (_, data) = sum_tables(sides, layouts, ferns)
    if data is not sides[1]:
        measured[1] = _measure(data, own)
    # With one layout and rows that are left out singly, all folds are alike.
    count = FOLDS if len(layouts) > 1 or any(side.is_grouped for side in sides) else 1
    shares = [[_left_out(sides, counts, table, fold) for fold in range(count)] for table in (0, 1)]

    def scorer(layout: Layout, own_ferns: Ferns, pair: Iterable[Shares], weights: Weights) -> CellScorer:
        return CellScorer(layout, own_ferns, np.square(cell_ratios(*pair)), weights)

    def scorers(table: int, weights: Weights) -> list[CellScorer]:
        each = zip(own, for_each_fold(ferns), shares[table], strict=False)
        return [scorer(*parts, weights) for parts in each]

    def outputs(table: int) -> np.ndarray:
        # These weights raise a row whichever table has too many of its like.
        each = zip(for_each_fold(scorers(table, _IN_REFERENCE)), measured[table], strict=True)
        return np.hstack([scorer.of_surprises(*rows) for scorer, rows in each])

    # Copies add no evidence.
    (ours, our_ratios), (theirs, their_ratios) = outputs(0)[:, :: max(round(copies), 1)], outputs(1)
    # Outliers are few. Where many rows differ, the ratio describes a shift, and takes no part in the score.
    is_shift = changed_share(-our_ratios, -their_ratios) > _SHIFT_FROM
    weights = Weights() if is_shift else _weights(top_excess(ours, theirs), top_excess(theirs, ours))
    saved = scorer(layouts[0], ferns[0], (Shares.of(sum(table[0])) for table in counts), weights)
    return Scorers(scorers(0, weights), scorers(1, weights), saved, is_shift, weights == _IN_REFERENCE)


def _weights(in_data: float, in_reference: float) -> Weights:
    """From the standard errors by which each table has too many of the highest scores."""
    if in_reference > max(in_data, _IN_REFERENCE_SPAN[0]):
        return _IN_NEITHER.toward(_IN_REFERENCE, in_reference, _IN_REFERENCE_SPAN)
    return _IN_NEITHER.toward(_IN_DATA, in_data, _IN_DATA_SPAN)


def _encoded(layout: Layout, parts: Sequence[pa.Table]) -> np.ndarray:
    return np.hstack([layout.encoder.encode(rows).T for rows in parts]).T


def _measure(side: Side, layouts: Sequence[Layout]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fold, its free rows as its layout encodes them, and their surprises."""
    encoded = [layout.encoder.encode(side.free_rows(fold)) for fold, layout in enumerate(layouts)]
    return [(x, layout.surprises(x)) for x, layout in zip(encoded, layouts, strict=True)]


def _left_out(
    sides: Sequence[Side], counts: list[list[list[np.ndarray]]], table: int, fold: int
) -> tuple[Shares, Shares]:
    """Both tables' shares for the rows of one table and fold: without the row itself, or its whole fold."""

    def of(number: int) -> Shares:
        by_fold = for_each_fold(counts[number])[fold]
        if sides[number].is_grouped:
            return Shares.of(np.sum(by_fold[:fold] + by_fold[fold + 1 :], axis=0))
        return Shares.of(np.sum(by_fold, axis=0), less_one=number == table)

    return of(0), of(1)
