"""Masking the findings of a saved model that reads some columns unmasked, as it was fitted so."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pyarrow as pa

from dredist.findings.collection import Findings
from dredist.findings.finding import Finding
from dredist.findings.select import numbered
from dredist.findings.slices import TEMPLATE, Like, OneOf, Range, Slice, Term
from dredist.tables.redaction import Redaction, redact_column, redact_forms, redact_table


def redact_findings(findings: Findings, redaction: Redaction) -> Findings:
    """Their filters still select their rows, as a filter may name a value by its mask."""
    if not redaction.spared:
        return findings
    known = dict(redaction.known)
    slices = [_slice(each.slice, redaction, known) for each in findings]
    redaction = redaction._replace(known=tuple(known.items()))
    items = numbered(_worded(replace(a, slice=b), redaction) for a, b in zip(findings, slices, strict=True))
    was, source = {new.id: old for new, old in zip(items, findings, strict=True)}, findings.source
    examples = {id: rows for id, old in was.items() if (rows := findings.examples.get(old.id))}
    return replace(
        findings,
        items=items,
        examples={id: replace(rows, data=redact_table(rows.data)) for id, rows in examples.items()},
        source=source and (lambda finding, top: source(was[finding.id], top)),
        surely_worst={},
    )


def _worded(finding: Finding, redaction: Redaction) -> Finding:
    shown, chart = redaction.shown, finding.chart
    if chart and all(isinstance(label, str) for label in chart.x):
        labels = redact_column(finding.column, pa.array(chart.x, pa.string())).to_pylist()
        chart = replace(chart, x=tuple(map(shown, labels)))
    return replace(
        finding, text=shown(finding.text), before=shown(finding.before), after=shown(finding.after),
        story=shown(finding.story), also=tuple(map(shown, finding.also)), chart=chart,
    )  # fmt: skip


def _slice(given: Slice, redaction: Redaction, known: dict[str, str]) -> Slice:
    """``known`` gains the secrets that it names."""
    terms = (
        _term(term, redaction, known) if term.column in redaction.spared else term for term in given.terms
    )
    return Slice(tuple(terms), tuple(_slice(other, redaction, known) for other in given.excluding))


def _term(term: Term, redaction: Redaction, known: dict[str, str]) -> Term:
    def masked(value: Any) -> Any:
        array = pa.array([value])
        if term.column == TEMPLATE and isinstance(value, str):
            array = redact_forms(array.dictionary_encode())
        (shown,) = redact_column(term.column, array, addresses=redaction.addresses).to_pylist()
        if isinstance(value, str) and shown != value:
            known[value] = shown
        return shown

    if isinstance(term, OneOf):
        return replace(term, values=tuple(dict.fromkeys(map(masked, term.values))))
    if isinstance(term, Range):
        return replace(term, low=masked(term.low), high=masked(term.high))
    return replace(term, pattern=masked(term.pattern)) if isinstance(term, Like) else term
