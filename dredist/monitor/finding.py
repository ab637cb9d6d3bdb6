"""A finding of the monitor, as the store keeps it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from dredist.findings.finding import Finding
from dredist.findings.slices import OneOf, Slice

_RECORDED = ("id", "kind", "column", "where", "rows", "expected", "text", "columns", "also")


class Signal(BaseModel):
    """Enough to find the signal again, for its chart."""

    measure: str
    column: str
    detail: str
    segments: list[int]


class SignalFinding(BaseModel):
    id: str
    kind: str
    columns: list[str]
    where: str = ""
    rows: int = 0
    expected: float = 0.0
    text: str
    also: list[str] = []
    """What else moved, and is put down to the same cause."""
    side_effect: bool = False
    """It is of a sort that another fault in the same rows would also bring about."""
    covers: list[str] = []
    """The columns whose signals it explains."""
    signal: Signal | None = None

    @classmethod
    def of(
        cls, kind: str, columns: Sequence[str], categories: Sequence[str] = (), **fields: Any
    ) -> SignalFinding:
        named = Slice((*(OneOf(column, ()) for column in columns), OneOf("", tuple(categories))))
        identity = Finding(kind, "", named, 0, 0, "").id
        return cls(id=identity, kind=kind, columns=list(columns), **fields)

    @property
    def column(self) -> str | None:
        return self.columns[0] if self.columns else None

    def record(self) -> dict[str, Any]:
        """As summary.json and the webhook give it."""
        return {name: getattr(self, name) for name in _RECORDED}

    @property
    def causes(self) -> set[tuple[str, str]]:
        """Findings on consecutive snapshots that share one of these are one incident."""
        if self.kind == "rule":
            return {(self.kind, self.where)}
        if not self.columns:
            return {(self.kind, "")}
        # Wrong values are told in several ways from day to day, but absent ones are another fault.
        sorts = {"effect": ("missing", "values"), "missing": ("missing",)}.get(self.kind, ("values",))
        return {(sort, column) for sort in sorts for column in self.columns}
