"""Charts as matplotlib figures, for ``plot()``. They are made without pyplot, so the user's backend is untouched."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dredist.report.charts import Bars, Line, Picture, Scatter
from dredist.report.text import plot_label

REFERENCE, DATA, ALERT, INK = "#8a96a3", "#1f6fb2", "#c8402f", "#1c2530"


class NotebookFigure(Figure):
    """Shows itself in a notebook even where pyplot was never imported."""

    def _repr_svg_(self) -> str:
        text = io.StringIO()
        # The browser draws the text, so it needs none of matplotlib's glyphs.
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "dredist"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        return text.getvalue()


def new_figure(
    width: float = 8.0, height: float = 3.0, rows: int = 1, columns: int = 1, **options: Any
) -> Any:
    """``(figure, axes)``, as from ``pyplot.subplots``."""
    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=9)
    return figure, axes


def figure(pictures: Sequence[Picture]) -> Figure:
    """Lines stand one above the other, and the rest side by side."""
    across = 1 if any(isinstance(each, Line) for each in pictures) else min(max(len(pictures), 1), 3)
    down = max(-(-len(pictures) // across), 1)
    drawing, grid = new_figure(max(4 * across, 9), 3 * down, down, across, squeeze=False)
    for axes, picture in zip(grid.flat, pictures, strict=False):
        if isinstance(picture, Scatter):
            draw_scatter(axes, picture)
        elif isinstance(picture, Line):
            _draw_line(axes, picture)
        else:
            _draw_bars(axes, picture)
        axes.set_title(plot_label(picture.heading, 110 // across), loc="left", fontsize=10, fontweight="bold")
        axes.legend(frameon=False, fontsize=9)
    for axes in grid.flat[len(pictures) :]:
        axes.set_visible(False)
    return drawing


def draw_scatter(axes: Axes, plot: Scatter) -> None:
    sides = ((plot.reference, "s", REFERENCE, "reference"), (plot.current, "o", DATA, "current"))
    for (x, y), marker, colour, label in sides:
        axes.scatter(x, y, s=7, marker=marker, color=colour, alpha=0.6, linewidths=0, label=label)
    axes.set(xlabel=plot_label(plot.labels[0]), ylabel=plot_label(plot.labels[1]))


def _draw_bars(axes: Axes, plot: Bars) -> None:
    (observed, expected, low, high), places = plot.values, np.arange(len(plot.chart.x))
    axes.barh(places - 0.2, observed, 0.4, color=DATA, label=plot.observed)
    if plot.has_expected:
        axes.barh(places + 0.2, expected, 0.4, color=REFERENCE, label=plot.expected)
    if plot.has_band:
        axes.hlines(places - 0.2, low, high, color=INK, label=plot.band)
    axes.set_yticks(places, [plot_label(label) for label in plot.chart.x])
    axes.set_ylim(max(len(places), 3) - 0.4, -0.6)
    if plot.is_share:
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_line(axes: Axes, plot: Line) -> None:
    x = plot.edges[:-1]
    if plot.has_labels:
        ticks = np.unique(np.linspace(0, len(x) - 1, 6).astype(int))
        axes.set_xticks(ticks, [plot_label(plot.name(tick), 20) for tick in ticks])
    elif plot.is_time:
        x = (1000 * x).astype("datetime64[ms]")
    observed, expected, low, high = plot.values[:, plot.drawn]
    axes.plot(x[plot.drawn], observed, color=DATA, linewidth=1.2, label=plot.observed)
    if plot.has_expected:
        axes.plot(x[plot.drawn], expected, "--", color=REFERENCE, linewidth=1, label=plot.expected)
    if plot.has_band:
        axes.fill_between(x[plot.drawn], low, high, step="mid", color=REFERENCE, alpha=0.3, label=plot.band)
    if marked := list(plot.chart.marked):
        axes.plot(x[marked], plot.values[0, marked], "D", color=ALERT, markersize=4, label=plot.marked)
    if plot.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
