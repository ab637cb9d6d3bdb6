"""Class priors, beside the training data's own."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dredist.jobs.priors import PriorsResult
from dredist.report.inputs import input_notes, left_out_table
from dredist.report.overview import Overview
from dredist.report.plots import DATA, INK, REFERENCE, new_figure
from dredist.report.text import count_of, plot_label

_DRAWN = 30


def overview(result: PriorsResult) -> Overview:
    target, train = result.fit.pair.tables
    return Overview(
        _headline(result),
        alert=result.alert,
        facts={
            "Training data": f"{train.name} ({count_of(train.rows, 'row')})",
            "Target": f"{target.name} ({count_of(target.rows, 'row')})",
            "Misfit, from 0 to 1": f"{result.misfit:.3f}",
        },
        table=_classes(result).iloc[_most_changed(result, 20)],
        notes=[*result.fit.cautions, *input_notes(result.summary())],
    )


def _headline(result: PriorsResult) -> str:
    if result.alert:
        return (
            "The target is not a mixture of the training classes, so these shares are only the nearest fit."
        )
    before, after = result.train_priors.to_numpy(), result.priors.to_numpy()
    low, high = result.intervals.to_numpy().T
    if not (moved := (before < low) | (before > high)).any():
        return "No class's share of the target differs clearly from its share of the training data."
    # Of two classes, one always gains what the other loses: name the gain.
    k = int(np.argmax(moved * (np.abs(after - before) + 1e-9 * (after > before))))
    name = result.fit.classes.spellings[k]
    return (
        f"Class {name!r} is about {after[k]:.1%} of the target, against {before[k]:.1%} of the training data."
    )


def _most_changed(result: PriorsResult, count: int) -> np.ndarray:
    return np.sort(np.argsort(-(result.priors - result.train_priors).abs().to_numpy())[:count])


def _classes(result: PriorsResult) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "class": result.fit.classes.spellings,
            "training data": [f"{share:.1%}" for share in result.train_priors],
            "target": [f"{share:.1%}" for share in result.priors],
            "95% interval": [f"{low:.1%} to {high:.1%}" for low, high in result.intervals.to_numpy()],
        }
    )


def figure(result: PriorsResult) -> Figure:
    shown = _most_changed(result, _DRAWN)[::-1]
    drawn, axes = new_figure(height=1.1 + 0.42 * len(shown))
    rows = np.arange(len(shown))
    axes.barh(rows + 0.2, result.train_priors.iloc[shown], 0.4, color=REFERENCE, label="training data")
    axes.barh(rows - 0.2, result.priors.iloc[shown], 0.4, color=DATA, label="target")
    axes.hlines(rows - 0.2, *result.intervals.to_numpy()[shown].T, color=INK, label="95% interval")
    axes.set_yticks(rows, [plot_label(result.fit.classes.spellings[k]) for k in shown])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    drawn.legend(loc="outside upper right", ncols=3, frameon=False)
    return drawn


def page_context(result: PriorsResult) -> dict[str, Any]:
    described = result.fit.pair.encoder.describe()
    described.loc[described["name"].isin(result.fit.classes.label.columns), "encoding"] = "the label"
    return {
        "shares": figure(result),
        "classes": _classes(result),
        "left_out": left_out_table(described),
    }
