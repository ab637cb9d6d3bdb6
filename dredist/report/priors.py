"""Class priors, beside the training data's own."""

from __future__ import annotations

import numpy as np
import pandas as pd

from dredist.jobs.priors import PriorsResult
from dredist.report.charts import Bars, Picture, chart_of
from dredist.report.overview import Overview, Section, input_notes, left_out, unused_columns
from dredist.report.text import count_of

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


def pictures(result: PriorsResult) -> list[Picture]:
    shown = _most_changed(result, _DRAWN)
    chart = chart_of(
        "share of rows", [result.fit.classes.spellings[k] for k in shown], result.priors.iloc[shown],
        result.train_priors.iloc[shown], *result.intervals.to_numpy()[shown].T,
    )  # fmt: skip
    return [Bars(chart, "", "target", "training data", "95% interval")]


def sections(result: PriorsResult) -> list[Section]:
    described = result.fit.pair.encoder.describe()
    described.loc[described["name"].isin(result.fit.classes.label.columns), "encoding"] = "the label"
    method = (
        "The shares are those of the mixture of the training classes that comes nearest to the target. The "
        "intervals assume that each class looks as it did, and that only the shares changed."
    )
    return [
        Section("Each class's share", method, pictures(result), is_open=True),
        Section("Every class", table=_classes(result) if len(result.priors) > _DRAWN else None),
        left_out(unused_columns(described)),
    ]
