"""Fitting the detector. No row is scored by centres that it placed or by coefficients that it helped fit."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from dredist.detector.layout import Layout, place_layout
from dredist.detector.model import OutlierModel
from dredist.detector.scorer import PARTS, Counts, Measures, Scorer, weigh
from dredist.detector.scoring import FOLDS, Scoring, folds_at, held_out_rows, split_by_fold
from dredist.detector.tuning import Tuning, tune
from dredist.encoding.learn import (
    Selection,
    check_compatible,
    choose_kinds,
    learn_encoder,
    select_columns,
)
from dredist.engine.moments import add_each, slices_of
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import Sample, random_generator, sample_rows
from dredist.errors import InputError
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.discovery import SCORE_BINS, histogram
from dredist.solve.tails import Tails, part_weights
from dredist.tables.table import Block, Table

MIN_REFERENCE_ROWS = 8
SAMPLE_ROWS = 60_000
# Up to here each fold has its own layout. Beyond, few rows place one layout, and they stay out of the calibration.
OWN_LAYOUTS_UP_TO = 1_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    model: OutlierModel
    """For rows that took no part in the fit."""
    scoring: Scoring
    """For the rows of the data that it was fitted on."""
    reference_sample: Sample | None = None
    """Uniform, with every selected column. Findings are searched in it."""

    @classmethod
    def of(cls, model: OutlierModel) -> Fit:
        """For data that took no part in the model's fit."""
        return cls(model, model.scoring)


@dataclass(frozen=True, eq=False)
class _Side:
    """One table's sample, and which of its rows are free to be measured."""

    sample: Sample
    free: np.ndarray

    @property
    def folds(self) -> np.ndarray:
        return folds_at(self.sample.positions)

    def encoded(self, layout: Layout, rows: np.ndarray) -> np.ndarray:
        return layout.encoder.encode(self.sample.data.filter(rows))


def fit_detector(
    reference: Table | None,
    data: Table,
    method: str,
    *,
    columns: Any = None,
    exclude: Any = None,
    time: str | None = None,
    random_state: Any = 0,
) -> Fit:
    """Two passes over the data (sample, sum) and three over the reference (sample, sum, calibrate).

    With no reference the data is judged against itself. ``time`` names the reference's clock, if it has several.
    """
    has_reference, reference = reference is not None, reference or data
    if method not in PARTS:
        raise InputError(f"`method` must be 'combined' or 'ulsif'; got {method!r}.")
    if reference.rows < MIN_REFERENCE_ROWS:
        raise InputError(
            f"{reference.name} has only {reference.rows} sample row(s). "
            f"A reference needs at least {MIN_REFERENCE_ROWS}, and is useful from some hundreds."
        )
    rng = random_generator(random_state)
    selection = select_columns([reference, data], columns, exclude)
    samples = [sample_rows(table, selection.names, SAMPLE_ROWS, rng) for table in (reference, data)]
    selection = choose_kinds(reference, selection, samples[0].data, samples[1].data)
    with single_threaded_blas():
        is_shared = reference.rows + data.rows > OWN_LAYOUTS_UP_TO
        layouts, sides = _place(method, selection, samples, is_shared, rng)
        check_compatible(layouts[0].encoder, data, samples[1].data)
        tuning = tune(method, layouts[0], *(side.encoded(layouts[0], side.free) for side in sides))
        tuned = {id(layout): layout.with_width(tuning.sigma) for layout in layouts}
        layouts = [tuned[id(layout)] for layout in layouts]
        counts = [_count(table, layouts[:1] if is_shared else layouts) for table in (reference, data)]
        tuning = tuning.on_every_row(*(_total(side[:FOLDS]).moments for side in counts))
        scorers, whole = _scorers(method, layouts, counts, sides, tuning)
    context = (scorers, whole.weights, samples[0].positions[~sides[0].free])
    by_fold, as_saved = reduce_blocks(reference, _calibrate, context, label="Calibrating")
    model = OutlierModel(method, Scoring([whole], as_saved), tuning.record(), has_reference)
    return Fit(model, Scoring(scorers, by_fold), samples[0])


def _place(
    method: str, selection: Selection, samples: Sequence[Sample], is_shared: bool, rng: np.random.Generator
) -> tuple[list[Layout], list[_Side]]:
    def from_rows(masks: Sequence[np.ndarray]) -> Layout:
        reference, data = (sample.data.filter(mask) for sample, mask in zip(samples, masks, strict=True))
        encoder = learn_encoder(selection, reference)
        return place_layout(method, encoder, encoder.encode(reference), encoder.encode(data), rng)

    if is_shared:
        placing = [rng.permutation(len(sample)) < len(sample) // 2 for sample in samples]
        sides = [_Side(sample, ~mask) for sample, mask in zip(samples, placing, strict=True)]
        return [from_rows(placing)] * FOLDS, sides
    sides = [_Side(sample, np.ones(len(sample), bool)) for sample in samples]
    return [from_rows([side.folds != fold for side in sides]) for fold in range(FOLDS)], sides


def _count(table: Table, layouts: Sequence[Layout]) -> list[Counts]:
    """For each layout in turn, the counts of each fold's rows."""
    return reduce_blocks(table, _count_block, layouts, label="Summing kernels", merge=add_each)


def _count_block(block: Block, layouts: Sequence[Layout]) -> list[Counts]:
    totals = [[Counts.of(one, np.empty((0, one.encoder.width), np.float32))] * FOLDS for one in layouts]
    for run in block.runs(layouts[0].encoder.names):
        for layout, total in zip(layouts, totals, strict=True):
            for offset, x in slices_of(run, layout.encoder):
                for fold, _, rows in split_by_fold(x, offset):
                    total[fold] += Counts.of(layout, rows)
    return [counts for total in totals for counts in total]


def _total(counts: Sequence[Counts]) -> Counts:
    return reduce(operator.add, counts)


def _scorers(
    method: str,
    layouts: Sequence[Layout],
    counts: Sequence[list[Counts]],
    sides: Sequence[_Side],
    tuning: Tuning,
) -> tuple[list[Scorer], Scorer]:
    """A scorer for each fold from the other folds' rows, and one from all rows."""

    def solve(fold: int, without: int | None) -> Measures:
        first = fold * FOLDS % len(counts[0])
        reference, data = (_total([side[first + k] for k in range(FOLDS) if k != without]) for side in counts)
        return Measures.solve(method, layouts[fold], reference, data, tuning.lam)

    measures = [solve(fold, without=fold) for fold in range(FOLDS)]
    parts = [
        [
            measure(side.encoded(measure.layout, side.free & (side.folds == fold)))[0]
            for fold, measure in enumerate(measures)
        ]
        for side in sides
    ]

    def scorer(measure: Measures, without: int | None) -> Scorer:
        reference, data = (np.hstack([p for k, p in enumerate(side) if k != without]) for side in parts)
        # A tiny reference may have no measured rows outside this fold.
        reference = reference if reference.shape[1] >= 2 else np.hstack(parts[0])
        tails = Tails.learn(reference, PARTS[method])
        return Scorer(measure, tails, part_weights(tails(reference), tails(data), PARTS[method]))

    by_fold = [scorer(measure, without=fold) for fold, measure in enumerate(measures)]
    return by_fold, scorer(solve(0, without=None), without=None)


def _calibrate(block: Block, context: tuple[list[Scorer], np.ndarray, np.ndarray]) -> np.ndarray:
    """Histograms of the reference's scores: with each fold's weights, and with the saved model's."""
    scorers, saved_weights, placers = context
    counts = np.zeros((2, SCORE_BINS), np.int64)
    for run in block.runs(scorers[0].layout.encoder.names):
        data, offset = run.data, run.offset
        free = np.ones(len(data), bool)
        first, last = np.searchsorted(placers, [offset, offset + len(free)])
        free[placers[first:last] - offset] = False
        for fold, rows, x in held_out_rows([scorer.layout for scorer in scorers], data, offset):
            tails = scorers[fold].tails(scorers[fold].measures(x)[0])
            counts += [histogram(weigh(tails, w)[free[rows]]) for w in (scorers[fold].weights, saved_weights)]
    return counts
