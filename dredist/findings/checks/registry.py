"""Which tests a job runs, and their shares of ``false_alarms``. To add a kind of finding, add a file and a row."""

from __future__ import annotations

from dredist.findings.candidate import Inputs
from dredist.findings.checks import (
    changes,
    columns,
    far,
    fatal,
    invariants,
    joint,
    levels,
    scores,
    silences,
    sources,
    surges,
    totals,
)
from dredist.findings.checks.histograms import histograms
from dredist.findings.select import Test

OF_EVENTS: list[Test[Inputs]] = [
    Test(0.1, totals.totals),
    Test(0.1, surges.surges),
    Test(0.1, silences.silences),
    Test(0.1, sources.sources),
    Test(0.05, levels.levels),
    Test(0.1, invariants.invariants),
    Test(1.0, fatal.fatal_lines),  # A rule outside the budget: its evidence is infinite.
]
OF_TABLES: list[Test[Inputs]] = [*OF_EVENTS, Test(0.1, changes.changes)]
OF_SCORES: list[Test[Inputs]] = [Test(0.25, scores.high_scores), Test(0.1, far.far_values)]
OF_SKETCHES: list[Test[Inputs]] = [
    Test(0.25, joint.joint_shift),
    Test(0.05, histograms),
    Test(1.0, columns.columns_come_and_gone),  # No chance is involved.
]
SEGMENTS_SHARE = 0.05
"""``outliers`` adds OF_SCORES to OF_TABLES. ``shift`` adds OF_SKETCHES, and the joint test within each segment."""
