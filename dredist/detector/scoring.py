"""Cross-fitting: each row belongs to a fold by its position, and is scored by what the other folds fitted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dredist.detector.layout import Layout
from dredist.detector.scorer import Scorer
from dredist.kernel.basis import columns_of
from dredist.solve.discovery import bin_floors, p_values, score_bins

FOLDS = 4
OUTPUTS = {"score": np.float32, "p_value": np.float64, "ratio": np.float32}
# Every run of four rows holds each fold once, in an order that no periodic table will follow.
_PATTERN = (
    np.random.default_rng(0).permuted(np.tile(np.arange(FOLDS, dtype=np.int8), (16_381, 1)), axis=1).ravel()
)


def folds_at(positions: np.ndarray) -> np.ndarray:
    return _PATTERN[positions % len(_PATTERN)]


def split_by_fold(x: np.ndarray, offset: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For encoded rows that start at ``offset``: each fold, its rows' places in ``x``, and those rows."""
    from dredist.kernel.lookups import pick

    folds = np.resize(np.roll(_PATTERN, -(offset % len(_PATTERN))), len(x))
    places = tuple(np.flatnonzero(folds == fold) for fold in range(FOLDS))
    picked = tuple(np.empty((x.shape[1], len(rows)), np.float32) for rows in places)
    pick(columns_of(x), places, picked)
    return ((fold, places[fold], picked[fold].T) for fold in range(FOLDS))


def held_out_rows(
    layouts: Sequence[Layout], data: pa.RecordBatch, offset: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each fold, some of its rows' places in the batch, and those rows as its own layout encodes them."""
    if all(layout is layouts[0] for layout in layouts):
        start = 0
        for x in layouts[0].encoder.encode_in_slices(data):
            for fold, rows, own in split_by_fold(x, offset + start):
                yield fold, start + rows, own
            start += len(x)
        return
    folds = folds_at(offset + np.arange(len(data)))
    for fold, layout in enumerate(layouts):
        rows, start = np.flatnonzero(folds == fold), 0
        for x in layout.encoder.encode_in_slices(data.select(layout.encoder.names).take(rows)):
            yield fold, rows[start : start + len(x)], x
            start += len(x)


@dataclass(frozen=True, eq=False)
class Scoring:
    """The function that workers apply: a scorer for each fold, or one for rows that took no part in the fit."""

    scorers: Sequence[Scorer]
    calibration: np.ndarray
    """The histogram of the reference's scores."""

    @property
    def columns(self) -> list[str]:
        return self.scorers[0].layout.encoder.names

    @cached_property
    def p_by_bin(self) -> np.ndarray:
        return p_values(self.calibration)

    def extreme_threshold(self, rows: int) -> float:
        """The score from which a row is extreme in a table of so many. It is the floor of a score bin."""
        highest = bin_floors()[np.flatnonzero(self.calibration)[-1]]
        return float(bin_floors()[score_bins(np.array([1.5 * highest]))[0]])

    def __call__(self, data: pa.RecordBatch, offset: int) -> dict[str, np.ndarray]:
        if len(self.scorers) == 1:
            slices = map(self.scorers[0], self.scorers[0].layout.encoder.encode_in_slices(data))
            score, ratio = (np.concatenate(values) for values in zip(*slices, strict=True))
        else:
            score, ratio = np.empty((2, len(data)), np.float32)
            for fold, rows, x in held_out_rows([scorer.layout for scorer in self.scorers], data, offset):
                score[rows], ratio[rows] = self.scorers[fold](x)
        return {"score": score, "p_value": self.p_by_bin.take(score_bins(score)), "ratio": ratio}
