"""A finding's sentence, from its own numbers."""

from __future__ import annotations

import math
from dataclasses import replace

from dredist.encoding.wording import spell
from dredist.findings.candidate import FAULTS, Candidate
from dredist.findings.exact import Exact
from dredist.findings.finding import LOSSES
from dredist.findings.slices import OneOf, Range, Slice
from dredist.findings.wording import (
    amount,
    counts_in_words,
    rows_in_words,
    share_in_words,
    span_in_words,
    subject_in_words,
    terms_in_words,
    trait_in_words,
)

_VERBS = {"new": "is new", "grown": "grew", "shrunk": "shrank", "vanished": "vanished", "odd": "stands out"}


def worded(found: Candidate, exact: Exact, *, is_private: bool) -> Candidate:
    text = _sentence(found, exact)
    is_placed = (
        found.kind == "effect"
        or found.is_of_schema
        or (found.kind in FAULTS and len(found.slice.columns) > 1)
    )
    if not (is_private or is_placed):
        text += _shared(found, exact)
    text += f". {found.aside}" * bool(found.aside and not is_private)
    if found.during or found.kind == "effect":
        return replace(found, text=text)
    (rows, earlier), totals = exact.rows(found.slice), exact.rows(_whole(found))
    before = found.before or ("" if math.isnan(earlier) else _part_of(earlier, totals[1]))
    return replace(found, text=text, before=before, after=found.after or _part_of(rows, totals[0]))


def _whole(found: Candidate) -> Slice:
    """The rows of which its own are told as a share."""
    return found.context if found.kind in ("missing", "invalid") and found.context is not None else Slice()


def _sentence(found: Candidate, exact: Exact) -> str:
    terms, counts = found.slice.terms, counts_in_words(found.rows, found.expected)
    when = "" if math.isnan(found.start) else f" {span_in_words(found.start, found.end)}"
    if found.kind == "effect":
        return found.claim
    if found.kind == "silent":
        subject = f"{subject_in_words(terms)} fell silent" if terms else "nothing at all was logged"
        return f"{subject} for {found.after}{when}: 0 rows, {amount(found.expected)} expected"
    if found.kind == "excess":
        what = "".join(f" {trait_in_words(term)}" for term in terms[1:])
        return f"{found.claim}: {rows_in_words(found.rows)}{what}{when}"
    if found.kind in ("missing", "invalid") and found.context is not None:
        return f"{found.claim} in {_shares(found.slice, found.context, exact)}: {counts}"
    if found.kind == "odd" and not terms:
        return f"{found.claim}, among {rows_in_words(found.rows)}"
    if found.claim:
        # Where the slice is the place of a changed column, its own count is no news.
        is_place = found.witness is not None or not terms or found.during
        if is_place:
            return f"{found.claim}: {rows_in_words(found.rows)}{when * bool(found.during)}"
        own = [term for term in terms if isinstance(term, Range) and term.column == found.column]
        is_unclear = own and found.kind in FAULTS and found.expected >= 1
        return f"{found.claim}: {f'{terms_in_words(*own)} in ' if is_unclear else ''}{counts}"
    if found.is_fatal:
        return f"a fatal line is new: {subject_in_words(terms)}, {rows_in_words(found.rows)}{when}"
    if found.during:
        subject = subject_in_words(terms) if terms else "the number of rows"
        return f"{subject} {'appeared' if found.kind == 'new' else 'surged'}{when}: {counts}"
    return f"{subject_in_words(terms)} {_VERBS[found.kind]}: {counts}" + (
        f",{when}" if when and found.kind == "new" else ""
    )


def _shared(found: Candidate, exact: Exact) -> str:
    """Values with equal counts are told together."""
    source, is_loss = exact.request.roles.source, found.kind in LOSSES
    total = exact.rows(found.slice)[exact.before is not None] if is_loss else found.rows
    by_count: dict[int, list[str]] = {}
    for term, rows in exact.shared(found):
        if source and isinstance(term, OneOf) and term.column == source.column:
            by_count.setdefault(rows, []).append(f"from {spell(term.values[0])}")
        else:
            by_count.setdefault(rows, []).append(trait_in_words(term))
    text = ""
    for rows, own in by_count.items():
        what = " and ".join(
            [own[0], *(each.removeprefix("with ") if "with " in own[0][:5] else each for each in own[1:])]
        )
        if is_loss:
            text += f", usually {what}" * (rows >= 0.9 * total)
        else:
            text += (
                f", {what}" if total == 1 else f", {'all' if rows == total else f'{rows:,} of them'} {what}"
            )
    return text


def _shares(part: Slice, whole: Slice, exact: Exact) -> str:
    (now, before), (now_in, before_in) = exact.rows(part), exact.rows(whole)
    place = f" where {terms_in_words(*whole.terms)}" if whole.terms else ""
    usual = f", usually {share_in_words(before / before_in)}" if before_in > 0 else ""
    return f"{share_in_words(now / max(now_in, 1))} of rows{place}{usual}"


def _part_of(rows: float, total: float) -> str:
    return f"{rows:,.0f} of {rows_in_words(int(total))} ({share_in_words(rows / max(total, 1))})"


def without_values(found: Candidate, public: Slice) -> Candidate:
    """For ``sample=False``: ``public`` has those of its conditions that may be named."""
    rare = " and ".join(name for name in found.slice.columns if name not in public.columns)
    where = f" where {terms_in_words(*public.terms)}" if public.terms else ""
    verb = _VERBS.get(found.kind, "fell silent" if found.kind == "silent" else "stands out")
    text = f"a value of {rare} {verb}{where}: {counts_in_words(found.rows, found.expected)}"
    return replace(found, text=text, before="", after="")
