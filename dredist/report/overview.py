"""What a result's module gives to the page, the notebook and the terminal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from dredist.errors import Remark
from dredist.findings.collection import Findings
from dredist.findings.finding import Finding
from dredist.report.charts import Picture
from dredist.report.findings import Examples
from dredist.report.text import count_of
from dredist.tables.names import listing


@dataclass(frozen=True, eq=False)
class Overview:
    """The gist, with which every view opens."""

    headline: str
    """The verdict, in one plain sentence."""
    alert: bool = False
    """Whether ``--fail-on-alert`` gives exit code 3."""
    details: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    table: pd.DataFrame | None = None
    """A few rows, for the terminal and the notebook."""
    notes: Sequence[str] = ()
    findings: Findings = field(default_factory=Findings)
    picture_of: Callable[[Finding], Picture | None] = lambda _: None
    """For a finding that has no chart of its own."""

    @property
    def warnings(self) -> list[str]:
        """The notes that the user must read."""
        return [note for note in self.notes if not isinstance(note, Remark)]


@dataclass(frozen=True, eq=False)
class Section:
    """A part of a page, below the findings. One with nothing to show is left out."""

    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    table: pd.DataFrame | None = None
    examples: Examples | None = None
    is_open: bool = False

    def __bool__(self) -> bool:
        return bool(self.pictures) or (self.table is not None and len(self.table) > 0)


def input_facts(summary: Mapping[str, Any], unit: str = "row") -> dict[str, str]:
    """Each input's name and size, from the fields of ``input_summary``."""
    return {
        role.capitalize(): f"{name} ({count_of(summary['rows'][role], unit)})"
        for role, name in summary["inputs"].items()
    }


def input_notes(summary: Mapping[str, Any]) -> list[str]:
    """The cautions about reading."""
    skipped = sum(summary["bad_rows"].values())
    return [*summary["notes"], *[f"Skipped {count_of(skipped, 'malformed line')}."] * bool(skipped)]


def unused_columns(described: pd.DataFrame) -> dict[str, str]:
    """From ``Encoder.describe``: why each is unused."""
    return dict(described.loc[~described["used"], ["name", "encoding"]].to_numpy())


def left_out(reasons: Mapping[str, str]) -> Section:
    rows = [
        (listing([name for name in reasons if reasons[name] == why], 20), why)
        for why in dict.fromkeys(reasons.values())
    ]
    return Section("Columns left out", table=pd.DataFrame(rows, columns=["columns", "why"]))
