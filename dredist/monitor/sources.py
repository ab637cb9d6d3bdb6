"""Finding the snapshots that a source holds now. Only listings and metadata are read, and new files' times."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dredist.engine.passes import map_blocks
from dredist.errors import InputError
from dredist.monitor import layouts
from dredist.monitor.config import Source
from dredist.monitor.names import Range, order, resembles
from dredist.monitor.opening import open_timed
from dredist.monitor.state import State, digest
from dredist.tables.files import File, glob_root, list_files, locate
from dredist.tables.formats.delta import DeltaLog
from dredist.tables.formats.iceberg import IcebergLog
from dredist.tables.formats.version import Version
from dredist.tables.names import one_of
from dredist.tables.periods import Periods
from dredist.tables.table import Block

_NO_TIME = ""
_YEAR_LAST = re.compile(r"^\D*\d\d?[-_./]\d\d?[-_./](19|20)\d\d(?!\d)")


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


def discover(source: Source, state: State) -> Listing:
    """The snapshots in order. For periods, this brings ``state.periods`` up to date."""
    listing = _discover(source, state)
    _require_same_meaning(state, listing)
    listing.snapshots.sort(key=lambda snapshot: order(snapshot.name))
    if source.since and listing.snapshots:
        _start_at(source.since, listing)
    return listing


def _start_at(since: str, listing: Listing) -> None:
    """A name of another form would sort before or after every snapshot, and pass over none or all."""
    newest = listing.snapshots[-1].name
    if not any(resembles(since, snapshot.name) for snapshot in listing.snapshots):
        raise InputError(
            f"source.since is {since!r}, and the snapshots have names such as {newest!r}. "
            "Write it as such a name, or as the start of one."
        )
    listing.snapshots = [s for s in listing.snapshots if s.name in Range(since, "")]
    if not listing.snapshots:
        listing.notes.append(f"The newest snapshot, {newest}, is before source.since.")


def _require_same_meaning(state: State, listing: Listing) -> None:
    if not state.eras:
        return
    for key, value in listing.identity.items():
        if key == "table" and state.source.get(key) != value:
            raise InputError(
                "The store's history is of another table: this one was created anew, or the source has "
                "changed. Its versions would be mistaken for the old ones, so set `store` to a new folder."
            )
        if state.source.get(key) != value:
            raise InputError(
                f"The store's history was made with source.{key} {state.source.get(key)!r}, and now it is "
                f"{value!r}. Change that back, or set `store` to a new folder."
            )


def _discover(source: Source, state: State) -> Listing:
    log = _table_log(source)
    if log and source.kind in (None, "delta", "iceberg"):
        snapshots = [Snapshot(str(v.number), version=v) for v in log.versions(whole=source.whole)]
        rows = "all" if source.whole else "added"
        return Listing({"snapshots": "versions", "table": log.identity, "rows": rows}, snapshots)
    if log and source.kind == "folders":
        raise InputError(f'{source.label} is a Delta table. Set source.snapshots to "delta" or "partitions".')
    files, root = (log.files(), "") if log else _plain_files(source)
    if source.periods:
        return _periods(source.periods, _keyed(files, root), state, source)
    if not log and [file.path for file in files] == [root]:
        raise InputError(f"{source.label} is one file. Set source.time to cut it into periods.")
    return _partitions_or_folders(files, root, state, source)


def _partitions_or_folders(files: Sequence[File], root: str, state: State, source: Source) -> Listing:
    if source.kind == "partitions" or (source.kind is None and _is_partitioned(files, root)):
        keys = layouts.partition_keys(files, source.partition, source.label)
        if not keys:
            raise InputError(
                f'{source.label} has no folders such as date=2024-01-31. Try snapshots = "folders".'
            )
        listing = Listing({"snapshots": "partitions", "partition": keys}, [], keys)
        groups, folder = layouts.by_partition(files, keys), partial(layouts.partition_folder, keys=keys)
    else:
        listing = Listing({"snapshots": "folders"}, [])
        groups, folder = layouts.by_folder(files, root), partial(layouts.snapshot_folder, root=root)
    if strays := groups.pop(None, []):
        listing.notes.append(f"In no snapshot, and not read: {one_of(strays[0].name, len(strays))}.")
    listing.snapshots = [Snapshot(str(name), _keyed(group, root)) for name, group in groups.items()]
    if misdated := next((s.name for s in listing.snapshots if _YEAR_LAST.search(s.name)), None):
        listing.notes.append(
            f"Names such as {misdated} do not sort by date, so baselines may hold the wrong snapshots. "
            "Start dates with the year, or set source.time to use a column of times."
        )
    if source.marker:
        _await_marker(listing, source.marker, folder, state)
    return listing


def _table_log(source: Source) -> DeltaLog | IcebergLog | None:
    if source.catalog and source.table:
        return IcebergLog(source.catalog, source.table)
    fs, path = locate(source.location)
    if fs.isdir(f"{path}/_delta_log"):
        return DeltaLog(source.location)
    if source.kind == "delta":
        raise InputError(f"{source.label} is not a Delta table: it has no _delta_log. Check source.path.")
    return None


def _plain_files(source: Source) -> tuple[list[File], str]:
    """The files, and the folder that their snapshots lie in."""
    fs, path = locate(source.location)
    files = list_files(fs, path)
    for file in files:
        if re.search(r"/metadata/[^/]*\.metadata\.json$", file.path):
            raise InputError(
                f"{source.label} is an Iceberg table, whose folder also holds deleted rows. "
                "Give source.catalog and source.table in place of source.path."
            )
    return files, path.rstrip("/") if fs.exists(path) else glob_root(path)


def _is_partitioned(files: Sequence[File], root: str) -> bool:
    """Partitions inside dated folders do not make the snapshots: the folders do."""
    tops = (file.path[len(root) :].strip("/").partition("/")[0] for file in files if file.partition)
    return any("=" in top for top in tops)


def _keyed(files: Sequence[File], root: str) -> dict[str, File]:
    """By ``PATH.CONTENT``, both digests. The root is left out, so the data may be mounted elsewhere."""
    return {
        f"{digest([file.path[len(root) :]])[:12]}.{digest([str(file.size), file.version])[:12]}": file
        for file in files
    }


def _await_marker(listing: Listing, marker: str, folder: Callable[[File], str], state: State) -> None:
    def is_ready(snapshot: Snapshot) -> bool:
        if state.eras and (entry := state.entry(snapshot.name)) and entry.inputs == snapshot.inputs:
            return True
        folders = {folder(file): file.fs for file in snapshot.files.values()}
        return all(fs.exists(f"{path}/{marker}") for path, fs in folders.items())

    waiting = sorted((s.name for s in listing.snapshots if not is_ready(s)), key=order)
    if waiting:
        listing.notes.append(f"Waiting for {marker} in {one_of(waiting[-1], len(waiting))}.")
        listing.snapshots = [snapshot for snapshot in listing.snapshots if snapshot.name not in waiting]


def _periods(periods: Periods, files: dict[str, File], state: State, source: Source) -> Listing:
    count, unit = periods.length()
    identity = {"snapshots": "periods", "time": periods.column, "every": f"{count} {unit}"}
    listing = Listing(identity | {"timezone": periods.timezone}, [], [periods.column])
    _require_same_meaning(state, listing)
    if unseen := {key: file for key, file in files.items() if key not in state.periods}:
        state.periods |= _index(periods, unseen, source)
    state.periods = {key: state.periods[key] for key in files}
    groups: dict[str, dict[str, File]] = defaultdict(dict)
    for key, file in files.items():
        for name in state.periods[key]:
            groups[name][key] = file
    if timeless := groups.pop(_NO_TIME, None):
        example = next(iter(timeless.values())).name
        listing.notes.append(f"Rows with no {periods.column} are in no period. {example} has some.")
    now = periods.current()
    if unfinished := sorted(name for name in groups if name >= now):
        listing.notes.append(f"Waiting for the period {unfinished[0]} to end.")
    listing.snapshots = [Snapshot(name, group) for name, group in groups.items() if name < now]
    return listing


def _index(periods: Periods, files: dict[str, File], source: Source) -> dict[str, list[str]]:
    table = open_timed(list(files.values()), source.label, periods, source)
    found = defaultdict(set)
    if table.rows:
        for pairs in map_blocks(table, _periods_in, periods, label="Finding periods"):
            for file_name, name in pairs:
                found[file_name].add(name)
    return {key: sorted(found[file.name]) for key, file in files.items()}


def _periods_in(block: Block, periods: Periods) -> set[tuple[str, str]]:
    return {
        (batch.source, name or _NO_TIME)
        for batch in block.batches([periods.column])
        for name in periods(batch.data).unique().to_pylist()
    }
