"""Data that the source holds or held, and that was not judged. A run must never look healthy over it."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise

import numpy as np

from dredist.monitor.clock import time_in
from dredist.monitor.config import Source
from dredist.monitor.layouts import stem
from dredist.monitor.listing import Listing, Snapshot, keyed
from dredist.monitor.names import digest, order
from dredist.monitor.signals.calendar import DAY, WEEK
from dredist.monitor.state import State
from dredist.tables.files import File
from dredist.tables.names import one_of

NOT_DATA = re.compile(
    r"(?i)(^|/)(readme|licen[cs]e|changelog|manifest)[^/]*$|\.(md|toml|ya?ml|py|sh|sql|html|pdf)$"
)
_LONGEST_WAIT = DAY


def tell_of(listing: Listing, files: Sequence[File], text: str, root: str, source: Source) -> None:
    """Files with rows that no snapshot takes. ``{}`` in the text stands for their names."""
    paths = [file.path[len(root) :].strip("/") for file in files]
    allowed = [f"{pattern.rstrip('/')}{below}" for pattern in source.allow_unread for below in ("", "/*")]
    held = [
        f
        for f, path in zip(files, paths, strict=True)
        if not any(fnmatchcase(path, each) for each in allowed)
    ]
    if held:
        sentence = text.replace("{}", one_of(held[0].name, len(held)))
        listing.notes.append(f"{sentence} If that is as it should be, list the path in source.allow_unread.")
        listing.unread[digest(keyed(held, root))] = listing.notes[-1]


def set_aside(
    listing: Listing, groups: dict[str | None, list[File]], root: str, state: State, source: Source
) -> None:
    """Take out the files in no snapshot, and those whose name has no place among the dates."""
    known, strays = state.timeline(), groups.pop(None, [])
    names = [str(name) for name in groups]
    undated = [name for name in names if np.isnan(time_in(name))]
    misplaced = [*far_ahead(names), *(undated if len(names) > 2 * len(undated) and len(names) > 3 else ())]
    state.misdated = sorted({*state.misdated, *misplaced} & known.keys())
    for name in misplaced:
        text = f"{name} has no place among the snapshots' dates, and is not judged: {{}}."
        tell_of(listing, [f for f in groups.pop(name) if not _is_old(f, root, state)], text, root, source)
    new = [file for file in strays if not _is_old(file, root, state)]
    tell_of(listing, new, "In no snapshot, and not read: {}.", root, source)


def _is_old(file: File, root: str, state: State) -> bool:
    """A snapshot that was judged and then moved, as to an archive, is no news. Nor is a README."""
    folders = file.path[len(root) :].split("/")[2:-1]
    return bool(NOT_DATA.search(file.path)) or any(
        n in generation.entries for generation in state.generations for n in (stem(file), *folders)
    )


def far_ahead(names: Sequence[str]) -> list[str]:
    """Names such as 9999-12-31: in the future, and after a leap."""
    dated = sorted((time_in(name), name) for name in names if not np.isnan(time_in(name)))
    steps = np.diff([moment for moment, _ in dated])
    leap = max(WEEK, 7 * float(np.quantile(steps, 0.25, method="lower"))) if len(steps) > 1 else 52 * WEEK
    for place, ((before, _), (after, _)) in enumerate(pairwise(dated), 1):
        if after > time.time() + 2 * DAY and after - before > leap:
            return [name for _, name in dated[place:]]
    return []


def await_marker(
    listing: Listing, marker: str, folder: Callable[[File], str], root: str, state: State
) -> None:
    """Hold back unfinished snapshots. One that waits behind a later one, or for a day, is a problem."""

    def is_ready(snapshot: Snapshot) -> bool:
        if state.generations and (entry := state.entry(snapshot.name)) and entry.inputs == snapshot.inputs:
            return True
        by_folder: dict[str, list[File]] = {}
        for file in snapshot.files.values():
            by_folder.setdefault(folder(file), []).append(file)
        return all(_is_marked(path, files, marker, root) for path, files in by_folder.items())

    waiting = sorted((s for s in listing.snapshots if not is_ready(s)), key=lambda s: order(s.name))
    if not waiting:
        return
    listing.waiting, oldest = [snapshot.name for snapshot in waiting], waiting[0]
    listing.notes.append(f"Waiting for {marker} in {one_of(listing.waiting[-1], len(waiting))}.")
    is_overtaken = any(order(s.name) > order(oldest.name) for s in listing.snapshots)
    if is_overtaken or time.time() - _last_written(list(oldest.files.values())) > _LONGEST_WAIT:
        listing.problems.append(
            f"{oldest.name} is not judged: it has no {marker}, though "
            f"{'later snapshots have come' if is_overtaken else 'its files are over a day old'}. "
            "Finish the job that writes it, or remove source.marker if that job leaves none."
        )
    listing.snapshots = [snapshot for snapshot in listing.snapshots if snapshot.name not in listing.waiting]


def _is_marked(folder: str, files: list[File], marker: str, root: str) -> bool:
    """Spark's partitionBy writes one marker above all partitions. It vouches for the files that are no newer."""
    fs = files[0].fs
    if fs.exists(f"{folder}/{marker}"):
        return True
    while len(folder := folder.rpartition("/")[0]) >= max(len(root), 1):
        with suppress(FileNotFoundError):
            return fs.modified(f"{folder}/{marker}").timestamp() >= _last_written(files)
    return False


def _last_written(files: list[File]) -> float:
    try:
        return max(file.fs.modified(file.path).timestamp() for file in files)
    except FileNotFoundError:  # The writer is still moving files about.
        return time.time()


def expired_versions(listing: Listing, state: State) -> list[str]:
    """A sentence if the table's log no longer reaches back to the last version that a run saw."""
    seen = {name: entry for generation in state.generations for name, entry in generation.entries.items()}
    if not (seen and listing.snapshots and (first := listing.snapshots[0]).version):
        return []
    last = max(seen, key=order)
    follows = first.version.parent is not None and [digest([first.version.parent])] == seen[last].inputs
    if (
        order(first.name) <= order(last)
        or follows
        or (first.version.parent is None and int(first.name) == int(last) + 1)
    ):
        return []
    return [
        f"The versions after {last} and before {first.name} have expired from the table's log, and were never "
        "judged. Run the monitor before they expire, or keep them for longer."
    ]


def unread_problems(listing: Listing, state: State) -> list[str]:
    """Such files are a problem from when they come or change until a newer snapshot does, and then a note."""
    newest = state.newest() or ""
    state.unread = {key: state.unread.get(key, newest) for key in listing.unread}
    return [text for key, text in listing.unread.items() if state.unread[key] == newest]
