"""Columns that only one of the two tables has."""

from __future__ import annotations

import math
from collections.abc import Iterator

from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.slices import OneOf, Slice

_MOST_NAMED = 5


def columns_come_and_gone(inputs: Inputs) -> Iterator[Candidate]:
    """One candidate each way at most, as all such columns have the same rows."""
    if (found := inputs.comparison) is None:
        return
    for change, kind, word in (("dropped", "vanished", "gone"), ("added", "new", "new")):
        if names := list(found.columns["name"][found.columns["change"] == change]):
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            listed = ", ".join(names[:_MOST_NAMED]) + more
            subject = f"the column {listed} is" if len(names) == 1 else f"the columns {listed} are"
            yield Candidate(
                kind, names[0], Slice((OneOf(names[0], (None,), negated=True),)), claim=f"{subject} {word}",
                evidence=math.inf, gravity=math.inf, is_of_schema=True,
                counted=(found.reference.rows, 0) if kind == "vanished" else (0, found.current.rows),
            )  # fmt: skip
