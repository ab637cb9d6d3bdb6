"""The plots' common look. Figures are made without pyplot, so the user's backend is never touched."""

from __future__ import annotations

import base64
import io
import warnings
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dredist.findings.vectors import VectorMap

REFERENCE, DATA, ALERT, INK = "#8a96a3", "#1f6fb2", "#c8402f", "#1c2530"


class NotebookFigure(Figure):
    """Shows itself in a notebook even where pyplot was never imported."""

    def _repr_svg_(self) -> str:
        return as_svg(self)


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


def draw_vectors(axes: Axes, found: VectorMap, labels: tuple[str, str]) -> None:
    for (x, y), label, colour in zip(
        (found.reference, found.current), labels, (REFERENCE, DATA), strict=True
    ):
        axes.scatter(x, y, s=7, color=colour, alpha=0.55, linewidths=0, label=label)
    axes.set_xlabel(found.labels[0], fontsize=9)
    axes.set_ylabel(found.labels[1], fontsize=9)


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    # The browser draws the text, so it needs none of matplotlib's glyphs.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "dredist"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()


def as_data_url(figure: Figure) -> str:
    """For an <img>, in which nothing can run or load."""
    return "data:image/svg+xml;base64," + base64.b64encode(as_svg(figure).encode()).decode()
