"""Which files a location stands for. Those in a lake table's folder count only as its log says."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import glob_translate

from dredist.errors import InputError
from dredist.tables.files import (
    File,
    Listing,
    is_web,
    list_path,
    locate,
    partition_of,
    redact,
    require_files,
    shown_name,
)
from dredist.tables.formats.delta import DeltaLog
from dredist.tables.formats.iceberg import IcebergLog
from dredist.tables.formats.iceberg_catalog import METADATA_FILE, metadata_files, refuse_loose_files
from dredist.tables.formats.registry import Format

TableLog = DeltaLog | IcebergLog
_CATALOGUED = re.compile(r"iceberg:(?!//)(?:(.+)/)?([^/]*)")
_LOG_FILE = re.compile(
    r"(.*?)/(?:_delta_log/[^/]+|metadata/[^/]+\.json(?:\.gz)?|\.hoodie/hoodie\.properties)"
)
_MAY_BE_DATA = re.compile(r".*(?:/[^./]*|\.parquet|\.orc|\.avro)")


class Lakes(Format):
    name = "lake"
    # It has to list a location to know what lies in it, so it answers for plain files too.
    rank = 90

    def files_at(self, location: str) -> list[File]:
        return _files_at(location)


FORMATS = (Lakes(),)


def table_log(location: str) -> TableLog | None:
    """The log, if the location is one whole table: its folder, Iceberg's metadata file, or iceberg:CATALOG/TABLE."""
    if (match := _CATALOGUED.fullmatch(location)) and not os.path.exists(location):
        catalog, table = match.groups()
        if not (catalog and "." in table):
            raise InputError(f"{location} does not name a table. Write iceberg:CATALOG/NAMESPACE.TABLE.")
        file = Path(catalog).expanduser()
        return IcebergLog(file if file.is_file() or "/" in catalog else catalog, table)
    fs, path = locate(location)
    if METADATA_FILE.fullmatch(path) and fs.isfile(path):
        return IcebergLog.at(fs, path)
    return _log_in(fs, path.rstrip("/"), location) if not is_web(fs) and fs.isdir(path) else None


def files_of_object(data: Any) -> list[File] | None:
    """The files of a table that deltalake or PyIceberg has loaded, at the version that it has loaded."""
    library, kind = type(data).__module__.partition(".")[0], type(data).__name__
    if (library, kind) == ("deltalake", "DeltaTable"):
        url = data.table_uri
        return _live_files(DeltaLog(unquote(url) if url.startswith("file:") else url), data.version())
    if library == "pyiceberg" and kind in ("Table", "StaticTable"):
        return _live_files(IcebergLog(data, redact(".".join(data.name()))))
    return None


def _live_files(log: TableLog, version: int | None = None) -> list[File]:
    if files := log.files(version):
        return files
    kind = "Delta" if isinstance(log, DeltaLog) else "Iceberg"
    raise InputError(f"The {kind} table {log.name} holds no rows in its current version.")


def _files_at(location: str) -> list[File]:
    if log := table_log(location):
        return _live_files(log)
    fs, path = locate(location)
    listing, name = list_path(fs, path), shown_name(fs, path)
    plain = require_files(listing.files, name)
    if plain[0].path == listing.root or is_web(fs):
        return plain
    if not (logs := _logs_below(fs, listing, location) or _log_above(fs, listing, location)):
        refuse_loose_files(fs, listing.root, (file.path for file in plain))
        return plain
    real = os.path.realpath if isinstance(fs, LocalFileSystem) else str
    is_wanted = _matcher([listing.root, real(listing.root)], path[len(listing.root) :].strip("/"))
    inside = tuple(f"{real(folder)}/" for folder in logs)
    files = [file for file in plain if not real(file.path).startswith(inside)]
    refuse_loose_files(fs, listing.root, (file.path for file in files))
    for folder, log in logs.items():
        is_above = isinstance(log, DeltaLog) and real(listing.root).startswith(f"{folder}/")
        fixed = partition_of(f"{real(listing.root)}/", folder) if is_above else {}
        outer = partition_of(f"{folder}/", listing.root) if folder.startswith(listing.root) else {}
        for file in log.files():
            # A shallow clone's files lie outside its folder.
            if is_wanted(folder) or is_wanted(file.path):
                # As for plain folders, a key that the path fixes is no column.
                own = {key: value for key, value in file.partition.items() if key not in fixed}
                files.append(replace(file, partition=outer | own))
    if not files:
        table = next(iter(logs.values())).name
        raise InputError(
            f"No file at {name} is in the current version of the table {table}. Check the path, or move files "
            "that do not belong to the table out of its folder."
        )
    return files


def _matcher(roots: Sequence[str], pattern: str) -> Callable[[str], bool]:
    """Whether a path, or a folder above it, matches the pattern below the root, in either of its spellings."""
    wanted = re.compile(glob_translate(pattern or "*"))

    def matches(path: str) -> bool:
        below = (path.removeprefix(f"{root}/").split("/") for root in roots if path.startswith(f"{root}/"))
        return any(wanted.match("/".join(parts[:end])) for parts in below for end in range(1, len(parts) + 1))

    return matches


def _logs_below(fs: AbstractFileSystem, listing: Listing, location: str) -> dict[str, TableLog]:
    """The tables that hold any of the listed files, by folder."""
    marks = map(_LOG_FILE.fullmatch, listing.nearby)
    folders = sorted({mark[1] for mark in marks if mark})
    held = [folder for folder in folders if any(file.path.startswith(f"{folder}/") for file in listing.files)]
    return {folder: log for folder in held if (log := _log_in(fs, folder, location))}


def _log_above(fs: AbstractFileSystem, listing: Listing, location: str) -> dict[str, TableLog]:
    """The table that the listed folder is a part of."""
    folder = os.path.realpath(listing.root or "/") if isinstance(fs, LocalFileSystem) else listing.root
    if not any(_MAY_BE_DATA.fullmatch(file.path) for file in listing.files):
        return {}
    # Credentials for one prefix say nothing of the folders above it.
    with suppress(PermissionError):
        while folder and not fs.exists(f"{folder}/.dredist"):
            if log := _log_in(fs, folder, location):
                return {folder: log}
            folder, _, name = folder.rpartition("/")
            # A table's own hidden folders, such as _change_data, hold no rows of it.
            if name.startswith("_") and "=" not in name:
                break
    return {}


def _log_in(fs: AbstractFileSystem, folder: str, location: str) -> TableLog | None:
    if fs.isdir(f"{folder}/_delta_log"):
        return DeltaLog(folder if isinstance(fs, LocalFileSystem) else _url_of(folder, location))
    if metadata_files(fs, folder):
        return IcebergLog.at(fs, folder)
    if fs.isdir(f"{folder}/.hoodie"):
        raise InputError(
            f"{shown_name(fs, folder)} is a Hudi table, which dredist does not read: its folder also holds "
            "replaced rows. Export a snapshot to Parquet, or pass the Arrow table of a scan."
        )
    return None


def _url_of(folder: str, location: str) -> str:
    """In the user's own spelling, which may hold an account's name."""
    return "/".join([*location.split("/")[:3], folder.partition("/")[2]])
