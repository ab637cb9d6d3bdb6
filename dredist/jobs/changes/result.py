"""What ``dredist.changes`` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dredist.jobs.result import Result, input_summary
from dredist.sketches.comparison import Comparison
from dredist.solve.change_search import Found
from dredist.tables.table import Table

FEWEST_STEPS = 8


@dataclass(frozen=True, eq=False)
class Timeline:
    """What was searched, for the report."""

    table: Table
    score: str
    unit: str
    """"step" or "period"."""
    labels: pd.Index
    """Each step's time or position."""
    traces: pd.DataFrame
    """A row for each step, and a column for each line to draw."""
    watched: Sequence[str]
    left_out: Mapping[str, str]
    notes: Sequence[str]
    comparisons: Sequence[Comparison] = ()
    """For periods, the two segments at each change."""


@dataclass(frozen=True, eq=False, repr=False)
class ChangesResult(Result):
    change_points: list[Any]
    """Where each new regime starts: positions from 0, or times."""
    details: pd.DataFrame
    """For each change point: ``at``, ``score``, the ``column`` that changed most, and its ``change`` in words."""
    scores: pd.Series
    """The change score between the windows before and from each position or time."""
    found: Found
    timeline: Timeline
    kind = "changes"

    @classmethod
    def of(cls, found: Found, timeline: Timeline, causes: Sequence[tuple[str, str]]) -> ChangesResult:
        points = timeline.labels[found.cuts]
        details = pd.DataFrame(causes, columns=["column", "change"], dtype=str)
        details.insert(0, "score", pd.Series(found.strengths, dtype=float))
        details.insert(0, "at", points)
        scores = pd.Series(found.curve, timeline.labels[found.steps], name=timeline.score).dropna()
        return cls(points.tolist(), details, scores, found, timeline)

    def summary(self) -> dict[str, Any]:
        inputs = input_summary({"data": self.timeline.table})
        return {
            "change_points": self.change_points,
            "details": self.details,
            "score": self.timeline.score,
            "scores": pd.DataFrame({"at": self.scores.index, "score": self.scores.to_numpy()}),
            "left_out": dict(self.timeline.left_out),
            **inputs,
            "notes": [*self.timeline.notes, *inputs["notes"]],
        }
