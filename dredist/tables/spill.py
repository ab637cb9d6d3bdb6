"""Keeps what one pass has parsed or computed for the next, on the machine that did the work.

Each process writes a table's batches to a temporary file that has no name, so it vanishes however the process ends.
They are encrypted with a key that is never stored. Nothing depends on them: what cannot be found is made again.
"""

from __future__ import annotations

import os
import pickle
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import pyarrow as pa

MAX_BYTES = 2**36
"""For a process, which also takes at most a third as much as is still free."""
SPARE_BYTES = 2**24
"""Once a file is this large, it takes no more of what is seldom read."""
IDLE_SECONDS = 1800
_MOST_FILES = 32
_NONCE_BYTES, _PROBED_BYTES = 12, 4096

_lock = threading.RLock()
_files: dict[bytes, _File] = {}
_sweeper: threading.Thread | None = None


class _Place(NamedTuple):
    start: int
    stop: int
    packed: int | None
    """Its size before compression, if it is compressed."""


class Receipt(NamedTuple):
    """Where some batches are. It travels with their piece."""

    path: str
    """How Linux lets the user's other processes open a file without a name."""
    inode: int
    contents: _Place
    worker: str | None = None
    """The engine's name for the process that has them."""


class _File:
    """Threads use it side by side, and it closes when the last of them lets go."""

    def __init__(self, raw: IO[bytes], key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self._raw, self._lock, self._cipher = raw, threading.Lock(), AESGCM(key)
        weakref.finalize(self, raw.close)
        self.path, self.inode = f"/proc/{os.getpid()}/fd/{raw.fileno()}", os.fstat(raw.fileno()).st_ino
        self.nbytes, self.used = 0, time.monotonic()
        self.indexes: dict[str, _Place] = {}

    def put(self, value: Any) -> _Place:
        plain, nonce = pickle.dumps(value, 5), os.urandom(_NONCE_BYTES)
        probe = plain[len(plain) // 2 : len(plain) // 2 + _PROBED_BYTES]
        is_noise = len(pa.compress(probe, "lz4_raw")) > 0.9 * len(probe)
        packed = memoryview(plain if is_noise else pa.compress(plain, "lz4_raw")).cast("B")
        sealed = self._cipher.encrypt(nonce, packed, None)
        with self._lock:
            start = self._raw.seek(self.nbytes)
            if self._raw.write(nonce) + self._raw.write(sealed) != _NONCE_BYTES + len(sealed):
                raise OSError("The disk is full.")
            self.nbytes, self.used = self._raw.tell(), time.monotonic()
            return _Place(start, self.nbytes, None if is_noise else len(plain))

    def get(self, place: _Place) -> Any:
        """Only what was sealed with the key gets as far as being unpickled."""
        with self._lock:
            self._raw.seek(place.start)
            sealed, self.used = memoryview(self._raw.read(place.stop - place.start)), time.monotonic()
        packed = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        return pickle.loads(
            packed if place.packed is None else pa.decompress(packed, place.packed, "lz4_raw")
        )


class Stored(Mapping[str, Any]):
    """One batch's values by name. Each is read when it is asked for."""

    def __init__(self, file: _File, places: dict[str, _Place]) -> None:
        self._file, self._places = file, places

    def __getitem__(self, name: str) -> Any:
        return self._file.get(self._places[name])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


@dataclass(frozen=True, eq=False)
class Spill:
    """One table's spill, in every process that works on the table."""

    key: bytes = field(repr=False)

    @classmethod
    def new(cls) -> Spill:
        """This process drops its share when it drops the object. Others do when theirs has long been idle."""
        spill = cls(os.urandom(16))
        weakref.finalize(spill, _files.pop, spill.key, None)
        return spill

    def writer(self, token: str) -> Writer:
        with _lock, suppress(OSError):
            if self.key not in _files:
                _files[self.key] = _File(tempfile.TemporaryFile(buffering=0), self.key)  # noqa: SIM115
                _start_sweeper()
        return Writer(_files.get(self.key), token)

    def open(self, token: str, receipt: Receipt | None) -> list[Stored] | None:
        """The batches that this process wrote last under the token, or else those of the receipt."""
        from cryptography.exceptions import InvalidTag

        with suppress(OSError, InvalidTag, ValueError):
            if (file := _files.get(self.key)) and token in file.indexes:
                return [Stored(file, places) for places in file.get(file.indexes[token])]
            if file and receipt and (file.path, file.inode) == receipt[:2]:
                return [Stored(file, places) for places in file.get(receipt.contents)]
            if receipt and os.stat(receipt.path).st_ino == receipt.inode:
                file = _File(open(receipt.path, "rb", buffering=0), self.key)  # noqa: SIM115
                return [Stored(file, places) for places in file.get(receipt.contents)]
        return None


class Writer:
    """Writes one piece's batches. Without room it gives up in silence."""

    def __init__(self, file: _File | None, token: str) -> None:
        self._file, self._token = file, token
        self._index: list[dict[str, _Place]] = []

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def add(self, values: Mapping[str, Any], seldom_read: Collection[str] = ()) -> None:
        file, self._file = self._file, None
        with suppress(OSError):
            if file and _make_room(file):
                left_out = seldom_read if file.nbytes > SPARE_BYTES else ()
                self._index.append({name: file.put(values[name]) for name in values if name not in left_out})
                self._file = file

    def close(self) -> Receipt | None:
        with suppress(OSError):
            if file := self._file:
                index = file.indexes[self._token] = file.put(self._index)
                return Receipt(file.path, file.inode, index, getattr(worker, "name", None))
        return None


worker = threading.local()
"""The engine sets its ``name`` in each thread of a cluster."""


def _make_room(file: _File) -> bool:
    """Other tables' files give way, the longest idle first."""
    budget = min(MAX_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 3)
    held = sorted(list(_files.items()), key=lambda item: (item[1] is file, item[1].used))  # noqa: C414
    while len(held) > _MOST_FILES or (len(held) > 1 and sum(each.nbytes for _, each in held) >= budget):
        _files.pop(held.pop(0)[0], None)
    return file.nbytes < budget


def _start_sweeper() -> None:
    global _sweeper
    if _sweeper is None or not _sweeper.is_alive():
        _sweeper = threading.Thread(target=_sweep, name="dredist-spill", daemon=True)
        _sweeper.start()


def _sweep() -> None:
    while True:
        time.sleep(IDLE_SECONDS / 30)
        drop_idle(IDLE_SECONDS)


def drop_idle(seconds: float = 0) -> None:
    for key, file in list(_files.items()):
        if time.monotonic() - file.used >= seconds:
            _files.pop(key, None)


def nbytes() -> int:
    """What this process holds."""
    return sum(file.nbytes for file in list(_files.values()))
