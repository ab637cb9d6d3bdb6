"""Finding the snapshots that a source holds now. Only listings and metadata are read, and new files' times."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dredist.engine.passes import map_blocks
from dredist.errors import InputError
from dredist.monitor import layouts, unjudged
from dredist.monitor.config import Config, Source
from dredist.monitor.growing import follow
from dredist.monitor.listing import Listing, Snapshot, keyed
from dredist.monitor.names import Range, order, resembles
from dredist.monitor.opening import open_timed
from dredist.monitor.state import State
from dredist.monitor.tables import are_numbered, find_tables
from dredist.tables.files import File, glob_root, locate
from dredist.tables.formats.iceberg import IcebergLog
from dredist.tables.formats.lakes import Lakes, TableLog, table_log
from dredist.tables.names import listing as listed
from dredist.tables.periods import Periods
from dredist.tables.table import Block

_NO_TIME = ""
_YEAR_LAST = re.compile(r"^\D*\d\d?[-_./]\d\d?[-_./](19|20)\d\d(?!\d)")


def discover(config: Config, state: State) -> Listing:
    """The snapshots in order. For periods, this brings ``state.periods`` up to date."""
    source, log = config.source, _table_log(config)
    renamed = (
        log.keep_names([*state.generations[-1].columns, *state.generations[-1].left_out])
        if log and state.generations
        else {}
    )
    listing = _discover(source, log, state)
    _require_same_meaning(state, listing)
    listing.notes += [
        f"The column {old!r} is now {new!r}, and is watched under its old name."
        for old, new in renamed.items()
    ]
    listing.snapshots.sort(key=lambda snapshot: order(snapshot.name))
    state.losses += unjudged.expired_versions(listing, state)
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
        listing.unread[newest] = listing.notes[-1]


def _require_same_meaning(state: State, listing: Listing) -> None:
    if not state.generations:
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


def _discover(source: Source, log: TableLog | None, state: State) -> Listing:
    if log and source.snapshots in (None, "delta", "iceberg"):
        snapshots = [Snapshot(str(v.number), version=v) for v in log.versions(whole=source.rows == "all")]
        return Listing({"snapshots": "versions", "table": log.identity, "rows": source.rows}, snapshots)
    if log and source.snapshots == "folders":
        raise InputError(
            f'{source.label} is a table with a log. Remove source.snapshots, or set it to "partitions".'
        )
    files, root = (log.files(), "") if log else _plain_files(source.path or "")
    if source.periods:
        return _periods(
            source.periods,
            keyed(files, root) if log else follow(files, root, state, source),
            root,
            state,
            source,
        )
    if not log and [file.path for file in files] == [root]:
        raise InputError(f"{source.label} is one file. Set source.time to cut it into periods.")
    tables = [] if log or state.generations or source.snapshots else find_tables(source.path or "")
    if tables and not are_numbered([each.name for each in tables if each.has_snapshots]):
        raise InputError(
            f"{source.label} holds tables and not snapshots: {listed([each.name for each in tables])}. "
            '`dredist monitor init --data PATH` writes a configuration for all. Or set source.snapshots = "folders".'
        )
    return _partitions_or_folders(files, root, state, source)


def _partitions_or_folders(files: Sequence[File], root: str, state: State, source: Source) -> Listing:
    known, kind = state.timeline(), source.snapshots or state.source.get("snapshots")
    if kind == "partitions" or (kind != "folders" and _is_partitioned(files, root)):
        keys = layouts.partition_keys(files, source.partition, source.label)
        if not keys:
            raise InputError(
                f'{source.label} has no folders such as date=2024-01-31. Try snapshots = "folders".'
            )
        listing = Listing({"snapshots": "partitions", "partition": keys}, [], keys)
        groups, folder = layouts.by_partition(files, keys), partial(layouts.partition_folder, keys=keys)
    else:
        listing = Listing({"snapshots": "folders"}, [])
        groups, folder = layouts.by_folder(files, root, known), partial(layouts.snapshot_folder, root=root)
    unjudged.set_aside(listing, groups, root, state, source)
    listing.snapshots = [Snapshot(str(name), keyed(group, root)) for name, group in groups.items()]
    if misdated := next((s.name for s in listing.snapshots if _YEAR_LAST.search(s.name)), None):
        listing.notes.append(
            f"Names such as {misdated} do not sort by date, so baselines may hold the wrong snapshots. "
            "Start dates with the year, or set source.time to use a column of times."
        )
    if source.marker:
        unjudged.await_marker(listing, source.marker, folder, root, state)
    return listing


def _table_log(config: Config) -> TableLog | None:
    source = config.source
    if config.catalog and source.table:
        return IcebergLog(config.catalog, source.table)
    log = table_log(source.path or "")
    if source.snapshots == "delta" and log is None:
        raise InputError(f"{source.label} is not a Delta table: it has no _delta_log. Check source.path.")
    if source.snapshots == "iceberg" and log is None:
        raise InputError(f"{source.label} is not an Iceberg table: it has no metadata. Check source.path.")
    return log


def _plain_files(location: str) -> tuple[list[File], str]:
    """The files, and the folder that their snapshots lie in."""
    fs, path = locate(location)
    return Lakes().files_at(location), path.rstrip("/") if fs.exists(path) else glob_root(path)


def _is_partitioned(files: Sequence[File], root: str) -> bool:
    """Partitions inside dated folders do not make the snapshots: the folders do."""
    tops = (file.path[len(root) :].strip("/").partition("/")[0] for file in files if file.partition)
    return any("=" in top for top in tops)


def _periods(periods: Periods, files: dict[str, File], root: str, state: State, source: Source) -> Listing:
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
    if timeless := list(groups.pop(_NO_TIME, {}).values()):
        text = f"Rows with no {periods.column} are in no period, and are not judged. {{}} has some."
        unjudged.tell_of(listing, timeless, text, root, source)
    now = periods.current()
    far = unjudged.far_ahead(list(groups))
    for name in far:
        text = f"Rows dated {name} are not judged until then. {{}} has some."
        unjudged.tell_of(listing, list(groups[name].values()), text, root, source)
    if unfinished := sorted(name for name in groups if name >= now and name not in far):
        listing.notes.append(f"Waiting for the period {unfinished[0]} to end.")
    listing.snapshots = [Snapshot(name, group) for name, group in groups.items() if name < now]
    return listing


def _index(periods: Periods, files: dict[str, File], source: Source) -> dict[str, list[str]]:
    """A file's stretches have one name, but only one of them is new at a time."""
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
