"""A model's estimated error, beside the reference's and, where labels exist, the actual one."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from dredist.jobs.balance import balances
from dredist.jobs.performance.result import ASSUMPTION, PerformanceResult
from dredist.report.inputs import input_notes
from dredist.report.overview import Overview
from dredist.report.plots import DATA, INK, REFERENCE, new_figure
from dredist.report.text import count_of, percent


def overview(result: PerformanceResult) -> Overview:
    (current, reference), summary = result.weighting.pair.tables, result.summary()
    facts = {
        "Reference": f"{reference.name} ({count_of(reference.rows, 'row')})",
        "Current": f"{current.name} ({count_of(current.rows, 'row')})",
        "Effective reference rows": f"{result.effective_rows:,.0f}",
        "Current rows outside the reference": percent(result.weighting.outside.share),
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


def figure(result: PerformanceResult) -> Figure:
    points = [("Reference", result.reference, REFERENCE), ("Current, estimated", result.estimate, DATA)]
    points += [] if result.actual is None else [("Current, by its labels", result.actual, INK)]
    drawn, axes = new_figure(height=0.9 + 0.45 * len(points))
    axes.axvline(result.reference, color=REFERENCE, linewidth=0.8, linestyle=":")
    axes.hlines(1, *result.interval, color=DATA, linewidth=3, alpha=0.4)
    for row, (_, value, color) in enumerate(points):
        axes.plot(value, row, "o", color=color)
        axes.annotate(
            f"{value:.4g}", (value, row), (0, 6), textcoords="offset points", ha="center", fontsize=9
        )
    axes.set_yticks(range(len(points)), [name for name, _, _ in points])
    axes.set(ylim=(len(points) - 0.5, -0.8), xlabel=result.outcomes.metric.title)
    axes.margins(x=0.1)
    return drawn


def page_context(result: PerformanceResult) -> dict[str, Any]:
    pair = result.weighting.pair
    moved = balances(pair, result.weighting.function(pair.samples[1].data))
    rows = [(item.name, f"{item.distance('before'):.1%}", f"{item.distance('after'):.1%}") for item in moved]
    return {
        "estimates": figure(result),
        "assumption": ASSUMPTION,
        "columns": pd.DataFrame(rows, columns=["column", "moved", "left after weighting"]),
        "left_out": pd.DataFrame(list(result.summary()["left_out"].items()), columns=["column", "why"]),
    }
