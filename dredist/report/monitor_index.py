"""One page for a lake's tables or for many monitors, with those that need attention first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from dredist.monitor.result import LakeResult, MonitorResult
from dredist.monitor.verdicts import Verdict
from dredist.report import html, monitor
from dredist.report.charts import Picture
from dredist.report.overview import Overview
from dredist.report.text import count_of

_STATES = ("failed", "alert", "not all judged", "undelivered", "acknowledged", "warming up", "ok")
_RECENT, _INCIDENTS, _LISTED = 10, 5, 12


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


def _lines(lake: LakeResult) -> list[Line]:
    lines = [
        Line(name, "failed", each) if isinstance(each, str) else _line(name, each, lake.out)
        for name, each in lake.tables.items()
    ]
    return sorted(lines, key=lambda line: _STATES.index(line.state))


def overview(lake: LakeResult) -> Overview:
    lines = _lines(lake)
    troubled = sum(line.is_troubled for line in lines)
    total = count_of(len(lines), "table" if lake.name else "monitor")
    gist = (
        f"{troubled} of {total} {'needs' if troubled == 1 else 'need'} attention."
        if troubled
        else f"{total}, and none needs attention."
    )
    counts = Counter(line.state for line in lines if not line.is_troubled)
    rows = [
        (
            line.name,
            line.state,
            f"{line.incidents[0][1]} [{line.incidents[0][0]}]" if line.incidents else line.text,
        )
        for line in (lines if len(lines) <= _LISTED else lines[:troubled])
    ]
    return Overview(
        f"{lake.name}: {gist}" if lake.name else gist, lake.alert,
        ["; ".join(f"{count:,} {state}" for state, count in counts.items()) + "."] * (len(rows) < len(lines)),
        table=pd.DataFrame(rows, columns=["table", "state", "latest"]), notes=lake.notes,
    )  # fmt: skip


def pictures(lake: LakeResult) -> list[Picture]:
    return [picture for each in lake.results for picture in monitor.pictures(each)[:1]][:_INCIDENTS]


def page(lake: LakeResult) -> str:
    lines = _lines(lake)
    gist = replace(overview(lake), alert=any(line.is_troubled for line in lines), table=None)
    return html.page(
        f"monitor of {lake.name}" if lake.name else "monitors", gist, "monitor_index.html", lines=lines
    )


def _line(name: str, result: MonitorResult, folder: str) -> Line:
    going = [(each.id, each.findings[0].text) for each in result.incidents[::-1] if not each.resolved]
    applies = (False, result.alert, result.problems, result.delivery_failed, going, result.warming_up, True)
    state = next(state for state, holds in zip(_STATES, applies, strict=True) if holds)
    text = " ".join([monitor.headline(result, is_short=bool(going)), *result.problems[:1]])
    link = html.link(result.link or f"{result.out}/report.html", folder)
    return Line(name, state, text, link, result.verdicts[-_RECENT:], going[:_INCIDENTS])
