"""What an unfinished job has done so far, kept in its output folder so that the same command can go on."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from fsspec.implementations.local import LocalFileSystem

from dredist._version import __version__
from dredist.store.arrays import read_arrays, write_arrays
from dredist.store.atomic import atomic_file, make_folder, remove_drafts
from dredist.store.ledger import SCORES, SUMMARY
from dredist.store.output import UNFINISHED, OutputFolder
from dredist.store.partitions import Partitions
from dredist.store.stored import Stored
from dredist.tables.table import Table


class Checkpoint:
    """``facts`` is all that the results depend on, by the names that a message may use. Only digests are kept.

    The version of dredist is always one of them, so these files need no format version of their own.
    """

    def __init__(self, folder: OutputFolder, facts: Mapping[str, Any]) -> None:
        self.folder, self.fs = folder, folder.fs
        self._digests = {
            name: _digest(fact) for name, fact in {"the version of dredist": __version__, **facts}.items()
        }
        self._root = f"{folder.path}/{UNFINISHED}"
        # Named by its facts, so that a straggler from another run cannot vouch for this one's partitions.
        self._path = f"{self._root}/{_digest(self._digests)}"
        self._facts = f"{self._path}/facts.json"
        self._staged = f"{self._path}/scores"
        self.is_resumed = self.fs.exists(self._facts)
        self.is_staged = self.fs.exists(f"{folder.path}/{SUMMARY}") or self.fs.exists(self._staged)
        """Finished results stay whole until their replacement is, so the new scores wait beside them."""

    def changes(self) -> list[str]:
        """The facts in which an unfinished run in this folder differs."""
        for path in [] if self.is_resumed else self._runs():
            with suppress(FileNotFoundError, NotADirectoryError, ValueError):
                earlier = json.loads(self.fs.cat_file(f"{path}/facts.json"))
                return [name for name, digest in self._digests.items() if earlier.get(name) != digest]
        return []

    def _runs(self) -> list[str]:
        return self.fs.ls(self._root, detail=False) if self.fs.isdir(self._root) else []

    def start(self) -> None:
        """Drop what other unfinished runs left."""
        if self.is_resumed:
            return
        self.folder.drop_unfinished()
        if not self.is_staged:
            self.folder.begin()
        make_folder(self.fs, self._path)
        with atomic_file(self.fs, self._facts) as stream:
            stream.write(json.dumps(self._digests).encode())

    def save(self, items: Sequence[Stored]) -> None:
        """One file: a Zarr store for each item would take longer than a small job does."""
        arrays = {f"{i}.{name}": item[name] for i, item in enumerate(items) for name in item.arrays}
        described = [
            [item.kind, item.version, {name: axes for name, (axes, _) in item.arrays.items()}, item.meta]
            for item in items
        ]
        write_arrays(self.fs, f"{self._path}/fit.npz", arrays, described)

    def load(self) -> list[Stored] | None:
        """What ``save`` was given, unless it is absent or damaged."""
        if not self.is_resumed or (found := read_arrays(self.fs, f"{self._path}/fit.npz")) is None:
            return None
        arrays, described = found
        return [
            Stored(kind, version, {name: (tuple(a), arrays[f"{i}.{name}"]) for name, a in axes.items()}, meta)
            for i, (kind, version, axes, meta) in enumerate(described)
        ]

    def scores(self) -> Partitions:
        return self._partitions(
            self._staged if self.is_staged else self.folder.reserve(SCORES), receipts=True
        )

    def scratch(self, name: str, *, receipts: bool = False) -> Partitions:
        return self._partitions(f"{self._path}/{name}", receipts=receipts)

    def _partitions(self, path: str, *, receipts: bool) -> Partitions:
        for folder in (path, f"{self._path}/receipts"):
            make_folder(self.fs, folder)
        return Partitions(self.fs, path, f"{self._path}/receipts" if receipts else None, self._facts)

    def publish(self, partitions: Partitions, name: str, inputs: Sequence[Table]) -> Partitions:
        """Put the partitions in the output folder under this name, in place of any earlier results."""
        final = f"{self.folder.path}/{name}"
        self.fs.invalidate_cache()
        remove_drafts(self.fs, partitions.folder)
        self.folder.begin(inputs, sparing=[UNFINISHED, *([name] if partitions.folder == final else [])])
        if partitions.folder != final:
            self._move(partitions.folder, self.folder.reserve(name))
        return Partitions(self.fs, final)

    def _move(self, folder: str, final: str) -> None:
        """File by file, as the user may keep others there."""
        files = self.fs.find(folder)
        targets = [f"{final}/{path.rpartition('/')[2]}" for path in files]
        make_folder(self.fs, final)
        if isinstance(self.fs, LocalFileSystem):
            for path, target in zip(files, targets, strict=True):
                os.replace(path, target)
        else:
            # An object store cannot rename. The originals stay until the job has finished.
            self.fs.copy(files, targets)


def _digest(fact: Any) -> str:
    return hashlib.sha256(json.dumps(fact, sort_keys=True).encode()).hexdigest()[:16]
