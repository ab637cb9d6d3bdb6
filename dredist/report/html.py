"""The templates, which escape whatever they are given."""

from __future__ import annotations

import base64
import hashlib
import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape

from dredist._version import __version__
from dredist.report.overview import Overview
from dredist.report.text import cell, count_of, inert


def page(title: str, gist: Overview, template: str = "page.html", **context: Any) -> str:
    script = (files("dredist.report") / "templates/page.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    empty: dict[str, Any] = {
        "cards": [],
        "sections": [],
        "timeline": None,
        "graver": "alert",
        "lesser": "hint",
    }
    return render(
        template,
        title=title,
        gist=gist,
        version=__version__,
        script=Markup(script),
        digest=digest,
        **empty | context,
    )


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def link(target: str, folder: str) -> str:
    """From a page in ``folder``. Empty if a browser cannot follow it."""
    if target.startswith(("http://", "https://")):
        return target
    (*here, start), (*there, end) = (each.rpartition("://") for each in (folder, target))
    return (
        "./" + quote(Path(os.path.relpath(end, start)).as_posix(), errors="replace") if here == there else ""
    )


def day_anchor(snapshot: str) -> str:
    return "day-" + quote(snapshot, safe="", errors="replace")


def _inert(value: object) -> object:
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dredist.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_inert,
    )
    # `spaced` is for text that is inert but for its tabs and line breaks.
    environment.filters.update(cell=cell, count_of=count_of, day_anchor=day_anchor, spaced=escape)
    return environment
