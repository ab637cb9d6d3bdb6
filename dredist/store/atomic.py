"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dredist.errors import InputError
from dredist.tables.files import shown_name

_OBJECT_STORES = {"s3", "gs", "gcs", "abfs", "az", "oss"}


def make_folder(fs: AbstractFileSystem, path: str) -> None:
    """An object store needs no folders, and asking it for one would create a mistyped bucket."""
    if _OBJECT_STORES.isdisjoint([fs.protocol] if isinstance(fs.protocol, str) else fs.protocol):
        fs.makedirs(path, exist_ok=True)


@contextmanager
def naming_missing_bucket(fs: AbstractFileSystem, path: str) -> Iterator[None]:
    """Around a write. In an object store, the only thing that a write can miss is its bucket."""
    try:
        yield
    except FileNotFoundError:
        if isinstance(fs, LocalFileSystem):
            raise
        raise InputError(
            f"{shown_name(fs, path)} cannot be written: its bucket does not exist. Check the name, or create it."
        ) from None


@contextmanager
def atomic_file(fs: AbstractFileSystem, path: str) -> Iterator[Any]:
    """A binary stream for the file. Two tasks may write the same path at once."""
    if not isinstance(fs, LocalFileSystem):
        # An object store's upload is atomic already, provided that a failed one is never completed.
        with fs.open(path, "wb", autocommit=False) as stream:
            try:
                yield stream
            except BaseException:
                stream.close()
                stream.discard()
                raise
        stream.commit()
        return
    with _draft_for(path) as draft, pa.OSFile(draft, "wb") as stream:
        yield stream


def write_durably(fs: AbstractFileSystem, path: str, content: bytes) -> None:
    """Unlike ``atomic_file``, it makes the folder, and waits until the content is on the disk."""
    if not isinstance(fs, LocalFileSystem):
        with naming_missing_bucket(fs, path):
            fs.pipe_file(path, content)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with _draft_for(path) as draft, open(draft, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _draft_for(path: str) -> Iterator[str]:
    """A hidden path beside a local one, which takes its place if all goes well."""
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


def remove_drafts(fs: AbstractFileSystem, folder: str) -> None:
    """Those of a process that was killed while it wrote."""
    for name in os.listdir(folder) if isinstance(fs, LocalFileSystem) and os.path.isdir(folder) else ():
        if re.fullmatch(r"\..+\.[0-9a-f]{8}\.draft", name):
            with suppress(FileNotFoundError):
                fs.rm_file(f"{folder}/{name}")
