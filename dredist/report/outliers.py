"""An outlier result in words and tables."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dredist.encoding.wording import spell
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW
from dredist.findings.finding import Finding
from dredist.findings.rows import SCORE
from dredist.findings.wording import share_in_words
from dredist.jobs.entities.model import EntityModel
from dredist.jobs.outliers.result import OutlierResult
from dredist.report import axes
from dredist.report.charts import Bars, Picture, chart_of
from dredist.report.findings import Examples, places
from dredist.report.overview import Overview, Section, input_facts, input_notes, left_out, unused_columns
from dredist.report.text import count_of, figures, plural
from dredist.solve.discovery import at_or_above, bin_floors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORST_IN_REPORT, _WORST_IN_TERMINAL = 10, 5
_LONGEST_REASON = 130


def overview(result: OutlierResult) -> Overview:
    inputs, table = result._inputs, None
    if not result._findings:
        worst = _worst_rows(result)[:_WORST_IN_TERMINAL].drop(columns="p_value")
        table = worst.assign(reason=[spell(reason, _LONGEST_REASON) for reason in worst["reason"]])
    return Overview(
        _headline(result), result.alert, _details(result), input_facts(inputs, _unit(result)), table,
        input_notes(inputs), result._findings, partial(_scores_of, result),
    )  # fmt: skip


def _scores_of(result: OutlierResult, finding: Finding) -> Bars | None:
    """For a finding that only its rows' scores brought about."""
    rows, (reference, data) = result._findings.examples.get(finding.id), result._histograms
    if rows is None or rows.added is None or SCORE not in rows.added.column_names:
        return None
    above = at_or_above(reference if result.model.has_reference else data)
    usual = [bin_floors()[np.flatnonzero(above >= share * above[0])[-1]] for share in (0.01, 0.5)]
    labels = "its strangest row", "1 in 100 rows is above", "half are above"
    chart = chart_of("score (higher is stranger)", labels, [rows.added[SCORE].to_numpy().max(), *usual])
    return Bars(replace(chart, marked=(0,)))


def _unit(result: OutlierResult) -> str:
    """What gets a score."""
    return "window" if result._inputs.get("every") else "entity" if "entity" in result._inputs else "row"


def _headline(result: OutlierResult) -> str:
    inputs, alerts = result._inputs, sum(finding.alert for finding in result._findings)
    name = inputs["inputs"]["data"]
    name = name if " where " in name else name.rstrip("/").rpartition("/")[2]
    found = count_of(alerts, "alert") if alerts else "Nothing alerts"
    return f"{found} in {spell(name, 80)} ({count_of(inputs['rows']['data'], _unit(result))})."


def _details(result: OutlierResult) -> list[str]:
    rows, unit, details = result._inputs["rows"]["data"], _unit(result), []
    if found := max(result.n_flagged, result.n_extreme):
        others = "the reference" if result.model.has_reference else "the rest of the table"
        verb = ("is" if found == 1 else "are") + (" unlike" if found == result.n_flagged else " far beyond")
        but = "" if result.alert else ", which is not enough to alert"
        details.append(
            f"{found:,} of {count_of(rows, unit)} ({share_in_words(found / rows)}) {verb} {others}{but}."
        )
    if result._ignored:
        details.append(
            f"Ignored {count_of(result.n_ignored, 'row')} by {count_of(len(result._ignored), 'rule')}."
        )
    return details


def pictures(result: OutlierResult) -> list[Picture]:
    floors, sides = bin_floors(), result._histograms
    step = np.diff(axes.levels(np.append(0, floors[sides[0] + sides[1] > 0])))[0] / 2
    ranges = (floors // step).clip(0, 12).astype(int)
    reference, data = (np.bincount(ranges, side, 13) / max(side.sum(), 1) for side in sides)
    held = np.flatnonzero(reference + data)
    labels = [" to ".join(figures(step * np.array([k, k + 1]))) for k in held]
    chart = chart_of("share of rows", labels, data[held], reference[held])
    return [Bars(chart, f"{plural(_unit(result))} by score (higher is stranger)", "data", "reference")]


def figure(result: OutlierResult) -> Figure:
    from dredist.report.outlier_plots import scores_figure

    return scores_figure(result)


def sections(result: OutlierResult) -> list[Section]:
    columns, units, rate = result.summary()["columns"], plural(_unit(result)), share_in_words(result.fdr)
    fit = (
        f"The detector is {result.model.method!r}. Flagged at a false-discovery rate of {rate}: "
        f"{result.n_flagged:,}. Extreme: {result.n_extreme:,}."
    )
    if result.n_flagged and result._is_guaranteed:
        fit += f" On average, at most {rate} of {units} flagged like this are ordinary."
    cautions = [
        str(each) for each in result._inputs.get("cautions", ()) if each not in result._inputs["notes"]
    ]
    worst = result._findings.worst
    title = "The rows themselves" if units == "rows" else "Their events"
    examples = Examples(title, worst, _WORST_IN_REPORT) if worst else None
    ignored = pd.DataFrame(result._ignored, columns=["where", "rows", "why", "until"]).fillna("")
    return [
        Section(
            f"The strangest {units}",
            "Lines count from 1, and rows from 0.",
            table=_worst_rows(result),
            examples=examples,
        ),
        Section("Ignored", table=ignored),
        Section("Columns", table=columns[columns["used"]].drop(columns="used")),
        left_out(result._inputs.get("left_out", unused_columns(columns))),
        Section("The fit", " ".join([fit, *cautions]), pictures(result)),
    ]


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
