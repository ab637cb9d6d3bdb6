"""What ``dredist.performance`` returns, and how it follows from the sums."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dredist.errors import InputError
from dredist.fitting.weighting import FEW_EFFECTIVE_SHARE, LITTLE_OVERLAP, Weighting
from dredist.jobs.performance.metrics import Metric, Outcomes
from dredist.jobs.result import Result, input_summary
from dredist.solve.performance import GroupSums, doubly_robust, measured

ASSUMPTION = (
    "The estimate assumes that the label depends on the inputs as it did in the reference. If that relation has "
    "changed, the true figure can lie far outside the interval, and only labels can show it."
)
_FEWEST_LABELS = 20
# With enough rows any change is significant, so one must also be this share of the reference's error.
_LEAST_CHANGE = 0.05


@dataclass(frozen=True, eq=False)
class Sums:
    reference: GroupSums
    residuals: GroupSums
    """Of the reference, under the importance weights."""
    expected: GroupSums
    """Of every current row."""
    expected_labelled: GroupSums
    actual: GroupSums
    """These last two are of the current rows that have a label."""


@dataclass(frozen=True, repr=False, eq=False)
class PerformanceResult(Result):
    kind = "performance"

    metric: str
    estimate: float
    """The metric that the current rows should have, judged by their inputs."""
    interval: tuple[float, float]
    """At 95%, if only the inputs have shifted."""
    reference: float
    """The metric on the reference."""
    effective_rows: float
    """The number of unweighted reference rows that the weighted ones are worth."""
    actual: float | None
    """The metric on those current rows that have labels, if 20 or more do."""
    explained: float | None
    """The part of ``actual - reference`` that the inputs account for."""
    unexplained: float | None
    """The rest of it."""
    alert: bool
    """Whether the model has clearly got worse, by its estimate or by labels, or there is a warning."""
    warnings: list[str]
    outcomes: Outcomes
    weighting: Weighting
    labelled_rows: int
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        current, reference = self.weighting.pair.tables
        names = "metric estimate interval reference effective_rows actual explained unexplained labelled_rows"
        inputs = input_summary({"reference": reference, "current": current})
        classes = self.outcomes.classes
        return {
            **{name: getattr(self, name) for name in names.split()},
            "positive": classes[-1] if len(classes) == 2 else None,
            "outside_share": self.weighting.outside.share,
            "left_out": {**self.weighting.pair.encoder.left_out, self.outcomes.label: "the label"},
            "alert": self.alert,
            "warnings": self.warnings,
            "assumption": ASSUMPTION,
            **inputs,
            "notes": [*self.notes, *inputs["notes"]],
        }


def conclude(
    outcomes: Outcomes, sums: Sums, weighting: Weighting, notes: list[str], doubts: list[str]
) -> PerformanceResult:
    metric, warnings = outcomes.metric, [*doubts, *_overlap_warnings(weighting)]
    before = measured(metric.formula, sums.reference)
    estimate, low, high = _estimate(metric, sums.expected, sums.residuals, weighting)
    if np.isnan(estimate):
        raise InputError(
            f"Nearly all rows of {weighting.pair.tables[0].name} seem to be of one class, so they have no AUC. "
            "Choose another metric."
        )
    is_worse = _is_worse(metric, estimate, before) and not low <= before <= high
    actual = explained = unexplained = None
    if sums.actual.weight >= _FEWEST_LABELS and np.isfinite(found := measured(metric.formula, sums.actual)):
        expected, least, most = _estimate(metric, sums.expected_labelled, sums.residuals, weighting)
        actual, explained, unexplained = found, expected - before, found - expected
        if not least <= actual <= most and abs(unexplained) > _LEAST_CHANGE * metric.shortfall(before):
            warnings.append(
                f"The labelled rows' {metric.title} is {actual:.4g}, but their inputs account for {expected:.4g}. "
                "The relation between inputs and label has changed, or something that is not in the table has."
            )
    return PerformanceResult(
        metric.name, estimate, (low, high), before, weighting.effective_rows, actual, explained, unexplained,
        bool(is_worse or warnings), warnings, outcomes, weighting, int(sums.actual.weight), notes,
    )  # fmt: skip


def _estimate(
    metric: Metric, expected: GroupSums, residuals: GroupSums, weighting: Weighting
) -> tuple[float, float, float]:
    """The value, and the ends of its interval."""
    found = doubly_robust(metric.formula, expected, residuals)
    # Nothing is known of rows outside the reference. They may be off by as much as rows differ from each other.
    unknown = weighting.outside.share * (weighting.outside.share >= LITTLE_OVERLAP) * found.row_spread
    reach = 1.96 * found.error + unknown
    value, low, high = np.clip(
        found.value + np.array([0, -reach, reach]), 0, np.inf if metric.is_error else 1
    )
    return float(value), float(low), float(high)


def _is_worse(metric: Metric, value: float, before: float) -> bool:
    return metric.shortfall(value) > (1 + _LEAST_CHANGE) * metric.shortfall(before)


def _overlap_warnings(weighting: Weighting) -> list[str]:
    (current, reference), outside, said = weighting.pair.tables, weighting.outside, []
    if outside.share >= LITTLE_OVERLAP:
        said.append(
            f"Poor overlap: about {outside.share:.0%} of {current.name} lies outside {reference.name}, "
            f"{outside.where}. The error on those rows is a guess. Label some of them or, if the model does not "
            "use the column, exclude it."
        )
    if weighting.effective_rows < FEW_EFFECTIVE_SHARE * reference.rows:
        said.append(
            f"Poor overlap: only {weighting.effective_rows:,.0f} effective rows of the {reference.rows:,} in "
            f"{reference.name} resemble {current.name}, so the estimate is rough. Label more rows of that kind."
        )
    return said
