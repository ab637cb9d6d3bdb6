"""How a snapshot differs by key from the one before it. Those of two sets of keys add."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

EXAMPLES = 5
Measure = Literal["lost", "added", "falls", "rises", "changed"]


class Step(NamedTuple):
    """A fault that shows only against the snapshot before."""

    snapshot: str
    column: str
    measure: Measure
    size: float
    """Beyond the usual."""


class Keys(BaseModel):
    """How many keys something befell, and a few of them, each with a text for each of the key's columns."""

    count: int = 0
    examples: list[list[str]] = []

    def __add__(self, other: Keys) -> Keys:
        return Keys(count=self.count + other.count, examples=[*self.examples, *other.examples][:EXAMPLES])


class Moves(BaseModel):
    """The numbers that moved in one direction."""

    count: int = 0
    total: float = 0.0
    largest: float = 0.0
    largest_at: list[str] = []

    def __add__(self, other: Moves) -> Moves:
        larger = other if other.largest > self.largest else self
        return larger.model_copy(
            update={"count": self.count + other.count, "total": self.total + other.total}
        )


class ColumnChanges(BaseModel):
    changed: Keys = Keys()
    rises: Moves = Moves()
    falls: Moves = Moves()

    def __add__(self, other: ColumnChanges) -> ColumnChanges:
        return ColumnChanges(
            changed=self.changed + other.changed,
            rises=self.rises + other.rises,
            falls=self.falls + other.falls,
        )


class Changes(BaseModel):
    key: list[str]
    inputs: list[str] = []
    """Digests of the snapshot and of the one before, which differ when this is out of date."""
    repeated: Keys = Keys()
    """It counts the rows beyond each key's first."""
    since: str | None = None
    """The snapshot before. If None, there was no comparison, and only the repeats were counted."""
    kept: int = 0
    added: Keys = Keys()
    lost: Keys = Keys()
    columns: dict[str, ColumnChanges] = {}
    """Those that changed."""
    hashes: dict[tuple[str, str], list[int]] = Field(default={}, exclude=True)
    """Of the keys, by column and measure, if they were asked for."""

    def __add__(self, other: Changes) -> Changes:
        sums = {
            name: getattr(self, name) + getattr(other, name) for name in ("repeated", "kept", "added", "lost")
        }
        columns = {name: self.of(name) + other.of(name) for name in self.columns | other.columns}
        both = self.hashes | other.hashes
        hashes = {name: self.hashes.get(name, []) + other.hashes.get(name, []) for name in both}
        return self.model_copy(update=sums | {"columns": columns, "hashes": hashes})

    def size(self, column: str, measure: Measure) -> float:
        own = getattr(self.of(column) if column else self, measure)
        return own.total if isinstance(own, Moves) else own.count

    def of(self, column: str) -> ColumnChanges:
        return self.columns.get(column, _UNCHANGED)


_UNCHANGED = ColumnChanges()
