"""Paths, folders, globs and URLs as a sorted list of files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import unquote

import fsspec
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dredist.errors import InputError
from dredist.tables.extras import install_command, not_installed

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")
_READ_AHEAD, _SMALL_DOWNLOAD = 2**20, 5 * 2**20
_WILDCARD = re.compile(r"[*?\[]")
# What marks a job's output folder, and a monitor's store.
_OWN_FOLDER = re.compile(r"(.*)/(?:\.dredist|states/\d{10}\.json)")
_ROTATED = re.compile(
    r"(?P<log>.+?)(?:\.(?P<age>0|[1-9]\d{0,3})|[-._](?P<date>(?:19|20)\d\d-?\d\d-?\d\d[-_.T\d]*?|1\d{9}))"
    r"(?:\.(?:gz|bz2|xz|zst))?"
)
_LOG_NAME = re.compile(r"(?:log|\.out|\.err|/messages|/secure)$", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    fs: AbstractFileSystem = field(repr=False, compare=False)
    path: str = field(repr=False)
    name: str
    """As shown to people: no credentials."""
    size: int
    version: str
    """Changes when the file is rewritten."""
    partition: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Values of columns that the path holds instead of the file."""
    fingerprint: str = field(default="", kw_only=True, repr=False)
    """Of a local text file's first and last bytes, by which it is found again after rotation."""
    start: int = field(default=0, kw_only=True)
    stop: int | None = field(default=None, kw_only=True)
    lines_above: int = field(default=0, kw_only=True)
    """To read only a stretch of a text file: its ends in the decompressed content, and the lines before it."""

    @property
    def token(self) -> str:
        return f"{self.name}|{self.size}|{self.version}"

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def open(self, *, read_ahead: bool = True) -> IO[bytes]:
        """An object store's client would fetch up to 50 MB ahead, and again after every jump."""
        # In one go, which works even if the server ignores ranges.
        if is_web(self.fs) and 0 < self.size <= _SMALL_DOWNLOAD:
            return self.fs.open(self.path, "rb", cache_type="all")
        options = {"block_size": _READ_AHEAD} if read_ahead else {"cache_type": "none"}
        return self.fs.open(self.path, "rb", **options)


def is_web(fs: AbstractFileSystem) -> bool:
    return "http" in fs.protocol


def redact(url: str) -> str:
    """A URL without its password or signed query."""
    if "://" not in url:
        return url
    url = re.sub(r"(?<=://)[^/]*@", "", url)
    # A secret key may hold slashes. Digits after the colon are a port, and an @ is then part of the path.
    url = re.sub(r"(?<=://)[\w.-]+:(?!\d*/)[^@:\s]*@", "", url)
    # On the web a ? always starts the query. Elsewhere it is a wildcard, unless it follows a file's ending.
    url = re.sub(r"(?is)(https?://[^?#]*)[?#].*", r"\1", url)
    url = re.sub(r"(?s)(://[^/]*/[^?]*\.[a-z]{2,7})\?.*", r"\1", url)
    return re.sub(r"\?[^/]*=.*$", "", url)


def locate(location: str | os.PathLike[str], **storage_options: Any) -> tuple[AbstractFileSystem, str]:
    """The file system that holds a path or URL, and the path within it."""
    url = os.fspath(location)
    try:
        fs, path = fsspec.core.url_to_fs(url, **storage_options)
    except ImportError as error:
        cure = install_command("s3") if url.startswith(("s3://", "s3a://")) else str(error)
        raise not_installed(redact(url), cure) from None
    except ValueError as error:
        if url.startswith("iceberg:"):
            raise InputError(
                "Name an Iceberg table without the //, as iceberg:CATALOG/NAMESPACE.TABLE."
            ) from None
        raise InputError(f"{redact(url)} is not a path or a known kind of URL: {error}") from None
    fs.invalidate_cache()
    return fs, path


def shown_name(fs: AbstractFileSystem, path: str) -> str:
    return path if isinstance(fs, LocalFileSystem) else redact(fs.unstrip_protocol(path))


@dataclass(frozen=True)
class Listing:
    """What lies at a path."""

    root: str
    """The file, the folder, or the folder above a glob's first wildcard."""
    files: list[File]
    nearby: Collection[str] = ()
    """The paths of other files below the root, hidden ones included, which may mark a folder as a table."""


def list_files(fs: AbstractFileSystem, path: str) -> list[File]:
    """Every data file at a path, below a folder or matching a glob, in the order they were written."""
    return require_files(list_path(fs, path).files, shown_name(fs, path))


def require_files(files: list[File], name: str) -> list[File]:
    if not files:
        raise InputError(f"{name} holds no data files. Check the path or pattern.")
    return files


def list_path(fs: AbstractFileSystem, path: str) -> Listing:
    """Hidden files are left out, and so is what dredist itself wrote below the path."""
    if fs.isfile(path):
        return Listing(path, [_file(fs, path, fs.info(path), root=path)])
    if is_folder := fs.isdir(path):
        root, found = path.rstrip("/"), _find(fs, path)
    elif _WILDCARD.search(path):
        root, found = glob_root(path).rstrip("/"), _glob(fs, path)
    else:
        raise InputError(f"{shown_name(fs, path)} does not exist. Check the path.")
    names = [name for name in found if not _is_hidden(name[len(root) :])]
    nearby = [*found, *([] if is_folder else _around(fs, root, names))]
    own = tuple({f"{match[1]}/" for match in map(_OWN_FOLDER.fullmatch, nearby) if match} - {f"{root}/"})
    data = [name for name in names if not name.startswith(own)]
    # A pattern such as runs/*/scores matches nothing else, and means these very files.
    chosen = data if data or is_folder else names
    return Listing(root, [_file(fs, name, found[name], root) for name in _in_order(chosen)], nearby)


def _around(fs: AbstractFileSystem, root: str, matches: Iterable[str]) -> list[str]:
    """The files in and just below the folders that a glob passes through. It matches no marker itself."""
    depth = max((name[len(root) :].count("/") for name in matches), default=0)
    return fs.find(root or "/", maxdepth=depth + 1) if depth > 1 else []


def glob_root(pattern: str) -> str:
    """The folder above the first wildcard."""
    return _WILDCARD.split(pattern)[0].rpartition("/")[0]


def _is_folder(fs: AbstractFileSystem, name: str, info: Mapping[str, Any]) -> bool:
    return info["type"] == "directory" or bool(info.get("islink") and fs.isdir(name))


def _find(fs: AbstractFileSystem, folder: str, within: tuple[str, ...] = ()) -> dict[str, Any]:
    """The files below a folder, through symbolic links too. ``within`` holds the folders that led here."""
    found, within = {}, (*within, os.path.realpath(folder))
    for name, info in fs.find(folder, detail=True).items():
        if not _is_folder(fs, name, info):
            found[name] = info
            continue
        target = os.path.realpath(name)
        leads_back = any(f"{seen}/".startswith(f"{target}/") for seen in within)
        if not leads_back:
            linked = _find(fs, target, within)
            found.update({name + inner[len(target) :]: details for inner, details in linked.items()})
    return found


def _glob(fs: AbstractFileSystem, pattern: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, info in fs.glob(pattern, detail=True).items():
        found.update(_find(fs, name) if _is_folder(fs, name, info) else {name: info})
    return found


def _is_hidden(relative: str) -> bool:
    """Markers and logs such as ``_SUCCESS``, ``.part.crc``, ``_temporary/`` and Hadoop's ``NAME_$folder$``."""
    parts = relative.split("/")
    is_folder = not parts[-1] or parts[-1].endswith("_$folder$")
    return is_folder or any(p.startswith(".") or (p.startswith("_") and "=" not in p) for p in parts)


def rotated_log(path: str) -> str:
    """The path that a log had before it was rotated: app.log for app.log.2.gz."""
    match = _ROTATED.fullmatch(path)
    return match["log"] if match else path


def _in_order(names: Collection[str]) -> list[str]:
    """Natural order, except that a rotated log's files come oldest first: app.log.2.gz, app.log.1, app.log."""
    present = set(names)

    def key(name: str) -> tuple[list[tuple[int, str]], int, list[tuple[int, str]]]:
        match = _ROTATED.fullmatch(name)
        if not match or not (match["log"] in present or _LOG_NAME.search(match["log"])):
            return _natural(name), 2, []
        if match["date"]:
            return _natural(match["log"]), 0, _natural(match["date"])
        return _natural(match["log"]), 1, [(-int(match["age"]), name)]

    return sorted(names, key=key)


def _natural(name: str) -> list[tuple[int, str]]:
    """Sorts part.2 before part.10, which is the order that their writer had."""
    parts = re.split(r"([0-9]+)", name)
    return [(int(part), part) if index % 2 else (-1, part) for index, part in enumerate(parts)]


def _file(fs: AbstractFileSystem, path: str, info: Mapping[str, Any], root: str) -> File:
    if info.get("islink"):
        info = fs.info(os.path.realpath(path))
    version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key) is not None), "")
    return File(fs, path, shown_name(fs, path), int(info.get("size") or 0), version, partition_of(path, root))


def as_it_is_now(file: File) -> File:
    file.fs.invalidate_cache(file.path)
    return _file(file.fs, file.path, file.fs.info(file.path), file.path)


def partition_of(path: str, root: str) -> dict[str, object]:
    """The values in folder names such as ``day=3`` between the root and a file."""
    pairs = (folder.partition("=") for folder in path[len(root) :].split("/")[:-1] if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, _, value in pairs}
