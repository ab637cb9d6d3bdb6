"""The record that every job reports."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dredist.findings.slices import Like, OfList, OneOf, Range, Slice, Term, literal

COLUMNS = {
    "id": "str", "kind": "str", "column": "str", "where": "str", "rows": "int64", "expected": "float64",
    "text": "str", "alert": "bool", "start": "datetime64[us, UTC]", "end": "datetime64[us, UTC]",
}  # fmt: skip
LOSSES = ("shrunk", "vanished", "silent")
"""The kinds whose rows to show are the reference's, or those before the gap."""


@dataclass(frozen=True)
class Chart:
    """Observed against expected. Each sequence has an item for each of ``x``, or is empty; NaN is a gap."""

    measure: str
    """What the numbers are, such as "rows" or "mean of ms"."""
    x: tuple[float, ...] | tuple[str, ...]
    """The start of each period in Unix seconds, or labels: of snapshots, ranges or categories."""
    observed: tuple[float, ...]
    expected: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    """The band within which nothing alerts, where each point is judged by itself."""
    marked: tuple[int, ...] = ()
    """The places in ``x`` that the finding is about."""


@dataclass(frozen=True)
class Finding:
    """A test returns these as candidates. Only ``select`` sets ``alert``."""

    kind: str
    """One of those in docs/findings.md, such as "new", "vanished", "higher" or "missing"."""
    column: str
    """The column that is wrong, or that best names the slice. Empty for the whole table."""
    slice: Slice
    rows: int = 0
    """The rows of the examined table that ``where`` selects."""
    expected: float = math.nan
    """How many there would be if nothing were wrong; NaN if that is unknown."""
    text: str = ""
    before: str = ""
    after: str = ""
    """What the reference and the examined table hold there, in a few words each."""
    evidence: float = 0.0
    """Minus the log of its p-value, after allowing for all else that its test tried."""
    gravity: float = 0.0
    """Ranks findings. Unlike the evidence, it goes on growing with the size of the fault."""
    is_large: bool = True
    """Large enough to matter. If not, it is at most a hint."""
    is_listed: bool = False
    """A hint at least, whatever its evidence."""
    alert: bool = False
    start: float = math.nan
    end: float = math.nan
    """Its span, in Unix seconds."""
    during: Range | None = None
    """The span as a condition, which ``where`` includes."""
    is_passing: bool = False
    """Most of its slice's rows lie outside the span, and are ordinary."""
    story: str = ""
    """What followed it, as a sentence. ``text`` ends with it."""
    also: tuple[str, ...] = ()
    """The sentences of other candidates that are put down to the same cause."""
    chart: Chart | None = None
    recurrence: int = 0
    """How many graver findings of its result would otherwise have its id."""

    @property
    def selection(self) -> Slice:
        return self.slice if self.during is None else self.slice.narrowed(self.during)

    @property
    def where(self) -> str:
        return self.selection.where

    @property
    def rule(self) -> str:
        """The filter that ignores it at any time, or nothing if that would ignore ordinary rows."""
        if self.kind == "excess":
            return Slice(self.slice.terms[:1]).where
        return "" if self.is_passing else self.slice.where

    @property
    def id(self) -> str:
        """From the kind, the columns and the categories. Numeric cuts and times vary, so they take no part."""
        unnamed = {(self.column,), *[(self.column, "not", "null")] * (self.kind in ("higher", "lower"))}
        terms = sorted(set(map(_identity, self.slice.terms)) - unnamed)
        named = json.dumps([self.kind, self.column, terms, *[self.recurrence] * bool(self.recurrence)])
        # A leading letter keeps an id apart from a rank, and from a number in a spreadsheet.
        return "f" + hashlib.sha256(named.encode()).hexdigest()[:7]

    def record(self) -> dict[str, Any]:
        """As summary.json holds it."""
        own = {name: getattr(self, name) for name in (*COLUMNS, "before", "after", "story")}
        return own | {
            "start": _iso(self.start),
            "end": _iso(self.end),
            "also": list(self.also),
            "rule": self.rule,
        }


def _iso(seconds: float) -> str | None:
    return (
        None if math.isnan(seconds) else pd.Timestamp(round(seconds * 1e6), unit="us", tz="UTC").isoformat()
    )


def _identity(term: Term) -> tuple[str, ...]:
    if isinstance(term, OneOf):
        return (term.column, *(("not",) * term.negated), *sorted(map(literal, term.values)))
    if isinstance(term, OfList):
        return (term.column, term.measure, str(term.rank))
    return (term.column, term.word, term.pattern) if isinstance(term, Like) else (term.column,)


def findings_frame(findings: Iterable[Finding]) -> pd.DataFrame:
    frame = pd.DataFrame([finding.record() for finding in findings], columns=list(COLUMNS))
    spans = {name: pd.to_datetime(frame[name], utc=True, format="ISO8601") for name in ("start", "end")}
    return frame.assign(**spans).astype(COLUMNS)
