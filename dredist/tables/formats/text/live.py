"""A local file that is written or rotated during a job is read as it stood at the start.

It is known by its content, not by its inode, which a copy lacks and a new file may reuse.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from typing import IO

from dredist.errors import InputError
from dredist.tables.files import File, as_it_is_now, rotated_log

_EDGE_BYTES, _LONGEST_CUT = 2**10, 2**16


def pinned(file: File, *, has_plain_lines: bool) -> File:
    """With its fingerprint, and without a last line that has grown since it was listed."""
    if not file.is_local or not file.size:
        # A listing may spell the version otherwise than the look-ups that follow.
        return replace(file, version=as_it_is_now(file).version)
    with open(file.path, "rb") as raw:
        size, size_now = file.size, os.fstat(raw.fileno()).st_size
        if size_now < size:
            raise changed(file)
        if size_now > size and has_plain_lines:
            start = raw.seek(max(size - _LONGEST_CUT, 0))
            end = raw.read(size - start).rfind(b"\n") + 1
            size = start + end if end else size
        return replace(file, size=size, fingerprint=_fingerprint(raw, size))


def open_pinned(file: File) -> IO[bytes]:
    """The file with that fingerprint: at its path, or under the name that rotation gave it or its copy."""
    if not file.fingerprint:
        return file.open()
    if found := _open_if_same(file.path, file):
        return found
    log = rotated_log(os.path.realpath(file.path))
    folder = os.path.dirname(log)
    for path in (os.path.join(folder, name) for name in sorted(os.listdir(folder))):
        if rotated_log(path) == log and (found := _open_if_same(path, file)):
            return found
    os.stat(file.path)
    raise changed(file)


def require_unchanged(file: File) -> None:
    """Before what was read earlier is used. A file that has only grown or been rotated is unchanged."""
    try:
        if file.fingerprint:
            with open_pinned(file) as raw:
                if raw.name != file.path:
                    return
        now = as_it_is_now(file)
    except FileNotFoundError:
        raise InputError(f"{file.name} cannot be read: it is gone.") from None
    if now.size <= file.size and now.token != file.token:
        raise changed(file)


def changed(file: File) -> InputError:
    return InputError(
        f"{file.name} changed while it was being read: it was rewritten, or rotated to where dredist cannot "
        "follow. Run again, or work on a copy."
    )


def _open_if_same(path: str, file: File) -> IO[bytes] | None:
    with suppress(FileNotFoundError, IsADirectoryError):
        raw = open(path, "rb")  # noqa: SIM115
        if _fingerprint(raw, file.size) == file.fingerprint:
            raw.seek(0)
            return raw
        raw.close()
    return None


def _fingerprint(raw: IO[bytes], size: int) -> str:
    digest = hashlib.sha256()
    for start in (0, max(size - _EDGE_BYTES, 0)):
        raw.seek(start)
        digest.update(raw.read(min(size, _EDGE_BYTES)))
    return digest.hexdigest()[:32]
