"""A finding as the monitor's store keeps it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import PlainSerializer, PlainValidator

from dredist.findings.finding import Finding
from dredist.findings.slices import Slice, Term
from dredist.monitor.signals.changes import Step
from dredist.tables.conditions import Condition
from dredist.tables.values import decoded
from dredist.types import Mask

Cause = tuple[str, str]
"""A sort of fault, and its column or rule."""
_PLAIN = ("kind", "rows", "expected", "text", "side_effect", "test", "is_further")
_LISTS = ("columns", "also", "covers")


class Signal(NamedTuple):
    """Enough to find the signal again, for its chart."""

    measure: str
    column: str
    detail: str
    segments: list[int]


@dataclass(frozen=True)
class Filter(Slice):
    """A slice that is given as text, as a rule's is. It selects rows once it has its parsed condition."""

    text: str = ""
    condition: Condition | None = None

    @property
    def where(self) -> str:
        return self.text

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.condition.columns)) if self.condition else []

    def mask(self, data: pa.RecordBatch | pa.Table, known: dict[Term, Mask] | None = None) -> Mask:
        if self.condition is None:
            return np.ones(len(data), bool)
        return self.condition.mask(
            pa.record_batch({name: decoded(data.column(name)) for name in self.columns})
        )


@dataclass(frozen=True)
class SignalFinding(Finding):
    """With what later snapshots need to know of it."""

    stored_id: str = ""
    test: str = ""
    """The name of its signal, as ``alert.mute`` takes it."""
    columns: tuple[str, ...] = ()
    covers: tuple[str, ...] = ()
    """The columns whose signals it explains."""
    side_effect: bool = False
    """It is of a sort that another fault in the same rows would also bring about."""
    signal: Signal | None = None
    is_further: bool = False
    """It is another or a wider fault than its column had on the snapshot before."""
    steps: tuple[Step, ...] = ()
    """The judgement stores these."""

    @classmethod
    def of(
        cls,
        kind: str,
        columns: Sequence[str] = (),
        terms: Sequence[Term] = (),
        where: str = "",
        **fields: Any,
    ) -> SignalFinding:
        """``terms`` name the slice for its id, as they would in any other job."""
        column, fields = next(iter(columns), ""), {"test": kind} | fields
        identity = Finding(kind, column, Slice(tuple(terms))).id
        return cls(kind, column, Filter(text=where), stored_id=identity, columns=tuple(columns), **fields)

    @property
    def id(self) -> str:
        return self.stored_id

    def record(self) -> dict[str, Any]:
        return super().record() | {"column": self.column or None, "columns": list(self.columns)}

    @property
    def causes(self) -> set[Cause]:
        """Findings on consecutive snapshots that share one of these are one incident."""
        if self.test == "rule":
            return {(self.test, self.where)}
        if not self.columns:
            return {(self.test, "")}
        sorts = ("missing", "values") if self.test == "effect" else (sort_of(self.test),)
        return {(sort, column) for sort in sorts for column in self.columns}

    def holds(self, other: SignalFinding) -> bool:
        """Its place takes in the other's, in the same column."""
        own, theirs = (each.signal.segments if each.signal else [0] for each in (self, other))
        return bool(self.causes & other.causes and (not own[-1] or (theirs[-1] and {*theirs} <= {0, *own})))


def sort_of(test: str) -> str:
    """Wrong values are told in several ways from day to day, but absent or repeated ones are another fault."""
    return test if test in ("missing", "schema", "keys") else "values"


def _to_stored(finding: SignalFinding) -> dict[str, Any]:
    plain = {name: getattr(finding, name) for name in ("id", "where", *_PLAIN)}
    lists = {name: list(getattr(finding, name)) for name in _LISTS}
    return plain | lists | {"signal": finding.signal and finding.signal._asdict()}


def _from_stored(stored: SignalFinding | dict[str, Any]) -> SignalFinding:
    if isinstance(stored, SignalFinding):
        return stored
    stored = {"test": stored["kind"], "is_further": False} | stored
    fields: dict[str, Any] = {name: stored[name] for name in _PLAIN}
    fields |= {name: tuple(stored[name]) for name in _LISTS}
    return SignalFinding(
        column=next(iter(stored["columns"]), ""), slice=Filter(text=stored["where"]), stored_id=stored["id"],
        alert=True, signal=stored["signal"] and Signal(**stored["signal"]), **fields,
    )  # fmt: skip


StoredFinding = Annotated[SignalFinding, PlainValidator(_from_stored), PlainSerializer(_to_stored)]
