"""The gathered entities as a table that the detector can read."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from dredist.engine.grouping import count_buckets
from dredist.engine.inputs import open_table
from dredist.engine.passes import require_shared
from dredist.errors import InputError
from dredist.jobs.entities.baseline import Baseline
from dredist.jobs.entities.gathering import gather
from dredist.jobs.entities.profile import Profile
from dredist.store.output import OutputFolder
from dredist.store.partitions import Partitions
from dredist.tables.piece import Piece
from dredist.tables.table import Part, Table


class TemporaryFolder:
    """Deleted when this object is, though not when a copy on a worker is."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="dredist-")
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Gathered(NamedTuple):
    table: Table
    events: int
    """The events that have an entity."""
    folder: TemporaryFolder | None = None


def gather_entities(
    events: Table, profile: Profile, folder: OutputFolder | None = None, role: str = "data"
) -> Gathered:
    if count_buckets(events) == 1:
        return entity_table(events, profile, None)
    if folder:
        require_shared(folder.fs, folder.marker)
        return entity_table(events, profile, folder.scratch(role))
    temporary, fs = TemporaryFolder(), LocalFileSystem()
    try:
        require_shared(fs, temporary.path)
    except InputError:  # The workers are on other machines.
        return entity_table(events, profile, None)
    return entity_table(events, profile, Partitions(fs, temporary.path))._replace(folder=temporary)


def entity_table(events: Table, profile: Profile, scratch: Partitions | None) -> Gathered:
    """With ``scratch`` the workers write the rows there. Otherwise they come to this process."""
    counts, buckets = zip(*gather(events, profile, scratch), strict=True)
    if not any(counts):
        raise InputError(
            f"Column {profile.entity!r} of {events.name} is empty in every row, so there is no entity to judge. "
            "`dredist inspect` shows the columns; --field NAME=REGEX cuts one from a log's messages."
        )
    if scratch is None:
        table = open_table(pa.concat_tables(filter(None, buckets)), events.name)
    else:
        table = open_table(scratch.fs.unstrip_protocol(scratch.folder))
    table = replace(
        table, name=events.name, in_memory=events.in_memory and scratch is None, notes=events.notes,
        bad_rows=events.bad_rows, set_aside=events.set_aside, require_unchanged=events.require_unchanged,
    )  # fmt: skip
    return Gathered(table, sum(counts))


@dataclass(frozen=True)
class _WithBaseline:
    """A piece of the entities, with the columns that depend on the reference's baseline."""

    piece: Piece
    baseline: Baseline
    is_reference: bool
    source: str
    start: int
    schema: pa.Schema
    token: str
    folder: TemporaryFolder | None
    """Held, since lazy scores may outlive their result."""

    @property
    def rows(self) -> int:
        return self.piece.rows

    @property
    def nbytes(self) -> int:
        return self.piece.nbytes

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        needed = [name for name in columns if name not in self.baseline.names]
        is_derived = len(needed) < len(columns)
        for rows in self.piece.read(list(dict.fromkeys(needed + self.baseline.needs * is_derived))):
            made = self.baseline.columns(rows, is_reference=self.is_reference) if is_derived else {}
            arrays = [pa.array(made[name]) if name in made else rows.column(name) for name in columns]
            yield pa.record_batch(arrays, names=list(columns))


def with_baseline(gathered: Gathered, baseline: Baseline, token: str, *, is_reference: bool) -> Table:
    """``token`` is that of the events, so that a run can resume although the entities are gathered again."""
    table = gathered.table
    schema = pa.schema([*table.schema, *((name, pa.float64()) for name in baseline.names)])
    parts, start = [], 0
    for part in (part for block in table.blocks for part in block.parts):
        piece = _WithBaseline(
            part.piece, baseline, is_reference, table.name, start, schema, f"{token}|{start}", gathered.folder
        )
        parts.append(Part(piece, part.rows))
        start += part.rows
    kinds = {item.name: "number" for item in schema if item.type == pa.float64()}
    return replace(table, schema=schema, kinds=kinds).regrouped(parts)
