"""A model's estimated error, beside the reference's and, where labels exist, the actual one."""

from __future__ import annotations

import math

import pandas as pd

from dredist.findings.wording import share_in_words
from dredist.jobs.balance import balances
from dredist.jobs.performance.result import ASSUMPTION, PerformanceResult
from dredist.report.charts import Bars, Picture, chart_of
from dredist.report.overview import Overview, Section, input_notes, left_out
from dredist.report.text import count_of


def overview(result: PerformanceResult) -> Overview:
    (current, reference), summary = result.weighting.pair.tables, result.summary()
    facts = {
        "Reference": f"{reference.name} ({count_of(reference.rows, 'row')})",
        "Current": f"{current.name} ({count_of(current.rows, 'row')})",
        "Effective reference rows": f"{result.effective_rows:,.0f}",
        "Current rows outside the reference": share_in_words(result.weighting.outside.share),
    }
    if summary["positive"] is not None:
        facts["Positive class"] = summary["positive"]
    headline, *details = _sentences(result)
    return Overview(
        headline,
        alert=result.alert,
        details=details,
        facts=facts,
        notes=[*result.warnings, *input_notes(summary)],
    )


def _sentences(result: PerformanceResult) -> list[str]:
    title, (low, high) = result.outcomes.metric.title, result.interval
    estimate = f"about {result.estimate:.4g} (95% interval {low:.4g} to {high:.4g})"
    before = f"against {result.reference:.4g} in the reference"
    if result.actual is None:
        return [f"Judged by the inputs, the current {title} is {estimate}, {before}.", ASSUMPTION]
    labelled = count_of(result.labelled_rows, "current row")
    return [
        f"The {title} of the {labelled} with labels is {result.actual:.4g}, {before}.",
        f"Of that change, the inputs explain {result.explained:+.3g} and leave {result.unexplained:+.3g} unexplained.",
        f"Judged by the inputs alone, that of all current rows is {estimate}.",
    ]


def pictures(result: PerformanceResult) -> list[Picture]:
    rows = [
        ("reference", result.reference, math.nan, math.nan),
        ("current, estimated", result.estimate, *result.interval),
    ]
    rows += [] if result.actual is None else [("current, by its labels", result.actual, math.nan, math.nan)]
    labels, values, low, high = zip(*rows, strict=True)
    title = result.outcomes.metric.title
    return [Bars(chart_of(title, labels, values, (), low, high), observed=title, band="95% interval")]


def sections(result: PerformanceResult) -> list[Section]:
    pair = result.weighting.pair
    moved = balances(pair, result.weighting.function(pair.samples[1].data))
    rows = [(item.name, f"{item.distance('before'):.1%}", f"{item.distance('after'):.1%}") for item in moved]
    method = (
        "The error is modelled from the inputs on the reference, applied to the current rows, and corrected by the "
        f"reference rows that resemble them. {'' if result.actual is None else ASSUMPTION}"
    )
    mismatch = (
        "The share of reference rows that would have to move to another of a column's ten or so bins to match the "
        "current rows. Sampling noise alone leaves a little."
    )
    columns = pd.DataFrame(rows, columns=["column", "moved", "left after weighting"])
    return [
        Section("The estimate", method, pictures(result), is_open=True),
        Section("How the inputs moved", mismatch, table=columns),
        left_out(result.summary()["left_out"]),
    ]
