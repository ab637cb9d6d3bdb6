"""One commit to a Delta Lake or Iceberg table, as the files that hold its rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from dredist.tables.files import File


@dataclass(frozen=True)
class Commit:
    time: datetime
    files: list[File]
    """Empty if the commit only deleted, compacted or changed settings."""
    replaced: list[File] = field(default_factory=list)
    """Files that an update or a merge rewrote. Their unchanged rows were copied into ``files``."""


@dataclass(frozen=True)
class Version:
    number: int
    token: str
    """Differs if the same number comes to stand for another commit."""
    load: Callable[[], Commit]
    """Reads the table's metadata, so that versions seen before cost nothing."""
    parent: str | None = None
    """In Iceberg, the token of the version before, even if that has expired."""
