"""The LSDD test of all the columns together, which sees what no slice does, such as a changed relation."""

from __future__ import annotations

import math
from collections.abc import Iterator

from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.slices import Slice
from dredist.findings.wording import terms_in_words
from dredist.sketches.comparison import Comparison

_CHANGES = {
    "relation": "the relation of {} to the other columns has changed",
    "missing values": "the share of missing values in {} has changed",
    "new categories": "{} holds new values",
    "not numbers": "{} holds words or infinities among its numbers",
}


def joint_shift(inputs: Inputs) -> Iterator[Candidate]:
    if (found := inputs.comparison) is not None and not inputs.is_clumped:
        yield shift_within(Slice(), found, inputs.threshold)


def shift_within(place: Slice, found: Comparison, threshold: float, price: float = 0.0) -> Candidate:
    changed = found.columns[found.columns["change"] != ""]
    column, change = changed.iloc[0][["name", "change"]] if len(changed) else ("", "")
    claim = _CHANGES.get(change, "the distribution of {} has changed").format(column or "the rows")
    where = f" where {terms_in_words(*place.terms)}" if place.terms else ""
    return Candidate(
        "effect", column, place, claim=f"{claim}{where} (effect {found.effect:.2g})",
        evidence=-math.log(found.p_value) - price, is_large=found.effect > threshold,
        counted=(found.reference.rows, found.current.rows), speaks_for=list(changed["name"]),
    )  # fmt: skip
