"""uLSIF with ferns' cells as its basis. H is diagonal, so the fit and its leave-one-out form are counts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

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
_SHIFT_FROM, _MOVED_FROM, _ORDINARY_SHARE = 0.07, 0.025, 0.9
# A ratio that describes a shift takes no part in the score.
_SHIFTED = Weights(surprise=0, distance=1)
# For outliers that are commoner in the reference, in neither table, and in the data.
_IN_REFERENCE, _IN_NEITHER, _IN_DATA = (
    Weights(deficit=20, isolation=3),
    Weights(excess=3, isolation=3),
    Weights(excess=10),
)
# The standard errors of evidence at which each holds alone. Those for the reference count as negative.
_KNOTS = {-4: _IN_REFERENCE, -2: _IN_NEITHER, 1.5: _IN_NEITHER, 3.5: _IN_DATA}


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


@dataclass(frozen=True, eq=False)
class _Cells:
    layout: Layout
    ferns: Ferns

    @classmethod
    def place(
        cls, layout: Layout, parts: Sequence[pa.Table], surprises: np.ndarray, rng: np.random.Generator
    ) -> _Cells:
        x = np.hstack([layout.encoder.encode(rows).T for rows in parts]).T
        return cls(
            layout, Ferns.around_suspects(x, layout.derived(x, surprises), len(surprises), layout.growth, rng)
        )

    def zeros(self) -> np.ndarray:
        return self.ferns.zeros()

    def add(self, counts: np.ndarray, x: np.ndarray, surprises: np.ndarray | None) -> np.ndarray:
        assert surprises is not None
        return self.ferns.add(counts, x, self.layout.derived(x, surprises))

    def scorer(self, shares: Iterable[Shares]) -> CellScorer:
        return CellScorer(self.layout, self.ferns, np.square(cell_ratios(*shares)), _IN_NEITHER)


def fit_cells(
    sides: Sequence[Side], layouts: Sequence[Layout], copies: float, rng: np.random.Generator
) -> Scorers:
    """``copies`` is how many times over the reference's sample holds its rows."""
    own = for_each_fold(layouts)
    measured = [_measure(side, own) for side in sides]
    pooled = [side.free_rows(fold) for side in sides for fold in range(FOLDS)]
    surprises = np.hstack([each for side in measured for _, each in side])
    bases = [_Cells.place(layout, pooled, surprises, rng) for layout in layouts]
    counts, (_, data) = sum_tables(sides, layouts, bases)
    if data is not sides[1]:
        measured[1] = _measure(data, own)
    # With one layout and rows that are left out singly, all folds are alike.
    count = FOLDS if len(layouts) > 1 or any(side.is_grouped for side in sides) else 1
    scorers = [
        [
            basis.scorer(_left_out(sides, counts, table, fold))
            for fold, basis in enumerate(for_each_fold(bases)[:count])
        ]
        for table in (0, 1)
    ]
    ours, theirs = map(_trial_scores, scorers, measured)
    # Copies add no evidence.
    weights = _choose_weights(ours[:, :: max(round(copies), 1)], theirs)
    saved = bases[0].scorer(Shares.of(np.sum(table[0], axis=0)) for table in counts)
    of_reference, of_data = ([replace(scorer, weights=weights) for scorer in each] for each in scorers)
    return Scorers(
        of_reference, of_data, replace(saved, weights=weights), weights == _SHIFTED, weights == _IN_REFERENCE
    )


def _trial_scores(
    scorers: Sequence[CellScorer], measured: Sequence[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """Of one table's sample: the ratio, and the evidence if outliers are commoner in the data, or in the reference."""
    folds = []
    for scorer, rows in zip(for_each_fold(scorers), measured, strict=True):
        ratio = scorer.ratio(*rows)
        folds.append([ratio, *(scorer.evidence(*rows, ratio, each) for each in (_IN_DATA, _IN_REFERENCE))])
    return np.hstack(folds)


def _choose_weights(reference: np.ndarray, data: np.ndarray) -> Weights:
    """By which table has too many of the highest trial scores."""
    if _is_shift(reference[0], data[0]):
        return _SHIFTED
    errors = max(top_excess(reference[1], data[1]), -top_excess(data[2], reference[2]), key=abs)
    return Weights(
        *(float(np.interp(errors, list(_KNOTS), each)) for each in np.transpose(list(_KNOTS.values())))
    )


def _is_shift(reference: np.ndarray, data: np.ndarray) -> bool:
    """From both tables' ratios. Outliers, however many, leave the ordinary rows as they were. A shift does not."""
    limit = np.quantile(reference, _ORDINARY_SHARE)
    ordinary = reference[reference <= limit], data[data <= limit]
    has_moved = not len(ordinary[1]) or changed_share(*ordinary) > _MOVED_FROM
    return has_moved and changed_share(reference, data) > _SHIFT_FROM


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
