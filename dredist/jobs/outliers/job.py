"""Scoring and flagging the rows of a table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.detector.cautions import cautions, guarantee_holds
from dredist.detector.fit import SAMPLE_ROWS, Fit, fit_detector
from dredist.detector.model import OutlierModel
from dredist.detector.scoring import OUTPUTS
from dredist.encoding.learn import check_compatible, select_columns
from dredist.engine.inputs import open_table, open_tables
from dredist.engine.per_row import RowMap, kept_columns, lazy_frame, run_rows
from dredist.engine.sampling import Sample, random_generator, sample_rows, take_rows
from dredist.errors import InputError
from dredist.findings.rules import Rules
from dredist.fitting.pair import open_for
from dredist.jobs.outliers.examining import Examiner
from dredist.jobs.outliers.hint import suggesting_entity
from dredist.jobs.outliers.result import OutlierResult
from dredist.jobs.outliers.search import log_clock
from dredist.jobs.outliers.tally import MAX_FLAGGED, Judge, Tally
from dredist.jobs.outliers.writing import fit_once, keep_flagged, only_candidates, open_checkpoint
from dredist.jobs.result import input_summary
from dredist.solve.discovery import benjamini_hochberg, bin_floors, raised_for_one
from dredist.store.checkpoint import Checkpoint
from dredist.store.ledger import FLAGGED_SCORES, SCORES
from dredist.store.output import OutputFolder
from dredist.tables.names import as_names, require_name
from dredist.tables.table import Table
from dredist.types import Location, Names, Seed, TableLike

RESERVED = (*OUTPUTS, "top_column", "reason", "group")
FLAGGED_FILE, EXTREME_FILE = "flagged.parquet", "extreme.parquet"


def find_outliers(
    reference: TableLike | OutlierModel | None,
    data: TableLike,
    folder: OutputFolder | None,
    *,
    fdr: float,
    keep: Names | None,
    method: str,
    columns: Names | None,
    exclude: Names | None,
    flagged_only: bool,
    random_state: Seed,
    time: str | None = None,
    ignore: Location | None = None,
    sample: bool = True,
    surprise: str | None = None,
    conclude: Callable[[OutlierResult], OutlierResult] = suggesting_entity,
) -> OutlierResult:
    """With no reference, the data is judged against itself. ``conclude`` amends the result before it is written."""
    check_fdr(fdr)
    if flagged_only and folder is None:
        raise InputError("`flagged_only` chooses what is written, so it needs a folder. Give --out one.")
    tables = open_inputs(reference, data, is_narrowed=columns is not None or exclude is not None)
    table = tables["data"]
    time = None if time is None else require_name(time, table.columns, table.name, "`time`")
    kept, rules = kept_columns(table, keep, RESERVED), Rules.read(ignore, table)

    def fit() -> Fit:
        if isinstance(reference, OutlierModel):
            return Fit.of(reference)
        return fit_detector(
            tables.get("reference"), table, method, columns=columns, exclude=exclude, time=time,
            surprise=surprise, random_state=random_state,
        )  # fmt: skip

    def sample_again() -> Sample:
        names = select_columns(list(tables.values()), columns, exclude).names
        return sample_rows(tables["reference"], names, SAMPLE_ROWS, random_generator(random_state))

    job = _Job(tables, kept, rules, time, float(fdr), not sample, sample_again, conclude)
    if folder is None:
        fitted = fit()
        return job.result(fitted, *run_rows(table, job.row_map(fitted), None))
    options = {
        "method": str(method), "columns": columns is not None and as_names(columns), "exclude": as_names(exclude),
        "keep": kept, "fdr": float(fdr), "flagged_only": bool(flagged_only), "time": time,
        "ignore": [rule.where for rule in rules.active],
    }  # fmt: skip
    folder.admit(list(tables.values()))
    checkpoint = open_checkpoint(folder, tables, reference, random_state, options)
    return job.write(checkpoint, fit_once(checkpoint, fit), flagged_only)


def check_fdr(fdr: object) -> None:
    if not isinstance(fdr, int | float | np.number) or not 0 < fdr < 1:
        raise InputError(f"`fdr` must lie between 0 and 1, as in 0.05; got {fdr!r}.")


def open_inputs(
    reference: TableLike | OutlierModel | None, data: TableLike, *, is_narrowed: bool
) -> dict[str, Table]:
    if reference is None:
        return {"data": open_table(data)}
    if not isinstance(reference, OutlierModel):
        return dict(zip(("reference", "data"), open_tables(reference=reference, data=data), strict=True))
    if is_narrowed:
        raise InputError("A fitted model's columns are fixed. Drop `columns` and `exclude`, or fit again.")
    table = open_for(reference.encoder, data)
    first_rows = take_rows(table, reference.encoder.names, np.arange(min(table.rows, 1000)), label="Checking")
    check_compatible(reference.encoder, table, first_rows.data)
    return {"data": table}


@dataclass(frozen=True, eq=False)
class _Job:
    tables: dict[str, Table]
    kept: list[str]
    rules: Rules
    time: str | None
    fdr: float
    is_private: bool
    sample_again: Callable[[], Sample]
    """The reference's sample, for a fit that was resumed and so lacks it."""
    conclude: Callable[[OutlierResult], OutlierResult]

    def _clock(self, fit: Fit) -> str | None:
        return log_clock(self.tables["data"], fit.model, self.time)

    def row_map(self, fit: Fit) -> RowMap:
        rows, scoring = self.tables["data"].rows, fit.scoring
        # Of a large table's rows that may be flagged, only the oddest can be among the worst that are kept.
        most = min(self.fdr, max(4 * MAX_FLAGGED / rows, scoring.p_by_bin[-1]))
        may_be_flagged = bin_floors()[scoring.p_by_bin <= most * (1 + 1e-9)]
        least = min([scoring.extreme_threshold(rows), *may_be_flagged[:1]])
        tally = partial(Tally.of, table_rows=rows, least_score=least)
        columns = list(
            dict.fromkeys([*scoring.columns, *self.rules.columns, *filter(None, [self._clock(fit)])])
        )
        return RowMap(Judge(scoring, self.rules), columns, OUTPUTS, self.kept, tally, Tally.from_arrays)

    def write(self, checkpoint: Checkpoint, fit: Fit, flagged_only: bool) -> OutlierResult:
        folder, table, inputs = checkpoint.folder, self.tables["data"], list(self.tables.values())
        job = self.row_map(fit)
        written = checkpoint.scratch("candidates", receipts=True) if flagged_only else checkpoint.scores()
        frame, tally = run_rows(table, only_candidates(job, self.fdr) if flagged_only else job, written)
        result = self.result(fit, frame, tally)
        if flagged_only:
            flagged = keep_flagged(table, written, checkpoint.scratch(FLAGGED_SCORES), result.threshold)
            checkpoint.publish(flagged, FLAGGED_SCORES, inputs)
        else:
            written = checkpoint.publish(written, SCORES, inputs)
            if frame is None:
                result = replace(result, _scores=partial(lazy_frame, table, job, written))
        folder.save_model(result.model)
        for name, rows in ((FLAGGED_FILE, result.flagged), (EXTREME_FILE, result.extreme)):
            folder.write_table(name, pa.Table.from_pandas(rows, preserve_index=False))
        return result

    def result(self, fit: Fit, frame: pd.DataFrame | None, tally: Tally) -> OutlierResult:
        table, reference = self.tables["data"], self.tables.get("reference")
        threshold, n_flagged = benjamini_hochberg(tally.histogram, fit.scoring.p_by_bin, self.fdr)
        extreme_from = fit.scoring.extreme_threshold(table.rows)
        if not fit.scoring.surprise:
            extreme_from = raised_for_one(extreme_from, tally.histogram)
        sample = None if reference is None else fit.reference_sample or self.sample_again()
        examiner = Examiner(
            table, reference, sample, fit, self.kept, self.rules, self._clock(fit), self.is_private
        )
        examined = examiner.examine(tally, threshold, n_flagged, extreme_from)
        for each in self.tables.values():
            each.require_unchanged()
        inputs, worst = input_summary(self.tables), examined.worst
        inputs["notes"] += self._notes(fit, tally)
        matched = zip(self.rules.active, tally.by_rule.tolist(), strict=True)
        result = OutlierResult(
            _scores=partial(lazy_frame, table, self.row_map(fit), None) if frame is None else frame,
            flagged=worst[:n_flagged], groups=examined.groups, n_flagged=n_flagged, threshold=threshold,
            fdr=self.fdr, model=fit.model, extreme=examined.extreme, n_extreme=examined.n_extreme,
            extreme_threshold=extreme_from, n_ignored=int(tally.ignored.sum()), _findings=examined.findings,
            _worst=worst, _samples=None if self.is_private else examined.samples,
            _histograms=(fit.scoring.calibration, tally.histogram),
            _is_guaranteed=guarantee_holds(fit, tally.histogram),
            _ignored=[vars(rule) | {"rows": rows} for rule, rows in matched], _inputs=inputs,
        )  # fmt: skip
        return self.conclude(result)

    def _notes(self, fit: Fit, tally: Tally) -> list[str]:
        expired = [f"The ignore rule {rule.where} ended on {rule.until}." for rule in self.rules.expired]
        if not tally.histogram.any():
            return [*expired, "The ignore rules match every row, so none was judged."]
        return [*expired, *cautions(fit, tally.histogram, self.fdr)]
