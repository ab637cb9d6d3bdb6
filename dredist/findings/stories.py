"""What followed a finding in a log: the next kinds of line that share its source, user or trace."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from dredist.encoding.wording import spell
from dredist.findings.candidate import Candidate
from dredist.findings.exact import Exact
from dredist.findings.finding import LOSSES, Finding
from dredist.findings.rows import Rows, Wanted
from dredist.findings.slices import OneOf, Slice, Term
from dredist.findings.wording import span_in_words, template_of, terms_in_words
from dredist.tables.values import as_seconds

_BEFORE, _AFTER = 60, 600
"""Seconds around the finding's end. A kind of line that came before it too went with it, and did not follow."""
_MOST_KINDS, _OF_ONE_ACTOR = 2, 0.8


def _actor(found: Finding, exact: Exact) -> Term | None:
    if not isinstance(found, Candidate) or found.kind in LOSSES or math.isnan(found.end):
        return None
    terms = [
        *found.slice.terms,
        *(term for term, rows in exact.shared(found) if rows >= _OF_ONE_ACTOR * found.rows),
    ]
    actors = [each.column for each in exact.request.roles.actors]
    return next(
        (term for name in actors for term in terms if isinstance(term, OneOf) and term.column == name), None
    )


def sequel(found: Finding, exact: Exact) -> Wanted | None:
    """The rows that may tell what followed."""
    roles = exact.request.roles
    if not (roles.is_log and roles.first("message", "status")) or (who := _actor(found, exact)) is None:
        return None
    span = math.floor(found.end) - _BEFORE, math.floor(found.end) + _AFTER
    return Wanted(Slice((who, roles.during(*span)), (found.slice,)), None, exact.blocks_during(*span))


def story(found: Finding, rows: Rows, exact: Exact) -> Finding:
    roles = exact.request.roles
    trait, who = roles.first("message", "status"), _actor(found, exact)
    if not len(rows):
        return found
    assert trait and isinstance(who, OneOf)
    (values, places), seconds = trait.codes(rows.data), as_seconds(rows.data[roles.clock])
    order = np.argsort(seconds, kind="stable")
    firsts = order[np.sort(np.unique(places[order], return_index=True)[1])]
    told = []
    for row in [k for k in firsts if seconds[k] >= found.end and places[k] < len(values) - 1][:_MOST_KINDS]:
        term, when = trait.term(values[places[row]].as_py()), span_in_words(seconds[row], seconds[row])
        what = f'"{template}"' if (template := template_of(term)) else terms_in_words(term)
        told.append(f"{what} at {when[-12:-4]}")
    if not told:
        return found
    sentence = f"Then, for {who.column} {spell(who.values[0])}: {', and '.join(told)}"
    return replace(found, story=sentence, text=f"{found.text}. {sentence}")
