"""One page for many monitors, with those that need attention first."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from dredist._version import __version__
from dredist.monitor.result import MonitorResult
from dredist.report.monitor import headline
from dredist.report.overview import Overview
from dredist.report.render import templates
from dredist.report.text import count_of

_STATES = ("failed", "alert", "not all judged", "undelivered", "acknowledged", "warming up", "ok")
_RECENT = 30


class Line(NamedTuple):
    name: str
    state: str
    text: str
    link: str = ""
    recent: Sequence[tuple[str, str]] = ()
    """Each snapshot's name and status."""


def page(outcomes: Sequence[tuple[str, MonitorResult | str]], folder: str) -> str:
    lines = [
        Line(config, "failed", each) if isinstance(each, str) else _line(each, folder)
        for config, each in outcomes
    ]
    lines.sort(key=lambda line: _STATES.index(line.state))
    troubled, total = sum(line.state in _STATES[:4] for line in lines), count_of(len(lines), "monitor")
    gist = (
        f"{troubled} of {total} {'needs' if troubled == 1 else 'need'} attention."
        if troubled
        else f"{total}, and none needs attention."
    )
    template = templates().get_template("monitor_index.html")
    return template.render(overview=Overview(gist, bool(troubled)), lines=lines, version=__version__)


def _line(result: MonitorResult, folder: str) -> Line:
    is_going = any(not incident.resolved for incident in result.incidents)
    applies = (
        False,
        result.alert,
        result.problems,
        result.delivery_failed,
        is_going,
        result.warming_up,
        True,
    )
    state = next(state for state, holds in zip(_STATES, applies, strict=True) if holds)
    link = result.link or ""
    if not link and "://" not in result.out + folder:
        link = "./" + quote(Path(os.path.relpath(result.out, folder), "report.html").as_posix())
    recent = [(verdict.name, verdict.status) for verdict in result.verdicts[-_RECENT:]]
    return Line(result.name, state, " ".join([headline(result), *result.problems[:1]]), link, recent)
