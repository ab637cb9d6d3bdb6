"""`dredist templates` on a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dredist.jobs.templates import TemplatesResult
from dredist.report.overview import Overview
from dredist.report.text import count_of


def overview(result: TemplatesResult) -> Overview:
    frame, log = result.templates, result.tables["log"]
    frame = frame.assign(typical=frame["typical"].map(_in_words))
    if "reference" in result.tables:
        changes = frame["change"].value_counts()
        headline = (
            f"Of {count_of(len(frame), 'template')}, {changes.get('new', 0):,} new, {changes.get('gone', 0):,} gone "
            f"and {changes.get('more', 0) + changes.get('fewer', 0):,} changed in frequency "
            f"({result.tables['reference'].rows:,} lines before, {log.rows:,} now)."
        )
        frame = frame[frame["change"] != ""].rename(columns={"count": "now"})
        shown = frame[["change", "before", "now", "template", "typical"]]
    else:
        headline = f"{log.name}: {count_of(log.rows, 'line')}, {count_of(len(frame), 'template')}."
        shown = frame[["count", "template", "typical"]]
    hidden = len(shown) - result.top
    return Overview(
        headline,
        alert="change" in shown and len(shown) > 0,
        details=[f"The first {result.top:,} are shown; --top or --json gives the other {hidden:,}."]
        * (hidden > 0),
        table=(shown if shown["typical"].any() else shown.drop(columns="typical")).head(result.top),
        notes=result.summary()["notes"],
    )


def _in_words(typical: Mapping[str, Mapping[str, Any]]) -> str:
    return ", ".join(f"{column} {found['value']} ({found['count']:,})" for column, found in typical.items())
