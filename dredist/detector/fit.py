"""Fitting the detector. No row is scored by centres that it placed or by coefficients that it helped fit."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from dredist.detector.core import without_wild_rows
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
from dredist.engine.moments import add_each
from dredist.engine.passes import reduce_blocks, reduce_together
from dredist.engine.sampling import Sample, random_generator, sample_rows, skim_rows
from dredist.errors import InputError
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.discovery import SCORE_BINS, counted_once, histogram
from dredist.solve.tails import Tails
from dredist.tables.table import Block, Run, Table
from dredist.types import Names, Seed

MIN_REFERENCE_ROWS = 8
SAMPLE_ROWS = 60_000
# Up to here each fold has its own layout. Beyond, few rows place one layout, and they stay out of the calibration.
OWN_LAYOUTS_UP_TO = 1_000_000
_Counted = list[list[Counts]]
"""One table's counts, by layout and fold."""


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
    """Two passes over the data (sample, sum) and three over the reference (sample, sum, calibrate).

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
    samples += [skim_rows(table, sampled, SAMPLE_ROWS, rng) for table in tables[1:]]
    selection = choose_kinds(tables[0], selection, *(sample.data for sample in samples))
    folding = (
        Folding()
        if reference is None
        else choose_folding(selection, clock, samples[0].data, samples[1].data, reference.rows)
    )
    rules, is_shared = (folding.reference, folding.data), sum(t.rows for t in tables) > OWN_LAYOUTS_UP_TO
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
        counts = _count(tables, rules, list(tuned.values()))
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
        encoder = learn_encoder(selection, reference)
        return place_layout(method, encoder, encoder.encode(reference), encoder.encode(data), rng)

    if is_shared:
        return [from_rows([~side.free for side in sides])] * FOLDS
    return [from_rows([side.folds != fold for side in sides]) for fold in range(FOLDS)]


def _count(tables: Sequence[Table], rules: Sequence[FoldRule], layouts: Sequence[Layout]) -> list[_Counted]:
    """Of the reference and of the data, which has no rows if it is its own reference."""
    work = [(table, (layouts, rule)) for table, rule in zip(tables, rules, strict=False)]
    found = reduce_together(work, _count_block, label="Summing kernels", merge=add_each)
    sides = [*found, _no_counts(layouts)][:2]
    return [[side[first : first + FOLDS] for first in range(0, len(side), FOLDS)] for side in sides]


def _no_counts(layouts: Sequence[Layout]) -> list[Counts]:
    each = (Counts.of(layout, np.empty((0, layout.encoder.width), np.float32)) for layout in layouts)
    return [counts for counts in each for _ in range(FOLDS)]


def _count_block(block: Block, context: tuple[Sequence[Layout], FoldRule]) -> list[Counts]:
    """For each layout in turn, the counts of each fold's rows."""
    layouts, rule = context
    totals = _no_counts(layouts)
    for run, folds in _folded_runs(block, layouts[0], rule):
        for number, layout in enumerate(layouts):
            for fold, _, x in held_out_rows([layout], run.data, folds):
                totals[number * FOLDS + fold] += Counts.of(layout, x)
    return totals


def _folded_runs(block: Block, layout: Layout, rule: FoldRule) -> Iterator[tuple[Run, np.ndarray]]:
    for run in block.runs(list(dict.fromkeys([*layout.encoder.names, *rule.columns]))):
        yield run, rule.of_batch(run.data, run.offset)


def _total(counts: Sequence[Counts]) -> Counts:
    return reduce(operator.add, counts)


def _scorers(
    method: str,
    layouts: Sequence[Layout],
    counts: Sequence[_Counted],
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
            return Scorer(measure, tails, weights_without_data()).with_cut(reference), None
        # Copies add no evidence.
        evidence = Evidence.of(np.ascontiguousarray(reference[:, :: max(round(copies), 1)]), data, tails)
        return Scorer(measure, tails, evidence.weights()).with_cut(reference), evidence

    by_fold = [scorer(measure, without=fold)[0] for fold, measure in enumerate(measures)]
    return by_fold, *scorer(solve(0, without=None), without=None)


def _calibrate(
    block: Block, context: tuple[list[Scorer], Scorer, FoldRule, np.ndarray, str | None]
) -> np.ndarray:
    """Histograms of the reference's scores: with each fold's weights, and with the saved model's."""
    scorers, saved, rule, placers, surprise = context
    counts = np.zeros((2, SCORE_BINS), np.int64)
    for run, folds in _folded_runs(block, scorers[0].layout, rule):
        free = np.ones(len(folds), bool)
        first, last = np.searchsorted(placers, [run.offset, run.offset + len(free)])
        free[placers[first:last] - run.offset] = False
        for fold, rows, x in held_out_rows([scorer.layout for scorer in scorers], run.data, folds):
            scorer = scorers[fold]
            measured, as_saved = scorer.measures(x)[0], replace(scorer, weights=saved.weights, cut=saved.cut)
            own = run.data.select([surprise]).take(rows) if surprise else run.data
            scores = (led_by(surprise, own, each.of_measured(measured)) for each in (scorer, as_saved))
            counts += [histogram(score[free[rows]]) for score in scores]
    return counts
