"""Importance weights: what they cost in rows, and what they gain in balance."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dredist.jobs.weights import WeightsResult
from dredist.report.inputs import input_notes, left_out_table
from dredist.report.overview import Overview
from dredist.report.plots import DATA, INK, REFERENCE, new_figure
from dredist.report.text import count_of, percent, plot_label

_DOTTED = 30
_DRAWN = 6


def overview(result: WeightsResult) -> Overview:
    weighting, columns = result.weighting, result.columns
    target, train = weighting.pair.tables
    shown = columns.head(10).set_axis(["column", "mismatch before", "after"], axis=1)
    before, after = columns[["before", "after"]].max()
    return Overview(
        f"Weighted to match the target, {count_of(train.rows, 'training row')} are worth "
        f"{weighting.effective_rows:,.0f} ({percent(weighting.effective_rows / train.rows)}).",
        alert=bool(weighting.cautions),
        details=[f"The worst mismatch in any column goes from {before:.1%} of rows to {after:.1%}."],
        facts={
            "Training data": train.name,
            "Target": f"{target.name} ({count_of(target.rows, 'row')})",
            "Largest weight": f"{weighting.largest:.3g}",
            "Target outside the training data": percent(weighting.outside.share),
        },
        table=_as_percentages(shown),
        notes=[*weighting.cautions, *input_notes(result.summary())],
    )


def _as_percentages(columns: pd.DataFrame) -> pd.DataFrame:
    return columns.assign(**{name: columns[name].map("{:.1%}".format) for name in columns.columns[1:]})


def figure(result: WeightsResult) -> Figure:
    columns = result.columns.head(_DOTTED)[::-1]
    drawn, axes = new_figure(height=1.1 + 0.24 * len(columns))
    rows = np.arange(len(columns))
    axes.hlines(rows, columns["before"], columns["after"], color=REFERENCE, linewidth=1)
    axes.plot(columns["before"], rows, "o", color=REFERENCE, label="before weighting")
    axes.plot(columns["after"], rows, "o", color=DATA, label="after", clip_on=False)
    axes.set_yticks(rows, [plot_label(name) for name in columns["name"]])
    axes.set(xlim=(0, None), ylim=(-0.6, len(rows) - 0.4), xlabel="Mismatch with the target")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    drawn.legend(loc="outside upper right", ncols=2, frameon=False)
    return drawn


def _distributions(result: WeightsResult) -> Figure:
    worst = result.balances[:_DRAWN]
    across = min(len(worst), 3)
    down = -(-len(worst) // across)
    drawn, grid = new_figure(max(3.4 * across, 5), 0.4 + 2.6 * down, down, across, squeeze=False)
    for axes, balance in zip(grid.flat, worst, strict=False):
        shares, at = balance.shares, np.arange(len(balance.shares))
        axes.bar(at - 0.2, shares["before"], 0.4, color=REFERENCE, label="training data")
        axes.bar(at + 0.2, shares["after"], 0.4, color=DATA, label="weighted")
        axes.hlines(shares["target"], at - 0.45, at + 0.45, color=INK, label="target")
        axes.set_xticks(
            at, [plot_label(label, 14) for label in shares.index], rotation=50, ha="right", fontsize=8
        )
        axes.set_title(plot_label(balance.name), fontsize=10)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in grid.flat[len(worst) :]:
        axes.set_visible(False)
    drawn.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    return drawn


def _histogram(result: WeightsResult) -> Figure:
    drawn, axes = new_figure(height=2.2)
    weights = result.sampled_weights
    axes.hist(
        weights,
        60,
        range=(0, max(weights.max(), 2)),
        weights=np.full(len(weights), 1 / len(weights)),
        color=DATA,
    )
    axes.set(xlabel="Weight", ylabel="Training rows")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return drawn


def page_context(result: WeightsResult) -> dict[str, Any]:
    described = result.weighting.pair.encoder.describe()
    return {
        "dots": figure(result),
        "distributions": _distributions(result),
        "histogram": _histogram(result),
        "columns": _as_percentages(result.columns),
        "sampled": not result.weighting.pair.is_whole,
        "left_out": left_out_table(described),
    }
