"""Cross-fitting: each row belongs to a fold, and is scored by what the other folds fitted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dredist.detector.distinct import once_for_each
from dredist.detector.folding import BY_POSITION, FOLDS
from dredist.detector.layout import Layout
from dredist.detector.scorer import CellScorer, Scorer
from dredist.engine.folds import FoldRule
from dredist.kernel.basis import columns_of
from dredist.solve.discovery import core_p_values, extreme_score, p_values, score_bins

OUTPUTS = {"score": np.float32, "p_value": np.float64, "ratio": np.float32}
_SPARE_WITHOUT_REFERENCE = 10
_SHARE_WHEN_LED, _LEAST_SURPRISE = 0.05, 2.0
_SHARE_OF_CELLS_WHEN_LED = 0.2
"""That score is bent down, and so spans less than the others."""


def _split_by_fold(x: np.ndarray, folds: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each fold, its rows' places in ``x``, and those rows."""
    from dredist.kernel.lookups import pick

    places = tuple(np.flatnonzero(folds == fold) for fold in range(FOLDS))
    picked = tuple(np.empty((x.shape[1], len(rows)), np.float32) for rows in places)
    pick(columns_of(x), places, picked)
    return ((fold, places[fold], picked[fold].T) for fold in range(FOLDS))


def held_out_rows(
    layouts: Sequence[Layout], data: pa.RecordBatch, folds: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each fold, some of its rows' places in the batch, and those rows as its own layout encodes them."""
    if all(layout is layouts[0] for layout in layouts):
        start = 0
        for x in layouts[0].encoder.encode_in_slices(data):
            for fold, rows, own in _split_by_fold(x, folds[start : start + len(x)]):
                yield fold, start + rows, own
            start += len(x)
        return
    for fold, layout in enumerate(layouts):
        rows, start = np.flatnonzero(folds == fold), 0
        for x in layout.encoder.encode_in_slices(data.select(layout.encoder.names).take(rows)):
            yield fold, rows[start : start + len(x)], x
            start += len(x)


@dataclass(frozen=True, eq=False)
class Scoring:
    """The function that workers apply: a scorer for each fold, or one for all rows."""

    scorers: Sequence[Scorer]
    calibration: np.ndarray
    """The histogram of the reference's scores."""
    rule: FoldRule = BY_POSITION
    has_reference: bool = True
    """If not, the calibration is of the data itself, outliers and all."""
    surprise: str | None = None
    """A column that is a score already, and leads the detector's own."""
    sampled_from: int = 0
    """The data's rows, if the calibration is of a sample of them."""

    @property
    def columns(self) -> list[str]:
        return self.scorers[0].layout.encoder.names

    @cached_property
    def p_by_bin(self) -> np.ndarray:
        if self.has_reference:
            return p_values(self.calibration)
        return core_p_values(self.calibration, self.sampled_from)

    def extreme_threshold(self, rows: int) -> float:
        """The score from which a row is extreme in a table of so many. It is the floor of a score bin."""
        if self.has_reference:
            return extreme_score(self.calibration, rows, least=_LEAST_SURPRISE if self.surprise else None)
        spare = _SPARE_WITHOUT_REFERENCE
        # A surprise is near 0 for all but a few rows, so the highest that are passed over need no making up for.
        return extreme_score(self.calibration, rows // (spare + 1) if self.surprise else rows, spare=spare)

    def __call__(self, data: pa.RecordBatch, offset: int) -> dict[str, np.ndarray]:
        """The outputs for consecutive rows, of which the first is at ``offset`` in its table."""
        return self._outputs(data, self.rule.of_batch(data, offset) if len(self.scorers) > 1 else None)

    def at(self, data: pa.RecordBatch | pa.Table, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The same for rows from anywhere in the table."""
        return self._outputs(data, self.rule.of_sample(data, positions) if len(self.scorers) > 1 else None)

    def _outputs(self, data: pa.RecordBatch | pa.Table, folds: np.ndarray | None) -> dict[str, np.ndarray]:
        if folds is None and len(data):
            (scorer,) = self.scorers
            both = np.hstack([once_for_each(scorer, x) for x in scorer.layout.encoder.encode_in_slices(data)])
        else:
            both = np.empty((2, len(data)), np.float32)
        if folds is not None:
            for fold, rows, x in held_out_rows([scorer.layout for scorer in self.scorers], data, folds):
                both[:, rows] = once_for_each(self.scorers[fold], x)
        score, ratio = both
        if self.surprise:
            share = _SHARE_OF_CELLS_WHEN_LED if isinstance(self.scorers[0], CellScorer) else _SHARE_WHEN_LED
            score = (share * score + data.column(self.surprise).to_numpy()).astype(np.float32)
        return {"score": score, "p_value": self.p_by_bin.take(score_bins(score)), "ratio": ratio}
