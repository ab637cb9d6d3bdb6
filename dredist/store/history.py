"""The monitor's store: files that are written once, and numbered states that say which of them count.

A run writes sketches and tallies under names taken from their content, then commits by creating the next state.
Killed before that, it has changed nothing. Of two runs that create the same state, one is refused and
starts again from the other's.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import locket
from fsspec.implementations.local import LocalFileSystem

from dredist.errors import InputError
from dredist.store.atomic import naming_missing_bucket, write_durably
from dredist.tables.files import locate, shown_name

FORMAT = 3
_STATES_KEPT = 3
_GRACE = timedelta(days=1)
_PAUSES = (0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 4.0)
_FETCHED_TOGETHER = 64
_FOLDERS = {"sketch": "sketches", "tallies": "tallies"}


class Overtaken(Exception):
    """Another run committed first."""


class HistoryStore:
    def __init__(self, location: str) -> None:
        self._location = location.rstrip("/")
        self._fs, root = locate(location)
        self._root = root.rstrip("/")
        self._local = isinstance(self._fs, LocalFileSystem)
        self.name = shown_name(self._fs, self._root)
        self.held: dict[str, bytes] | None = None
        """Where ``put`` keeps its files instead, if the store must stay as it is."""

    def lock(self) -> AbstractContextManager[Any]:
        """On disk, runs take turns. The system frees the lock of a process that dies."""
        if not self._local:
            return nullcontext()
        try:
            os.makedirs(self._root, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The store {self.name} cannot be made ({error.strerror}). Set `store` to another folder."
            ) from None
        return locket.lock_file(f"{self._root}/lock")

    def read(self) -> tuple[int, dict[str, Any] | None]:
        """The newest state and its number, or ``(0, None)`` for a new store."""
        missing = None
        while (number := self.newest()) and number != missing:
            try:
                return number, self._parse(number, self._fs.cat_file(self._state_path(number)))
            except FileNotFoundError:  # Later commits have pruned it since the listing.
                missing = number
        if missing:
            raise InputError(f"{shown_name(self._fs, self._state_path(missing))} cannot be opened.")
        return 0, None

    def newest(self) -> int:
        return max(self._state_numbers(), default=0)

    def commit(self, after: int, state: dict[str, Any]) -> int:
        """Store the successor of state ``after`` and return its number. Call it under ``lock``."""
        number = after + 1
        if self.newest() != after:
            raise Overtaken
        body = json.dumps(state, separators=(",", ":"), allow_nan=False)
        content = f'{{"format":{FORMAT},"crc32":{zlib.crc32(body.encode())},"state":\n{body}\n}}\n'.encode()
        if self._local:
            write_durably(self._fs, self._state_path(number), content)
        else:
            self._create(self._state_path(number), content)
        numbers = self._state_numbers()
        # The number may have been free only because it was used and pruned while this run stalled.
        if max(numbers) > number:
            raise Overtaken
        for old in sorted(numbers)[:-_STATES_KEPT]:
            self._remove(self._state_path(old))
        return number

    def put(self, content: bytes, kind: Literal["sketch", "tallies"]) -> str:
        """Store a file and return its name, which holds its size and checksum."""
        name = f"{_stem(content)}.{kind}"
        if self.held is None:
            write_durably(self._fs, self._path(name), content)
        else:
            self.held[name] = content
        return name

    def get(self, names: Sequence[str]) -> Iterator[bytes | None]:
        """Each file's content, or None if it is missing."""
        return map((self.held or {}).get, names, self._stored(names))

    def _stored(self, names: Sequence[str]) -> Iterator[bytes | None]:
        for start in range(0, len(names), _FETCHED_TOGETHER):
            paths = [self._path(name) for name in names[start : start + _FETCHED_TOGETHER]]
            if self._local:
                yield from map(_read_local, paths)
                continue
            for found in self._fs.cat_ranges(paths, None, None, on_error="return"):
                if isinstance(found, Exception) and not isinstance(found, FileNotFoundError):
                    raise found
                yield None if isinstance(found, Exception) else found

    def damaged(self, names: Sequence[str], *, read: Sequence[str]) -> set[str]:
        """Those that are missing or of the wrong size, and those of ``read`` whose content has changed."""
        sizes = {
            name: entry["size"] for folder in _FOLDERS.values() for name, entry in self._list(folder).items()
        } | {name: len(content) for name, content in (self.held or {}).items()}
        found = {name for name in names if sizes.get(name) != int(re.split(r"[-.]", name)[1])}
        contents = zip(read, self.get(read), strict=True)
        return found | {
            name for name, content in contents if not content or not name.startswith(_stem(content))
        }

    def shown_name(self, name: str) -> str:
        return shown_name(self._fs, self._path(name))

    def new_basis_name(self) -> str:
        return f"{uuid.uuid4().hex[:16]}.zarr"

    def basis_location(self, name: str) -> str:
        return f"{self._location}/bases/{name}"

    def sweep(self, in_use: set[str]) -> None:
        """Delete superseded files and those of killed runs. Young ones may be another run's."""
        for folder in _FOLDERS.values():
            for name in self._list(folder).keys() - in_use:
                if re.fullmatch(r"[0-9a-f]+-\d+\.(sketch|tallies)|\..*\.(draft|tmp)", name):
                    with suppress(FileNotFoundError):
                        if (
                            datetime.now(UTC) - self._fs.modified(path := f"{self._root}/{folder}/{name}")
                            > _GRACE
                        ):
                            self._remove(path)

    def everything(self) -> list[str]:
        """The paths of all its states, bases, sketches and tallies."""
        folders = ("states", "bases", *_FOLDERS.values())
        return [f"{self._root}/{folder}/{name}" for folder in folders for name in self._list(folder) if name]

    def delete(self, paths: Sequence[str], *, sparing: set[str]) -> None:
        """At once, unlike ``sweep``. ``sparing`` has names, and the newest state always stays."""
        newest = self._state_path(self.newest())
        for path in paths:
            if path != newest and path.rpartition("/")[2] not in sparing:
                with suppress(FileNotFoundError):
                    self._fs.rm(path, recursive=True)

    def _create(self, path: str, content: bytes) -> None:
        for pause in (*_PAUSES, None):
            try:
                with naming_missing_bucket(self._fs, self._root):
                    self._fs.pipe_file(path, content, mode="create")
                return
            except OSError as error:
                # S3 has more than one answer for the loser of a race, and after 409 there may be no winner yet.
                self._fs.invalidate_cache()
                if self._fs.exists(path):
                    raise Overtaken from None
                if pause is None or isinstance(error, PermissionError):
                    raise
            time.sleep(pause)

    def _parse(self, number: int, content: bytes) -> dict[str, Any]:
        name = shown_name(self._fs, self._state_path(number))
        try:
            head, body, _ = content.split(b"\n", 2)
            header = json.loads(head + b"0}")
            version, sound = int(header["format"]), header["crc32"] == zlib.crc32(body)
        except (ValueError, KeyError, TypeError):
            version, sound = FORMAT, False
        if version > FORMAT:
            raise InputError(f"{name} has format {version}, from a newer dredist. Upgrade dredist.")
        if not sound:
            raise InputError(
                f"{name} is damaged. Restore it, or delete it: the next run then goes on from the state "
                "before it."
            )
        return json.loads(body)

    def _list(self, folder: str) -> dict[str, Any]:
        self._fs.invalidate_cache()
        try:
            entries = self._fs.ls(f"{self._root}/{folder}", detail=True)
        except FileNotFoundError:
            # On disk this is also raised when a file goes while the folder is listed.
            exists = self._local and os.path.isdir(f"{self._root}/{folder}")
            entries = self._fs.ls(f"{self._root}/{folder}", detail=True) if exists else []
        return {entry["name"].rpartition("/")[2]: entry for entry in entries}

    def _state_numbers(self) -> list[int]:
        return [int(name[:-5]) for name in self._list("states") if re.fullmatch(r"\d{10}\.json", name)]

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm_file(path)

    def _state_path(self, number: int) -> str:
        return f"{self._root}/states/{number:010d}.json"

    def _path(self, name: str) -> str:
        return f"{self._root}/{_FOLDERS[name.rpartition('.')[2]]}/{name}"


def _stem(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:24]}-{len(content)}"


def _read_local(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None
