"""The gist of a result, which the report, the notebook card and the terminal all open with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from dredist.findings.collection import Findings


@dataclass(frozen=True, eq=False)
class Overview:
    headline: str
    """The finding, in one plain sentence."""
    alert: bool = False
    """Whether ``--fail-on-alert`` gives exit code 3."""
    details: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    table: pd.DataFrame | None = None
    """A few rows, for the terminal and the notebook."""
    notes: Sequence[str] = ()
    """Cautions."""
    findings: Findings = field(default_factory=Findings)
    """Shown first, after the headline and the details."""
