"""The passes of ``dredist.performance``: weights, a model of the error, and sums over both tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_tables, rows_where
from dredist.engine.moments import add_each
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import random_generator, stack, take_rows
from dredist.errors import InputError
from dredist.fitting.classes import find_classes
from dredist.fitting.outcome_model import OutcomeModel
from dredist.fitting.supervised import Beside
from dredist.fitting.weighting import WeightFunction, fit_weighting
from dredist.jobs.performance.metrics import Outcomes, Rows, find_metric, learn_outcomes, spelled_classes
from dredist.jobs.performance.result import PerformanceResult, Sums, conclude
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.performance import GroupSums
from dredist.store.output import OutputFolder
from dredist.tables.names import as_names, find_name, listing, require_name
from dredist.tables.table import Block, Table
from dredist.tables.values import decoded, is_missing
from dredist.types import Floats, Integers, Mask, Names, Seed, TableLike

FEWEST_ROWS = 20
_LEAST_JUDGED = 0.8


@dataclass(frozen=True)
class _Present:
    """The filter that passes rows with a value in each of these columns."""

    columns: list[str]

    def mask(self, data: pa.RecordBatch) -> Mask:
        return ~np.any([is_missing(data.column(name)) for name in self.columns], axis=0)


@dataclass(frozen=True, eq=False)
class _Expectation:
    """All that a worker needs to say what outcome a row should have."""

    encoder: Encoder
    outcomes: Outcomes
    model: OutcomeModel

    def __call__(self, data: Rows, positions: Integers) -> Floats:
        return self.model(_features(self.encoder, self.outcomes, data), positions)


def estimate_performance(
    reference: TableLike,
    current: TableLike,
    folder: OutputFolder | None,
    *,
    label: str,
    prediction: str,
    metric: str,
    positive: object,
    columns: Names | None,
    exclude: Names | None,
    random_state: Seed,
) -> PerformanceResult:
    chosen, rng = find_metric(metric), random_generator(random_state)
    opened = open_tables(reference=reference, **{"current data": current})
    label = require_name(label, opened[0].columns, opened[0].name, "`label`")
    _, prediction = (
        require_name(prediction, table.columns, table.name, "`prediction`") for table in opened[::-1]
    )
    if label == prediction:
        raise InputError(
            f"`label` and `prediction` are both {label!r}. Name the true values and the model's."
        )
    labelled, notes = _complete(opened[0], [label, prediction])
    judged, more_notes = _complete(opened[1], [prediction])
    is_regression = chosen.name in ("mae", "rmse")
    classes = [] if is_regression else find_classes(labelled, Beside.of(labelled, label, "label")).spellings
    columns = None if columns is None else list(dict.fromkeys([*as_names(columns), prediction]))
    weighting = fit_weighting(
        [labelled, judged], rng, columns=columns, exclude=[*as_names(exclude), label], needs_overlap=False
    )
    encoder, (current_sample, sample) = weighting.pair.encoder, weighting.pair.samples
    rows = take_rows(labelled, _read(encoder, prediction, label), sample.positions, label="Sampling").data
    later = take_rows(judged, [prediction], current_sample.positions, label="Sampling").data
    predictions = decoded(stack([rows.select([prediction]), later])[0])
    outcomes = learn_outcomes(chosen, label, prediction, classes, positive, predictions)
    highest = np.inf if chosen.is_error else 1.0
    with single_threaded_blas():
        model = OutcomeModel.fit(
            _features(encoder, outcomes, rows), outcomes(rows), sample.positions, highest, rng
        )
    expectation, has_labels = (
        _Expectation(encoder, outcomes, model),
        find_name(label, judged.columns) is not None,
    )
    before = reduce_blocks(
        labelled, _reference_sums, (expectation, weighting.function), label="Weighing errors", merge=add_each
    )
    after = reduce_blocks(
        judged, _current_sums, (expectation, has_labels), label="Estimating", merge=add_each
    )
    if folder:
        folder.begin(opened)
    doubts = _doubts(outcomes, rows, judged.rows / opened[1].rows)
    return conclude(outcomes, Sums(*before, *after), weighting, [*notes, *more_notes], doubts)


def _doubts(outcomes: Outcomes, reference_rows: Rows, judged_share: float) -> list[str]:
    doubts = []
    if judged_share < _LEAST_JUDGED:
        doubts.append(
            f"Only {judged_share:.0%} of the current rows have a {outcomes.prediction!r}, and the estimate is of those."
        )
    if outcomes.is_reversed(reference_rows):
        doubts.append(
            f"In the reference, {outcomes.prediction!r} is lower for the positive class, {outcomes.classes[-1]!r}. "
            f"If it is the probability of {outcomes.classes[0]!r}, name that class as `positive`."
        )
    return doubts


def _complete(table: Table, columns: list[str]) -> tuple[Table, list[str]]:
    """The rows that have these columns, and a note if that is not all of them."""
    complete, needed = rows_where(table, _Present(columns)), " and ".join(map(repr, columns))
    if complete.rows < FEWEST_ROWS:
        raise InputError(
            f"{table.name} has {complete.rows} row(s) with {needed}, and at least {FEWEST_ROWS} are needed."
        )
    if complete.rows == table.rows:
        return table, []
    skipped = table.rows - complete.rows
    return complete, [
        f"Skipped {skipped:,} row(s) of {table.name} that lack {needed.replace(' and ', ' or ')}."
    ]


def _read(encoder: Encoder, *names: str) -> list[str]:
    return list(dict.fromkeys([*encoder.names, *names]))


def _features(encoder: Encoder, outcomes: Outcomes, data: Rows) -> Floats:
    return np.column_stack([encoder.encode(data, np.float64), outcomes.own_expectation(data)])


def _slices(block: Block, encoder: Encoder, *names: str) -> Iterator[tuple[pa.RecordBatch, Integers]]:
    for run in block.runs(_read(encoder, *names)):
        for start in range(0, len(run.data), encoder.slice_rows):
            data = run.data.slice(start, encoder.slice_rows)
            yield data, run.offset + start + np.arange(len(data))


def _reference_sums(block: Block, context: tuple[_Expectation, WeightFunction]) -> list[GroupSums]:
    """The outcomes, and the weighted residuals."""
    expectation, weigh = context
    outcomes, count = expectation.outcomes, expectation.outcomes.group_count
    total = [GroupSums.zeros(count)] * 2
    for data, positions in _slices(block, expectation.encoder, outcomes.prediction, outcomes.label):
        groups, actual = outcomes.groups(data), outcomes(data)
        residuals = GroupSums.of(groups, count, actual - expectation(data, positions), weigh(data))
        total = add_each(total, [GroupSums.of(groups, count, actual), residuals])
    return total


def _current_sums(block: Block, context: tuple[_Expectation, bool]) -> list[GroupSums]:
    """The expected outcomes of all rows; then the expected and the actual ones of those that have a label."""
    expectation, has_labels = context
    outcomes, count = expectation.outcomes, expectation.outcomes.group_count
    total = [GroupSums.zeros(count)] * 3
    for data, positions in _slices(
        block, expectation.encoder, outcomes.prediction, *[outcomes.label] * has_labels
    ):
        groups, expected = outcomes.groups(data), expectation(data, positions)
        known = ~is_missing(data.column(outcomes.label)) if has_labels else np.zeros(len(data), bool)
        actual = _checked_outcomes(outcomes, data.filter(known)) if known.any() else np.empty(0)
        parts = ((groups, expected), (groups[known], expected[known]), (groups[known], actual))
        total = add_each(total, [GroupSums.of(codes, count, values) for codes, values in parts])
    return total


def _checked_outcomes(outcomes: Outcomes, data: pa.RecordBatch) -> Floats:
    """With two classes, a third spelling would silently count as the negative one."""
    if len(outcomes.classes) == 2:
        labels = spelled_classes(data.column(outcomes.label))
        if len(new := labels.filter(pc.invert(pc.is_in(labels, pa.array(outcomes.classes))))):
            raise InputError(
                f"Column {outcomes.label!r} of the current data holds {new[0].as_py()[:40]!r}, but the reference's "
                f"classes are {listing(outcomes.classes)}. Spell them alike, or leave unknown labels empty."
            )
    return outcomes(data)
