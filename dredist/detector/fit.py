"""Fitting the detector. No row is scored by centres that it placed or by coefficients that it helped fit."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from dredist.detector.core import without_wild_rows
from dredist.detector.counting import Counted, count_tables, folded_runs
from dredist.detector.folding import FOLDS, Folding, choose_folding, find_clock
from dredist.detector.layout import Layout, place_layout
from dredist.detector.model import OutlierModel, ReferenceFacts
from dredist.detector.parts import Evidence, parts_of, weights_without_data
from dredist.detector.scorer import Counts, Measures, Scorer
from dredist.detector.scoring import Scoring, held_out_rows, led_by
from dredist.detector.tuning import Tuning, tune
from dredist.encoding.learn import (
    Selection,
    check_compatible,
    choose_kinds,
    learn_encoder,
    select_columns,
)
from dredist.engine.folds import FoldRule
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import (
    Sample,
    draw_positions,
    random_generator,
    sample_rows,
    skim_rows,
    skimmed_blocks,
)
from dredist.errors import InputError
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.discovery import SCORE_BINS, counted_once, histogram
from dredist.solve.tails import Tails
from dredist.tables.table import Block, Table
from dredist.types import Names, Seed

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
    is_shift: bool = False
    """Many rows of that data differ from the reference."""
    reference_sample: Sample | None = None
    """None without a reference, and for a fit that was stored."""

    @classmethod
    def of(cls, model: OutlierModel) -> Fit:
        """For data that took no part in the model's fit."""
        return cls(model, model.scoring)


@dataclass(frozen=True, eq=False)
class _Side:
    """One table's sample, each row's fold, and which rows are free to be measured."""

    sample: Sample
    folds: np.ndarray
    free: np.ndarray

    def encoded(self, layout: Layout, rows: np.ndarray) -> np.ndarray:
        return layout.encoder.encode(self.sample.data.filter(rows))


def fit_detector(
    reference: Table | None,
    data: Table,
    method: str,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    time: str | None = None,
    surprise: str | None = None,
    random_state: Seed = 0,
) -> Fit:
    """A skim and one pass over the data (sum), and three passes over the reference (sample, sum, calibrate).

    With no reference the data takes the reference's three, and is judged against itself. ``time`` names the
    clock by which the reference is cut into folds, and ``surprise`` is as in ``Scoring``.
    """
    tables = [data] if reference is None else [reference, data]
    _check(tables[0], method, has_reference=reference is not None)
    rng = random_generator(random_state)
    selection = select_columns(tables, columns, exclude)
    clock = None if reference is None else find_clock(reference, data, time)
    sampled = list(dict.fromkeys([*selection.names, *filter(None, [clock])]))
    samples = [sample_rows(tables[0], sampled, SAMPLE_ROWS, rng)]
    is_shared = sum(table.rows for table in tables) > OWN_LAYOUTS_UP_TO
    is_skimmed = is_shared and reference is not None and skimmed_blocks(data) > 0
    samples += [(skim_rows if is_skimmed else sample_rows)(t, sampled, SAMPLE_ROWS, rng) for t in tables[1:]]
    selection = choose_kinds(tables[0], selection, *(sample.data for sample in samples))
    folding = (
        Folding()
        if reference is None
        else choose_folding(selection, clock, samples[0].data, samples[1].data, reference.rows)
    )
    rules = folding.reference, folding.data
    sides = [_side(sample, rule, is_shared, rng) for sample, rule in zip(samples, rules, strict=False)]
    if reference is None:
        sides.append(
            _Side(replace(samples[0], data=samples[0].data[:0]), np.empty(0, int), np.empty(0, bool))
        )
    with single_threaded_blas():
        layouts = _place(method, selection, sides, is_shared, rng)
        check_compatible(layouts[0].encoder, data, samples[-1].data)
        tuning = tune(method, layouts[0], *(side.encoded(layouts[0], side.free) for side in sides))
        tuned = {id(layout): layout.with_width(tuning.sigma) for layout in layouts}
        layouts = [tuned[id(layout)] for layout in layouts]
        # A skim's rows come in clusters, which would look like a shift. The sum brings a uniform sample back.
        wanted = (
            np.setdiff1d(draw_positions(data.rows, len(samples[1]), rng), samples[1].positions)
            if is_skimmed
            else None
        )
        counts, drawn = count_tables(tables, rules, list(tuned.values()), wanted)
        if drawn is not None:
            check_compatible(layouts[0].encoder, data, drawn.data)
            sides[1] = _side(drawn, rules[1], is_shared, rng)
        tuning = tuning.on_every_row(*(_total(side[0]).moments for side in counts))
        copies = folding.copies * len(samples[0]) / tables[0].rows
        scorers, whole, evidence = _scorers(method, layouts, counts, sides, tuning, copies, rng)
    context = (scorers, whole, folding.reference, samples[0].positions[~sides[0].free], surprise)
    histograms = reduce_blocks(tables[0], _calibrate, context, label="Calibrating")
    by_fold, as_saved = (counted_once(each, folding.copies) for each in histograms)
    has_reference = reference is not None
    facts = ReferenceFacts(folding.copies, evidence is not None and evidence.is_dirty)
    return Fit(
        OutlierModel(
            method,
            Scoring([whole], as_saved, has_reference=has_reference, surprise=surprise),
            tuning.record(),
            facts,
        ),
        Scoring(scorers, by_fold, folding.data, has_reference, surprise),
        is_shift=evidence is not None and evidence.is_shift,
        reference_sample=samples[0] if has_reference else None,
    )


def _check(ordinary: Table, method: str, *, has_reference: bool) -> None:
    if method not in ("combined", "ulsif"):
        raise InputError(f"`method` must be 'combined' or 'ulsif'; got {method!r}.")
    if method == "ulsif" and not has_reference:
        raise InputError(
            "The method 'ulsif' compares two tables. Give a reference, or use the default method."
        )
    if ordinary.rows < MIN_REFERENCE_ROWS:
        what = "A reference" if has_reference else "A table that is judged against itself"
        raise InputError(
            f"{ordinary.name} has only {ordinary.rows} sample row(s). "
            f"{what} needs at least {MIN_REFERENCE_ROWS}, and is useful from some hundreds."
        )


def _side(sample: Sample, rule: FoldRule, is_shared: bool, rng: np.random.Generator) -> _Side:
    free = rng.permutation(len(sample)) >= (len(sample) // 2 if is_shared else 0)
    return _Side(sample, rule.of_sample(sample.data, sample.positions), free)


def _place(
    method: str, selection: Selection, sides: Sequence[_Side], is_shared: bool, rng: np.random.Generator
) -> list[Layout]:
    def from_rows(masks: Sequence[np.ndarray]) -> Layout:
        reference, data = (side.sample.data.filter(mask) for side, mask in zip(sides, masks, strict=True))
        if not len(sides[1].folds):
            reference = without_wild_rows(selection, reference)
        encoder = learn_encoder(selection, reference, data)
        return place_layout(method, encoder, encoder.encode(reference), encoder.encode(data), rng)

    if is_shared:
        return [from_rows([~side.free for side in sides])] * FOLDS
    return [from_rows([side.folds != fold for side in sides]) for fold in range(FOLDS)]


def _total(counts: Sequence[Counts]) -> Counts:
    return reduce(operator.add, counts)


def _scorers(
    method: str,
    layouts: Sequence[Layout],
    counts: Sequence[Counted],
    sides: Sequence[_Side],
    tuning: Tuning,
    copies: float,
    rng: np.random.Generator,
) -> tuple[list[Scorer], Scorer, Evidence | None]:
    """A scorer for each fold from the other folds' rows, and one from all rows. ``copies`` is in the sample."""

    def solve(fold: int, without: int | None) -> Measures:
        layout, own = layouts[fold], (side[fold % len(side)] for side in counts)
        reference, data = (_total([c for k, c in enumerate(side) if k != without]) for side in own)
        rows = [side.encoded(layout, side.folds != without) for side in sides]
        is_data = np.repeat([False, True], [len(x) for x in rows])
        measures = Measures.solve(method, layout, reference, data, tuning.lam)
        return measures.with_boxes(np.vstack(rows), is_data, rng)

    measures = [solve(fold, without=fold) for fold in range(FOLDS)]
    measured = [
        [
            measure(side.encoded(measure.layout, side.free & (side.folds == fold)))[0]
            for fold, measure in enumerate(measures)
        ]
        for side in sides
    ]

    def scorer(measure: Measures, without: int | None) -> tuple[Scorer, Evidence | None]:
        reference, data = (np.hstack([p for k, p in enumerate(side) if k != without]) for side in measured)
        # A tiny reference may have no measured rows outside this fold.
        reference = reference if reference.shape[1] >= 2 else np.hstack(measured[0])
        tails = Tails.learn(reference, parts_of(measure.layout), all_resist=not len(sides[1].folds))
        if method == "ulsif":
            return Scorer(measure, tails, np.ones(1)), None
        if not data.size:
            return Scorer(measure, tails, weights_without_data()).screened(reference, data), None
        # Copies add no evidence.
        evidence = Evidence.of(np.ascontiguousarray(reference[:, :: max(round(copies), 1)]), data, tails)
        return Scorer(measure, tails, evidence.weights()).screened(reference, data), evidence

    by_fold = [scorer(measure, without=fold)[0] for fold, measure in enumerate(measures)]
    if layouts[0] is not layouts[1]:
        # Tables that are small enough for a layout in each fold gain no time from the cascade.
        by_fold = [replace(each, screen=None) for each in by_fold]
    return by_fold, *scorer(solve(0, without=None), without=None)


def _calibrate(
    block: Block, context: tuple[list[Scorer], Scorer, FoldRule, np.ndarray, str | None]
) -> np.ndarray:
    """Histograms of the reference's scores: with each fold's weights, and with the saved model's."""
    scorers, saved, rule, placers, surprise = context
    counts = np.zeros((2, SCORE_BINS), np.int64)
    for run, folds in folded_runs(block, scorers[0].layout, rule):
        free = np.ones(len(folds), bool)
        first, last = np.searchsorted(placers, [run.offset, run.offset + len(free)])
        free[placers[first:last] - run.offset] = False
        for fold, rows, x in held_out_rows([scorer.layout for scorer in scorers], run.data, folds):
            own = run.data.select([surprise]).take(rows) if surprise else run.data
            scores = scorers[fold].with_variants(x, [saved])[0]
            counts += [histogram(led_by(surprise, own, score)[free[rows]]) for score in scores]
    return counts
