"""The folder that a job writes. It is finished exactly when it holds summary.json."""

from __future__ import annotations

import datetime
import json
import math
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import locket
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from dredist.errors import InputError
from dredist.store.atomic import atomic_file, remove_drafts
from dredist.store.partitions import Partitions
from dredist.tables.files import locate, shown_name
from dredist.tables.names import listing
from dredist.tables.table import Table

SUMMARY = "summary.json"
UNFINISHED = ".unfinished"
FLAGGED_SCORES = "flagged_scores"
_MARKER = ".dredist"
# The summary comes first: once it is gone, nobody takes the rest for finished.
_OWN = (
    SUMMARY, "report.html", "model.zarr", "scores", FLAGGED_SCORES, "flagged.parquet", "bad_rows.jsonl",
    UNFINISHED,
)  # fmt: skip


class Folder:
    """Where a report and a summary can be written."""

    def __init__(self, location: str) -> None:
        self.fs, self.path = locate(location)
        self.name = shown_name(self.fs, self.path)

    def write_text(self, name: str, text: str) -> None:
        with atomic_file(self.fs, f"{self.path}/{name}") as stream:
            stream.write(text.encode(errors="replace"))

    def finish(self, summary: Mapping[str, Any]) -> None:
        self.write_text(SUMMARY, to_json(summary) + "\n")


class OutputFolder(Folder):
    """Made before any work, so that a bad folder is refused at once. Making it touches nothing."""

    def __init__(self, location: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        self.url = os.fspath(location).rstrip("/")
        if not self.url:
            raise InputError("The output folder has no name. Give --out a new or empty folder.")
        super().__init__(self.url)
        self._is_claimed = False
        if self.fs.isfile(self.path):
            raise InputError(f"{self.name} is a file. Give --out a new or empty folder.")
        held = self._entries()
        if held and _MARKER not in held:
            raise InputError(
                f"{self.name} holds files that dredist did not write ({listing(held, 3)}). "
                "Give --out a new or empty folder."
            )
        if SUMMARY in held and not overwrite:
            raise InputError(
                f"{self.name} holds finished results. Choose another folder, or pass --overwrite."
            )

    def _entries(self) -> list[str]:
        paths = self.fs.ls(self.path, detail=False) if self.fs.isdir(self.path) else []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths if path.rstrip("/") != self.path)

    @property
    def marker(self) -> str:
        return f"{self.path}/{_MARKER}"

    def begin(self, inputs: Sequence[Table] = (), *, sparing: Sequence[str] = ()) -> None:
        """Claim the folder and clear dredist's earlier results from it. Call it once the inputs have been read."""
        self.admit(inputs)
        self.clear([name for name in _OWN if name not in sparing])
        remove_drafts(self.fs, self.path)
        self._set_aside(inputs)

    @contextmanager
    def claimed(self) -> Iterator[OutputFolder]:
        """Hold the folder against other runs, and clear nothing. A job that fails early leaves no trace."""
        existed = self.fs.exists(self.path)
        self._mark()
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
            self._is_claimed = True
            stack.callback(setattr, self, "_is_claimed", False)
            try:
                yield self
            except BaseException:
                with suppress(OSError):
                    if self._entries() == [_MARKER]:
                        self.fs.rm(self.marker if existed else self.path, recursive=True)
                raise

    def clear(self, names: Sequence[str]) -> None:
        self.fs.invalidate_cache()
        for name in names:
            with suppress(FileNotFoundError):
                self.fs.rm(f"{self.path}/{name}", recursive=True)

    def admit(self, inputs: Sequence[Table]) -> None:
        own = tuple(f"{self.name}/{name}" for name in _OWN)
        for table in inputs:
            if any(part.piece.source.startswith(own) for block in table.blocks for part in block.parts):
                raise InputError(
                    f"{table.name} lies in the output folder {self.name}. Give --out another folder."
                )

    def _mark(self) -> None:
        try:
            self.fs.makedirs(self.path, exist_ok=True)
            self.fs.pipe_file(self.marker, b"")
        except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
            raise InputError(
                f"{self.name} cannot be written ({error.strerror}). Give --out another folder."
            ) from None

    def _set_aside(self, inputs: Sequence[Table]) -> None:
        if sources := [table.set_aside for table in inputs if table.bad_rows and table.set_aside]:
            with atomic_file(self.fs, f"{self.path}/bad_rows.jsonl") as stream:
                for line in (line for source in sources for line in source()):
                    stream.write(json.dumps(line).encode() + b"\n")

    @property
    def model_url(self) -> str:
        return f"{self.url}/model.zarr"

    def partitions(self) -> Partitions:
        """For a job that does not resume. They can be written until ``UNFINISHED`` is cleared."""
        for name in ("scores", UNFINISHED):
            self.fs.makedirs(f"{self.path}/{name}", exist_ok=True)
        lease = f"{self.path}/{UNFINISHED}/{uuid.uuid4().hex}"
        self.fs.pipe_file(lease, b"")
        return Partitions(self.fs, f"{self.path}/scores", lease=lease)

    def finish(self, summary: Mapping[str, Any]) -> None:
        super().finish(summary)
        self.clear([UNFINISHED])

    def write_table(self, name: str, table: pa.Table) -> None:
        with atomic_file(self.fs, f"{self.path}/{name}") as stream:
            pq.write_table(table, stream)


def output_folder(
    out: str | os.PathLike[str] | None, overwrite: bool
) -> AbstractContextManager[OutputFolder | None]:
    """How every job claims its folder, before any work."""
    return nullcontext() if out is None else OutputFolder(out, overwrite=overwrite).claimed()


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
