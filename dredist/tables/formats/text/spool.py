"""Keeps what the survey parsed, so that later passes on the same machine need not parse it again.

Each span goes to a temporary file that has no name, so it vanishes with the process however that ends.
Nothing depends on it: a span that cannot be found is parsed again.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import pyarrow as pa

MAX_BYTES = 2**32
MAX_SPANS = 128
"""Each holds a file open, and some systems allow a process only 256."""
SMALLEST_SPAN_BYTES = 2**18

_lock = threading.Lock()
_spools: dict[str, Spool] = {}


@dataclass(frozen=True)
class Receipt:
    """Where a finished spool is. It travels with the piece."""

    token: str
    stamp: bytes
    """Random bytes with which the file starts."""
    path: str
    """How Linux lets the user's other processes open a file without a name."""
    inode: int
    sizes: tuple[int, ...]
    casts: frozenset[tuple[str, pa.DataType]]
    """The columns whose strings were replaced by typed values in some chunk."""

    def open(self) -> Iterator[pa.RecordBatch] | None:
        with _lock:
            own = _spools.get(self.token)
        if own and own.stamp == self.stamp:
            return self._batches(own)
        with suppress(OSError):
            if os.stat(self.path).st_ino == self.inode:
                other = _Shared(open(self.path, "rb", buffering=0))  # noqa: SIM115
                if other.read(0, len(self.stamp)) == self.stamp:
                    return self._batches(other)
        return None

    def _batches(self, file: _Shared) -> Iterator[pa.RecordBatch]:
        position = len(self.stamp)
        for size in self.sizes:
            yield pa.ipc.open_stream(file.read(position, size)).read_next_batch()
            position += size


class _Shared:
    """A file that threads read side by side, and that closes when the last of them lets go."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._close = weakref.finalize(self, file.close)

    def read(self, position: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(position)
            return self._file.read(size)


class Spool(_Shared):
    def __init__(self) -> None:
        self._budget = min(MAX_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
        super().__init__(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self.stamp = os.urandom(16)
        self.nbytes = self._file.write(self.stamp)
        self.casts: set[tuple[str, pa.DataType]] = set()
        self._sizes: list[int] = []

    def add(self, batch: pa.RecordBatch) -> None:
        # No span may take more than a share, as several are written at once.
        if self.nbytes + batch.get_total_buffer_size() > self._budget // 4:
            self._close()
        if self._file.closed:
            return
        try:
            with pa.ipc.new_stream(self._file, batch.schema) as writer:
                writer.write_batch(batch)
        except OSError:
            self._close()
            return
        self._sizes.append(self._file.tell() - self.nbytes)
        self.nbytes += self._sizes[-1]

    def keep(self, token: str) -> Receipt | None:
        """Offer the finished spool to later passes, at the expense of the oldest ones."""
        if self._file.closed:
            return None
        descriptor = self._file.fileno()
        path, inode = f"/proc/{os.getpid()}/fd/{descriptor}", os.fstat(descriptor).st_ino
        with _lock:
            _spools.pop(token, None)
            _spools[token] = self
            while len(_spools) > MAX_SPANS or sum(s.nbytes for s in _spools.values()) > self._budget:
                del _spools[next(iter(_spools))]
        return Receipt(token, self.stamp, path, inode, tuple(self._sizes), frozenset(self.casts))


def start(nbytes: int) -> Spool | None:
    """A spool for a span of this size, if that is worth a file and one can be made."""
    with suppress(OSError):
        return Spool() if nbytes >= SMALLEST_SPAN_BYTES else None
    return None


def clear() -> None:
    with _lock:
        _spools.clear()
