"""The rows that a basis or a plan is learnt on."""

from __future__ import annotations

from dredist.encoding.encoder import Encoder
from dredist.errors import InputError
from dredist.monitor.config import Config
from dredist.monitor.filters import passing
from dredist.monitor.history import History
from dredist.monitor.listing import Snapshot
from dredist.monitor.opening import open_files, open_periods, require_present
from dredist.tables.files import File
from dredist.tables.table import Table


def first_rows(
    history: History, config: Config, snapshots: list[Snapshot], count: int, like: Encoder | None = None
) -> tuple[Table, dict[str, str]]:
    """The first readable snapshots as one table, and the snapshot that each file belongs to."""
    source = config.source
    if source.periods and snapshots:
        files = {key: file for snapshot in snapshots[:count] for key, file in snapshot.files.items()}
        names = [snapshot.name for snapshot in snapshots[:count]]
        return open_periods(source, files, names, history.state, source.where, like), {}
    chosen: dict[str, File] = {}
    owners: dict[str, str] = {}
    failure = None
    for snapshot in snapshots:
        try:
            own = snapshot.version.load().files if snapshot.version else list(snapshot.files.values())
            if snapshot.version:
                require_present(own)
            if passing(open_files(own, snapshot.name, source, like), source.where).rows:
                chosen |= {file.name: file for file in own}
                owners = {file.name: snapshot.name for file in own} | owners
                count -= 1
        except InputError as error:
            failure = error
        except FileNotFoundError:
            continue
        if not count:
            break
    if failure and not chosen:
        raise failure
    return passing(open_files(list(chosen.values()), source.label, source, like), source.where), owners
