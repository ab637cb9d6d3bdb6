"""Any result as a page, a notebook card, a figure or terminal text.

For a result of kind K, the module ``dredist.report.K`` has ``overview(result)``, ``figure(result)`` and
``page_context(result)``, and the template ``K.html`` extends ``base.html``.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dredist._version import __version__
from dredist.report.findings import show_findings, views
from dredist.report.overview import Overview
from dredist.report.plots import as_data_url
from dredist.report.text import cell, inert, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dredist.jobs.result import Result


def overview(result: Result) -> Overview:
    return _view(result).overview(result)


def headline(result: Result) -> str:
    return inert(overview(result).headline)


def figure(result: Result) -> Figure:
    return _view(result).figure(result)


def page(result: Result) -> str:
    """One HTML file that loads nothing."""
    context = {"result": result, "overview": overview(result), "version": __version__}
    template = templates().get_template(f"{result.kind}.html")
    return template.render(context | _view(result).page_context(result))


def card(result: Result) -> str:
    return templates().get_template("card.html").render(overview=overview(result), figure=figure(result))


def show(result: Result, console: Console) -> None:
    gist = overview(result)
    console.print(Text(inert(gist.headline), style="bold red" if gist.alert else "bold"), soft_wrap=True)
    for line in gist.details:
        console.print(Text(inert(line)), soft_wrap=True)
    show_findings(gist.findings, console)
    if gist.findings and (gist.table is None or not len(gist.table)):
        console.print()
    if gist.table is not None and len(gist.table):
        console.print()
        console.print(terminal_table(gist.table))
        console.print()
    for note in gist.notes:
        console.print(Text(f"Note: {inert(note)}", style="yellow"), soft_wrap=True)


def terminal_table(frame: Any) -> Table:
    table = Table(box=None, pad_edge=False)
    for name, kind in frame.dtypes.items():
        table.add_column(
            Text(inert(str(name))), justify="right" if kind.kind in "iuf" else "left", overflow="fold"
        )
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(cell(value, 400)) for value in row))
    return table


def _view(result: Result) -> ModuleType:
    return import_module(f"dredist.report.{result.kind}")


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dredist.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
    )
    environment.filters.update(cell=cell, percent=percent, data_url=as_data_url, views=views)
    return environment
