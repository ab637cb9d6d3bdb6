"""What moved a mean, in words and in a plot."""

from __future__ import annotations

from dredist.encoding.wording import spell
from dredist.findings.finding import Finding
from dredist.findings.wording import terms_in_words
from dredist.jobs.explain.conditions import TELLS_APART
from dredist.jobs.explain.job import ExplainResult
from dredist.jobs.explain.telling import means_in_words
from dredist.report.cards import pictures_of
from dredist.report.charts import Bars, Picture, chart_of
from dredist.report.overview import Overview, Section, input_facts, input_notes, left_out
from dredist.tables.names import listing


def overview(result: ExplainResult) -> Overview:
    inputs = result._inputs
    notes = input_notes(inputs)
    if apart := [name for name, why in inputs["left_out"].items() if why == TELLS_APART]:
        notes.append(
            f"Nearly every row of one table differs from the other's in {listing(apart)}, so no slice uses that."
        )
    details = [] if result.weight is None else [f"Means are weighted by {result.weight}."]
    return Overview(
        _headline(result), result.alert, details, input_facts(inputs), None, notes, result._findings
    )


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


def pictures(result: ExplainResult) -> list[Picture]:
    gist = overview(result)
    return [
        _overall(result),
        *(each for finding in result._findings for each in pictures_of(gist, finding)),
    ]


def _overall(result: ExplainResult) -> Bars:
    chart = chart_of(f"mean of {result.metric}", ["all rows"], [result.after], [result.before])
    return Bars(chart, observed="current", expected="reference")


def sections(result: ExplainResult) -> list[Section]:
    return [
        Section("The whole table", pictures=[_overall(result)], is_open=not result.alert),
        left_out(result._inputs["left_out"]),
    ]
