"""Fitting the detector. No row is scored by a layout that it placed, or by counts that include it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dredist.detector.cell_ratio import fit_cells
from dredist.detector.counting import score_histogram
from dredist.detector.folding import BY_POSITION, Folding, choose_folding, find_clock
from dredist.detector.model import OutlierModel
from dredist.detector.published import fit_kernels
from dredist.detector.scorer import Scorers, SurpriseScorer
from dredist.detector.scoring import Scoring
from dredist.detector.sides import Side, place_layouts
from dredist.encoding.learn import check_compatible, choose_kinds, select_columns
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
from dredist.tables.table import Table
from dredist.types import Integers, Names, Seed

MIN_REFERENCE_ROWS = 8
SAMPLE_ROWS = 60_000
# Up to here each fold has its own layout. Beyond, few rows place one layout, and they stay out of the calibration.
OWN_LAYOUTS_UP_TO = 1_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    model: OutlierModel
    """For rows that took no part in the fit."""
    scoring: Scoring
    """For the rows of the data that it was fitted on. With no reference, its calibration stays the sample's."""
    is_shift: bool = False
    """Many rows of that data differ from the reference."""
    reference_sample: Sample | None = None
    """None without a reference, and for a fit that was stored."""

    @classmethod
    def of(cls, model: OutlierModel) -> Fit:
        """For data that took no part in the model's fit."""
        return cls(model, model.scoring)

    def completed(self, scores: Integers) -> Fit:
        """Once all the data is scored, that histogram calibrates a model which has seen only a sample's."""
        if not self.scoring.sampled_from:
            return self
        return replace(
            self, model=replace(self.model, scoring=replace(self.model.scoring, calibration=scores))
        )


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

    With no reference the data is only sampled, and is judged against itself. ``time`` names the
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
    sides = [
        Side(table, rule, sample, rng.permutation(len(sample)) >= (len(sample) // 2 if is_shared else 0))
        for table, rule, sample in zip(tables, (folding.reference, folding.data), samples, strict=False)
    ]
    if is_skimmed:
        wanted = np.setdiff1d(draw_positions(data.rows, len(samples[1]), rng), samples[1].positions)
        sides[1] = replace(sides[1], wanted=wanted)
    with single_threaded_blas():
        layouts = place_layouts(method, selection, sides, rng)
        check_compatible(layouts[0].encoder, data, samples[-1].data)
        if reference is None:
            alone = [SurpriseScorer(layout) for layout in layouts]
            scorers = Scorers(alone, alone, alone[0])
        elif method == "ulsif":
            scorers = fit_kernels(sides, layouts, rng)
        else:
            scorers = fit_cells(sides, layouts, folding.copies * len(samples[0]) / reference.rows, rng)
    scoring = Scoring(
        scorers.of_reference, np.zeros(SCORE_BINS), folding.reference, reference is not None, surprise
    )
    if reference is None:
        scores = scoring.at(samples[0].data, samples[0].positions)["score"]
        scoring = replace(scoring, calibration=histogram(scores[sides[0].is_free]))
    else:
        scoring = replace(
            scoring, calibration=counted_once(score_histogram(sides[0], scoring), folding.copies)
        )
    return Fit(
        OutlierModel(
            method,
            replace(scoring, scorers=[scorers.saved], rule=BY_POSITION),
            folding.copies,
            scorers.is_dirty,
        ),
        replace(
            scoring, scorers=scorers.of_data, rule=folding.data, sampled_from=data.rows * (reference is None)
        ),
        is_shift=scorers.is_shift,
        reference_sample=None if reference is None else samples[0],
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
