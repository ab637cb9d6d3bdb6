"""The one card: a finding, or an incident, in words, pictures, rows and next steps."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from dredist.encoding.wording import spell
from dredist.findings.finding import LOSSES, Finding
from dredist.findings.rows import RAW, Rows
from dredist.findings.wording import span_in_words
from dredist.redaction import MASK
from dredist.report import axes
from dredist.report.charts import Bars, Picture, chart_of, plot_of
from dredist.report.findings import Examples, is_log
from dredist.report.overview import Overview
from dredist.tables.values import distinct

_ROWS, _MOST_FOLLOWED = 3, 50
_ILLUSTRATED = 20
"""Later findings have only their words, which bounds the size of a page."""


@dataclass(frozen=True, eq=False)
class Card:
    id: str
    status: str
    """As in "Alert" or "Resolved"."""
    alert: bool
    text: str
    when: str = ""
    span: tuple[float, float] | None = None
    """On the timeline's axis."""
    facts: Mapping[str, str] = field(default_factory=dict)
    story: str = ""
    also: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    examples: Examples | None = None
    where: str = ""
    steps: Mapping[str, str] = field(default_factory=dict)
    """Commands, by what they do."""
    days: Sequence[str] = ()
    """The snapshots to link to."""
    rank: int | None = None
    """``dredist show`` takes it in place of the id."""


def command(*words: str) -> str:
    return shlex.join(["dredist", *words])


def cards_of(gist: Overview, folder: str | None = None) -> list[Card]:
    """``folder`` holds the results, if they were written."""
    return [_card(gist, finding, rank, folder) for rank, finding in enumerate(gist.findings, 1)]


def _card(gist: Overview, finding: Finding, rank: int, folder: str | None) -> Card:
    rows = gist.findings.examples.get(finding.id)
    span = None if math.isnan(finding.start + finding.end) else (finding.start, finding.end)
    earlier = "Usually" if math.isnan(finding.expected) else "Before"
    return Card(
        finding.id, "Alert" if finding.alert else "Hint", finding.alert,
        finding.text.removesuffix(finding.story).strip(),
        when=axes.span(*span) if span and span_in_words(*span) not in finding.text else "", span=span,
        facts={earlier: finding.before, "Now": finding.after} if finding.before and finding.after else {},
        story=finding.story, also=finding.also, rank=rank,
        pictures=pictures_of(gist, finding) if rank <= _ILLUSTRATED else (),
        examples=_examples(finding, rows) if rows and rank <= _ILLUSTRATED else None,
        where=finding.where, steps=_steps(finding, rows, folder, gist.findings.follow) if folder else {},
    )  # fmt: skip


def _examples(finding: Finding, rows: Rows) -> Examples:
    unit = "lines" if is_log(rows) else "rows"
    title = f"Sample {unit}" + ", from before" * (finding.kind in LOSSES)
    return Examples(title, rows, _ROWS, [*dict.fromkeys([finding.column, *finding.slice.columns])])


def pictures_of(gist: Overview, finding: Finding) -> list[Picture]:
    if finding.chart and finding.chart.x:
        return [plot_of(finding.chart)]
    if _is_about_counts(finding):
        return [Bars(chart_of("rows", [""], [finding.rows], [finding.expected]))]
    return list(filter(None, [gist.picture_of(finding)]))


def _is_about_counts(finding: Finding) -> bool:
    is_counted = not math.isnan(finding.expected) and finding.rows != finding.expected
    return is_counted and finding.kind not in ("higher", "lower", "relation", "effect")


def _steps(finding: Finding, rows: Rows | None, folder: str, follow: str | None) -> dict[str, str]:
    folder = f"./{folder}" if folder.startswith("-") else folder
    steps = {}
    show = partial(command, "show", folder, finding.id)
    if rows:
        steps[f"Show its {'lines' if is_log(rows) else 'rows'}"] = show()
    if rows and is_log(rows) and RAW in rows.added_names:
        steps["Show the lines around them"] = show("--context", "3")
        if follow and 0 < _followed(rows, follow) <= _MOST_FOLLOWED:
            steps[f"Show all lines with the same {spell(follow)}"] = show("--follow", follow)
    if finding.where:
        steps["Ignore it in runs with --ignore known.toml"] = command(
            "ignore", folder, finding.id, "--rules", "known.toml"
        )
    return steps


def _followed(rows: Rows, column: str) -> int:
    """How many values ``--follow`` would look for."""
    values = distinct(rows.data[column].combine_chunks())[0] if column in rows.data.column_names else []
    return sum(value.is_valid and MASK not in value.as_py() for value in values)
