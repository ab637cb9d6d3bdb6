"""Scoring and flagging the rows of a table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.detector.fit import Fit, fit_detector
from dredist.detector.model import OutlierModel
from dredist.detector.scoring import OUTPUTS
from dredist.encoding.learn import check_compatible
from dredist.engine.inputs import open_tables
from dredist.engine.per_row import RowMap, exact_frame, kept_columns, lazy_frame, run_rows
from dredist.engine.sampling import take_rows
from dredist.errors import InputError
from dredist.fitting.pair import open_for
from dredist.jobs.outliers.explain import Departures
from dredist.jobs.outliers.tally import MAX_FLAGGED, Tally
from dredist.jobs.outliers.writing import fit_once, keep_flagged, only_candidates, open_checkpoint
from dredist.jobs.result import Result, input_summary
from dredist.solve.discovery import benjamini_hochberg
from dredist.store.checkpoint import Checkpoint
from dredist.store.ledger import FLAGGED_SCORES
from dredist.store.output import OutputFolder
from dredist.tables.names import as_names
from dredist.tables.table import Table

RESERVED = (*OUTPUTS, "top_column", "reason", "group")


@dataclass(frozen=True, eq=False, repr=False)
class OutlierResult(Result):
    kind = "outliers"

    _scores: Any
    """A frame, or a function that makes a lazy one: its graph grows with the table, and often nobody asks."""
    flagged: pd.DataFrame
    """The worst flagged rows, 10,000 at most, each with its reason."""
    groups: pd.DataFrame
    """All flagged rows, gathered into groups of like rows. Beyond 10,000 rows the sizes are estimates."""
    n_flagged: int
    threshold: float
    """The score from which a row is flagged; infinite if none is."""
    fdr: float
    model: OutlierModel
    _worst: pd.DataFrame
    """Like ``flagged``, but never empty."""
    _histograms: tuple[np.ndarray, np.ndarray]
    """Of the scores of reference and data."""
    _inputs: dict[str, Any]

    @cached_property
    def scores(self) -> Any:
        """For each row in input order: score, p_value, ratio and the kept columns."""
        return self._scores() if callable(self._scores) else self._scores

    def summary(self) -> dict[str, Any]:
        return {
            "n_flagged": self.n_flagged,
            "threshold": self.threshold,
            "fdr": self.fdr,
            "method": self.model.method,
            **self._inputs,
            "groups": self.groups,
            "columns": self.model._encoder.describe(),
        }


def find_outliers(
    reference: Any,
    data: Any,
    folder: OutputFolder | None,
    *,
    fdr: float,
    keep: Any,
    method: str,
    columns: Any,
    exclude: Any,
    flagged_only: bool,
    random_state: Any,
) -> OutlierResult:
    check_fdr(fdr)
    if flagged_only and folder is None:
        raise InputError("`flagged_only` chooses what is written, so it needs a folder. Give --out one.")
    tables = open_inputs(reference, data, is_narrowed=columns is not None or exclude is not None)
    kept = kept_columns(tables["data"], keep, RESERVED)

    def fit() -> Fit:
        if isinstance(reference, OutlierModel):
            return Fit(reference, reference._scoring)
        return fit_detector(
            tables["reference"],
            tables["data"],
            method,
            columns=columns,
            exclude=exclude,
            random_state=random_state,
        )

    if folder is None:
        fitted = fit()
        job = _row_map(fitted, kept, fdr)
        return _result(tables, fitted, job, fdr, *run_rows(tables["data"], job, None))
    options = {
        "method": str(method), "columns": columns is not None and as_names(columns), "exclude": as_names(exclude),
        "keep": kept, "fdr": float(fdr), "flagged_only": bool(flagged_only),
    }  # fmt: skip
    folder.admit(list(tables.values()))
    checkpoint = open_checkpoint(folder, tables, reference, random_state, options)
    return _write(checkpoint, tables, fit, kept, fdr, flagged_only)


def check_fdr(fdr: Any) -> None:
    if not isinstance(fdr, int | float | np.number) or not 0 < fdr < 1:
        raise InputError(f"`fdr` must lie between 0 and 1, as in 0.05; got {fdr!r}.")


def _row_map(fit: Fit, kept: list[str], fdr: float) -> RowMap:
    return RowMap(fit.scoring, fit.scoring.columns, OUTPUTS, kept, partial(Tally.of, fdr=fdr), Tally)


def _write(
    checkpoint: Checkpoint,
    tables: dict[str, Table],
    fit: Callable[[], Fit],
    kept: list[str],
    fdr: float,
    flagged_only: bool,
) -> OutlierResult:
    folder, table, inputs = checkpoint.folder, tables["data"], list(tables.values())
    fitted = fit_once(checkpoint, fit)
    job = _row_map(fitted, kept, fdr)
    written = checkpoint.scratch("candidates", receipts=True) if flagged_only else checkpoint.scores()
    frame, tally = run_rows(table, only_candidates(job, fdr) if flagged_only else job, written)
    result = _result(tables, fitted, job, fdr, frame, tally)
    if flagged_only:
        flagged = keep_flagged(table, written, checkpoint.scratch(FLAGGED_SCORES), result.threshold)
        checkpoint.publish(flagged, FLAGGED_SCORES, inputs)
    else:
        written = checkpoint.publish(written, "scores", inputs)
        if frame is None:
            result = replace(result, _scores=partial(lazy_frame, table, job, written))
    folder.save_model(fitted.model)
    folder.write_table("flagged.parquet", pa.Table.from_pandas(result.flagged, preserve_index=False))
    return result


def _result(
    tables: dict[str, Table], fit: Fit, job: RowMap, fdr: float, frame: pd.DataFrame | None, tally: Tally
) -> OutlierResult:
    table = tables["data"]
    threshold, n_flagged = benjamini_hochberg(tally.histogram, fit.scoring.p_by_bin, fdr)
    worst, groups = _examine(table, fit.model, list(job.keep), *tally.to_examine(threshold), n_flagged)
    for each in tables.values():
        each.require_unchanged()
    inputs = input_summary(tables)
    inputs["notes"] += _cautions(fit, table, fdr, n_flagged)
    scores = partial(lazy_frame, table, job, None) if frame is None else frame
    histograms = (fit.scoring.calibration, tally.histogram)
    return OutlierResult(
        scores, worst[:n_flagged], groups, n_flagged, threshold, fdr, fit.model, worst, histograms, inputs
    )


def open_inputs(reference: Any, data: Any, *, is_narrowed: bool) -> dict[str, Table]:
    if not isinstance(reference, OutlierModel):
        return dict(zip(("reference", "data"), open_tables(reference=reference, data=data), strict=True))
    if is_narrowed:
        raise InputError("A fitted model's columns are fixed. Drop `columns` and `exclude`, or fit again.")
    table = open_for(reference._encoder, data)
    first_rows = take_rows(
        table, reference._encoder.names, np.arange(min(table.rows, 1000)), label="Checking"
    )
    check_compatible(reference._encoder, table, first_rows.data)
    return {"data": table}


def _examine(
    table: Table,
    model: OutlierModel,
    kept: list[str],
    rows: np.ndarray,
    stands_for: np.ndarray,
    n_flagged: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Fetch these rows. Returns the worst of them with their reasons, and the groups."""
    names = list(dict.fromkeys([*model._encoder.names, *kept]))
    fetched = take_rows(table, names, rows["position"], label="Explaining")
    departures = Departures.of(model._scoring.scorers[0].measures, fetched.data)
    # With nothing flagged, the few worst rows are still grouped, each standing for itself.
    labels, groups = departures.groups(stands_for if n_flagged else np.ones(len(rows)), n_flagged)
    frame = pd.concat(
        [
            pd.DataFrame({name: rows[name] for name in OUTPUTS}),
            departures.reasons().assign(group=labels),
            *([exact_frame(fetched.data.select(kept))] if kept else []),
            fetched.origins.to_pandas(),
        ],
        axis=1,
    )
    frame.index = rows["position"] if fetched.labels is None else fetched.labels
    worst = frame.sort_values("score", ascending=False, kind="stable")[:MAX_FLAGGED]
    return worst, groups if n_flagged else groups[:0]


def _cautions(fit: Fit, table: Table, fdr: float, n_flagged: int) -> list[str]:
    calibrating = int(fit.scoring.calibration.sum())
    fewest = int(np.ceil(table.rows / (fdr * (calibrating + 1))))
    cautions = []
    if fewest > table.rows:
        cautions.append(
            f"The reference is too small to flag anything: with {calibrating:,} calibrating rows, no p-value is "
            f"below {1 / (calibrating + 1):.2g}. The scores still rank the rows."
        )
    elif n_flagged == 0 and fewest > 1:
        cautions.append(
            f"With {calibrating:,} calibrating rows, no p-value is below {1 / (calibrating + 1):.2g}, so fewer than "
            f"{fewest:,} outliers cannot be flagged, however strange. Look at the highest scores, "
            "or use a larger reference."
        )
    if n_flagged > table.rows / 2:
        cautions.append(
            "Most rows are flagged, so the table as a whole differs from the reference. `dredist shift` says how; "
            "--exclude leaves out a column that is expected to differ."
        )
    return cautions
