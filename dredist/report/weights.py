"""Importance weights: what they cost in rows, and what they gain in balance."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import pandas as pd

from dredist.findings.wording import share_in_words
from dredist.jobs.weights import WeightsResult
from dredist.report import axes
from dredist.report.charts import Bars, Picture, chart_of
from dredist.report.overview import Overview, Section, input_notes, left_out, unused_columns
from dredist.report.text import count_of, figures

_CHARTED = 20
_DRAWN = 6


def overview(result: WeightsResult) -> Overview:
    weighting, columns = result.weighting, result.columns
    target, train = weighting.pair.tables
    shown = columns.head(10).set_axis(["column", "mismatch before", "after"], axis=1)
    before, after = columns[["before", "after"]].max()
    return Overview(
        f"Weighted to match the target, {count_of(train.rows, 'training row')} are worth "
        f"{weighting.effective_rows:,.0f} ({share_in_words(weighting.effective_rows / train.rows)}).",
        alert=bool(weighting.cautions),
        details=[f"The worst mismatch in any column goes from {before:.1%} of rows to {after:.1%}."],
        facts={
            "Training data": train.name,
            "Target": f"{target.name} ({count_of(target.rows, 'row')})",
            "Largest weight": f"{weighting.largest:.3g}",
            "Target outside the training data": share_in_words(weighting.outside.share),
        },
        table=_as_percentages(shown),
        notes=[*weighting.cautions, *input_notes(result.summary())],
    )


def _as_percentages(columns: pd.DataFrame) -> pd.DataFrame:
    return columns.assign(**{name: columns[name].map("{:.1%}".format) for name in columns.columns[1:]})


def pictures(result: WeightsResult) -> list[Picture]:
    columns = result.columns.head(_CHARTED)
    chart = chart_of("share of rows", columns["name"], columns["after"], columns["before"])
    return [Bars(chart, "mismatch with the target", "weighted", "before weighting")]


def _histogram(weights: np.ndarray) -> Bars:
    levels = axes.levels(np.append(weights, [0, 2]))
    edges = np.linspace(0, levels[-1], 2 * len(levels) - 1)
    labels = [f"{low} to {high}" for low, high in pairwise(figures(edges))]
    shares = np.histogram(weights, edges)[0] / len(weights)
    return Bars(chart_of("share of rows", labels, shares), "training rows by weight", "training data")


def sections(result: WeightsResult) -> list[Section]:
    pair = result.weighting.pair
    mismatch = (
        "A column's mismatch is the share of training rows that would have to move to another of its ten or so bins "
        "to match the target. Sampling noise alone leaves a little."
    ) + " Measured on a sample of each table." * (not pair.is_whole)
    advice = (
        "They have mean 1, and are in scores/ in input order. If a few rows carry most of the weight, "
        "try --flatten 0.5 or --clip 10."
    )
    worst = [
        Bars(chart_of("share of rows", each.shares.index, each.shares["after"], each.shares["target"]),
             each.name, "weighted training data", "target")
        for each in result.balances[:_DRAWN]
    ]  # fmt: skip
    return [
        Section("Balance by column", mismatch, pictures(result), is_open=True),
        Section("The columns that differed most", pictures=worst),
        Section("The weights", advice, [_histogram(result.sampled_weights)]),
        Section(
            "Every column", table=_as_percentages(result.columns) if len(result.columns) > _CHARTED else None
        ),
        left_out(unused_columns(pair.encoder.describe())),
    ]
