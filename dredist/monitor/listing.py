"""What a source holds now."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dredist.monitor.names import digest
from dredist.tables.files import File
from dredist.tables.formats.version import Version


@dataclass(frozen=True)
class Snapshot:
    name: str
    files: dict[str, File] = field(default_factory=dict)
    """By a digest that changes when the file does."""
    version: Version | None = None
    """For a table's version, in place of the files."""

    @property
    def inputs(self) -> list[str]:
        return [digest([self.version.token])] if self.version else sorted(self.files)


@dataclass
class Listing:
    identity: dict[str, Any]
    """What the snapshots' names mean. One store has one meaning."""
    snapshots: list[Snapshot]
    split: Sequence[str] = ()
    """The columns that define a snapshot."""
    notes: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    """Snapshots that are not finished."""
    problems: list[str] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """A sentence on each set of files with rows in no snapshot, by a digest that changes when they do."""


def keyed(files: Iterable[File], root: str) -> dict[str, File]:
    """By ``PATH.CONTENT``, both digests. The root is left out, so the data may be mounted elsewhere."""
    return {
        f"{digest([file.path[len(root) :]])[:12]}.{digest([str(file.size), file.version])[:12]}": file
        for file in files
    }
