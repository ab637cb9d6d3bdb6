"""A snapshot's files as a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_listed
from dredist.engine.passes import map_items
from dredist.monitor import copies
from dredist.monitor.config import Source
from dredist.monitor.filters import InPeriods, passing
from dredist.monitor.growing import joined
from dredist.monitor.listing import Snapshot
from dredist.monitor.names import span
from dredist.monitor.state import State
from dredist.tables.files import File
from dredist.tables.formats.version import Commit
from dredist.tables.names import require_name
from dredist.tables.periods import Periods
from dredist.tables.table import Table


def open_files(files: Sequence[File], name: str, source: Source, like: Encoder | None = None) -> Table:
    return open_listed(files, name, source.text, like)


def require_present(files: Sequence[File]) -> None:
    """A table's log still names files that were cleaned up. A pass would wait for each to come back."""
    for file, present in zip(files, map_items(_exists, files), strict=True):
        if not present:
            raise FileNotFoundError(file.name)


def _exists(file: File) -> bool:
    return file.fs.exists(file.path)


def open_timed(
    files: Sequence[File], name: str, periods: Periods, source: Source, like: Encoder | None = None
) -> Table:
    """Each file keeps its own type of time, so that its periods never depend on what it is read with."""
    table = open_files(joined(files), name, source, like)
    if not table.rows:
        return table
    column = require_name(periods.column, table.columns, name, "source.time")
    schema = table.schema.set(table.columns.index(column), pa.field(column, pa.null()))
    return replace(table, schema=schema).regrouped([part for block in table.blocks for part in block.parts])


def open_periods(
    source: Source,
    files: dict[str, File],
    names: Sequence[str],
    state: State,
    where: str | None,
    like: Encoder | None = None,
) -> Table:
    """The rows that these files have in these periods."""
    assert source.periods
    table = open_timed(list(files.values()), span(list(names)), source.periods, source, like)
    whole = {name for key in files for name in state.periods[key]} <= set(names)
    return passing(table, where, None if whole else InPeriods(source.periods, tuple(names)))


def open_version(
    snapshot: Snapshot, commit: Commit, files: Sequence[File], source: Source, like: Encoder
) -> Table:
    """The rows that a commit wrote in these files, without those that it only copied."""
    require_present([*files, *commit.replaced])
    table = open_files(files, f"version {snapshot.name}", source, like)
    if not (commit.replaced and table.rows):
        return table
    replaced = open_files(commit.replaced, f"the files that {table.name} replaced", source, like)
    if table.rows + replaced.rows > copies.MOST_ROWS:
        note = f"In {table.name}, too many rows were rewritten to match them. All count as added."
        return replace(table, notes=(*table.notes, note))
    return copies.without_copies(table, replaced, map_items)


def open_snapshot(snapshot: Snapshot, source: Source, state: State, like: Encoder) -> Table:
    """All of one snapshot's rows."""
    where = state.generation_for(snapshot.name).where
    if source.periods:
        return open_periods(source, snapshot.files, [snapshot.name], state, where, like)
    if snapshot.version:
        commit = snapshot.version.load()
        return passing(open_version(snapshot, commit, commit.files, source, like), where)
    return passing(open_files(list(snapshot.files.values()), snapshot.name, source, like), where)
