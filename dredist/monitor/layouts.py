"""Files as snapshots, by their hive partition values or by the folders that they are in."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from urllib.parse import unquote

from dredist.tables.files import File
from dredist.tables.names import fold, require_name

_CALENDAR = ("year", "month", "day", "hour", "minute")
_TIME_WORDS = {*_CALENDAR, "date", "dt", "ds", "week", "time", "ts", "timestamp", "snapshot"}


def partition_keys(files: Sequence[File], wanted: Sequence[str], source: str) -> list[str]:
    """The keys that make a snapshot: those asked for, else those that tell the time, else the first."""
    keys = list(dict.fromkeys(key for file in files for key in file.partition))
    if wanted:
        return [
            require_name(key, keys, f"The partitioning of {source}", "source.partition") for key in wanted
        ]
    timed = [key for key in keys if _TIME_WORDS & set(re.split(r"[\W_]+", fold(key)))]
    dated = [key for key in keys if re.match(r"\d{4}-\d\d", str(files[-1].partition.get(key)))]
    return [key for key in keys if key in timed or key in dated] or keys[:1]


def by_partition(files: Sequence[File], keys: Sequence[str]) -> dict[str | None, list[File]]:
    """Files without a value for each key come under None."""
    calendar = [fold(key) for key in keys] == list(_CALENDAR[: len(keys)])
    groups = defaultdict(list)
    for file in files:
        values = [file.partition.get(key) for key in keys]
        parts = [str(value) for value in values]
        missing = any(value is None or value == "" for value in values)
        groups[None if missing else _as_date(parts) if calendar else "/".join(parts)].append(file)
    return groups


def partition_folder(file: File, keys: Sequence[str]) -> str:
    parts = file.path.split("/")
    named = (index for index, part in enumerate(parts[:-1]) if unquote(part.partition("=")[0]) in keys)
    return "/".join(parts[: max(named, default=len(parts) - 2) + 1])


def by_folder(files: Sequence[File], root: str, known: Container[str]) -> dict[str | None, list[File]]:
    """Each folder under the root is a snapshot, or else each file directly in it. The rest come under None.

    Where there are both, the ``known`` names of earlier runs decide, and then the greater number.
    """
    folders = [_as_date(parts) if (parts := _folders(file, root)) else None for file in files]
    loose = [None if folder else stem(file) for file, folder in zip(files, folders, strict=True)]

    def support(names: list[str | None]) -> tuple[int, int]:
        held = set(filter(None, names))
        return sum(name in known for name in held), len(held)

    groups = defaultdict(list)
    for file, name in zip(files, max(folders, loose, key=support), strict=True):
        groups[name].append(file)
    return groups


def stem(file: File) -> str:
    return re.sub(r"(\.[A-Za-z]\w*)+$", "", file.path.rpartition("/")[2])


def snapshot_folder(file: File, root: str) -> str:
    return "/".join([root, *_folders(file, root)])


def _folders(file: File, root: str) -> list[str]:
    """The first folder below the root, or all of a path such as 2024/01/31."""
    folders = file.path[len(root) :].strip("/").split("/")[:-1]
    dated = re.match(r"(19|20)\d\d(/\d\d?){1,4}(?=/|$)", "/".join(folders))
    return dated[0].split("/") if dated else folders[:1]


def _as_date(parts: Sequence[str]) -> str:
    if len(parts) == 1 or not all(part.isdecimal() for part in parts):
        return "/".join(parts)
    return parts[0] + "".join(f"{mark}{int(part):02d}" for mark, part in zip("--T:", parts[1:], strict=False))
