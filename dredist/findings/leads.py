"""A lead is what the search found in the samples. Exact counts turn it into a finding."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dredist.encoding.wording import spell
from dredist.findings.counting import SliceCounter
from dredist.findings.finding import Finding
from dredist.findings.slices import TEMPLATE as TEMPLATE
from dredist.findings.slices import Like, OneOf, Slice
from dredist.findings.wording import (
    amount,
    counts_in_words,
    rows_in_words,
    share_in_words,
    template_of,
    terms_in_words,
    trait_in_words,
)
from dredist.types import Floats, Integers

_SAME = 1.2
_VERBS = {"new": "is new", "grown": "grew", "shrunk": "shrank", "vanished": "vanished"}


@dataclass(frozen=True)
class Companion:
    """A value that most of a slice's rows share, and few other rows."""

    term: OneOf | Like
    is_address: bool = False

    def in_words(self, rows: int, total: int, *, is_first: bool) -> str:
        what = trait_in_words(self.term)
        if self.is_address and isinstance(self.term, OneOf):
            what = f"from {spell(self.term.values[0])}"
        count = "all" if rows == total else f"{rows:,}{' of them' * is_first}"
        return what if total == 1 else f"{count} {what}"


@dataclass(frozen=True)
class Lead:
    slice: Slice
    column: str
    gravity: float
    """The evidence for it, as a log likelihood ratio."""
    kind: str | None = None
    claim: str = ""
    """What is wrong and where. Without these two, the counts decide: new, grown, shrunk or vanished."""
    before: str = ""
    after: str = ""
    context: Slice | None = None
    """Where the fault is, if the sentence gives the share of those rows that have it."""
    is_whole_context: bool = False
    """The slice is the place of a changed column, so its own count is no news."""
    companions: tuple[Companion, ...] = ()
    is_alarm: bool = False
    """Its rows are extreme together, whatever each one scores."""

    @property
    def slices(self) -> list[Slice]:
        """What must be counted."""
        context = [] if self.context is None else [self.context]
        return [self.slice, *context, *(self.slice.narrowed(each.term) for each in self.companions)]


def conclude(
    leads: Sequence[Lead],
    counter: SliceCounter,
    reference_counts: Integers | Floats | None,
    current_counts: Integers,
    reference_rows: int,
    current_rows: int,
) -> list[Finding]:
    """The leads in order, with ``counter``'s sums over each table. Of leads with one id, the first is kept."""
    now = dict(zip(counter.slices, current_counts.tolist(), strict=True))
    known = [math.nan] * len(now) if reference_counts is None else reference_counts.tolist()
    before = dict(zip(counter.slices, known, strict=True))
    findings: dict[str, Finding] = {}
    for lead in leads:
        finding = _finding(lead, before, now, reference_rows, current_rows)
        # A slice may stand out among the rows that earlier findings left, and not in the whole table.
        if lead.kind or not finding.expected / _SAME < finding.rows < finding.expected * _SAME:
            findings.setdefault(finding.id, finding)
    return list(findings.values())


def kind_by_counts(rows: int, expected: float) -> str:
    if math.isnan(expected):
        return "odd"
    if rows == 0 or expected == 0:
        return "new" if rows else "vanished"
    return "grown" if rows > expected else "shrunk"


def _finding(
    lead: Lead,
    before: Mapping[Slice, float],
    now: Mapping[Slice, int],
    reference_rows: int,
    current_rows: int,
) -> Finding:
    rows, earlier = now[lead.slice], before[lead.slice]
    expected = earlier * current_rows / max(reference_rows, 1)
    kind = lead.kind or kind_by_counts(rows, expected)
    counts = rows_in_words(rows) if lead.is_whole_context else counts_in_words(rows, expected)
    first, *others = lead.slice.terms
    if lead.context is not None:
        text = f"{lead.claim} in {_shares(lead.slice, lead.context, before, now)}: {counts}"
    elif lead.claim:
        text = f"{lead.claim}: {counts}"
    elif template := template_of(first):
        place = f" where {terms_in_words(*others)}" if others else ""
        change = counts if math.isnan(earlier) else f"{earlier:,.0f} → {rows:,}"
        # Where the tables differ in size, the two counts alone may mislead.
        is_plain = rows >= 2 * earlier if rows > expected else earlier >= 2 * rows
        text = f"{template}{place}: {change}" + (
            "" if is_plain or math.isnan(earlier) else f" ({amount(expected)} expected)"
        )
    else:
        named = terms_in_words(*lead.slice.terms)
        text = (
            f"{f'({named})' if named.endswith(' null') else named} {_VERBS.get(kind, 'stands out')}: {counts}"
        )
    for rank, each in enumerate(lead.companions if rows else ()):
        text += ", " + each.in_words(now[lead.slice.narrowed(each.term)], rows, is_first=not rank)
    if lead.slice.excluding:
        text += " (apart from the findings above)"
    was = lead.before or ("" if math.isnan(earlier) else _part_of(round(earlier), reference_rows))
    return Finding(
        kind, lead.column, lead.slice, rows, expected, text, was, lead.after or _part_of(rows, current_rows)
    )


def _shares(part: Slice, whole: Slice, before: Mapping[Slice, float], now: Mapping[Slice, int]) -> str:
    place = f" where {terms_in_words(*whole.terms)}" if whole.terms else ""
    usual = f", usually {share_in_words(before[part] / before[whole])}" if before[whole] > 0 else ""
    return f"{share_in_words(now[part] / max(now[whole], 1))} of rows{place}{usual}"


def _part_of(rows: int, total: int) -> str:
    return f"{rows:,} of {rows_in_words(total)} ({share_in_words(rows / total)})"
