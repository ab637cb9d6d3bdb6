"""An outlier result's ``plot()``. Its rows are rare, so it needs the logarithmic axes that other charts lack."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from dredist.encoding.wording import spell_column
from dredist.errors import InputError
from dredist.findings.vectors import VectorMap
from dredist.findings.wording import share_in_words
from dredist.jobs.outliers.result import OutlierResult
from dredist.report import plots
from dredist.report.charts import Scatter
from dredist.report.text import plot_label
from dredist.solve.discovery import bin_floors
from dredist.tables.names import require_name
from dredist.tables.schema import is_sequence
from dredist.tables.values import as_numbers, as_text, decoded
from dredist.types import Floats

_Side = tuple[str, str, pa.Array, Floats]
"""A label, a colour, a column's values and each one's share of its table."""
_BARS = 8
_LARGEST = 1e100


def scores_figure(result: OutlierResult) -> Figure:
    """The share of rows at each score, in both tables."""
    floors, (reference, data) = bin_floors(), result._histograms
    edges = np.linspace(0, 1.02 * floors[np.flatnonzero(reference + data)[-1]] + 0.1, 71)
    drawing, axes = plots.new_figure(9, 3)
    shares = [
        np.histogram(floors, edges, weights=counts / max(counts.sum(), 1))[0] for counts in (reference, data)
    ]
    axes.stairs(shares[0], edges, fill=True, color=plots.REFERENCE, alpha=0.6, label="reference")
    axes.stairs(shares[1], edges, color=plots.DATA, linewidth=1.8, label="data")
    if result.n_flagged:
        axes.axvline(
            result.threshold, color=plots.ALERT, linestyle="--", label=f"flagged from {result.threshold:.3g}"
        )
    if result.n_extreme:
        label = f"extreme from {result.extreme_threshold:.3g}"
        axes.axvline(result.extreme_threshold, color=plots.INK, linestyle=":", label=label)
    _log_shares(axes)
    axes.set(xlabel="score (higher is stranger)", ylabel="share of rows", xlim=(0, edges[-1]))
    axes.legend(frameon=False)
    return drawing


def _log_shares(axes: Axes) -> None:
    """Minor ticks and typeset powers of ten would take half a second to draw."""
    axes.set_yscale("log")
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: share_in_words(share)))


def column_figure(result: OutlierResult, column: str) -> Figure:
    """One column in the samples of both tables, and in the odd rows."""
    if (samples := result._samples) is None:
        raise InputError("This result was made with sample=False, so it holds no column's values to plot.")
    name = require_name(column, result.model.encoder.names, "The model", "`column`")
    ordinary, own = decoded(samples.ordinary[name]), decoded(samples.data[name])
    shares = samples.stands_for / max(samples.stands_for.sum(), 1)
    label = "ordinary rows" if samples.reference is None else "reference"
    sides = [
        (label, plots.REFERENCE, ordinary, np.ones(len(ordinary)) / max(len(ordinary), 1)),
        ("data", plots.DATA, own, shares),
        ("flagged or extreme", plots.ALERT, own.filter(samples.is_odd), shares[samples.is_odd]),
    ]
    drawing, axes = plots.new_figure(9, 3.4)
    kind = result.model.encoder.columns[result.model.encoder.names.index(name)].kind
    if kind == "vector" and (vectors := VectorMap.of(name, ordinary, own, result._findings)):
        plots.draw_scatter(axes, Scatter("", vectors.labels, vectors.reference, vectors.current))
    else:
        (_draw_numbers if kind == "number" else _draw_levels)(axes, [s for s in sides if len(s[2])], name)
    axes.legend(frameon=False)
    return drawing


def _draw_numbers(axes: Axes, sides: list[_Side], name: str) -> None:
    numbers = [as_numbers(values)[0].astype(np.float64) for _, _, values, _ in sides]
    drawn = np.concatenate([each[np.abs(each) < _LARGEST] for each in numbers])
    low, middle, high = np.quantile(drawn, [0, 0.75, 1]) if len(drawn) else np.zeros(3)
    is_wide, margin = low > 0 and high > 20 * middle, 0 if high > low else max(abs(low) / 100, 0.5)
    edges = (np.geomspace if is_wide else np.linspace)(low - margin, high + margin, 61)
    for (label, colour, _, shares), values in zip(sides, numbers, strict=True):
        missing = shares[np.isnan(values)].sum()
        label += f" ({missing:.1%} missing)" if missing else ""
        heights = np.histogram(values, edges, weights=shares)[0]
        axes.stairs(
            heights, edges, fill=colour != plots.DATA, color=colour, alpha=0.7, linewidth=1.8, label=label
        )
    axes.set(xlabel=plot_label(name), ylabel="share of rows", xscale="log" if is_wide else "linear")
    if len(drawn):
        _log_shares(axes)


def _levels(values: pa.Array) -> list[str]:
    return (
        spell_column(values) if is_sequence(values.type) else as_text(values).fill_null("missing").to_pylist()
    )


def _draw_levels(axes: Axes, sides: list[_Side], name: str) -> None:
    shares = [pd.Series(own).groupby(np.array(_levels(values), object)).sum() for _, _, values, own in sides]
    shown = list(dict.fromkeys(level for side in shares[:-3:-1] for level in side.nlargest(_BARS).index))
    places = np.arange(len(shown))
    for k, ((label, colour, _, _), side) in enumerate(zip(sides, shares, strict=True)):
        axes.barh(places + 0.28 * (k - 1), side.reindex(shown).fillna(0), 0.28, color=colour, label=label)
    axes.set_yticks(places, [plot_label(level, 40) for level in shown])
    axes.set(xlabel="share of rows", ylabel=plot_label(name), xscale="log")
    axes.invert_yaxis()
