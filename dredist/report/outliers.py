"""An outlier result in words and tables."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dredist.encoding.wording import spell
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW
from dredist.jobs.entities.model import EntityModel
from dredist.jobs.outliers.result import OutlierResult
from dredist.jobs.outliers.tally import MAX_FLAGGED
from dredist.report.findings import places, rows_table
from dredist.report.inputs import input_notes
from dredist.report.outlier_plots import column_figure, loocv_figure, scores_figure
from dredist.report.overview import Overview
from dredist.report.text import count_of, percent, plural
from dredist.solve.discovery import p_values
from dredist.tables.names import listing

_WORST_IN_REPORT, _WORST_IN_TERMINAL = 10, 5
_LONGEST_REASON = 130


def overview(result: OutlierResult) -> Overview:
    inputs = result._inputs
    facts = {
        role.capitalize(): f"{name} ({count_of(inputs['rows'][role], _unit(result))})"
        for role, name in inputs["inputs"].items()
    }
    notes = input_notes(inputs) + _heavier_tail(result)
    # Findings come with their own rows, but the very worst must be seen even if no finding holds it.
    worst = _worst_rows(result)[: 3 if result._findings else _WORST_IN_TERMINAL]
    reasons = [spell(reason, _LONGEST_REASON) for reason in worst["reason"]]
    table = None if _shows_worst(result) else worst.drop(columns="p_value").assign(reason=reasons)
    return Overview(_headline(result), result.alert, _details(result), facts, table, notes, result._findings)


def _unit(result: OutlierResult) -> str:
    """What gets a score."""
    return "window" if result._inputs.get("every") else "entity" if "entity" in result._inputs else "row"


def _shows_worst(result: OutlierResult) -> bool:
    if _unit(result) != "row":
        return bool(result._findings)
    worst = result._findings.worst
    firsts = [rows.positions[:2] for rows in result._findings.examples.values() if rows.positions is not None]
    return bool(
        worst and firsts and worst.positions is not None and worst.positions[0] in np.concatenate(firsts)
    )


def _headline(result: OutlierResult) -> str:
    rows, found = result._inputs["rows"]["data"], max(result.n_flagged, result.n_extreme)
    if not found and result._findings:
        findings, unit = count_of(len(result._findings), "finding"), _unit(result)
        return f"{findings} in {count_of(rows, unit)}, though no {unit} is an outlier by itself."
    if not found:
        return f"No {_unit(result)} of {rows:,} is flagged as an outlier."
    others = "the reference" if result.model.has_reference else "the rest of the table"
    verb = ("is" if found == 1 else "are") + (" unlike" if found == result.n_flagged else " far beyond")
    return f"{found:,} of {count_of(rows, _unit(result))} ({percent(found / rows)}) {verb} {others}."


def _details(result: OutlierResult) -> list[str]:
    rate, details = percent(result.fdr), []
    if result.n_flagged and result._is_guaranteed:
        details.append(
            f"On average, at most {rate} of {plural(_unit(result))} flagged like this are false alarms."
        )
    if result.n_extreme:
        details.append(
            f"Flagged at a false-discovery rate of {rate}: {result.n_flagged:,}. "
            f"Extreme: {result.n_extreme:,}."
        )
    if not result.alert:
        details.append(f"No alert: none passes at a false-discovery rate of {rate}, and none is extreme.")
    if result._ignored:
        details.append(
            f"Ignored {count_of(result.n_ignored, 'row')} by {count_of(len(result._ignored), 'rule')}."
        )
    return details


def _heavier_tail(result: OutlierResult) -> list[str]:
    """Many mildly odd rows are a finding too, though no single one of them can be flagged."""
    reference, data = result._histograms
    suspicious, rows = int(data[p_values(reference) <= 0.01].sum()), int(data.sum())
    if not rows or _unit(result) != "row":
        return []
    error = np.sqrt(0.01 * (1 / rows + 1 / reference.sum()))
    if (suspicious - result.n_flagged) / rows < 0.02 + 4 * error:
        return []
    return [
        f"{percent(suspicious / rows)} of rows score as high as the reference's top 1%, so the table as a whole may "
        "have shifted. `dredist shift` measures that."
    ]


def figure(result: OutlierResult) -> Figure:
    return scores_figure(result)


def page_context(result: OutlierResult) -> dict[str, Any]:
    columns, worst = result.summary()["columns"], result._findings.worst
    blamed = [finding.column for finding in result._findings if finding.column in result.model.encoder.names]
    drawn = list(dict.fromkeys(blamed))[:2] if result._samples else []
    left_out = result._inputs.get(
        "left_out", dict(columns.loc[~columns["used"], ["name", "encoding"]].to_numpy())
    )
    return {
        "scores_figure": scores_figure(result),
        "column_figures": {name: column_figure(result, name) for name in drawn},
        "loocv_figure": loocv_figure(result),
        "units": plural(_unit(result)),
        "worst": _worst_rows(result),
        "whole_rows": rows_table(worst.worst(_WORST_IN_REPORT)) if worst else None,
        "groups": result.groups.drop(columns="top_column").rename(columns={"reason": "what stands out"}),
        "sizes_are_estimates": result.n_flagged > MAX_FLAGGED,
        "ignored": pd.DataFrame(result._ignored, columns=["where", "rows", "why", "until"]).fillna(""),
        "weights": result.model.part_weights,
        "used": columns[columns["used"]].drop(columns="used"),
        "left_out": {
            why: listing([name for name in left_out if left_out[name] == why], 60)
            for why in left_out.values()
        },
    }


def _worst_rows(result: OutlierResult) -> pd.DataFrame:
    worst, whole = result._worst[:_WORST_IN_REPORT], result._findings.worst
    if isinstance(result.model, EntityModel):
        return worst[[*result.model.behaviour.profile.keys, "score", "p_value", "reason"]]
    if whole and len(whole) >= len(worst):
        sources = places(whole.worst(len(worst)), is_short=True)
    else:
        rows = zip(worst[SOURCE_FILE], worst[SOURCE_ROW], strict=True)
        sources = [f"{path.rpartition('/')[2]}, row {row}" for path, row in rows]
    return worst.assign(**{"worst rows": sources})[["worst rows", "score", "p_value", "reason"]]
