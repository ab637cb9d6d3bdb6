"""What moved a mean, in words and in a plot."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dredist.encoding.wording import spell
from dredist.findings.finding import Finding
from dredist.findings.wording import terms_in_words
from dredist.jobs.explain.conditions import TELLS_APART
from dredist.jobs.explain.job import ExplainResult
from dredist.jobs.explain.telling import means_in_words
from dredist.report.inputs import input_notes
from dredist.report.overview import Overview
from dredist.report.plots import ALERT, DATA, INK, REFERENCE, new_figure
from dredist.report.text import count_of, plot_label
from dredist.tables.names import listing


def overview(result: ExplainResult) -> Overview:
    inputs = result._inputs
    sides = [f"{inputs['inputs'][role]} ({count_of(rows, 'row')})" for role, rows in inputs["rows"].items()]
    weighted = "" if result.weight is None else f", weighted by {result.weight}"
    notes = input_notes(inputs)
    if apart := [name for name, why in inputs["left_out"].items() if why == TELLS_APART]:
        notes.append(
            f"Nearly every row of one table differs from the other's in {listing(apart)}, so no slice uses that."
        )
    details = [f"Compared {sides[1]} with {sides[0]}{weighted}."]
    return Overview(_headline(result), result.alert, details, notes=notes, findings=result._findings)


def _headline(result: ExplainResult) -> str:
    before, after = means_in_words(result.before, result.after)
    verb = "rose" if result.after > result.before else "fell"
    moved = f"stayed at {before}" if before == after else f"{verb} from {before} to {after}"
    start = f"The mean of {spell(result.metric)} {moved}"
    if not result._findings:
        return f"{start}; no slice moved beyond chance."
    if not result.alert:
        return f"{start}; no slice moved beyond its usual swings."
    first = result._findings.items[0]
    return f"{start}, across the table." if _is_everywhere(first) else f"{start}: look at {_label(first)}."


def _is_everywhere(finding: Finding) -> bool:
    return finding.slice.terms[0].column == finding.column


def _label(finding: Finding) -> str:
    return "across the table" if _is_everywhere(finding) else terms_in_words(*finding.slice.terms)


def figure(result: ExplainResult) -> Figure:
    """Each slice's mean before and after, and what it added to the table's."""
    moves = result._moves
    labels = ["all rows", *(f"{k}. {_label(finding)}" for k, finding in enumerate(result._findings, 1))]
    drawing, (means, parts) = new_figure(10, 1.3 + 0.5 * len(labels), 1, 2, sharey=True)
    places = np.arange(len(labels))
    before, after = (
        [result.before, *(m.before.mean for m in moves)],
        [result.after, *(m.after.mean for m in moves)],
    )
    means.barh(places - 0.2, before, 0.4, color=REFERENCE, label="reference")
    means.barh(places + 0.2, after, 0.4, color=DATA, label="current")
    means.set_yticks(places, [plot_label(label, 56) for label in labels])
    means.invert_yaxis()
    parts.barh(
        places,
        [result.after - result.before, *(m.contribution for m in moves)],
        0.6,
        color=[INK] + [ALERT] * len(moves),
    )
    parts.axvline(0, color=INK, linewidth=0.8)
    for panel, title in ((means, f"Mean of {result.metric}"), (parts, "Added to the overall mean")):
        panel.set_title(plot_label(title, 44), loc="left", fontsize=10, fontweight="bold")
        panel.locator_params(axis="x", nbins=5)
    drawing.legend(loc="outside upper right", ncols=2, frameon=False)
    return drawing


def page_context(result: ExplainResult) -> dict[str, object]:
    left_out = pd.DataFrame(list(result._inputs["left_out"].items()), columns=["column", "why"])
    return {"figure": figure(result), "left_out": left_out}
