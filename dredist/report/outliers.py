"""An outlier result in words, plots and tables."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dredist.detector.scorer import PARTS
from dredist.encoding.wording import spell
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW
from dredist.jobs.outliers.job import OutlierResult
from dredist.jobs.outliers.tally import MAX_FLAGGED
from dredist.report import plots
from dredist.report.inputs import input_notes
from dredist.report.overview import Overview
from dredist.report.text import count_of, percent
from dredist.solve.discovery import bin_floors, p_values
from dredist.tables.names import listing

_ROWS_PER_GROUP = 5
_KEPT_SHOWN = 8


def overview(result: OutlierResult) -> Overview:
    inputs, found = result._inputs, result.n_flagged
    rows = inputs["rows"]["data"]
    facts = {
        role.capitalize(): f"{name} ({count_of(inputs['rows'][role], 'row')})"
        for role, name in inputs["inputs"].items()
    }
    notes = input_notes(inputs) + _heavier_tail(result)
    if not found:
        details = [f"None passes at a false-discovery rate of {percent(result.fdr)}. These score highest:"]
        table = result._worst[["score", "p_value", "reason"]][:5]
        return Overview(f"No row of {rows:,} is flagged as an outlier.", False, details, facts, table, notes)
    largest = result.groups.iloc[0]
    details = [
        f"On average, at most {percent(result.fdr)} of rows flagged like this are false alarms.",
        f"They form {count_of(len(result.groups), 'group')}. The largest, {percent(largest['rows'] / found)} of them, "
        f"stands out by {largest['top_column']}.",
    ]
    verb = "is" if found == 1 else "are"
    headline = f"{found:,} of {count_of(rows, 'row')} ({percent(found / rows)}) {verb} unlike the reference."
    return Overview(headline, True, details, facts, result.groups[["group", "rows", "reason"]][:8], notes)


def _heavier_tail(result: OutlierResult) -> list[str]:
    """Many mildly odd rows are a finding too, though no single one of them can be flagged."""
    reference, data = result._histograms
    suspicious, rows = int(data[p_values(reference) <= 0.01].sum()), int(data.sum())
    error = np.sqrt(0.01 * (1 / rows + 1 / reference.sum()))
    if (suspicious - result.n_flagged) / rows < 0.02 + 4 * error:
        return []
    return [
        f"{percent(suspicious / rows)} of rows score as high as the reference's top 1%, so the table as a whole may "
        "have shifted. `dredist shift` measures that."
    ]


def figure(result: OutlierResult) -> Figure:
    """The share of rows at each score, in both tables."""
    floors, (reference, data) = bin_floors(), result._histograms
    edges = np.linspace(0, 1.02 * floors[np.flatnonzero(reference + data)[-1]] + 0.1, 71)
    drawing, axes = plots.new_figure(9, 3)
    shares = [np.histogram(floors, edges, weights=counts / counts.sum())[0] for counts in (reference, data)]
    axes.stairs(shares[0], edges, fill=True, color=plots.REFERENCE, alpha=0.6, label="reference")
    axes.stairs(shares[1], edges, color=plots.DATA, linewidth=1.8, label="data")
    if result.n_flagged:
        axes.axvline(
            result.threshold, color=plots.ALERT, linestyle="--", label=f"flagged from {result.threshold:.3g}"
        )
    axes.set(yscale="log", xlabel="score (higher is stranger)", ylabel="share of rows", xlim=(0, edges[-1]))
    axes.legend(frameon=False)
    return drawing


def page_context(result: OutlierResult) -> dict[str, Any]:
    columns = result.model._encoder.describe()
    weights = result.model._scoring.scorers[0].weights
    return {
        "scores_figure": figure(result),
        "loocv_figure": _loocv_figure(result),
        "worst": _worst_rows(result),
        "groups": result.groups.drop(columns="top_column").rename(columns={"reason": "what stands out"}),
        "sizes_are_estimates": result.n_flagged > MAX_FLAGGED,
        "weights": dict(
            zip((part.name for part in PARTS[result.model.method]), weights / weights.sum(), strict=True)
        ),
        "used": columns[columns["used"]].drop(columns="used"),
        "left_out": {
            why: listing(names, 60) for why, names in columns[~columns["used"]].groupby("encoding")["name"]
        },
    }


def _worst_rows(result: OutlierResult) -> pd.DataFrame:
    worst = result._worst.groupby("group").head(_ROWS_PER_GROUP) if result.n_flagged else result._worst
    kept = list(worst.columns[worst.columns.get_loc("group") + 1 : -2][:_KEPT_SHOWN])
    worst = worst[:40]
    shown = worst[["score", "p_value", *(["group"] if result.n_flagged else []), "reason"]]
    as_given = {name: [spell(value) for value in worst[name]] for name in kept}
    places = [
        f"{path.rpartition('/')[2]}, row {row}"
        for path, row in zip(worst[SOURCE_FILE], worst[SOURCE_ROW], strict=True)
    ]
    return shown.assign(**as_given, source=places)


def _loocv_figure(result: OutlierResult) -> Figure:
    tuning = result.model._tuning
    drawing, axes = plots.new_figure(5.5, 2.8)
    excess = tuning.losses - tuning.losses.min()
    mesh = axes.pcolormesh(excess, cmap="Blues_r", vmax=max(float(np.quantile(excess, 0.8)), 1e-12))
    chosen = (
        np.abs(tuning.lams - tuning.lam).argmin() + 0.5,
        np.abs(tuning.sigmas - tuning.sigma).argmin() + 0.5,
    )
    axes.plot(*chosen, "o", color="white", markeredgecolor=plots.INK, markersize=10)
    axes.set_xticks(np.arange(len(tuning.lams)) + 0.5, [f"{lam:.2g}" for lam in tuning.lams])
    axes.set_yticks(np.arange(len(tuning.sigmas)) + 0.5, [f"{sigma:.2g}" for sigma in tuning.sigmas])
    axes.set(xlabel="regularisation (relative)", ylabel="kernel width (relative)")
    drawing.colorbar(mesh, label="loss above the best")
    return drawing
