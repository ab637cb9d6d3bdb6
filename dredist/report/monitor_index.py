"""One page for many monitors, with those that need attention first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dredist.monitor.result import MonitorResult
from dredist.monitor.verdicts import Verdict
from dredist.report import html
from dredist.report.monitor import headline
from dredist.report.overview import Overview
from dredist.report.text import count_of

_STATES = ("failed", "alert", "not all judged", "undelivered", "acknowledged", "warming up", "ok")
_RECENT, _INCIDENTS = 10, 5


class Line(NamedTuple):
    name: str
    state: str
    text: str
    link: str = ""
    recent: Sequence[Verdict] = ()
    incidents: Sequence[tuple[str, str]] = ()
    """The id and the sentence of each that is open."""

    @property
    def is_troubled(self) -> bool:
        return self.state in _STATES[:4]


def page(outcomes: Sequence[tuple[str, MonitorResult | str]], folder: str) -> str:
    lines = [
        Line(config, "failed", each) if isinstance(each, str) else _line(each, folder)
        for config, each in outcomes
    ]
    lines.sort(key=lambda line: _STATES.index(line.state))
    troubled, total = sum(line.is_troubled for line in lines), count_of(len(lines), "monitor")
    gist = (
        f"{troubled} of {total} {'needs' if troubled == 1 else 'need'} attention."
        if troubled
        else f"{total}, and none needs attention."
    )
    return html.page("monitors", Overview(gist, bool(troubled)), "monitor_index.html", lines=lines)


def _line(result: MonitorResult, folder: str) -> Line:
    going = [(each.id, each.findings[0].text) for each in result.incidents[::-1] if not each.resolved]
    applies = (False, result.alert, result.problems, result.delivery_failed, going, result.warming_up, True)
    state = next(state for state, holds in zip(_STATES, applies, strict=True) if holds)
    text = " ".join([headline(result, is_short=bool(going)), *result.problems[:1]])
    link = html.link(result.link or f"{result.out}/report.html", folder)
    return Line(result.name, state, text, link, result.verdicts[-_RECENT:], going[:_INCIDENTS])
