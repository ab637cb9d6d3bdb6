"""Finding the tables below a lake's root, from the names of its files and folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dredist.monitor.clock import time_in
from dredist.monitor.config import Config
from dredist.monitor.unjudged import NOT_DATA
from dredist.tables.files import list_path, locate
from dredist.tables.names import listing

_LOG = re.compile(r"_delta_log/.*|metadata/[^/]+\.metadata\.json(\.gz)?|\.hoodie/.*")
_BEFORE_A_DATE = re.compile(r"(.*?[^\W\d_][-_. ]?)(?=(19|20)\d\d)")


class Found(NamedTuple):
    name: str
    path: str
    """A folder, a file or a pattern, below the root."""
    has_snapshots: bool
    """If not, only a column of times can cut it into some."""


def find_tables(location: str) -> list[Found]:
    """Empty if the location is one table."""
    fs, path = locate(location)
    if not fs.isdir(path):
        return []
    listed = list_path(fs, path)
    marks = [name for name in listed.nearby if "/_delta_log/" in name or "/.hoodie/" in name]
    paths = [name[len(listed.root) + 1 :] for name in (*(file.path for file in listed.files), *marks)]
    found = list(_tables("", [path for path in paths if not NOT_DATA.search(path)]))
    return found if any(each.name and each.has_snapshots for each in found) else []


def _tables(folder: str, paths: Sequence[str]) -> Iterator[Found]:
    """``folder`` is empty or ends with a slash, and the paths count from it."""
    below: dict[str, list[str]] = {}
    for first, _, rest in (path.partition("/") for path in paths):
        below.setdefault(first, []).append(rest)
    name, loose = folder.rstrip("/"), [each for each in below if below[each] == [""]]
    prefixes = [found[1] for each in loose if _is_snapshot(each) and (found := _BEFORE_A_DATE.match(each))]
    series = [prefix for prefix in dict.fromkeys(prefixes) if prefixes.count(prefix) > 1]
    has_log = any(map(_LOG.fullmatch, paths))
    if has_log or (len(series) < 2 and 2 * sum(map(_is_snapshot, below)) > len(below)):
        yield Found(name, name, True)
        return
    folders = [each for each in below if each not in loose]
    inner = [table for each in folders for table in _tables(f"{folder}{each}/", below[each])]
    inner += [Found(folder + each.rstrip("-_. "), f"{folder}{each}[0-9]*", True) for each in series]
    are_batches = are_numbered(folders) and not any(_LOG.search(path) or _is_dated(path) for path in paths)
    if any(each.has_snapshots for each in inner) and not are_batches:
        yield from inner
        others = (each for each in loose if not each.startswith(tuple(series)))
        yield from (Found(folder + each, folder + each, False) for each in others)
    else:
        yield Found(name, name, are_batches)


def are_numbered(names: Sequence[str]) -> bool:
    """They differ only by a number, as the folders of batches do."""
    return len(names) > 1 and len({re.sub(r"\d+", "", each) for each in names}) == 1


def _is_dated(name: str) -> bool:
    return not np.isnan(time_in(name))


def _is_snapshot(name: str) -> bool:
    return "=" in name or bool(re.fullmatch(r"(19|20)\d\d", name)) or _is_dated(name)


def unwatched_tables(lake: Config) -> list[str]:
    """A note on the folders that lead to no watched table, as those of tables that came later."""
    root, names = lake.source.path, []
    paths = [(each.source.path or "").removeprefix(f"{root}/") for each in lake.members]
    above = {"/".join(parts[:k]) for parts in (path.split("/") for path in paths) for k in range(len(parts))}
    known = {*paths, *above, *lake.source.allow_unread}
    for folder in sorted(above) if root else ():
        with suppress(OSError):
            fs, path = locate(f"{root}/{folder}")
            held = [os.path.basename(e["name"]) for e in fs.ls(path, detail=True) if e["type"] == "directory"]
            names += [f"{folder}/{each}".lstrip("/") for each in held if not each.startswith(("_", "."))]
    cure = "Add [tables.NAME] to watch one, or list it in source.allow_unread."
    return [f"Not watched: {listing(new)}. {cure}"] if (new := sorted(set(names) - known)) else []
