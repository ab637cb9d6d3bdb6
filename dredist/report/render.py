"""Any result as a page, a notebook card, a figure or terminal text.

For a result of kind K, the module ``dredist.report.K`` has ``overview(result)``, ``pictures(result)`` and
``sections(result)``. It may also have a ``page``, ``cards`` or a ``figure`` of its own.
"""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from rich.console import Console

from dredist.report import html, terminal
from dredist.report.cards import Card, cards_of
from dredist.report.charts import Line
from dredist.report.overview import Overview
from dredist.report.text import inert

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dredist.jobs.result import Result


def overview(result: Result) -> Overview:
    return _view(result).overview(result)


def headline(result: Result) -> str:
    return inert(overview(result).headline)


def figure(result: Result) -> Figure:
    from dredist.report import plots

    view = _view(result)
    return view.figure(result) if hasattr(view, "figure") else plots.figure(view.pictures(result))


def page(result: Result, folder: str | None = None) -> str:
    """One HTML file that loads nothing. The next steps name ``folder``."""
    view = _view(result)
    if hasattr(view, "page"):
        return view.page(result)
    gist = view.overview(result)
    timeline = gist.findings.timeline
    return html.page(
        result.kind.replace("_", " "), gist, cards=cards_of(gist, folder), sections=view.sections(result),
        timeline=Line(timeline, is_filled=True) if timeline and timeline.x else None,
    )  # fmt: skip


def card(result: Result) -> str:
    gist = overview(result)
    found = _cards(result, gist)
    pictures = [] if found else _view(result).pictures(result)
    return html.render("notebook.html", gist=gist, cards=found, pictures=pictures)


def show(result: Result, console: Console, folder: str | None = None) -> None:
    gist = overview(result)
    terminal.show(gist, _cards(result, gist, folder), console)


def _cards(result: Result, gist: Overview, folder: str | None = None) -> list[Card]:
    view = _view(result)
    return view.cards(result) if hasattr(view, "cards") else cards_of(gist, folder)


def _view(result: Result) -> ModuleType:
    return import_module(f"dredist.report.{result.kind}")
