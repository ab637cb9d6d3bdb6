"""The folder that a job writes. It is finished exactly when it holds summary.json."""

from __future__ import annotations

import datetime
import json
import math
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any, BinaryIO, Protocol

import locket
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from dredist.errors import InputError
from dredist.store.atomic import atomic_file, make_folder, remove_drafts
from dredist.store.ledger import BAD_ROWS, MODEL, REPORT, SCORES, SUMMARY, Ledger
from dredist.store.partitions import Partitions
from dredist.tables.files import locate, shown_name
from dredist.tables.names import listing
from dredist.tables.table import Table

UNFINISHED = ".unfinished"
MARKER = ".dredist"
_SCRATCH = ".unfinished-tables"


class Saveable(Protocol):
    def save(self, path: str, /) -> None: ...


class Folder:
    """Where a report and a summary can be written."""

    def __init__(self, location: str) -> None:
        self.fs, self.path = locate(location)
        self.name = shown_name(self.fs, self.path)

    def _create(self, name: str) -> AbstractContextManager[BinaryIO]:
        return atomic_file(self.fs, f"{self.path}/{name}")

    def write_text(self, name: str, text: str) -> None:
        with self._create(name) as stream:
            stream.write(text.encode(errors="replace"))

    def write_table(self, name: str, table: pa.Table) -> None:
        with self._create(name) as stream:
            pq.write_table(table, stream)

    def finish(self, summary: Mapping[str, Any]) -> None:
        self.write_text(SUMMARY, to_json(summary) + "\n")


class OutputFolder(Folder):
    """Made before any work, so that a bad folder is refused at once. Making it touches nothing.

    ``writes`` names what the job writes beside its report, so that a file in the way is noticed now.
    """

    def __init__(
        self, location: str | os.PathLike[str], *, overwrite: bool = False, writes: Sequence[str] = ()
    ) -> None:
        self.url = os.fspath(location).rstrip("/")
        if not self.url:
            raise InputError("The output folder has no name. Give --out a new or empty folder.")
        super().__init__(self.url)
        self._may_overwrite = overwrite
        with self._explaining_refusals():
            if self.fs.isfile(self.path):
                raise InputError(f"{self.name} is a file. Give --out a new or empty folder.")
            held = self._entries()
            if held and MARKER not in held:
                raise InputError(
                    f"{self.name} holds files that dredist did not write ({listing(held, 3)}). "
                    "Give --out a new or empty folder."
                )
            self._require_unfinished()
            if held:
                Ledger(self.fs, self.path).require_free([SUMMARY, REPORT, *writes])

    def _entries(self) -> list[str]:
        self.fs.invalidate_cache()
        paths = self.fs.ls(self.path, detail=False) if self.fs.isdir(self.path) else []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths if path.rstrip("/") != self.path)

    def _require_unfinished(self) -> None:
        if not self._may_overwrite and SUMMARY in self._entries():
            raise InputError(
                f"{self.name} holds finished results. Choose another folder, or pass --overwrite."
            )

    @contextmanager
    def _explaining_refusals(self) -> Iterator[None]:
        try:
            yield
        except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
            raise InputError(
                f"{self.name} cannot be written ({error.strerror or error}). Give --out another folder."
            ) from None

    @property
    def marker(self) -> str:
        return f"{self.path}/{MARKER}"

    @cached_property
    def _ledger(self) -> Ledger:
        """First read when the folder is held."""
        return Ledger(self.fs, self.path)

    @contextmanager
    def claimed(self) -> Iterator[OutputFolder]:
        """Hold the folder against other runs, and clear nothing. A job that fails early leaves no trace."""
        with self._explaining_refusals():
            existed = self.fs.exists(self.path)
            make_folder(self.fs, self.path)
            self.fs.pipe_file(self.marker, b"")
        with ExitStack() as stack:
            try:
                # Not every network file system has locks, and no object store does.
                with suppress(OSError):
                    if isinstance(self.fs, LocalFileSystem):
                        stack.enter_context(locket.lock_file(self.marker, timeout=0))
            except locket.LockError:
                raise InputError(
                    f"Another dredist is writing to {self.name}. Wait for it, or give --out another folder."
                ) from None
            self._require_unfinished()
            try:
                yield self
            except BaseException:
                with suppress(OSError):
                    if self._entries() == [MARKER]:
                        self.fs.rm(self.marker if existed else self.path, recursive=True)
                raise

    def begin(self, inputs: Sequence[Table] = (), *, sparing: Sequence[str] = ()) -> None:
        """Clear dredist's earlier results. Call it once the inputs have been read."""
        self.admit(inputs)
        # Where there are no locks, another run may have finished meanwhile.
        self._require_unfinished()
        for folder in (self.path, f"{self.path}/{SCORES}"):
            remove_drafts(self.fs, folder)
        self._ledger.delete(sparing)
        if UNFINISHED not in sparing:
            self.drop_unfinished()
        if damaged := [table for table in inputs if table.bad_rows and table.set_aside]:
            with self._create(BAD_ROWS) as stream:
                for line in (line for table in damaged for line in table.bad_lines()):
                    stream.write(json.dumps(line).encode() + b"\n")

    def drop_unfinished(self) -> None:
        self._remove(UNFINISHED)

    def _remove(self, folder: str) -> None:
        self.fs.invalidate_cache()
        with suppress(FileNotFoundError):
            self.fs.rm(f"{self.path}/{folder}", recursive=True)

    def admit(self, inputs: Sequence[Table]) -> None:
        """Refuse an input that this run would delete."""
        own = {f"{self.name}/{file}" for file in self._ledger.files()}
        for table in inputs:
            if any(part.piece.source in own for block in table.blocks for part in block.parts):
                raise InputError(
                    f"{table.name} lies in the output folder {self.name}. Give --out another folder."
                )

    def reserve(self, name: str) -> str:
        """The path at which to write something, which is now recorded as dredist's."""
        self._ledger.add(name)
        return f"{self.path}/{name}"

    def _create(self, name: str) -> AbstractContextManager[BinaryIO]:
        return atomic_file(self.fs, self.reserve(name))

    def save_model(self, model: Saveable) -> None:
        self.reserve(MODEL)
        model.save(f"{self.url}/{MODEL}")

    def partitions(self) -> Partitions:
        """For a job that does not resume. They can be written until the job has finished."""
        scores, lease = self.reserve(SCORES), f"{self.path}/{UNFINISHED}/{uuid.uuid4().hex}"
        for folder in (scores, f"{self.path}/{UNFINISHED}"):
            make_folder(self.fs, folder)
        self.fs.pipe_file(lease, b"")
        return Partitions(self.fs, scores, lease=lease)

    def scratch(self, name: str) -> Partitions:
        """An empty place for a table that only this run needs."""
        self._remove(f"{_SCRATCH}/{name}")
        make_folder(self.fs, f"{self.path}/{_SCRATCH}/{name}")
        return Partitions(self.fs, f"{self.path}/{_SCRATCH}/{name}")

    def finish(self, summary: Mapping[str, Any]) -> None:
        self.reserve(SUMMARY)
        self._ledger.seal()
        super().finish(summary)
        self.drop_unfinished()
        self._remove(_SCRATCH)


def output_folder(
    out: str | os.PathLike[str] | None, overwrite: bool, writes: Sequence[str] = ()
) -> AbstractContextManager[OutputFolder | None]:
    """How every job claims its folder, before any work."""
    return nullcontext() if out is None else OutputFolder(out, overwrite=overwrite, writes=writes).claimed()


def to_json(value: Any) -> str:
    """Strict JSON: what is not finite becomes null, times become ISO 8601, and frames become records."""
    return json.dumps(_plain(value), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping | pd.Series):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value.item()
    if value is pd.NaT or value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)
