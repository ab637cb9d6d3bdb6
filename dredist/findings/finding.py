"""The record that outliers, shift, explain and the monitor all report."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from dredist.findings.slices import Like, OfList, OneOf, Slice, Term, literal

COLUMNS = {
    "id": "str", "kind": "str", "column": "str", "where": "str", "rows": "int64", "expected": "float64",
    "text": "str",
}  # fmt: skip


@dataclass(frozen=True)
class Finding:
    kind: str
    """Such as "new", "grown", "shrunk", "vanished", "higher", "lower", "missing", "replaced" or "odd"."""
    column: str
    """The column that is wrong, or that best names the slice."""
    slice: Slice
    rows: int
    """The slice's rows in the table that was examined."""
    expected: float
    """How many the reference would put there; NaN if there is no reference."""
    text: str
    before: str = ""
    after: str = ""
    """What the reference and the examined table hold there, in a few words each."""

    @property
    def where(self) -> str:
        return self.slice.where

    @property
    def id(self) -> str:
        """From the kind, the columns and the categories. Numeric cuts vary between runs, so they take no part."""
        terms = set(map(_identity, self.slice.terms))
        named = json.dumps([self.kind, self.column, sorted(terms - {(self.column,)})])
        # A leading letter keeps an id apart from a rank, and from a number in a spreadsheet.
        return "f" + hashlib.sha256(named.encode()).hexdigest()[:7]

    def record(self) -> dict[str, str | float]:
        """As summary.json holds it."""
        return {name: getattr(self, name) for name in (*COLUMNS, "before", "after")}


def _identity(term: Term) -> tuple[str, ...]:
    if isinstance(term, OneOf):
        return (term.column, *(("not",) * term.negated), *sorted(map(literal, term.values)))
    if isinstance(term, OfList):
        return (term.column, term.measure, str(term.rank))
    return (term.column, term.word, term.pattern) if isinstance(term, Like) else (term.column,)


def findings_frame(findings: Iterable[Finding]) -> pd.DataFrame:
    return pd.DataFrame([finding.record() for finding in findings], columns=list(COLUMNS)).astype(COLUMNS)
