"""Scoring and flagging the rows of a table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.detector.cautions import Advice, cautions, guarantee_holds
from dredist.detector.fit import SAMPLE_ROWS, Fit, fit_detector
from dredist.detector.model import OutlierModel
from dredist.detector.scoring import OUTPUTS
from dredist.encoding.learn import check_compatible, select_columns
from dredist.engine.inputs import open_table, open_tables
from dredist.engine.per_row import RowMap, kept_columns, lazy_frame, run_rows
from dredist.engine.sampling import random_generator, sample_rows, take_rows
from dredist.errors import InputError
from dredist.findings.roles import find_clock
from dredist.findings.rules import Rules
from dredist.fitting.pair import open_for
from dredist.jobs.outliers.explaining import Explanation, ScoredTable, explain_rows
from dredist.jobs.outliers.options import Options
from dredist.jobs.outliers.result import OutlierResult
from dredist.jobs.outliers.tally import MAX_FLAGGED, Judge, Tally
from dredist.jobs.outliers.writing import fit_once, keep_flagged, only_candidates, open_checkpoint
from dredist.jobs.result import input_summary
from dredist.redaction import ADDRESSES
from dredist.solve.discovery import benjamini_hochberg, bin_floors, raised_for_one
from dredist.store.checkpoint import Checkpoint
from dredist.store.ledger import FLAGGED_SCORES, SCORES
from dredist.store.output import OutputFolder
from dredist.tables.names import as_names, require_name
from dredist.tables.redaction import Redaction
from dredist.tables.table import Table
from dredist.types import TableLike

RESERVED = (*OUTPUTS, "top_column", "reason")
FLAGGED_FILE, EXTREME_FILE = "flagged.parquet", "extreme.parquet"


def find_outliers(
    reference: TableLike | OutlierModel | None,
    data: TableLike,
    folder: OutputFolder | None,
    options: Options,
    *,
    surprise: str | None = None,
    explain: Callable[[ScoredTable], Explanation] = explain_rows,
) -> OutlierResult:
    """With no reference, the data is judged against itself. ``explain`` says what its rows stand for."""
    if options.flagged_only and folder is None:
        raise InputError("`flagged_only` chooses what is written, so it needs a folder. Give --out one.")
    tables = open_inputs(reference, data, is_narrowed=options.is_narrowed)
    if not options.sample:
        tables = {role: _without_addresses(table, reference) for role, table in tables.items()}
    table, columns, exclude = tables["data"], options.columns, options.exclude
    time = options.time and require_name(options.time, table.columns, table.name, "`time`")
    kept, rules = kept_columns(table, options.keep, RESERVED), Rules.read(options.ignore, table)

    def fit() -> Fit:
        if isinstance(reference, OutlierModel):
            return Fit.of(reference)
        return fit_detector(
            tables.get("reference"), table, options.method, columns=columns, exclude=exclude, time=time,
            surprise=surprise, random_state=options.random_state,
        )  # fmt: skip

    job = _Job(tables, kept, rules, replace(options, time=time), explain)
    if folder is None:
        fitted = fit()
        return job.result(fitted, *run_rows(table, job.row_map(fitted), None))
    settings = {
        "method": str(options.method), "columns": columns is not None and as_names(columns),
        "exclude": as_names(exclude), "keep": kept, "fdr": float(options.fdr),
        "flagged_only": bool(options.flagged_only), "time": time, "ignore": [rule.where for rule in rules.active],
    }  # fmt: skip
    folder.admit(list(tables.values()))
    checkpoint = open_checkpoint(folder, tables, reference, options.random_state, settings)
    return job.write(checkpoint, fit_once(checkpoint, fit))


def _without_addresses(table: Table, reference: object) -> Table:
    """A saved model must get the values that it was fitted on, so its results are masked afterwards."""
    masked = table.without_addresses()
    if not isinstance(reference, OutlierModel):
        return masked
    return replace(table, name=masked.name, notes=masked.notes, set_aside=masked.bad_lines)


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
    options: Options
    explain: Callable[[ScoredTable], Explanation]

    @property
    def fdr(self) -> float:
        return float(self.options.fdr)

    def _still_to_mask(self, model: OutlierModel) -> Redaction:
        """A saved model reads as it was fitted, which may be with secrets or with addresses."""
        if self.options.sample or model.redaction.addresses:
            return model.redaction
        return model.redaction._replace(addresses=True, spared=frozenset(self.tables["data"].columns))

    def _knows_too_much(self, model: OutlierModel) -> bool:
        """To be copied to the folder."""
        known = "" if self.options.sample else str(model.encoder.to_dict())
        return bool(model.redaction.spared) or ADDRESSES.apply(known) != known

    def _clock(self, fit: Fit) -> str | None:
        table = self.tables["data"]
        return find_clock(table, fit.model.encoder, self.options.time or table.split_column)

    def _reference_sample(self, fit: Fit) -> pa.Table | None:
        """A fit that was resumed lacks it, so it is drawn again."""
        if "reference" not in self.tables or fit.reference_sample:
            return fit.reference_sample.data if fit.reference_sample else None
        names = select_columns(list(self.tables.values()), self.options.columns, self.options.exclude).names
        rng = random_generator(self.options.random_state)
        return sample_rows(self.tables["reference"], names, SAMPLE_ROWS, rng).data

    def row_map(self, fit: Fit) -> RowMap:
        rows, scoring = self.tables["data"].rows, fit.scoring
        # Of a large table's rows that may be flagged, only the oddest can be among the worst that are kept.
        most = min(self.fdr, max(4 * MAX_FLAGGED / rows, scoring.p_by_bin[-1]))
        may_be_flagged = bin_floors()[scoring.p_by_bin <= most * (1 + 1e-9)]
        # The highest scores of all rows are no lower than those of a sample.
        known = int(scoring.calibration.sum()) if scoring.sampled_from else rows
        least = min([scoring.extreme_threshold(known), *may_be_flagged[:1]])
        tally = partial(Tally.of, table_rows=rows, least_score=least)
        columns = list(
            dict.fromkeys([*scoring.columns, *self.rules.columns, *filter(None, [self._clock(fit)])])
        )
        return RowMap(Judge(scoring, self.rules), columns, OUTPUTS, self.kept, tally, Tally.from_arrays)

    def write(self, checkpoint: Checkpoint, fit: Fit) -> OutlierResult:
        folder, table, inputs = checkpoint.folder, self.tables["data"], list(self.tables.values())
        job, flagged_only = self.row_map(fit), self.options.flagged_only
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
        if not self._knows_too_much(result.model):
            folder.save_model(result.model)
        for name, rows in ((FLAGGED_FILE, result.flagged), (EXTREME_FILE, result.extreme)):
            folder.write_table(name, pa.Table.from_pandas(rows, preserve_index=False))
        return result

    def result(self, fit: Fit, frame: pd.DataFrame | None, tally: Tally) -> OutlierResult:
        table, reference = self.tables["data"], self.tables.get("reference")
        threshold, n_flagged = benjamini_hochberg(tally.histogram, fit.scoring.p_by_bin, self.fdr)
        fit = fit.completed(tally.histogram + tally.ignored)
        extreme_from = fit.model.scoring.extreme_threshold(table.rows)
        if not fit.scoring.surprise:
            extreme_from = raised_for_one(extreme_from, tally.histogram)
        run = ScoredTable(
            table, reference, self._reference_sample(fit), fit, tally, threshold, n_flagged, extreme_from, self.kept,
            self.rules, self._clock(fit), self.options,
        )  # fmt: skip
        found = self.explain(run)
        found = found.redacted(self._still_to_mask(found.model))
        for each in self.tables.values():
            each.require_unchanged()
        inputs, matched = (
            input_summary(self.tables),
            zip(self.rules.active, tally.by_rule.tolist(), strict=True),
        )
        inputs["notes"] += [*self.rules.notes, *found.notes]
        inputs["cautions"] = cautions(fit, tally.histogram, self.fdr) if tally.histogram.any() else []
        inputs["notes"] += [str(each) for each in inputs["cautions"] if isinstance(each, Advice)]
        inputs["notes"] += ["The ignore rules match every row, so none was judged."] * (
            not tally.histogram.any()
        )
        inputs |= {
            "n_ignored": int(tally.ignored.sum()),
            "ignored": [vars(rule) | {"rows": n} for rule, n in matched],
        }
        inputs |= found.summary
        return OutlierResult(
            _scores=partial(lazy_frame, table, self.row_map(fit), None) if frame is None else frame,
            flagged=found.worst[:n_flagged], n_flagged=n_flagged, threshold=threshold, fdr=self.fdr,
            false_alarms=self.options.false_alarms, model=found.model, extreme=found.extreme,
            n_extreme=found.n_extreme, extreme_threshold=extreme_from, n_ignored=inputs["n_ignored"],
            _findings=found.findings, _worst=found.worst, _samples=run.samples if self.options.sample else None,
            _histograms=(fit.model.scoring.calibration, tally.histogram), _ignored=inputs["ignored"],
            _is_guaranteed=guarantee_holds(fit, tally.histogram), _inputs=inputs,
        )  # fmt: skip
