"""What a comparison of two tables found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from dredist.findings.collection import Findings, HasFindings
from dredist.findings.vectors import VectorMap
from dredist.jobs.result import Result
from dredist.sketches.comparison import Comparison

Correlations = Mapping[tuple[str, str], tuple[float, float]]
"""Pearson's, before and after, for those pairs of columns for which it is known over every row."""


@dataclass(frozen=True, eq=False, repr=False)
class ShiftResult(HasFindings, Result):
    """What ``dredist.shift`` found."""

    kind = "shift"

    effect: float
    """From 0 (the same distribution) to 1 (no overlap)."""
    effect_interval: tuple[float, float]
    """At 95%."""
    p_value: float
    l2: float
    """The squared L2 distance between the densities of the encoded rows."""
    threshold: float
    false_alarms: float
    columns: pd.DataFrame
    """name, effect, p_value and change (in a word or two), worst first."""
    segments: pd.DataFrame | None
    """With ``by``: segment, reference_rows, current_rows, effect, p_value, alert and the top column, worst first."""
    _comparison: Comparison
    _inputs: dict[str, Any] = field(default_factory=dict)
    _findings: Findings = field(default_factory=Findings)
    _correlations: Correlations = field(default_factory=dict)
    _maps: Mapping[str, VectorMap | None] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        names = ("effect", "effect_interval", "p_value", "l2", "alert", "threshold", "false_alarms")
        return {
            **{name: getattr(self, name) for name in names},
            "findings": self._findings.records(),
            "columns": self.columns.to_dict("records"),
            "segments": None if self.segments is None else self.segments.to_dict("records"),
            "left_out": dict(self._comparison.reference.basis.left_out),
            **self._inputs,
        }
