"""What an outlier job returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from dredist.detector.model import OutlierModel
from dredist.findings.collection import Findings, HasFindings
from dredist.jobs.outliers.explaining import Samples
from dredist.jobs.result import Result
from dredist.types import Integers, PerRow


@dataclass(frozen=True, eq=False, repr=False)
class OutlierResult(HasFindings, Result):
    kind = "outliers"

    _scores: pd.DataFrame | Callable[[], PerRow]
    """A frame, or a function that makes a lazy one: its graph grows with the table, and often nobody asks."""
    flagged: pd.DataFrame
    """The worst flagged rows, 10,000 at most, each with its reason."""
    n_flagged: int
    threshold: float
    """The score from which a row is flagged; infinite if none is."""
    fdr: float
    false_alarms: float
    model: OutlierModel
    extreme: pd.DataFrame
    """Like ``flagged``: rows far beyond anything in the reference, alone or as the work of one source."""
    n_extreme: int
    extreme_threshold: float
    n_ignored: int
    """The rows that an ignore rule matched. They are scored, but never flagged or extreme."""
    _findings: Findings
    _worst: pd.DataFrame
    """Like ``flagged``, for the worst rows whether flagged or not."""
    _samples: Samples | None
    """None if no row's values may be kept."""
    _histograms: tuple[Integers, Integers]
    """Of the scores of reference and data."""
    _is_guaranteed: bool
    """Whether ``fdr`` bounds the share of false flags."""
    _ignored: list[dict[str, Any]]
    """Each rule in force, with the rows that it matched."""
    _inputs: dict[str, Any]

    @cached_property
    def scores(self) -> Any:
        """For each row in input order: score, p_value, ratio and the kept columns."""
        return self._scores() if callable(self._scores) else self._scores

    def summary(self) -> dict[str, Any]:
        columns = self.model.encoder.describe()
        return {
            "alert": self.alert,
            "n_flagged": self.n_flagged,
            "n_extreme": self.n_extreme,
            "threshold": self.threshold,
            "extreme_threshold": self.extreme_threshold,
            "fdr": self.fdr,
            "false_alarms": self.false_alarms,
            "method": self.model.method,
            **self._inputs,
            "findings": self._findings.records(),
            "columns": columns.assign(usual="") if self._findings.is_private else columns,
        }
