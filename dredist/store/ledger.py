"""The record of which files in an output folder dredist wrote. No other file is ever deleted or replaced."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from fsspec import AbstractFileSystem

from dredist.errors import InputError
from dredist.store.atomic import atomic_file
from dredist.tables.files import shown_name

LEDGER = ".dredist-files.json"
SUMMARY, REPORT, BAD_ROWS = "summary.json", "report.html", "bad_rows.jsonl"
MODEL, SCORES, FLAGGED_SCORES = "model.zarr", "scores", "flagged_scores"
_PARTITION = re.compile(r"part-\d{8}\.parquet")
# Workers and Zarr write these folders, so their files are known by pattern until the run has finished.
_FOLDERS = {
    SCORES: _PARTITION,
    FLAGGED_SCORES: _PARTITION,
    MODEL: re.compile(r"([^/]+/)?zarr\.json|[^/]+/c(/\d+)*"),
}
# Before there was a ledger, a job wrote these beside its report. A field of the summary tells which job it was.
_UNRECORDED = {
    "n_flagged": [MODEL, SCORES, FLAGGED_SCORES, "flagged.parquet"],
    "effective_sample_size": [MODEL, SCORES],
    "effect_interval": [MODEL],
}


class Ledger:
    """An entry is a file's path within the folder, or the name of a folder that is still being written."""

    def __init__(self, fs: AbstractFileSystem, path: str) -> None:
        self._fs, self._path = fs, path
        fs.invalidate_cache()
        self._entries = self._read()

    def _read(self) -> set[str]:
        with suppress(FileNotFoundError, ValueError, TypeError):
            entries = json.loads(self._fs.cat_file(f"{self._path}/{LEDGER}"))
            return {entry for entry in entries if ".." not in entry.split("/")}
        names = {SUMMARY, REPORT, BAD_ROWS}
        try:
            summary = json.loads(self._fs.cat_file(f"{self._path}/{SUMMARY}"))
        except (FileNotFoundError, ValueError):
            summary = _UNRECORDED
        names.update(name for field, own in _UNRECORDED.items() if field in summary for name in own)
        return {file for name in names for file in self._present(name)}

    def files(self) -> set[str]:
        patterned = self._entries & _FOLDERS.keys()
        return (self._entries - patterned).union(*map(self._present, patterned))

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing under one of these names would replace somebody else's file."""
        own = self.files()
        for name in names:
            # A model is replaced as a whole folder.
            in_the_way = self._within(name) if name == MODEL else self._present(name)
            is_wrong_kind = self._fs.isfile if name in _FOLDERS else self._fs.isdir
            if is_wrong_kind(f"{self._path}/{name}"):
                in_the_way = [name]
            if foreign := sorted(set(in_the_way) - own):
                raise InputError(
                    f"{shown_name(self._fs, f'{self._path}/{foreign[0]}')} was not written by dredist, and this run "
                    "would replace it. Move it, or give --out another folder."
                )

    def add(self, name: str) -> None:
        """Call it before writing, so that a run that is killed leaves nothing unrecorded."""
        if name not in self._entries:
            self.require_free([name])
            self._save(self._entries | {name})

    def delete(self, sparing: Sequence[str] = ()) -> None:
        """Delete every recorded file but those under these names."""
        doomed = {file for file in self.files() if file.partition("/")[0] not in sparing}
        # Which files are ours may have been told by the summary.
        self._save(self._entries)
        # The summary goes first: once it is gone, nobody takes the rest for finished.
        for file in sorted(doomed, key=SUMMARY.__ne__):
            with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
                self._fs.rm_file(f"{self._path}/{file}")
        folders = {file.partition("/")[0] for file in doomed if "/" in file} | (
            self._entries & _FOLDERS.keys()
        )
        for folder in folders - {*sparing}:
            self._remove_if_empty(folder)
        self._save({entry for entry in self._entries if entry.partition("/")[0] in sparing})

    def seal(self) -> None:
        """Name each file, now that all are written."""
        self._fs.invalidate_cache()
        self._save(self.files())

    def _save(self, entries: set[str]) -> None:
        self._entries = entries
        with atomic_file(self._fs, f"{self._path}/{LEDGER}") as stream:
            stream.write(json.dumps(sorted(self._entries), indent=0).encode())

    def _present(self, name: str) -> list[str]:
        """The files that a run would write under this name, as far as they exist."""
        if name not in _FOLDERS:
            return [name] if self._fs.isfile(f"{self._path}/{name}") else []
        return [file for file in self._within(name) if _FOLDERS[name].fullmatch(file.partition("/")[2])]

    def _within(self, folder: str) -> list[str]:
        self._fs.invalidate_cache(f"{self._path}/{folder}")
        return [file[len(self._path) + 1 :] for file in self._fs.find(f"{self._path}/{folder}")]

    def _remove_if_empty(self, folder: str) -> None:
        if not self._within(folder):
            with suppress(OSError):
                self._fs.rm(f"{self._path}/{folder}", recursive=True)
